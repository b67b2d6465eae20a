"""Which counters and shards a region has, and how its localities are spelled.

Stored as pages that never change: each holds what one epoch added.
"""

from collections.abc import Iterable

import msgspec

from ballotbox.election.towns import town_key
from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.records.keys import Key
from ballotbox.records.votes import Destination, LocalityKey, Partition, locality_of
from ballotbox.store import Store, encoded
from tallyroom_kit.tasks import chunks

# A page must stay under DynamoDB's 400 KB an item. In JSON a name full of `#` is six times as long.
_PARTITIONS_PER_PAGE = 300
_LONG_PARTITIONS_PER_PAGE = 100
_LONG_PARTITION_BYTES = 400


class Listing(msgspec.Struct):
    shards: dict[Partition, int] = {}  # How many each has.
    localities: dict[LocalityKey, str] = msgspec.field(
        default_factory=dict, name="cities"
    )  # As first spelled.

    def include(self, additions: "Listing") -> None:
        """The additions must be from `additions` on this listing, or a page that was made from them."""
        self.shards.update(additions.shards)
        self.localities.update(additions.localities)

    def town_names(self) -> dict[LocalityKey, str]:
        """The name of each locality's town, which is the first listed of the town's spellings."""
        first: dict[str, str] = {}
        return {key: first.setdefault(town_key(name), name) for key, name in self.localities.items()}

    def localities_of_town(self, town: str) -> set[LocalityKey]:
        """The keys of all the spellings that have this `town_key`."""
        return {key for key, name in self.localities.items() if town_key(name) == town}

    def additions(self, destinations: Iterable[Destination]) -> "Listing":
        """What it lacks of these: localities that it does not list, and shards beyond those that it does."""
        more = Listing()
        for destination in destinations:
            partition = destination.partition
            if destination.shard_number >= (more.shards.get(partition) or self.shards.get(partition, 0)):
                more.shards[partition] = destination.shard_number + 1
                if (locality := locality_of(partition)) not in self.localities:
                    more.localities.setdefault(locality, destination.locality)
        return more


class Directory:
    """One region's listing, as far as it has been read."""

    def __init__(self, region: str) -> None:
        self._partition = keys.DIRECTORY_PREFIX + region
        self.listing = Listing()
        self.epoch = 0

    async def read_through(self, store: Store, epoch: int) -> None:
        """Catches up to `epoch`, whose pages must all have been written."""
        if epoch > self.epoch:
            span = keys.numbered(self.epoch + 1), f"{keys.numbered(epoch)}~"
            for value in (await store.items(Query(self._partition, span))).values():
                self.listing.include(msgspec.json.decode(value, type=Listing))
            self.epoch = epoch

    def pages(self, additions: Listing, epoch: int) -> dict[Key, str]:
        """Sorted, so that every process that folds this epoch cuts the same pages."""
        longest = max((len(msgspec.json.encode(partition)) for partition in additions.shards), default=0)
        size = _LONG_PARTITIONS_PER_PAGE if longest > _LONG_PARTITION_BYTES else _PARTITIONS_PER_PAGE
        arrival = {locality: position for position, locality in enumerate(additions.localities)}
        pages = {}
        for number, partitions in enumerate(chunks(sorted(additions.shards), size)):
            new = sorted(arrival.keys() & map(locality_of, partitions), key=arrival.__getitem__)
            page = Listing(
                {partition: additions.shards[partition] for partition in partitions},
                {locality: additions.localities[locality] for locality in new},
            )
            pages[keys.key(self._partition, f"{keys.numbered(epoch)}#{number:06}")] = encoded(page)
        return pages
