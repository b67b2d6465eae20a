"""The counters of each region, as a tally holds them."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from ballotbox.election.layout import Layout, Lead
from ballotbox.records.counters import Counted, MarkCounts
from ballotbox.records.directory import Listing
from ballotbox.records.votes import LocalityKey, Partition, lead_of, locality_key, locality_of

PARTITIONS_AT_ONCE = 150_000  # About 25 MiB of counters. Five candidates in every US city have fewer.


@dataclass
class RegionCounters:
    listing: Listing = field(default_factory=Listing)
    leads: dict[Partition, int] = field(default_factory=dict)
    marks: dict[LocalityKey, MarkCounts] = field(default_factory=dict)

    def whole(self, layout: Layout) -> Counted:
        counted, by_lead = Counted(), Counter[Lead]()
        for partition, ballots in self.leads.items():
            by_lead[lead_of(partition)] += ballots
        for lead, ballots in by_lead.items():
            counted.add_leads(layout, lead, ballots)
        alike: dict[tuple[int, ...], MarkCounts] = {}
        for counts in self.marks.values():
            alike[counts.sections] = counts.plus(alike.get(counts.sections), layout)
        for counts in alike.values():
            counted.add_marks(layout, counts)
        return counted

    def by_town(self, layout: Layout) -> dict[str, Counted]:
        names, towns = self.listing.town_names(), defaultdict[str, Counted](Counted)
        for partition, ballots in self.leads.items():
            if ballots:
                towns[names[locality_of(partition)]].add_leads(layout, lead_of(partition), ballots)
        for locality, counts in self.marks.items():
            towns[names[locality]].add_marks(layout, counts)
        return {name: towns[name] for name in sorted(towns, key=locality_key)}


class _Columns(msgspec.Struct, array_like=True):
    partitions: list[Partition]
    shards: list[int]
    leads: list[int]  # Empty until they have been read.
    localities: dict[LocalityKey, str]
    marks: dict[LocalityKey, MarkCounts]


def _packed(region: RegionCounters) -> bytes:
    shards = region.listing.shards
    leads = [region.leads.get(partition, 0) for partition in shards] if region.leads else []
    columns = _Columns(list(shards), list(shards.values()), leads, region.listing.localities, region.marks)
    return zlib.compress(msgspec.msgpack.encode(columns), 1)


def _unpacked(packed: bytes) -> RegionCounters:
    columns = msgspec.msgpack.decode(zlib.decompress(packed), type=_Columns)
    listing = Listing(dict(zip(columns.partitions, columns.shards, strict=True)), columns.localities)
    return RegionCounters(listing, dict(zip(columns.partitions, columns.leads, strict=False)), columns.marks)


class Regions(Mapping[str, RegionCounters]):
    """By code. Beyond an ordinary election's size it keeps regions compressed, in a twentieth of the room.

    Such a region comes out as a copy, so whoever changes a region must `put` it back.
    """

    def __init__(self) -> None:
        self._regions: dict[str, RegionCounters | bytes] = {}
        self._open_partitions = 0
        self.sizes: dict[str, int] = {}  # In partitions.

    def put(self, code: str, region: RegionCounters) -> None:
        if isinstance(self._regions.get(code), RegionCounters):
            self._open_partitions -= self.sizes[code]
        self.sizes[code] = size = len(region.listing.shards)
        fits = self._open_partitions + size <= PARTITIONS_AT_ONCE
        self._regions[code] = region if fits else _packed(region)
        self._open_partitions += size * fits

    def __getitem__(self, code: str) -> RegionCounters:
        region = self._regions[code]
        return _unpacked(region) if isinstance(region, bytes) else region

    def __contains__(self, code: object) -> bool:
        return code in self._regions

    def __iter__(self) -> Iterator[str]:
        return iter(self._regions)

    def __len__(self) -> int:
        return len(self._regions)


def in_groups(sizes: Iterable[tuple[str, int]]) -> list[list[str]]:
    """The codes, in groups that are each small enough to work on at once. There is always a first group."""
    groups: list[list[str]] = [[]]
    room = PARTITIONS_AT_ONCE
    for code, partitions in sizes:
        if groups[-1] and partitions > room:
            groups.append([])
            room = PARTITIONS_AT_ONCE
        groups[-1].append(code)
        room -= partitions
    return groups
