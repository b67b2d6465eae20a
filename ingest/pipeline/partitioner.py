"""Finds each vote's partition, and refuses a place that is wrong or that its sender may not use.

Most votes repeat a lead and a place that were checked before, so those are remembered.
"""

from collections.abc import Sequence
from typing import Any

from ballotbox.api.messages import Vote
from ballotbox.election.layout import Lead
from ballotbox.election.places import Places
from ballotbox.records.votes import Destination, Label, Partition, labels_as_typed, region_of
from ingest.pipeline.cities import CityLimit
from ingest.pipeline.senders import Station
from tallyroom_kit.errors import Invalid

_REMEMBERED_MAX = 300_000


class Partitioner:
    def __init__(self, places: Places, cities: CityLimit) -> None:
        self._places = places
        self._cities = cities
        # Nearly every place is typed just as its label has it. Those need only one object to be fetched from
        # memory, which is slower than all else here. The others have a state's full name, say.
        self._usual: dict[Label, Partition] = {}
        self._respelled: dict[tuple[Lead, str, str], tuple[Label, Partition]] = {}

    def labels_and_partitions(
        self, leads: Sequence[Lead], votes: list[Vote], sender: Station | None
    ) -> tuple[list[Label], list[Partition]]:
        """Without a sender, the places are from the roll and need no limit."""
        labels = labels_as_typed(leads, [vote.region for vote in votes], [vote.locality for vote in votes])
        partitions: list[Any] = list(map(self._usual.get, labels))
        if not all(partitions):
            for at in [at for at, partition in enumerate(partitions) if not partition]:
                typed = leads[at], votes[at].region, votes[at].locality
                labels[at], partitions[at] = self._respelled.get(typed) or self._new(
                    typed, labels[at], sender
                )
        if sender and sender.regions and (others := set(map(region_of, labels)) - sender.regions):
            raise _not_allowed(min(others))
        return labels, partitions

    def _new(
        self, typed: tuple[Lead, str, str], typed_label: Label, sender: Station | None
    ) -> tuple[Label, Partition]:
        if known := self._usual.get(typed_label):  # From earlier in this batch.
            return typed_label, known
        lead, region, locality = typed
        where = Destination(lead, self._places.region(region), self._places.locality(locality))
        if sender:
            # The region comes first, so that a refused vote cannot use up a locality there.
            if sender.regions and where.region not in sender.regions:
                raise _not_allowed(where.region)
            self._cities.admit(where.region, where.locality, sender)
        if len(self._usual) + len(self._respelled) >= _REMEMBERED_MAX:
            self._usual.clear()
            self._respelled.clear()
        label, partition = where.label, where.partition
        if label == typed_label:
            self._usual[label] = partition
        else:
            self._respelled[typed] = label, partition
        return label, partition


def _not_allowed(region: str) -> Invalid:
    return Invalid("state_not_allowed", f"this station key is not for votes in {region}")
