"""Results fit to announce: shares, margins, ties and electors. Pure functions of the counts."""

from typing import Literal, NamedTuple

import msgspec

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


class Outcome(msgspec.Struct):
    """Who wins if the count ends here. Electors decide where there are any, and it takes a majority."""

    decided_by: Literal["votes", "electors"]
    leaders: list[str]
    winners: list[str]
    tie: bool


class Decision(NamedTuple):
    popular: Standing
    state_leaders: dict[str, list[str]]
    electors: Electors | None
    outcome: Outcome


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


def decide(ids: list[str], states: dict[str, list[int]], electors: dict[str, int] | None) -> Decision:
    """The one place that decides a contest. Give it the true votes by state, never merged ones."""
    popular = standing(
        ids, [sum(votes[position] for votes in states.values()) for position in range(len(ids))]
    )
    state_leaders = {state: standing(ids, votes).leaders for state, votes in states.items()}
    if not electors:
        tie = len(popular.leaders) > 1
        outcome = Outcome("votes", popular.leaders, [] if tie else popular.leaders, tie)
        return Decision(popular, state_leaders, None, outcome)
    college = _award(ids, state_leaders, electors)
    leaders = standing(ids, list(college.won.values())).leaders
    winners = [leader for leader in leaders if college.won[leader] >= college.majority]
    return Decision(popular, state_leaders, college, Outcome("electors", leaders, winners, len(leaders) > 1))


def _award(ids: list[str], state_leaders: dict[str, list[str]], by_state: dict[str, int]) -> Electors:
    won, winners = dict.fromkeys(ids, 0), {}
    for state, leaders in state_leaders.items():
        if state in by_state and len(leaders) == 1:
            winners[state] = leaders[0]
            won[leaders[0]] += by_state[state]
    total = sum(by_state.values())
    return Electors(total, total // 2 + 1, won, total - sum(won.values()), by_state, winners)
