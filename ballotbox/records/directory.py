"""Which counters and shards a state has, and how its cities are spelled.

Stored as pages that never change: each holds what one epoch added.
"""

from collections.abc import Iterable

import msgspec

from ballotbox.election.towns import town_key
from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.records.keys import Destination, Key
from ballotbox.store import Store, encoded
from tallyroom_kit.tasks import chunks

# A page must stay under DynamoDB's 400 KB an item. In JSON a name full of `#` is six times as long.
_PARTITIONS_PER_PAGE = 300
_LONG_PARTITIONS_PER_PAGE = 100
_LONG_PARTITION_BYTES = 400


class Listing(msgspec.Struct):
    shards: dict[str, int] = {}  # By partition: how many it has.
    cities: dict[str, str] = {}  # By city key: its first spelling.

    def include(self, news: "Listing") -> None:
        """News has only cities that are not listed, and numbers of shards that are higher."""
        self.shards.update(news.shards)
        self.cities.update(news.cities)

    def town_names(self) -> dict[str, str]:
        """By city key: the name of its town, which is the first listed of the town's spellings."""
        first: dict[str, str] = {}
        return {city: first.setdefault(town_key(name), name) for city, name in self.cities.items()}

    def cities_of_town(self, town: str) -> set[str]:
        """The keys of all the spellings that have this `town_key`."""
        return {city for city, name in self.cities.items() if town_key(name) == town}

    def news(self, destinations: Iterable[Destination]) -> "Listing":
        """What these destinations would add."""
        news = Listing()
        for destination in destinations:
            partition = destination.partition
            if destination.shard >= (news.shards.get(partition) or self.shards.get(partition, 0)):
                news.shards[partition] = destination.shard + 1
                if (city := city_of(partition)) not in self.cities:
                    news.cities.setdefault(city, destination.city)
        return news


def city_of(partition: str) -> str:
    return partition.rpartition("#")[2]


class Directory:
    """One state's listing, as far as it has been read."""

    def __init__(self, state: str) -> None:
        self._partition = keys.directory(state)
        self.listing = Listing()
        self.epoch = 0

    async def read_through(self, store: Store, epoch: int) -> None:
        """Catches up to `epoch`, which must be done."""
        if epoch > self.epoch:
            span = keys.numbered(self.epoch + 1), f"{keys.numbered(epoch)}~"
            for value in (await store.items(Query(self._partition, span))).values():
                self.listing.include(msgspec.json.decode(value, type=Listing))
            self.epoch = epoch

    def pages(self, news: Listing, epoch: int) -> dict[Key, str]:
        """Sorted, so that every process that folds this epoch cuts the same pages."""
        longest = max((len(msgspec.json.encode(partition)) for partition in news.shards), default=0)
        size = _LONG_PARTITIONS_PER_PAGE if longest > _LONG_PARTITION_BYTES else _PARTITIONS_PER_PAGE
        arrival = {city: position for position, city in enumerate(news.cities)}
        pages = {}
        for number, partitions in enumerate(chunks(sorted(news.shards), size)):
            new_cities = sorted(arrival.keys() & map(city_of, partitions), key=arrival.__getitem__)
            cities = {city: news.cities[city] for city in new_cities}
            page = Listing({partition: news.shards[partition] for partition in partitions}, cities)
            pages[keys.key(self._partition, f"{keys.numbered(epoch)}#{number:06}")] = encoded(page)
        return pages
