"""The journal: numbered lanes of entries, one entry per commit, with a label for each vote in it.

A slot is written only once the slot before it exists, and nothing is written after a seal.
"""

import time
from collections import Counter
from typing import NamedTuple

from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.store import Store
from tallyroom_kit.tasks import fan_out

SEAL = "seal"
_NO_END = 10**12 - 1


def entry_value(nonce: str, labels: list[str]) -> str:
    """Starts with the time at a fixed width, so that entries sort by it."""
    return "\n".join([f"{round(time.time() * 1000):013} {nonce}", *labels])


def entry_time(value: str) -> float:
    return int(value[:13]) / 1000


def entry_nonce(value: str) -> str:
    return value[14:].partition("\n")[0]


def entry_labels(value: str) -> list[str]:
    return value.split("\n")[1:]


class Head(NamedTuple):
    """A lane's next free slot, and the entry before it."""

    slot: int
    last_value: str | None


async def read_head(store: Store, lane: int) -> Head:
    last = await store.last(keys.lane(lane))
    return Head(int(keys.sort_key_of(last[0])) + 1, last[1]) if last else Head(0, None)


class Stretch(NamedTuple):
    labels: Counter[str]  # In the order of first use.
    ends: list[int]  # Each lane's first slot that was not summed. A seal is never passed.
    sealed: bool  # Every lane ended at its seal.


async def sum_between(store: Store, starts: list[int], ends: list[int]) -> Stretch:
    return await _sum(store, [_Reader(store, lane, starts, end) for lane, end in enumerate(ends)], None)


async def sum_tail(store: Store, starts: list[int], lanes: int, enough_votes: int | None = None) -> Stretch:
    """Every entry from `starts` on that was there when the call began, unless `enough_votes` come first."""
    readers = [_Reader(store, lane, starts, _NO_END) for lane in range(max(lanes, len(starts)))]
    return await _sum(store, readers, enough_votes)


async def _sum(store: Store, readers: list["_Reader"], enough_votes: int | None) -> Stretch:
    labels: Counter[str] = Counter()
    votes = 0
    while unfinished := [reader for reader in readers if not reader.finished]:
        pages = await fan_out(_Reader.next_entries, unfinished, store.traits.calls_in_flight)
        # By time across lanes, so that a city's first spelling comes first.
        for value in sorted((value for page in pages for value in page), key=entry_time):
            labels.update(entry := entry_labels(value))
            votes += len(entry)
        if enough_votes and votes >= enough_votes:
            break
    return Stretch(labels, [reader.slot for reader in readers], all(reader.sealed for reader in readers))


class _Reader:
    """Reads one lane a page at a time, without ever stepping over a slot."""

    def __init__(self, store: Store, lane: int, starts: list[int], end: int) -> None:
        self._store, self._lane, self._end = store, lane, end
        self._patience = store.patience()
        self.slot = starts[lane] if lane < len(starts) else 0
        self.sealed = False
        self.finished = self.slot >= end

    async def next_entries(self) -> list[str]:
        span = keys.numbered(self.slot), keys.numbered(self._end - 1)
        async for page in self._store.pages(Query(keys.lane(self._lane), span)):
            if page.keys:
                break
        entries = []
        for key, value in zip(page.keys, page.values, strict=True):
            if key != keys.journal_entry(self._lane, self.slot):
                break
            if value == SEAL:
                self.sealed = True
                break
            entries.append(value)
            self.slot += 1
        read_all = len(entries) == len(page.keys) and page.cursor is None
        self.finished = self.sealed or self.slot == self._end or (read_all and self._end == _NO_END)
        if entries:
            self._patience.reset()
        elif not self.finished:
            # A query is no snapshot: it can pass a slot just before that is written, and see the next.
            await self._patience.wait(f"journal lane {self._lane} lacks slot {self.slot}")
        return entries
