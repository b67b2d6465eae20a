"""The two kinds of counter. Each carries the last epoch that it includes, so that none is added twice.

A *lead counter* is the textbook's: one for each `candidate#state#city`, raised by an atomic addition. It
counts ballots by their lead. Each place also has one *marks counter*, which holds the counts of all other
marks as one value. So a fold writes once for a place, however many contests there are.
"""

import contextlib
from collections.abc import Iterable
from operator import add
from typing import cast

import msgspec

from ballotbox.election.layout import Layout, Lead
from ballotbox.engines.table import Kind, stamped, unstamped
from ballotbox.records import keys
from ballotbox.records.keys import Key
from ballotbox.records.votes import LocalityKey, Partition, PlaceKey

_LEAD_SORT_KEY, _MARKS_SORT_KEY = "count", "marks"
_ANY_LEAD = "*"


def lead_counter_keys(partitions: Iterable[Partition]) -> list[Key]:
    return cast(list[Key], [f"{partition}\0count" for partition in partitions])


def lead_counter_key(partition: Partition) -> Key:
    return lead_counter_keys([partition])[0]


def marks_counter_key(place: PlaceKey) -> Key:
    return keys.key(f"{_ANY_LEAD}#{place.region}#{place.locality}", _MARKS_SORT_KEY)


def place_of_marks_counter(key: Key) -> PlaceKey:
    _, region, locality = keys.partition_of(key).split("#")
    return PlaceKey(region, LocalityKey(locality))


def kind_of_counter(key: Key) -> Kind | None:
    return {_LEAD_SORT_KEY: Kind.LEAD_COUNTER, _MARKS_SORT_KEY: Kind.MARKS_COUNTER}.get(keys.sort_key_of(key))


def votes_and_epoch(value: str | None) -> tuple[int, int]:
    """Of a lead counter. One that is absent has no votes, at epoch 0."""
    votes, epoch = unstamped(value or "0 0")
    return int(votes), epoch


def votes_and_epochs(values: Iterable[str | None]) -> tuple[list[int], list[int]]:
    """`votes_and_epoch` for the many counters of a tally, which one JSON array parses five times as fast."""
    text = " ".join([value or "0 0" for value in values]).replace(" ", ",")
    numbers = msgspec.json.decode(f"[{text}]", type=list[int])
    return numbers[::2], numbers[1::2]


class MarkCounts(msgspec.Struct, array_like=True, gc=False):
    """What a marks counter holds: the counts by option of each of its sections, one section after another."""

    sections: tuple[int, ...]
    counts: list[int]

    def by_section(self, layout: Layout) -> dict[int, list[int]]:
        end = 0
        return {
            section: self.counts[end : (end := end + layout.widths[section])] for section in self.sections
        }

    def plus(self, other: "MarkCounts | None", layout: Layout) -> "MarkCounts":
        if other is None:
            return self
        if other.sections == self.sections:  # As it is wherever a place's voters all have the same ballot.
            return MarkCounts(self.sections, list(map(add, self.counts, other.counts)))
        merged = self.by_section(layout)
        _add_sections(merged, other.by_section(layout))
        sections = tuple(sorted(merged))
        return MarkCounts(sections, [count for section in sections for count in merged[section]])


_encode, _decode_marks = msgspec.json.Encoder().encode, msgspec.json.Decoder(MarkCounts).decode


def marks_counter_value(counts: MarkCounts, epoch: int) -> str:
    return stamped(_encode(counts).decode(), epoch)


def marks_and_epoch(value: str | None) -> tuple[MarkCounts | None, int]:
    if value is None:
        return None, 0
    counts, epoch = unstamped(value)
    return _decode_marks(counts), epoch


def checked_marks_and_epoch(value: str | None, layout: Layout) -> tuple[MarkCounts | None, int]:
    """Raises `ValueError` for one that cannot be of this election, too."""
    counts, epoch = marks_and_epoch(value)
    with contextlib.suppress(IndexError):
        if counts is None or len(counts.counts) == sum(map(layout.widths.__getitem__, counts.sections)):
            return counts, epoch
    raise ValueError("its counts do not fit its contests")


class Counted(msgspec.Struct, array_like=True):
    """Both kinds of counter put together, for one place or many."""

    ballots: int = 0
    sections: dict[int, list[int]] = {}  # The counts by option. A section that no ballot had is absent.

    def add_leads(self, layout: Layout, lead: Lead, ballots: int) -> None:
        self.ballots += ballots
        if ballots and (option := layout.lead_options.get(lead)) is not None:
            if 0 not in self.sections:
                self.sections[0] = [0] * layout.widths[0]
            self.sections[0][option] += ballots

    def add_marks(self, layout: Layout, marks: MarkCounts) -> None:
        _add_sections(self.sections, marks.by_section(layout))

    def add(self, other: "Counted") -> None:
        self.ballots += other.ballots
        _add_sections(self.sections, other.sections)


def sum_counted(parts: Iterable[Counted]) -> Counted:
    whole = Counted()
    for part in parts:
        whole.add(part)
    return whole


def _add_sections(sums: dict[int, list[int]], more: dict[int, list[int]]) -> None:
    for section, counts in more.items():
        sums[section] = list(map(add, sums[section], counts)) if section in sums else list(counts)
