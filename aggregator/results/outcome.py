"""The one place where a contest is decided. Every command, route, page and export shows what this gives."""

from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec

from aggregator.counting.whole_ballots import WholeBallots
from aggregator.results.figures import figures_by_place, figures_of, leaders_of, percent
from ballotbox.election.contests import kind_of
from ballotbox.election.contests.contest import Contest, Decision, Figures, Returns, Round
from ballotbox.election.layout import Layout
from ballotbox.records.counters import Counted, sum_counted


class Electors(msgspec.Struct):
    """The keys of `by_state` and `winners` are regions or districts.

    One without a clear winner is unawarded.
    """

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


class ContestResult(msgspec.Struct, omit_defaults=True):
    """The four kinds of figure add up to `ballots` times `seats`.

    For a ranked contest they are its first round.
    """

    name: str
    method: str
    seats: int
    ballots: int
    candidates: dict[str, int]
    write_ins: int
    undervotes: int
    overvotes: int
    shares: dict[str, str | None]  # Of the votes for candidates and write-ins.
    leaders: list[str]  # Those with most votes or, where there are electors, with most of those.
    winners: list[str]  # If the count ends here. A ranked contest has none until it is final.
    tie: bool
    tied: list[str]  # For the last seat, or for last place in a ranked count that cannot go on.
    write_ins_could_win: bool  # They are counted together, so a seat that they could take is not awarded.
    passed: bool | None = None
    rounds: list[Round] | None = None
    electors: Electors | None = None

    @property
    def outcome(self) -> Outcome:
        return Outcome("electors" if self.electors else "votes", self.leaders, self.winners, self.tie)


class Evidence(msgspec.Struct):
    """The true counts, never merged ones."""

    regions: Mapping[str, Counted]
    final: bool
    whole_ballots: WholeBallots = {}
    lots: Mapping[str, list[str]] = {}  # By contest id.
    is_partial: bool = False  # Part of the election's area decides nothing.


def decide(
    layout: Layout, evidence: Evidence, contests: Iterable[int] | None = None
) -> dict[str, ContestResult]:
    """By contest id."""
    whole = sum_counted(evidence.regions.values())
    positions = range(len(layout.contests)) if contests is None else contests
    return {
        layout.contests[position].id: _result(layout, position, whole, evidence) for position in positions
    }


def _result(layout: Layout, position: int, whole: Counted, evidence: Evidence) -> ContestResult:
    contest, figures = layout.contests[position], figures_of(layout, position, whole)
    by_candidate = dict(zip(contest.candidate_ids, figures.candidates, strict=True))
    result = ContestResult(
        contest.name,
        contest.method,
        contest.seats,
        figures.ballots,
        by_candidate,
        figures.write_ins,
        figures.undervotes,
        figures.overvotes,
        {candidate: percent(votes, figures.votes) for candidate, votes in by_candidate.items()},
        leaders_of(contest.candidate_ids, figures.candidates),
        winners=[],
        tie=False,
        tied=[],
        write_ins_could_win=False,
    )
    if evidence.is_partial:
        return result
    if contest.electors:
        areas = elector_areas(layout, position, evidence.regions)
        decisions = {
            area: kind_of(contest).decide(contest, Returns(areas[area]))
            for area in sorted(areas.keys() & contest.electors)
        }
        result.electors = college = _award(contest, decisions)
        result.write_ins_could_win = any(decision.write_ins_could_win for decision in decisions.values())
        result.leaders = leaders_of(contest.candidate_ids, list(college.won.values()))
        result.winners = [leader for leader in result.leaders if college.won[leader] >= college.majority]
        result.tied = result.leaders if len(result.leaders) > 1 else []
    else:
        returns = Returns(
            figures, evidence.final, evidence.whole_ballots.get(position), evidence.lots.get(contest.id, ())
        )
        decision = kind_of(contest).decide(contest, returns)
        result.winners, result.tied, result.write_ins_could_win, result.passed, result.rounds = decision
    result.tie = bool(result.tied)
    return result


def elector_areas(layout: Layout, position: int, regions: Mapping[str, Counted]) -> dict[str, Figures]:
    """The contest's figures in each region, and in each of its elector districts."""
    return figures_by_place(layout, position, regions) | district_figures(layout, position, regions.values())


def district_figures(layout: Layout, position: int, places: Iterable[Counted]) -> dict[str, Figures]:
    """The contest's figures in those of its elector districts that have ballots in these places."""
    contest, found = layout.contests[position], dict[str, Figures]()
    districts = layout.elector_sections.get(position, {})
    for counted in places if districts else ():
        for number in districts.keys() & counted.sections:
            part, name = Figures.of(contest, counted.sections[number]), districts[number]
            found[name] = found[name].plus(part) if name in found else part
    return found


def _award(contest: Contest, decisions: dict[str, Decision]) -> Electors:
    won, winners = dict.fromkeys(contest.candidate_ids, 0), {}
    for area, decision in decisions.items():
        for winner in decision.winners:
            winners[area] = winner
            won[winner] += contest.electors[area]
    total = sum(contest.electors.values())
    return Electors(total, total // 2 + 1, won, total - sum(won.values()), contest.electors, winners)
