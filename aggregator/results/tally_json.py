"""The exact tally as JSON, for `tally --format json` and `GET /v1/tally`. No place is merged."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from aggregator.counting.tally import Tally
from aggregator.counting.whole_ballots import read_whole_ballots
from aggregator.results.figures import SHARE_BASE, figures_of, standing, turnout_share
from aggregator.results.outcome import ContestResult, Evidence, decide
from ballotbox.election.contests.contest import Contest, Figures
from ballotbox.election.definition import Definition
from ballotbox.election.places import Place, Places
from ballotbox.records.adminlog import read_log
from ballotbox.records.counters import Counted, sum_counted
from ballotbox.store import Store
from tallyroom_kit.errors import Invalid
from tallyroom_kit.tasks import Compute, in_place

Grouping = Literal["region", "locality"] | None


def grouping_of(places: Places, level: str | None) -> Grouping:
    """The level that has this name in the election. `region` and `locality` do for any."""
    if level is None:
        return None
    levels: dict[Grouping, str | None] = {"region": places.region_field, "locality": places.locality_field}
    own = {name: grouping for grouping, name in levels.items() if name}
    if grouping := ({str(grouping): grouping for grouping in own.values()} | own).get(level.strip().lower()):
        return grouping
    choices = f"its places go by {' or '.join(own)}" if own else "it has no places"
    raise Invalid("invalid_field", f"this election cannot be counted by {level[:40]!r}: {choices}")


class Scope(NamedTuple):
    """The part of the election's area that a tally covers. The default is all of it."""

    region: str | None = None
    town: str | None = None
    zips: str | None = None


class DecidedTally(NamedTuple):
    tally: Tally
    scope: Scope
    regions: dict[str, Counted]
    whole: Counted
    contests: dict[str, ContestResult]  # Those that were asked for, by id.

    @property
    def definition(self) -> Definition:
        return self.tally.election.definition

    @property
    def is_partial(self) -> bool:
        return self.scope != Scope()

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
    store: Store, tally: Tally, scope: Scope, contests: list[int] | None = None, compute: Compute = in_place
) -> DecidedTally:
    layout, regions = tally.election.definition.layout, await compute(tally.by_region)
    evidence = Evidence(regions, tally.final)
    evidence.is_partial = scope != Scope()
    if not evidence.is_partial:
        evidence.whole_ballots = await read_whole_ballots(store, layout, tally.ends, contests, compute)
        evidence.lots = (await read_log(store)).lots() if evidence.whole_ballots and tally.final else {}
    results = await compute(lambda: decide(layout, evidence, contests))
    return DecidedTally(tally, scope, regions, sum_counted(regions.values()), results)


def tally_json(result: DecidedTally, by: Grouping) -> dict[str, Any]:
    """If it has just one contest, that one's figures are also at the top."""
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
    if definition.eligible and not result.is_partial:
        share = turnout_share(definition, whole.ballots)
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
            # A tie for most votes is a tie only where most votes would win the one seat.
            "tie": len(popular.leaders) > 1 if only.method == "plurality" and only.seats == 1 else only.tie,
            "margin": popular.margin,
            "margin_share": popular.margin_share,
            "electors": only.electors,
            "outcome": None if result.is_partial else only.outcome,
        }
    content["contests"] = result.contests
    if by:
        places_of_contests = list(_contests_by_place(result, by))
        content["rows"] = [
            where | {"candidate": candidate.id, "votes": votes}
            for where, contest, figures in places_of_contests
            for candidate, votes in zip(contest.candidates, figures.candidates, strict=True)
            if votes
        ]
        content["other_rows"] = [
            where
            | {name: getattr(figures, name) for name in ("ballots", "write_ins", "undervotes", "overvotes")}
            for where, _, figures in places_of_contests
        ]
    return content


def _contests_by_place(
    result: DecidedTally, by: Grouping
) -> Iterator[tuple[dict[str, object], Contest, Figures]]:
    """With the fields that say in a row which place and contest it is of."""
    definition = result.definition
    levels, layout = definition.places.levels[:2], definition.layout
    asked = {layout.positions[contest_id] for contest_id in result.contests}
    for place, counted in result.places(by):
        where: dict[str, object] = {f: value or None for f, value in zip(levels, place, strict=False) if f}
        for position in sorted(asked & counted.sections.keys()):
            contest = definition.contests[position]
            fields = where if definition.only_contest else where | {"contest": contest.id}
            yield fields, contest, figures_of(layout, position, counted)
