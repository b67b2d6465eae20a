"""Checks that no entry, seal, epoch or voter's ballot is missing from its series, and no item is foreign."""

from collections import Counter
from collections.abc import Iterator

import msgspec

from aggregator.audit.scanning import UNREADABLE, Difference, WrongItems
from ballotbox.engines.table import Kind
from ballotbox.records import counters, journal, keys, voters, votes
from ballotbox.records.adminlog import Act
from ballotbox.records.epochs import Epoch, decode_epoch
from ballotbox.records.journal import Slot
from ballotbox.records.keys import Key
from ballotbox.store import Store


class Inventory:
    def __init__(self, store: Store, done: Epoch, ballots_allowed: int) -> None:
        self._store = store
        self._done = done
        self._allowed = ballots_allowed
        self._folded_entries: Counter[int] = Counter()
        self._seals: set[Slot] = set()
        self._epochs = 0  # Up to the done one.
        self._marks_counter_epochs: dict[Key, int] = {}
        self._wrong = WrongItems()

    @property
    def journal_is_complete(self) -> bool:
        return all(self._folded_entries[lane] == end for lane, end in enumerate(self._done.ends))

    async def take(self, kind: Kind, some_keys: list[Key], values: list[str]) -> None:
        if kind == Kind.VOTER:
            await self._take_later_ballots(voters.later_voter_keys(some_keys))
        elif kind in (Kind.ENTRY, Kind.MARKS_COUNTER, Kind.RECORD):
            for key, value in zip(some_keys, values, strict=True):
                try:
                    self._take_item(kind, key, value)
                except UNREADABLE:
                    self._wrong.add(key)

    def _take_item(self, kind: Kind, key: Key, value: str) -> None:
        if kind == Kind.ENTRY:
            if journal.entry_key(slot := journal.slot_of(key)) != key or min(slot) < 0:
                raise ValueError(key)
            if value == journal.SEAL:
                self._seals.add(slot)
            elif slot.lane < len(self._done.ends) and slot.number < self._done.ends[slot.lane]:
                self._folded_entries[slot.lane] += 1
        elif kind == Kind.MARKS_COUNTER:
            place = counters.place_of_marks_counter(key)
            if counters.marks_counter_key(place) != key:
                raise ValueError(key)
            self._marks_counter_epochs[key] = counters.marks_and_epoch(value)[1]
        elif not key.startswith(keys.FIXED_PREFIX):
            raise ValueError(key)
        elif keys.partition_of(key) == keys.EPOCHS:
            self._epochs += decode_epoch(value).number <= self._done.number
        elif keys.partition_of(key) == keys.LOG:
            msgspec.json.decode(value, type=Act)

    async def _take_later_ballots(self, some_keys: list[Key]) -> None:
        """A ballot is written only once the one before it has been seen, so this is exact at any time."""
        earlier: dict[Key, Key] = {}
        for key in some_keys:
            try:
                pseudonym, number = votes.pseudonym_and_number(voters.ballot_of(key))
            except UNREADABLE:
                self._wrong.add(key)
                continue
            if 1 < number <= self._allowed:
                earlier[voters.voter_key(pseudonym, number - 1)] = key
            else:
                self._wrong.add(
                    key, f"it is a voter's ballot {number}, and the election allows {self._allowed}"
                )
        for missing in earlier.keys() - await self._store.get(list(earlier), Kind.VOTER):
            self._wrong.add(earlier[missing], "the voter's ballot before this one is missing")

    def differences(self, newest_epoch: int) -> Iterator[Difference]:
        done = self._done
        for lane, end in enumerate(done.ends):
            if (found := self._folded_entries[lane]) != end:
                yield journal.lane_partition(lane), f"it has {found} of its first {end} entries"
            elif done.final and Slot(lane, end) not in self._seals:
                yield journal.lane_partition(lane), "its seal is missing"
        if self._epochs != done.number:
            yield keys.EPOCHS, f"{self._epochs} of {done.number} epochs exist"
        for key, epoch in self._marks_counter_epochs.items():
            if epoch > newest_epoch:
                yield keys.partition_of(key), f"its counter is at epoch {epoch}, which does not exist"
        yield from self._wrong.items()
