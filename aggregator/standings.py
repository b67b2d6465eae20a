"""Results fit to announce: shares, margins, ties and electors. Pure functions of the counts."""

import msgspec

from ballotbox.definition import Definition

SHARE_BASE = "votes counted"


class Standing(msgspec.Struct):
    """`votes` is in the order of the election's candidates. More than one leader is a tie."""

    total: int
    votes: list[int]
    leaders: list[str]
    leader_share: str | None
    margin: int
    margin_share: str | None


class Electors(msgspec.Struct):
    """A state that is tied or has no votes is unawarded."""

    total: int
    majority: int
    won: dict[str, int]
    unawarded: int
    by_state: dict[str, int]
    winners: dict[str, str]


def percent(part: int, whole: int) -> str | None:
    """Never 0% for some votes, nor 100% for less than all."""
    if not whole:
        return None
    text = f"{100 * part / whole:.2f}%"
    if text == "0.00%" and part:
        return "<0.01%"
    return ">99.99%" if text == "100.00%" and part < whole else text


def standing(ids: list[str], votes: list[int]) -> Standing:
    total, (first, second) = sum(votes), sorted([*votes, 0], reverse=True)[:2]
    leaders = sorted(name for name, count in zip(ids, votes, strict=True) if count == first and total)
    return Standing(
        total, votes, leaders, percent(first, total), first - second, percent(first - second, total)
    )


def electors(definition: Definition, states: dict[str, list[int]]) -> Electors | None:
    if not (by_state := definition.electors):
        return None
    ids = definition.candidate_ids
    won, winners = dict.fromkeys(ids, 0), {}
    for state, votes in states.items():
        if state in by_state and len(leaders := standing(ids, votes).leaders) == 1:
            winners[state] = leaders[0]
            won[leaders[0]] += by_state[state]
    total = sum(by_state.values())
    return Electors(total, total // 2 + 1, won, total - sum(won.values()), by_state, winners)
