"""One pass over every item, kept as sums and checksums: memory follows the partitions, not the votes."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache

import msgspec

from ballotbox.engines.table import Kind
from ballotbox.records import counters, journal, keys, voters, votes
from ballotbox.records.epochs import Epoch
from ballotbox.records.journal import Entry
from ballotbox.records.keys import Key
from ballotbox.records.kinds import kind_of_key
from ballotbox.records.voters import VoterRecord
from ballotbox.records.votes import Destination, Label, Partition, PlaceKey, Shard, VoteKey
from ballotbox.store import Store
from tallyroom_kit.tasks import fan_out

_UNREADABLE_MAX = 100


class PartitionSums(msgspec.Struct, gc=False):
    """What the items of one partition add up to."""

    votes: int = 0
    voters: int = 0
    journal: int = 0
    counter: int = 0
    counter_epoch: int = 0
    shards: int = 0  # Needed to hold its votes, if more than one.
    votes_against_voters: int = 0
    voters_against_journal: int = 0
    marks_against_journal: int = 0


class Recount:
    """Each checksum gains what one kind of item says and loses what another says, so it must end at 0.

    `hash` is keyed afresh in every process, so edits cannot be chosen to cancel out.
    """

    def __init__(self, done: Epoch) -> None:
        self._done = done
        self._shard = lru_cache(maxsize=1 << 18)(self._find_shard)
        self.partitions: dict[Partition, PartitionSums] = {}
        self.marks_counter_epochs: dict[PlaceKey, int] = {}
        self.folded_entries: Counter[int] = Counter()
        self.epochs = 0  # Up to the done one.
        self.unreadable: list[Key] = []

    async def run(self, store: Store, advance: Callable[[int], None]) -> None:
        takers = {
            Kind.VOTE: self._take_vote,
            Kind.VOTER: self._take_voter,
            Kind.ENTRY: self._take_entry,
            Kind.LEAD_COUNTER: self._take_lead_counter,
            Kind.MARKS_COUNTER: self._take_marks_counter,
            Kind.RECORD: self._take_record,
        }

        async def scan(segment: int) -> None:
            async for page in store.scan(segment):
                for key, value in zip(page.keys, page.values, strict=True):
                    try:
                        takers[kind_of_key(key)](key, value)
                    except ValueError:
                        self.unreadable[_UNREADABLE_MAX - 1 :] = [key]
                advance(len(page.keys))

        await fan_out(scan, range(store.traits.scan_segments), store.traits.scan_segments)

    def _find_shard(self, text: Label | Shard | Partition) -> tuple[PartitionSums, Shard, int]:
        """Its partition's sums, its key and its number."""
        where = Destination.parse(text)
        return self.partitions.setdefault(where.partition, PartitionSums()), where.shard, where.shard_number

    def _take_vote(self, key: Key, value: str) -> None:
        shard, _, ballot = VoteKey.parse(key)
        sums, _, number = self._shard(shard)
        sums.votes += 1
        sums.votes_against_voters += hash(key)
        if value:
            sums.marks_against_journal += hash((ballot, value))
        if number:
            sums.shards = max(sums.shards, number + 1)

    def _take_voter(self, key: Key, value: str) -> None:
        label, zip_code, _, slot, nonce = VoterRecord.decode(value)
        (sums, shard, _), ballot = self._shard(label), voters.ballot_of(key)
        sums.voters += 1
        sums.votes_against_voters -= hash(VoteKey(shard, zip_code, ballot).key)
        named = (ballot, zip_code) if journal.entry_names_voters(nonce) else ("", "")
        sums.voters_against_journal += hash((slot, label, *named))

    def _take_entry(self, key: Key, value: str) -> None:
        if value == journal.SEAL:
            return
        slot, entry = journal.slot_of(key), Entry(value)
        rests = votes.vote_values(entry.districts, entry.marks, entry.write_ins)
        for label, ballot, zip_code, rest in zip(entry.labels, entry.ballots, entry.zips, rests, strict=True):
            sums = self._shard(label)[0]
            sums.journal += 1
            sums.voters_against_journal -= hash((slot, label, ballot, zip_code))
            if rest:
                sums.marks_against_journal -= hash((ballot, rest))
        if slot.lane < len(self._done.ends) and slot.number < self._done.ends[slot.lane]:
            self.folded_entries[slot.lane] += 1

    def _take_lead_counter(self, key: Key, value: str) -> None:
        sums, shard, number = self._shard(keys.partition_of(key))
        if number or shard != keys.partition_of(key):
            raise ValueError(key)
        sums.counter, sums.counter_epoch = counters.votes_and_epoch(value)

    def _take_marks_counter(self, key: Key, value: str) -> None:
        if counters.marks_counter_key(place := counters.place_of_marks_counter(key)) != key:
            raise ValueError(key)
        self.marks_counter_epochs[place] = counters.marks_and_epoch(value)[1]

    def _take_record(self, key: Key, value: str) -> None:
        if not key.startswith(keys.FIXED_PREFIX):
            raise ValueError(key)
        if keys.partition_of(key) == keys.EPOCHS:
            self.epochs += int(keys.sort_key_of(key)) <= self._done.number
