"""Adds up a stretch of the journal."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING

from ballotbox.election.layout import Layout
from ballotbox.records import checkpoints
from ballotbox.records.counters import Counted, MarkCounts
from ballotbox.records.journal import Channel, Entry
from ballotbox.records.votes import Destination, Label, PlaceKey

if TYPE_CHECKING:
    from aggregator.counting.mark_matrix import MarkMatrices

_LABELS_REMEMBERED_MAX = 1_000_000


class Destinations(dict[Label, tuple[Destination, PlaceKey]]):
    """Parses each label once. A folder keeps one from epoch to epoch."""

    def __missing__(self, label: Label) -> tuple[Destination, PlaceKey]:
        if len(self) > _LABELS_REMEMBERED_MAX:
            self.clear()
        where = Destination.parse(label)
        self[label] = where, where.place
        return self[label]


class Sums:
    """Give `take` to one of the journal's readers."""

    def __init__(
        self, layout: Layout, lane_digests: list[str] | None = None, destinations: Destinations | None = None
    ) -> None:
        """With `lane_digests`, as they stand at the stretch's start, it also carries those on."""
        self._layout = layout
        self._matrices: MarkMatrices | None = None
        self.destinations = Destinations() if destinations is None else destinations
        self.labels: Counter[Label] = Counter()  # In the order of first use.
        self.channels: Counter[Channel] = Counter()
        self.lane_digests = None if lane_digests is None else list(lane_digests)

    def take(self, lanes: dict[int, list[Entry]]) -> None:
        if (digests := self.lane_digests) is not None:
            for lane, entries in lanes.items():
                digests += [""] * (lane + 1 - len(digests))
                digests[lane] = checkpoints.extended(digests[lane], (entry.value for entry in entries))
        # By time across lanes, so that a locality's first spelling comes first.
        for entry in sorted(
            (entry for entries in lanes.values() for entry in entries), key=attrgetter("time")
        ):
            self.labels.update(entry.labels)
            self.channels.update(entry.channels)
            if entry.has_marks:
                self._take_marks(entry)

    def _take_marks(self, entry: Entry) -> None:
        if self._matrices is None:
            # numpy takes longer to import than a tally of one contest takes in all.
            from aggregator.counting.mark_matrix import MarkMatrices

            self._matrices = MarkMatrices(self._layout, lambda label: self.destinations[label][1])
        self._matrices.take(entry)

    @cached_property
    def marks(self) -> Mapping[PlaceKey, MarkCounts]:
        """What the marks counters gain. Ask only once the reading has ended."""
        return self._matrices.by_place() if self._matrices else {}

    def by_region(self) -> dict[str, Counted]:
        regions: defaultdict[str, Counted] = defaultdict(Counted)
        for label, ballots in self.labels.items():
            where, _ = self.destinations[label]
            regions[where.region].add_leads(self._layout, where.lead, ballots)
        alike: defaultdict[tuple[str, tuple[int, ...]], list[list[int]]] = defaultdict(list)
        for place, marks in self.marks.items():
            alike[place.region, marks.sections].append(marks.counts)
        for (region, sections), rows in alike.items():
            column_sums = list(map(sum, zip(*rows, strict=True)))
            regions[region].add_marks(self._layout, MarkCounts(sections, column_sums))
        return dict(regions)


def regions_plus(regions: Mapping[str, Counted], more: Mapping[str, Counted]) -> dict[str, Counted]:
    sums: defaultdict[str, Counted] = defaultdict(Counted)
    for region, counted in (*regions.items(), *more.items()):
        sums[region].add(counted)
    return dict(sorted(sums.items()))
