"""The tally: counters by concurrent batch reads, plus the journal entries that are not yet in them.

It only reads, and is exact while folds go on. It takes the last done epoch first, so every counter that it
reads afterwards holds at least that epoch. A counter may hold later ones too, and says so. Last it reads the
journal after the done epoch, and adds to each counter just the entries that came after the counter's own
epoch.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from aggregator.counting.regions import RegionCounters, Regions, in_groups
from aggregator.counting.sums import Sums, regions_plus
from ballotbox.election.layout import Layout
from ballotbox.election.towns import town_key
from ballotbox.engines.table import Kind
from ballotbox.records import counters
from ballotbox.records.counters import Counted
from ballotbox.records.directory import Directory
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch, epochs_between, newest_epochs
from ballotbox.records.journal import Channel, read_between, read_tail
from ballotbox.records.polls import read_polls
from ballotbox.records.totals import Totals, last_totals, read_totals
from ballotbox.records.votes import (
    Destination,
    Partition,
    PlaceKey,
    locality_of,
    unescaped,
)
from ballotbox.store import Store
from tallyroom_kit.errors import TallyroomError, Unavailable
from tallyroom_kit.tasks import fan_out


@dataclass
class Tally:
    election: Election
    done: Epoch  # The last that was done when it began.
    totals: Totals  # As of that epoch.
    regions: Mapping[str, RegionCounters]  # By code. An election without regions has one, with an empty code.
    ends: list[int]  # The cut through the journal that it counts up to.
    channels: dict[Channel, int] = field(default_factory=dict)  # Of the whole election, whatever the scope.

    @property
    def final(self) -> bool:
        return self.done.final

    def by_region(self) -> dict[str, Counted]:
        """Those that have ballots, in the order of their codes."""
        return {code: counted for code, counted in self.wholes.items() if counted.ballots}

    @cached_property
    def wholes(self) -> dict[str, Counted]:
        layout = self.election.definition.layout
        return {code: self.regions[code].whole(layout) for code in sorted(self.regions)}

    def by_town(self, region: str) -> dict[str, Counted]:
        """The towns that have ballots, each under one of its spellings, in alphabetical order."""
        return self.regions.get(region, RegionCounters()).by_town(self.election.definition.layout)


_Ahead = dict[Partition | PlaceKey, int]  # The epoch of each counter that is beyond the done one.


async def tally(
    store: Store, election: Election, region: str | None = None, town: str | None = None, verify: bool = True
) -> Tally:
    """Every vote acknowledged before the call, once. `region` is a code, and `town` any spelling of one."""
    layout, town = election.definition.layout, town and town_key(town)
    done, totals = await last_totals(store)
    codes = [code for code in totals.regions if region in (None, code)]
    regions, ahead = await _read_counters(store, layout, done, codes, town)
    stretches, ends = await _read_unfolded(store, layout, done, max(ahead.values(), default=0))

    def in_scope(place: PlaceKey) -> bool:
        return region in (None, place.region) and (not town or town_key(unescaped(place.locality)) == town)

    expected, channels = totals.regions, Counter(totals.channels)
    for epoch, sums in stretches:
        _add_unfolded(
            regions,
            layout,
            sums,
            in_scope,
            {counter for counter, at in ahead.items() if epoch and at >= epoch},
        )
        expected, channels = regions_plus(expected, sums.by_region()), channels + sums.channels
    result = Tally(election, done, totals, regions, ends, dict(channels))
    if verify and not town:
        _verify(result, expected)
    return result


def _add_unfolded(
    regions: Regions,
    layout: Layout,
    sums: Sums,
    in_scope: Callable[[PlaceKey], bool],
    have_it: set[Partition | PlaceKey],
) -> None:
    """`have_it` are the counters that a fold has already given this stretch."""
    seen: defaultdict[str, list[tuple[Destination, int]]] = defaultdict(list)
    marked: defaultdict[str, list[PlaceKey]] = defaultdict(list)
    for label, ballots in sums.labels.items():
        where, place = sums.destinations[label]
        if in_scope(place):
            seen[where.region].append((where, ballots))
    for place in sums.marks:
        if in_scope(place) and place not in have_it:
            marked[place.region].append(place)
    for code, gains in seen.items():
        region = regions.get(code) or RegionCounters()
        region.listing.include(region.listing.additions(where for where, _ in gains))
        for where, ballots in gains:
            if (partition := where.partition) not in have_it:
                region.leads[partition] = region.leads.get(partition, 0) + ballots
        for place in marked[code]:
            region.marks[place.locality] = sums.marks[place].plus(region.marks.get(place.locality), layout)
        regions.put(code, region)


async def folded_totals(store: Store, board_epoch: int) -> tuple[Epoch, Totals]:
    """The last epoch that is wholly in counters and totals.

    A fold writes those before the board, so that is true of the board's epoch even before it is marked done.
    """
    epochs = await newest_epochs(store)
    folded = next((epoch for epoch in epochs if epoch.done or epoch.number == board_epoch), Epoch())
    if (totals := await read_totals(store, folded)) is None:
        raise Unavailable("the fold has gone on meanwhile")
    return folded, totals


async def as_folded(store: Store, election: Election, region: str, folded: Epoch, totals: Totals) -> Tally:
    """A region's counters as they stand, for the board. It spares each gateway the journal's tail."""
    codes = [region] if region in totals.regions else []
    regions, ahead = await _read_counters(store, election.definition.layout, folded, codes, None)
    result = Tally(election, folded, totals, regions, folded.ends)
    if not ahead:
        _verify(result, totals.regions)
    elif all(epoch.number < max(ahead.values()) for epoch in await newest_epochs(store)):
        raise _damaged(region, "has an epoch that does not exist")
    return result


async def _read_counters(
    store: Store, layout: Layout, done: Epoch, codes: list[str], town: str | None
) -> tuple[Regions, _Ahead]:
    regions, ahead = Regions(), _Ahead()

    async def read_listing(code: str) -> None:
        directory = Directory(code)
        await directory.read_through(store, done.number)
        regions.put(code, RegionCounters(directory.listing))

    await fan_out(read_listing, codes, store.traits.calls_in_flight)
    for group in in_groups((code, regions.sizes[code]) for code in codes):
        some = {code: regions[code] for code in group}
        ahead |= await _fill_in(store, layout, done, some, town)
        for code, region in some.items():
            regions.put(code, region)
    return regions, ahead


async def _fill_in(
    store: Store, layout: Layout, done: Epoch, regions: dict[str, RegionCounters], town: str | None
) -> _Ahead:
    localities = {
        code: some.listing.localities_of_town(town) if town else some.listing.localities.keys()
        for code, some in regions.items()
    }
    partitions = {
        code: [p for p in some.listing.shards if locality_of(p) in localities[code]]
        if town
        else list(some.listing.shards)
        for code, some in regions.items()
    }
    ahead = await _read_leads(store, regions, partitions, done)
    if not layout.is_plain:
        places = (PlaceKey(code, locality) for code, some in localities.items() for locality in some)
        ahead |= await _read_marks(store, layout, regions, places, done)
    return ahead


async def _read_leads(
    store: Store, regions: dict[str, RegionCounters], partitions: dict[str, list[Partition]], done: Epoch
) -> _Ahead:
    wanted, ahead = {code: counters.lead_counter_keys(some) for code, some in partitions.items()}, _Ahead()
    stored = await store.get(list(itertools.chain.from_iterable(wanted.values())), Kind.LEAD_COUNTER)
    for code, some in partitions.items():
        try:
            ballots, epochs = counters.votes_and_epochs(map(stored.get, wanted[code]))
            regions[code].leads = dict(zip(some, ballots, strict=True))
        except ValueError:
            raise _damaged(code, "is unreadable") from None
        if max(epochs, default=0) > done.number:
            ahead |= {p: epoch for p, epoch in zip(some, epochs, strict=True) if epoch > done.number}
    return ahead


async def _read_marks(
    store: Store, layout: Layout, regions: dict[str, RegionCounters], places: Iterable[PlaceKey], done: Epoch
) -> _Ahead:
    wanted, ahead = {counters.marks_counter_key(place): place for place in places}, _Ahead()
    for key, value in (await store.get(list(wanted), Kind.MARKS_COUNTER)).items():
        place = wanted[key]
        try:
            counts, epoch = counters.checked_marks_and_epoch(value, layout)
        except ValueError:
            raise _damaged(place.region, "is unreadable") from None
        if counts:
            regions[place.region].marks[place.locality] = counts
        if epoch > done.number:
            ahead[place] = epoch
    return ahead


async def _read_unfolded(
    store: Store, layout: Layout, done: Epoch, newest: int
) -> tuple[list[tuple[int | None, Sums]], list[int]]:
    """The journal after `done`: each epoch up to `newest` apart, then the rest. Also where that ended."""
    stretches: list[tuple[int | None, Sums]] = []
    ends = done.ends
    for epoch in await epochs_between(store, done.number + 1, newest) if newest > done.number else ():
        stretches.append((epoch.number, sums := Sums(layout)))
        ends, _ = await read_between(store, ends, epoch.ends, sums.take)
    if not done.final:
        stretches.append((None, sums := Sums(layout)))
        ends, _ = await read_tail(store, ends, (await read_polls(store)).lanes, sums.take)
    return stretches, ends


def _verify(result: Tally, expected: dict[str, Counted]) -> None:
    """The running totals are a second count, so a damaged counter cannot pass for a result."""
    try:
        wholes = result.wholes
    except LookupError:
        raise _damaged("", "fits no contest") from None
    for code, counted in wholes.items():
        if counted != expected.get(code):
            raise TallyroomError(f"the counters{_of(code)} disagree with the journal: run `tallyroom audit`")


def _damaged(region: str, trouble: str) -> TallyroomError:
    return TallyroomError(f"a counter{_of(region)} {trouble}: run `tallyroom audit`")


def _of(region: str) -> str:
    return f" of {region}" if region else ""
