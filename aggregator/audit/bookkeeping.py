"""Adds up the whole journal again, and compares what the folds made of it: totals, marks counters, board."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator

from aggregator.audit.balance import Balance
from aggregator.audit.scanning import Difference
from aggregator.board.contents import build_board, count_lots
from aggregator.board.stored import StoredBoard
from aggregator.counting.sums import Sums, regions_plus
from aggregator.counting.tally import Tally
from ballotbox.records import counters, keys
from ballotbox.records.adminlog import read_log
from ballotbox.records.counters import Counted, MarkCounts
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch, epochs_between
from ballotbox.records.journal import Channel, Entry, Slot, read_between
from ballotbox.records.totals import TotalsLost, read_totals
from ballotbox.records.votes import PlaceKey
from ballotbox.store import Store

_LABELS_AT_ONCE = 100_000


class Books:
    """What the journal adds up to as far as a tally counted. It never changes, so this is always exact."""

    def __init__(self, counted: Tally, balance: Balance) -> None:
        self._counted = counted
        self._balance = balance
        self._layout = counted.election.definition.layout
        self._next_slots: defaultdict[int, int] = defaultdict(int)
        self._marks: dict[PlaceKey, MarkCounts] = {}
        # These go only as far as the done epoch.
        self._regions: dict[str, Counted] = {}
        self._channels: Counter[Channel] = Counter()
        self._lane_digests: list[str] | None = []

    async def read(self, store: Store) -> None:
        await self._read_stretch(store, [], self._counted.done.ends, folded=True)
        await self._read_stretch(store, self._counted.done.ends, self._counted.ends, folded=False)

    async def _read_stretch(self, store: Store, starts: list[int], ends: list[int], folded: bool) -> None:
        sums = Sums(self._layout, self._lane_digests)

        def take(lanes: dict[int, list[Entry]]) -> None:
            nonlocal sums
            sums.take(lanes)
            for lane, entries in lanes.items():
                for number, entry in enumerate(entries, self._next_slots[lane]):
                    self._balance.expect_commit(Slot(lane, number), entry)
                self._next_slots[lane] += len(entries)
            if len(sums.labels) > _LABELS_AT_ONCE:
                self._add(sums, folded)
                sums = Sums(self._layout, self._lane_digests)

        await read_between(store, starts, ends, take)
        self._add(sums, folded)

    def _add(self, sums: Sums, folded: bool) -> None:
        self._balance.expect_counts(sums, folded)
        for place, counts in sums.marks.items():
            self._marks[place] = counts.plus(self._marks.get(place), self._layout)
        if folded:
            self._regions = regions_plus(self._regions, sums.by_region())
            self._channels += sums.channels
            self._lane_digests = sums.lane_digests

    def differences(self) -> Iterator[Difference]:
        done, totals = self._counted.done, self._counted.totals
        ballots = sum(counted.ballots for counted in self._regions.values())
        if ballots != done.ballots or self._regions != totals.regions:
            yield f"epoch {done.number}", "its totals are not the journal's"
        elif totals.lane_digests not in (None, self._lane_digests) or dict(self._channels) != totals.channels:
            yield f"epoch {done.number}", "its journal entries are not the ones that were folded"
        if self._layout.is_plain:
            return
        regions = self._counted.regions.items()
        found = {PlaceKey(code, at): n for code, region in regions for at, n in region.marks.items()}
        for place in sorted(self._marks.keys() | found.keys()):
            if self._marks.get(place) != found.get(place):
                name = keys.partition_of(counters.marks_counter_key(place))
                yield name, "its marks counter is not the journal's"


async def board_differences(store: Store, election: Election, done: Epoch) -> AsyncIterator[Difference]:
    """Only a board that could be served can be wrong."""
    if (board := await StoredBoard(store).read()) is None:
        return
    number, lots = board.turnout.epoch, (await read_log(store)).lots()
    epochs = await epochs_between(store, number, number)
    try:
        if not epochs or number < done.number:
            yield "board", "it is not from the last epoch"
        elif board.lots == count_lots(lots) and (totals := await read_totals(store, epochs[0])):  # noqa: SIM102
            if board != await build_board(store, election, epochs[0], totals, lots):
                yield "board", "it is not what its epoch gives"
    except TotalsLost:
        yield "board", "its epoch has no totals"
