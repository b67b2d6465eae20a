"""The exact tally as JSON, for `tally --format json` and `GET /v1/tally`. No place is merged."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from aggregator.counting.tally import Tally
from aggregator.counting.whole_ballots import read_whole_ballots
from aggregator.results.figures import SHARE_BASE, figures_of, percent, standing
from aggregator.results.outcome import ContestResult, Evidence, decide
from ballotbox.election.contests.contest import Figures
from ballotbox.election.places import Place
from ballotbox.records.adminlog import read_log
from ballotbox.records.counters import Counted, sum_counted
from ballotbox.store import Store

Grouping = Literal["region", "locality"] | None


class Scope(NamedTuple):
    """The part of the election's area that a tally covers. The default is all of it."""

    region: str | None = None
    town: str | None = None
    zips: str | None = None


class DecidedTally(NamedTuple):
    tally: Tally
    scope: Scope
    regions: dict[str, Counted]
    contests: dict[str, ContestResult]  # Those that were asked for, by id.

    @property
    def whole(self) -> Counted:
        return sum_counted(self.regions.values())

    def places(self, by: Grouping) -> Iterator[tuple[Place, Counted]]:
        for region, counted in self.regions.items() if by else ():
            if by == "locality":
                yield from ((Place(region, town), part) for town, part in self.tally.by_town(region).items())
            else:
                yield Place(region), counted

    def figures(self, contest_id: str, counted: Counted) -> Figures:
        layout = self.tally.election.definition.layout
        return figures_of(layout, layout.positions[contest_id], counted)


async def decided(
    store: Store, tally: Tally, scope: Scope, contests: list[int] | None = None
) -> DecidedTally:
    layout, evidence = tally.election.definition.layout, Evidence(regions := tally.by_region(), tally.final)
    evidence.is_partial = scope != Scope()
    if not evidence.is_partial:
        evidence.whole_ballots = await read_whole_ballots(store, layout, tally.ends, contests)
        evidence.lots = (await read_log(store)).lots() if evidence.whole_ballots and tally.final else {}
    return DecidedTally(tally, scope, regions, decide(layout, evidence, contests))


def tally_json(result: DecidedTally, by: Grouping) -> dict[str, Any]:
    """With one contest, whether the election's only one or the one asked for, its figures are also at the
    top.
    """
    election, whole = result.tally.election, result.whole
    definition, places = election.definition, election.definition.places
    named = zip((places.region_field, places.locality_field, "zips"), result.scope, strict=True)
    content: dict[str, Any] = {
        "total": whole.ballots,
        "name": definition.name,
        "status": "final" if result.tally.final else "provisional",
        "final": result.tally.final,
        "rehearsal": election.rehearsal,
        "scope": {field: value for field, value in named if value},
        "share_base": SHARE_BASE,
    }
    if definition.eligible and result.scope == Scope():
        share = percent(whole.ballots, definition.eligible * definition.votes_per_voter)
        content |= {"eligible": definition.eligible, "turnout_share": share}
    if len(result.contests) == 1:
        [(contest_id, only)] = result.contests.items()
        popular = standing(
            definition.contests[definition.layout.positions[contest_id]], result.figures(contest_id, whole)
        )
        content |= {
            "candidates": only.candidates,
            "shares": only.shares,
            "leaders": popular.leaders,
            "tie": len(popular.leaders) > 1,
            "margin": popular.margin,
            "margin_share": popular.margin_share,
            "electors": only.electors,
            "outcome": only.outcome if result.scope == Scope() else None,
        }
    content["contests"] = result.contests
    if by:
        content["rows"] = list(_rows(result, by))
    return content


def _rows(result: DecidedTally, by: Grouping) -> Iterator[dict[str, object]]:
    """One for each candidate who has votes in a place."""
    definition = result.tally.election.definition
    levels, layout = definition.places.levels[:2], definition.layout
    asked = {layout.positions[contest_id] for contest_id in result.contests}
    for place, counted in result.places(by):
        where = {field: value or None for field, value in zip(levels, place, strict=False) if field}
        for position in sorted(asked & counted.sections.keys()):
            contest = definition.contests[position]
            start = where if definition.only_contest else where | {"contest": contest.id}
            for candidate, votes in zip(
                contest.candidates, figures_of(layout, position, counted).candidates, strict=True
            ):
                if votes:
                    yield start | {"candidate": candidate.id, "votes": votes}
