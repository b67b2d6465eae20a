"""The journal: numbered lanes of entries, one entry for each commit, which lists the commit's ballots.

A slot is written only once the slot before it exists, and nothing is written after a seal.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, NewType, cast

from ballotbox.election.layout import Districts, Marks, WriteIns
from ballotbox.engines.table import Kind, Query
from ballotbox.records import keys
from ballotbox.records.keys import Key
from ballotbox.records.votes import BallotId, Label
from ballotbox.secret import ResendMark
from ballotbox.store import Store
from tallyroom_kit.tasks import fan_out

SEAL = "seal"
_NO_END = 10**12 - 1
_TIME_DIGITS = 13
_BETWEEN_COLUMNS = "\f"
_LABELS, _BALLOTS, _ZIPS, _DISTRICTS, _MARKS, _WRITE_INS, _RESEND_MARKS, _CHANNELS = range(8)

Nonce = NewType("Nonce", str)  # Names one attempt to commit.
Channel = NewType("Channel", str)  # How a ballot came.
LINK, LOGIN, IMPORT, UNKNOWN = map(Channel, ("link", "login", "import", "unknown"))


def new_nonce(writer: str, attempt: int) -> Nonce:
    return Nonce(f"{writer}-{attempt:x}")


def entry_names_voters(nonce: Nonce) -> bool:
    """Whether the entry that was written with this nonce has all its columns.

    Format 1's nonces have no dash.
    """
    return "-" in nonce


def key_channel(station_name: str) -> Channel:
    return Channel(f"key {station_name}")


class Slot(NamedTuple):
    lane: int
    number: int


def lane_partition(lane: int) -> str:
    return f"{keys.JOURNAL_PREFIX}{lane}"


def entry_key(slot: Slot) -> Key:
    return keys.key(lane_partition(slot.lane), keys.numbered(slot.number))


def slot_of(key: Key) -> Slot:
    return Slot(int(keys.partition_of(key).removeprefix(keys.JOURNAL_PREFIX)), int(keys.sort_key_of(key)))


def entry_value(
    nonce: Nonce,
    labels: Sequence[Label],
    ballots: Sequence[BallotId] = (),
    zips: Sequence[str] = (),
    districts: Sequence[Districts] = (),
    marks: Sequence[Marks] = (),
    write_ins: Sequence[WriteIns] = (),
    resend_marks: Sequence[ResendMark] = (),
    channels: Sequence[Channel] = (),
) -> str:
    """Columns with a line for each ballot. One that has only empty lines is left empty."""
    heading = "\n".join([f"{round(time.time() * 1000):0{_TIME_DIGITS}} {nonce}", *labels])
    columns = [
        "\n".join(lines) if any(lines) else ""
        for lines in (ballots, zips, districts, marks, write_ins, resend_marks)
    ]
    by_channel = "\n".join(f"{count} {channel}" for channel, count in Counter(channels).items())
    return _BETWEEN_COLUMNS.join([heading, *columns, by_channel]).rstrip(_BETWEEN_COLUMNS)


def _long_columns(value: str) -> list[str]:
    """As `split` would, which looks at one character at a time. `find` is six times as fast."""
    columns, start = [], 0
    while (end := value.find(_BETWEEN_COLUMNS, start)) >= 0:
        columns.append(value[start:end])
        start = end + 1
    return [*columns, value[start:]]


class Entry:
    """Each column is split when it is first wanted. An entry of format 1 has only labels."""

    def __init__(self, value: str) -> None:
        self.value = value
        self._columns = _long_columns(value)
        self._columns += [""] * (_CHANNELS + 1 - len(self._columns))

    def _lines(self, column: int) -> list[Any]:
        return self._columns[column].split("\n") if self._columns[column] else [""] * self.size

    @property
    def time(self) -> float:
        return int(self.value[:_TIME_DIGITS]) / 1000

    @property
    def nonce(self) -> Nonce:
        return Nonce(self._columns[_LABELS][_TIME_DIGITS + 1 :].partition("\n")[0])

    @cached_property
    def size(self) -> int:
        """How many ballots it lists."""
        return self._columns[_LABELS].count("\n")

    @cached_property
    def labels(self) -> list[Label]:
        return cast(list[Label], self._columns[_LABELS].split("\n")[1:])

    @property
    def names_voters(self) -> bool:
        return bool(self._columns[_BALLOTS])

    @property
    def has_marks(self) -> bool:
        return bool(self._columns[_MARKS])

    @property
    def ballots(self) -> list[BallotId]:
        return self._lines(_BALLOTS)

    @property
    def zips(self) -> list[str]:
        return self._lines(_ZIPS)

    @property
    def districts(self) -> list[Districts]:
        return self._lines(_DISTRICTS)

    @property
    def marks(self) -> list[Marks]:
        return self._lines(_MARKS)

    @property
    def marks_as_lines(self) -> str:
        return self._columns[_MARKS]

    @property
    def write_ins(self) -> list[WriteIns]:
        return self._lines(_WRITE_INS)

    @property
    def resend_marks(self) -> list[ResendMark]:
        """Only where a voter has several ballots: there `recover` needs them to rebuild a voter item."""
        return self._lines(_RESEND_MARKS)

    @property
    def channels(self) -> dict[Channel, int]:
        if not self._columns[_CHANNELS]:
            return {UNKNOWN: self.size} if self.size else {}
        lines = (line.partition(" ") for line in self._columns[_CHANNELS].split("\n"))
        return {Channel(channel): int(count) for count, _, channel in lines}


class Head(NamedTuple):
    """A lane's next free slot, and the entry or seal before it."""

    slot: Slot
    last_value: str | None


async def read_head(store: Store, lane: int) -> Head:
    if last := await store.last(lane_partition(lane), Kind.ENTRY):
        return Head(Slot(lane, slot_of(last[0]).number + 1), last[1])
    return Head(Slot(lane, 0), None)


class Cut(NamedTuple):
    """How far a reading came."""

    ends: list[int]  # Each lane's first slot that was not read. A seal is never passed.
    sealed: bool  # Every lane ended at its seal.


# Is given some entries at a time, by lane. Each lane's entries come in the order of their slots.
Take = Callable[[dict[int, list[Entry]]], None]


async def read_between(store: Store, starts: list[int], ends: list[int], take: Take) -> Cut:
    return await _read(
        store, [_Reader(store, lane, starts, end) for lane, end in enumerate(ends)], take, None
    )


async def read_tail(
    store: Store, starts: list[int], lanes: int, take: Take, enough: int | None = None
) -> Cut:
    """Every entry from `starts` on that was there when the call began, unless `enough` ballots come first."""
    readers = [_Reader(store, lane, starts, _NO_END) for lane in range(max(lanes, len(starts)))]
    return await _read(store, readers, take, enough)


async def _read(store: Store, readers: list["_Reader"], take: Take, enough: int | None) -> Cut:
    ballots = 0
    while unfinished := [reader for reader in readers if not reader.finished]:
        pages = await fan_out(_Reader.next_entries, unfinished, store.traits.calls_in_flight)
        take({reader.lane: page for reader, page in zip(unfinished, pages, strict=True) if page})
        ballots += sum(entry.size for page in pages for entry in page)
        if enough and ballots >= enough:
            break
    return Cut([reader.slot for reader in readers], all(reader.sealed for reader in readers))


class _Reader:
    """Reads one lane a page at a time, without ever stepping over a slot."""

    def __init__(self, store: Store, lane: int, starts: list[int], end: int) -> None:
        self._store, self.lane, self._end = store, lane, end
        self._patience = store.patience()
        self.slot = starts[lane] if lane < len(starts) else 0
        self.sealed = False
        self.finished = self.slot >= end

    async def next_entries(self) -> list[Entry]:
        span = keys.numbered(self.slot), keys.numbered(self._end - 1)
        async for page in self._store.pages(Query(lane_partition(self.lane), span, kind=Kind.ENTRY)):
            if page.keys:
                break
        entries = []
        for key, value in zip(page.keys, page.values, strict=True):
            if key != entry_key(Slot(self.lane, self.slot)):
                break
            if value == SEAL:
                self.sealed = True
                break
            entries.append(Entry(value))
            self.slot += 1
        read_all = len(entries) == len(page.keys) and page.cursor is None
        self.finished = self.sealed or self.slot == self._end or (read_all and self._end == _NO_END)
        if entries:
            self._patience.reset()
        elif not self.finished:
            # A query is no snapshot: it can pass a slot just before that is written, and see the next.
            await self._patience.wait(f"journal lane {self.lane} lacks slot {self.slot}")
        return entries
