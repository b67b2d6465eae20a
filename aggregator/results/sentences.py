"""Outcomes in words. They decide nothing themselves, and only say what a `ContestResult` holds."""

from collections.abc import Iterator, Mapping, Sequence

from aggregator.results.figures import leaders_of, percent, turnout_share
from aggregator.results.outcome import ContestResult, Electors
from ballotbox.election.contests.contest import Contest
from ballotbox.election.contests.measure import threshold_text
from ballotbox.election.definition import Definition

Names = Mapping[str, str]  # What to call each candidate, by id.


def turnout_text(definition: Definition, ballots: int) -> str:
    """What follows the number of ballots, if the election says how many voters are eligible."""
    if not (share := turnout_share(definition, ballots)):
        return ""
    several = f"the {definition.votes_per_voter} ballots each of " * (definition.votes_per_voter > 1)
    return f", {share} of {several}{definition.eligible:,} eligible voters"


def names_of(contest: Contest) -> Names:
    return {candidate.id: candidate.name for candidate in contest.candidates}


def verdict(contest: Contest, result: ContestResult, final: bool, names: Names | None = None) -> list[str]:
    """Who wins the whole contest, or why nobody does."""
    names = names or names_of(contest)
    if not any(result.candidates.values()) and not result.write_ins:
        return ["No votes have been counted." + " It fails." * (final and result.passed is False)]
    if result.electors:
        return list(_electors(result, result.electors, names, final))
    if contest.method == "measure":
        return [_measure(contest, result, names, final)]
    if contest.method == "ranked":
        return [_ranked(contest, result, names, final)]
    return list(_seats(result, names, final))


def lead(result: ContestResult, names: Names) -> list[str]:
    """Who has most votes, which need not be who wins."""
    counts = list(result.candidates.values())
    leaders, (first, second) = leaders_of(list(result.candidates), counts), sorted([*counts, 0])[:-3:-1]
    measure = " in the popular vote" if result.electors else ""
    if len(leaders) > 1:
        return [f"Tie between {_listed(leaders, names)}{measure}, with {first:,} each."]
    share = percent(first - second, sum(counts) + result.write_ins)
    return [f"{names[leader]} leads{measure} by {first - second:,} ({share})." for leader in leaders]


def _listed(candidates: Sequence[str], names: Names) -> str:
    return " and ".join(names[candidate] for candidate in candidates)


def _seats(result: ContestResult, names: Names, final: bool) -> Iterator[str]:
    filled, left = len(result.winners), result.seats - len(result.winners)
    if filled:
        verb = ("win" if final else "lead") + "s" * (filled == 1)
        seats = f" {'' if final else 'for '}{filled} of {result.seats} seats" if result.seats > 1 else ""
        yield f"{_listed(result.winners, names)} {verb}{seats}."
    rest = "the seat" if result.seats == 1 else "the last seat" if left == 1 else f"the last {left} seats"
    unawarded = f"{'it is' if left == 1 else 'they are'} not awarded"
    if result.tied:
        yield f"There is a tie between {_listed(result.tied, names)} for {rest}, so {unawarded}."
    if result.write_ins_could_win:
        yield f"Write-ins together could take a seat, so {rest} {'is' if left == 1 else 'are'} not awarded."
    elif left and not result.tied:
        yield f"Nobody has a vote for {rest}, so {unawarded}."


def _measure(contest: Contest, result: ContestResult, names: Names, final: bool) -> str:
    (yes_id, yes), (_, no) = result.candidates.items()
    passes, fails = ("passes", "fails") if final else ("is passing", "is failing")
    return (
        f"It {passes if result.passed else fails}{' on a tie' * result.tie}: {names[yes_id]} has {yes:,} of "
        f"{yes + no:,} ({result.shares[yes_id]}), and needs {threshold_text(contest)}."
    )


def _ranked(contest: Contest, result: ContestResult, names: Names, final: bool) -> str:
    if result.write_ins_could_win:
        return "Write-ins, counted as one candidate, would win, so nothing is awarded."
    if not final or not result.rounds:
        return "A ranked contest has no winner until the count is final."
    last, number = result.rounds[-1], len(result.rounds)
    if result.tied:
        return (
            f"There is a tie between {_listed(result.tied, names)} for last place in round {number}. "
            f"The count waits for a draw, logged by `tallyroom lot {contest.id} CANDIDATE`."
        )
    if not result.winners:
        return "No ballot continues, so nothing is awarded."
    votes, continuing = last.candidates[result.winners[0]], sum(last.candidates.values()) + last.write_ins
    return (
        f"{_listed(result.winners, names)} wins in round {number}, with {votes:,} of {continuing:,} "
        f"continuing ballots ({percent(votes, continuing)})."
    )


def _electors(result: ContestResult, college: Electors, names: Names, final: bool) -> Iterator[str]:
    cause = "tied, no votes, or write-ins could win" if result.write_ins_could_win else "tied or no votes"
    yield (
        f"{college.majority} of {college.total} electors are a majority; "
        f"{college.unawarded} are unawarded ({cause})."
    )
    if not result.leaders:
        return
    leaders, won = _listed(result.leaders, names), college.won[result.leaders[0]]
    if result.tie:
        yield f"{leaders} are tied in electors, with {won} each."
    elif result.winners:
        yield f"{leaders} {'wins' if final else 'leads for'} a majority of electors, with {won}."
    else:
        yield f"{leaders} has the most electors, {won}, short of a majority."
