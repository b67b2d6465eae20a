"""Rewrites damaged counters and totals from the journal. Safe beside running folders and gateways."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from aggregator.counting.fold import Folder
from aggregator.counting.sums import Sums
from ballotbox.election.layout import Layout
from ballotbox.engines.table import Kind, stamped, unstamped
from ballotbox.records import counters, keys
from ballotbox.records.counters import MarkCounts
from ballotbox.records.election import Election
from ballotbox.records.epochs import last_done_epoch, newest_epochs
from ballotbox.records.journal import read_between
from ballotbox.records.keys import Key
from ballotbox.records.totals import Totals, TotalsLost, read_totals, write_totals
from ballotbox.store import Store
from tallyroom_kit.errors import TallyroomError

_ROUNDS_MAX = 10


class _Right:
    """What the counters should hold, as far as the journal has been read."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._ends: list[int] = []
        self._leads: Counter[Key] = Counter()
        self.marks: dict[Key, MarkCounts] = {}

    async def read_to(self, store: Store, ends: list[int]) -> None:
        await read_between(store, self._ends, ends, (sums := Sums(self._layout)).take)
        self._ends = ends
        for label, ballots in sums.labels.items():
            self._leads[counters.lead_counter_key(sums.destinations[label][0].partition)] += ballots
        for place, counts in sums.marks.items():
            key = counters.marks_counter_key(place)
            self.marks[key] = counts.plus(self.marks.get(key), self._layout)

    def values(self) -> dict[Kind, dict[Key, Callable[[int], str]]]:
        """Each counter's value, given the epoch that it is stamped with."""
        return {
            Kind.LEAD_COUNTER: {key: partial(stamped, ballots) for key, ballots in self._leads.items()},
            Kind.MARKS_COUNTER: {k: partial(counters.marks_counter_value, n) for k, n in self.marks.items()},
        }


async def rebuild_counters(store: Store, election: Election) -> list[str]:
    """Returns the partitions whose counter was wrong."""
    repaired = {keys.TOTALS} if await _rebuild_totals(store, election) else set[str]()
    folder, right, checked = Folder(store, election), _Right(election.definition.layout), set[Key]()
    for _ in range(_ROUNDS_MAX):
        repaired |= await _replace_unusable_marks(store, election.definition.layout, right)
        done = await folder.fold()
        await right.read_to(store, done.ends)
        unchecked = 0
        for kind, values in right.values().items():
            wanted = [key for key in values if key not in checked]
            stored = await store.get(wanted, kind)
            newest = next((epoch.number for epoch in await newest_epochs(store)), 0)
            for key in wanted:
                epoch = _epoch_of(stored.get(key))
                if done.number < epoch <= newest:
                    pass  # Another folder has moved it on, so it waits for the next round.
                elif stored.get(key) == values[key](epoch) and epoch <= newest:
                    checked.add(key)
                elif newest == done.number:  # Otherwise a folder may already have passed this counter by.
                    # One may still do so before this write lands, so the next round checks it again.
                    await store.swap(key, stored.get(key), values[key](done.number), kind)
                    repaired.add(keys.partition_of(key))
                unchecked += key not in checked
        if not unchecked:
            await folder.renew_board(done)
            return sorted(repaired)
    raise TallyroomError("other folders keep changing the counters: stop them, and run this again")


async def _replace_unusable_marks(store: Store, layout: Layout, right: _Right) -> set[str]:
    """A fold adds to what a marks counter holds, so it stops at one that it cannot read.

    Such a counter goes back to the last done epoch. If another folder has passed it by, it is then wrong but
    usable, and the check that follows the fold finds that.
    """
    done, unfinished = await last_done_epoch(store), Sums(layout)
    await right.read_to(store, done.ends)
    for newest in (await newest_epochs(store))[:1]:
        await read_between(store, done.ends, newest.ends, unfinished.take)
    counts = (
        dict.fromkeys(map(counters.marks_counter_key, unfinished.marks), MarkCounts((), [])) | right.marks
    )
    stored = await store.get(list(counts), Kind.MARKS_COUNTER)
    unusable = [key for key, value in stored.items() if not _is_usable(value, layout)]
    for key in unusable:
        value = counters.marks_counter_value(counts[key], done.number)
        await store.swap(key, stored[key], value, Kind.MARKS_COUNTER)
    return set(map(keys.partition_of, unusable))


def _is_usable(marks_counter: str, layout: Layout) -> bool:
    try:
        counters.checked_marks_and_epoch(marks_counter, layout)
    except ValueError:
        return False
    return True


def _epoch_of(value: str | None) -> int:
    try:
        return unstamped(value or "")[1]
    except ValueError:
        return 0


async def _rebuild_totals(store: Store, election: Election) -> bool:
    """Whether they were wrong."""
    done, sums = await last_done_epoch(store), Sums(election.definition.layout, [])
    try:
        if (stored := await read_totals(store, done)) is None:
            return False
    except TotalsLost:
        stored = None
    await read_between(store, [], done.ends, sums.take)
    right = sums.by_region(), dict(sums.channels)
    if (
        stored
        and (stored.regions, stored.channels) == right
        and stored.lane_digests in (None, sums.lane_digests)
    ):
        return False
    timeline = stored.timeline if stored else [(int(done.at), done.ballots)]
    await write_totals(
        store, done, Totals(sums.by_region(), dict(sums.channels), timeline, sums.lane_digests)
    )
    try:
        await read_totals(store, done)
    except TotalsLost:  # A damaged page claims a later epoch, and no write goes over that.
        raise TallyroomError("the totals are too damaged to be rebuilt: run `tallyroom recover`") from None
    return True
