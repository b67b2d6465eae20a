"""Results by place, which are too many for the board. Each is read on demand, once for all its readers."""

import asyncio
import logging
from dataclasses import dataclass, field

import msgspec

from aggregator.board.documents import ContestPlaces, Heading, RegionResults, results_document
from aggregator.board.served import ServedBoard
from aggregator.counting.tally import as_folded, folded_totals
from aggregator.results.figures import figures_by_place, standing
from aggregator.results.place_rows import region_rows, town_rows
from aggregator.results.privacy import guests_of, is_small, summed
from ballotbox.records.counters import Counted
from ballotbox.records.election import Election
from ballotbox.store import Store
from tallyroom_kit.documents import Document
from tallyroom_kit.errors import Invalid, TallyroomError

log = logging.getLogger(__name__)
_FRESH_INTERVALS = 3
_WAIT_S = 10
_DOCUMENTS_KEPT_MAX = 50  # For each region.


@dataclass
class _Counts:
    epoch: int
    regions: dict[str, Counted]
    towns: dict[str, Counted]
    documents: dict[int, Document] = field(default_factory=dict)  # By contest.


@dataclass
class _Reading:
    task: asyncio.Task[_Counts | None]
    began_at: float
    heading: Heading  # Without its total.
    epoch: int


class ResultsByPlace:
    def __init__(self, store: Store, election: Election, served: ServedBoard) -> None:
        self._store = store
        self._election = election
        self._layout = election.definition.layout
        self._places = election.definition.places
        self._served = served
        self._readings: dict[str | None, _Reading] = {}  # By region. None is for the totals alone.
        self._one_at_a_time = asyncio.Lock()  # A tally shares its process with the votes.

    async def of_region(self, region: str, contest: int) -> Document:
        heading = self._served.heading()
        heading.total = (self._served.turnout.by_state or {}).get(region, 0)
        content = RegionResults(
            **msgspec.structs.asdict(heading), state=region, state_name=self._places.regions[region]
        )
        if heading.embargoed:
            return results_document(content)
        counts = await self._counts(region)
        if contest not in counts.documents:
            self._fill_region(content, counts, contest)
            _keep(counts, contest, results_document(content))
        return counts.documents[contest]

    async def of_contest(self, contest: int) -> Document:
        layout, heading, definition = self._layout, self._served.heading(), self._layout.contests[contest]
        content = ContestPlaces(**msgspec.structs.asdict(heading), contest=definition.id)
        if heading.embargoed or not self._places.fields:
            return results_document(content)
        counts = await self._counts(None if self._places.regions else "")
        if contest not in counts.documents:
            content.total = sum(counted.ballots for counted in counts.regions.values())
            if self._places.regions:
                content.regions = region_rows(
                    definition, figures_by_place(layout, contest, counts.regions), counts.epoch
                )
            else:
                content.localities = town_rows(
                    definition, figures_by_place(layout, contest, counts.towns), {}
                )
            _keep(counts, contest, results_document(content))
        return counts.documents[contest]

    def _fill_region(self, content: RegionResults, counts: _Counts, position: int) -> None:
        contest, region = self._layout.contests[position], content.state
        regions = figures_by_place(self._layout, position, counts.regions)
        towns, guests = figures_by_place(self._layout, position, counts.towns), guests_of(region, regions)
        content.contest, content.cities, content.merged_with = contest.id, [], list(guests)
        content.total = counts.regions[region].ballots if region in counts.regions else 0
        if region not in regions or is_small(regions[region]):
            if region in (named := region_rows(contest, regions, counts.epoch).leaders):
                content.leaders = named[region]
            return
        own = standing(contest, summed(towns.values()))
        content.total, content.leaders = sum(town.ballots for town in counts.towns.values()), own.leaders
        if self._places.locality_field:
            content.cities = town_rows(contest, towns, guests)
        if not guests:  # Otherwise the region's own figures would give its guests' by subtraction.
            content.candidates, content.standing = (
                dict(zip(contest.candidate_ids, own.votes, strict=True)),
                own,
            )

    async def _counts(self, region: str | None) -> _Counts:
        reading = self._shared_reading(region)
        if not reading.done():
            await asyncio.wait([reading], timeout=_WAIT_S)
        if not (reading.done() and (counts := reading.result())):
            raise Invalid("unavailable", "these places cannot be read just now: ask again")
        return counts

    def _shared_reading(self, region: str | None) -> asyncio.Task[_Counts | None]:
        """A new one needs both a new epoch and a pause since the last, unless the phase has changed."""
        now, epoch = asyncio.get_running_loop().time(), self._served.turnout.epoch
        heading = msgspec.structs.replace(self._served.heading(), total=0)
        if last := self._readings.get(region):
            pause_s = self._store.traits.fold_interval_s * (0 if region is None else _FRESH_INTERVALS)
            is_current = last.epoch == epoch and last.task.done() and last.task.result()
            if not last.task.done() or (
                last.heading == heading and (is_current or now - last.began_at < pause_s)
            ):
                return last.task
        self._readings[region] = _Reading(asyncio.create_task(self._read(region)), now, heading, epoch)
        return self._readings[region].task

    async def _read(self, region: str | None) -> _Counts | None:
        try:
            async with self._one_at_a_time:
                folded, totals = await folded_totals(self._store, self._served.turnout.epoch)
                if region is None:
                    return _Counts(folded.number, totals.regions, {})
                result = await as_folded(self._store, self._election, region, folded, totals)
        except TallyroomError as error:
            log.warning("a region's places cannot be read", extra={"region": region, "cause": str(error)})
            return None
        return _Counts(folded.number, totals.regions, result.by_town(region))


def _keep(counts: _Counts, contest: int, document: Document) -> None:
    if len(counts.documents) >= _DOCUMENTS_KEPT_MAX:
        del counts.documents[next(iter(counts.documents))]
    counts.documents[contest] = document
