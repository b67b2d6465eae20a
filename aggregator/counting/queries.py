"""Questions that need the vote items: ranges of ZIPs, and lists of votes. Each is answered by key."""

import dataclasses
import re
import time
from collections.abc import AsyncIterator
from typing import NamedTuple

from aggregator.counting.tally import Tally
from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.records.directory import city_of
from ballotbox.store import Store
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.tasks import fan_out

_SETTLING_S = 60


class Zips(NamedTuple):
    first: str = "00000"
    last: str = "99999"

    @classmethod
    def parse(cls, text: str) -> "Zips":
        if not (match := re.fullmatch("([0-9]{5})(?: *[-\u2013] *([0-9]{5}))?", text.strip())):
            raise TallyroomError(
                f"--zips takes a five-digit ZIP or a range such as 10001-10299, not {text!r}"
            )
        if (zips := cls(match[1], match[2] or match[1])).first > zips.last:
            raise TallyroomError(f"--zips {text} ends before it starts")
        return zips


class _Shard(NamedTuple):
    state: str
    partition: str
    number: int

    def query(self, zips: Zips) -> Query:
        return Query(keys.sharded(self.partition, self.number), keys.zip_span(*zips))


def _shards(scope: Tally) -> list[_Shard]:
    """From a tally, which also knows the shards that only the journal's tail names."""
    return [
        _Shard(state, partition, number)
        for state, counts in sorted(scope.counts.items())
        for partition in sorted(counts)
        for number in range(scope.listings[state].shards[partition])
    ]


async def within_zips(store: Store, scope: Tally, zips: Zips) -> Tally:
    """The part of a tally that was cast in a range of ZIPs."""

    await _wait_until_whole(store, scope)
    return dataclasses.replace(scope, counts=await _count_items(store, scope, zips))


async def _count_items(store: Store, scope: Tally, zips: Zips) -> dict[str, dict[str, int]]:
    async def count(shard: _Shard) -> int:
        return sum([len(page.keys) async for page in store.pages(shard.query(zips))])

    shards = _shards(scope)
    counts = {state: dict.fromkeys(partitions, 0) for state, partitions in scope.counts.items()}
    for shard, votes in zip(shards, await fan_out(count, shards, store.traits.calls_in_flight), strict=True):
        counts[shard.state][shard.partition] += votes
    return counts


async def _wait_until_whole(store: Store, scope: Tally) -> None:
    """A commit that just beat the seal is in the final total, yet its vote items may not all show yet."""
    if scope.final and not store.traits.commits_show_whole and time.time() - scope.folded_at < _SETTLING_S:
        patience = store.patience()
        while await _count_items(store, scope, Zips()) != scope.counts:
            await patience.wait("the vote items disagree with the tally: run `tallyroom audit`")


class ListedVote(NamedTuple):
    state: str
    city: str
    zip: str
    pseudonym: str


async def list_votes(
    store: Store, scope: Tally, candidate: str, zips: Zips
) -> AsyncIterator[list[ListedVote]]:
    await _wait_until_whole(store, scope)
    names = {state: listing.town_names() for state, listing in scope.listings.items()}
    for shard in _shards(scope):
        if shard.partition.startswith(f"{candidate}#"):
            city = names[shard.state][city_of(shard.partition)]
            async for page in store.pages(shard.query(zips)):
                yield [ListedVote(shard.state, city, *keys.zip_and_pseudonym(key)) for key in page.keys]
