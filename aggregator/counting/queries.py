"""Questions that need the vote items: ranges of ZIPs, lists of votes, one voter. Each is answered by key."""

import dataclasses
import re
import time
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

from aggregator.counting.regions import RegionCounters
from aggregator.counting.sums import Sums
from aggregator.counting.tally import Tally
from ballotbox.election.contests import kind_of
from ballotbox.election.contests.marks import Mark
from ballotbox.election.definition import Definition
from ballotbox.election.places import Place
from ballotbox.engines.table import Kind, Page, Query
from ballotbox.records import journal, votes
from ballotbox.records.voters import find_ballots
from ballotbox.records.votes import Destination, Label, Partition, VoteKey
from ballotbox.secret import Pseudonym
from ballotbox.store import Store
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.tasks import fan_out

_SETTLING_S = 60


class Zips(NamedTuple):
    first: str
    last: str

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
    region: str
    partition: Partition
    number: int

    def query(self, zips: Zips | None) -> Query:
        span = votes.zip_span(*zips) if zips else votes.ALL_ZIPS
        return Query(votes.shard_of(self.partition, self.number), span, kind=Kind.VOTE)


def _shards(scope: Tally) -> list[_Shard]:
    """From a tally, which also knows the shards that only the journal's tail names."""
    return [
        _Shard(code, partition, number)
        for code, region in sorted(scope.regions.items())
        for partition in sorted(region.leads)
        for number in range(region.listing.shards[partition])
    ]


async def within_zips(store: Store, scope: Tally, zips: Zips) -> Tally:
    """The part of a tally that was cast in a range of ZIPs."""
    await _wait_until_whole(store, scope)
    return dataclasses.replace(scope, regions=await _count_items(store, scope, zips))


async def _count_items(store: Store, scope: Tally, zips: Zips | None) -> dict[str, RegionCounters]:
    regions = {
        code: RegionCounters(old.listing, dict.fromkeys(old.leads, 0)) for code, old in scope.regions.items()
    }
    sums = Sums(scope.election.definition.layout)

    async def count(shard: _Shard) -> None:
        async for page in store.pages(shard.query(zips)):
            regions[shard.region].leads[shard.partition] += len(page.keys)
            if any(page.values):
                sums.take({0: [_as_entry(shard.partition, page)]})

    await fan_out(count, _shards(scope), store.traits.calls_in_flight)
    for place, counts in sums.marks.items():
        regions[place.region].marks[place.locality] = counts
    return regions


def _as_entry(partition: Partition, page: Page) -> journal.Entry:
    """So that the marks of vote items are counted by the same code as those of the journal."""
    districts, ballots = zip(
        *(votes.decode_vote(votes.lead_of(partition), v) for v in page.values), strict=True
    )
    labels, marks = [Label(partition)] * len(ballots), [ballot.marks for ballot in ballots]
    return journal.Entry(journal.entry_value(journal.Nonce(""), labels, districts=districts, marks=marks))


async def _wait_until_whole(store: Store, scope: Tally) -> None:
    """A commit that just beat the seal is in the final total, yet its vote items may not all show yet."""
    if scope.final and not store.traits.commits_show_whole and time.time() - scope.done.at < _SETTLING_S:
        patience = store.patience()
        while await _count_items(store, scope, None) != scope.regions:
            await patience.wait("the vote items disagree with the tally: run `tallyroom audit`")


class ListedVote(NamedTuple):
    region: str
    town: str
    zip: str
    pseudonym: Pseudonym


async def list_votes(
    store: Store, scope: Tally, contest: int, mark: Mark, zips: Zips | None
) -> AsyncIterator[list[ListedVote]]:
    """The ballots on which a tally counts this mark. Only the first contest's single mark is in the key."""
    await _wait_until_whole(store, scope)
    layout = scope.election.definition.layout
    counted = kind_of(layout.contests[contest]).counted_slots(layout.contests[contest])
    is_in_key = contest == 0 and counted == 1
    names = {code: region.listing.town_names() for code, region in scope.regions.items()}

    def matcher(where: Destination) -> Callable[[str], bool]:
        def has_mark(value: str) -> bool:
            districts, packed = votes.decode_vote(where.lead, value)
            marks = layout.unpack(layout.style(where.region, districts), packed).get(contest, [])
            return any(other.option == mark.option for other in marks[:counted])

        return (lambda _: True) if is_in_key else has_mark

    for shard in _shards(scope):
        if not is_in_key or votes.lead_of(shard.partition) == layout.leads[mark.option]:
            town, matches = (
                names[shard.region][votes.locality_of(shard.partition)],
                matcher(Destination.parse(shard.partition)),
            )
            async for page in store.pages(shard.query(zips)):
                found = [
                    VoteKey.parse(k)
                    for k, value in zip(page.keys, page.values, strict=True)
                    if matches(value)
                ]
                yield [
                    ListedVote(shard.region, town, v.zip, votes.pseudonym_and_number(v.ballot)[0])
                    for v in found
                ]


class CastBallot(NamedTuple):
    place: Place
    districts: list[str]
    choices: dict[str, list[str]]


async def ballots_of(store: Store, definition: Definition, pseudonym: Pseudonym) -> list[CastBallot]:
    """One voter's, in the order in which they were cast."""
    layout, records = definition.layout, await find_ballots(store, pseudonym, definition.votes_per_voter)
    wanted = {record.vote_key(key): record for key, record in records.items()}
    stored, ballots = await store.get(list(wanted), Kind.VOTE), []
    for key, record in wanted.items():
        if key not in stored:
            raise TallyroomError("this voter's vote item is missing: run `tallyroom audit`")
        where = Destination.parse(record.label)
        districts, packed = votes.decode_vote(where.lead, stored[key])
        choices = layout.choices(layout.style(where.region, districts), packed)
        place = Place(where.region, where.locality, record.zip)
        ballots.append(CastBallot(place, layout.district_names(districts), choices))
    return ballots
