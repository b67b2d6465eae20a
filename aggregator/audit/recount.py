"""Sums and checksums for each partition of some regions: memory follows the partitions, not the votes."""

from collections.abc import Callable
from functools import lru_cache

import msgspec

from aggregator.audit.scanning import UNREADABLE, WrongItems
from ballotbox.engines.table import Kind
from ballotbox.records import counters, journal, keys, voters, votes
from ballotbox.records.journal import Entry
from ballotbox.records.keys import Key
from ballotbox.records.voters import VoterRecord
from ballotbox.records.votes import Destination, Label, Partition, Shard, VoteKey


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
    """Each checksum gains what one kind of item says and loses what another says, so it must end at 0."""

    def __init__(self, covers: Callable[[str], bool], ballots_allowed: int) -> None:
        """`covers` is given a region's code."""
        self._covers = covers
        self._entries_have_resend_marks = ballots_allowed > 1
        self._shard = lru_cache(maxsize=1 << 17)(self._find_shard)
        self.partitions: dict[Partition, PartitionSums] = {}
        self.unreadable = WrongItems()

    async def take(self, kind: Kind, some_keys: list[Key], values: list[str]) -> None:
        takers = {
            Kind.VOTE: self._take_vote,
            Kind.VOTER: self._take_voter,
            Kind.ENTRY: self._take_entry,
            Kind.LEAD_COUNTER: self._take_lead_counter,
        }
        if take := takers.get(kind):
            for key, value in zip(some_keys, values, strict=True):
                try:
                    take(key, value)
                except UNREADABLE:
                    self.unreadable.add(key)

    def _find_shard(self, text: Label | Shard | Partition) -> tuple[PartitionSums, Shard, int]:
        """Its partition's sums, its key and its number. The sums of another region's are not kept."""
        where, sums = Destination.parse(text), PartitionSums()
        if self._covers(where.region):
            sums = self.partitions.setdefault(where.partition, sums)
        return sums, where.shard, where.shard_number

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
        label, zip_code, mark, slot, nonce = msgspec.structs.astuple(VoterRecord.decode(value))
        if voters.voter_key_of(ballot := voters.ballot_of(key)) != key:
            raise ValueError(key)
        sums, shard, _ = self._shard(label)
        sums.voters += 1
        sums.votes_against_voters -= hash(VoteKey(shard, zip_code, ballot).key)
        named = (ballot, zip_code) if journal.entry_names_voters(nonce) else ("", "")
        sums.voters_against_journal += hash(
            (slot, nonce, label, *named, self._entries_have_resend_marks and mark)
        )

    def _take_entry(self, key: Key, value: str) -> None:
        if value == journal.SEAL:
            return
        slot, entry = journal.slot_of(key), Entry(value)
        nonce, _, _ = entry.nonce, entry.time, entry.channels  # The last two raise if they are unreadable.
        rests = votes.vote_values(entry.districts, entry.marks, entry.write_ins)
        lines = zip(entry.labels, entry.ballots, entry.zips, entry.resend_marks, rests, strict=True)
        for label, ballot, zip_code, mark, rest in lines:
            sums = self._shard(label)[0]
            sums.journal += 1
            line = slot, nonce, label, ballot, zip_code, self._entries_have_resend_marks and mark
            sums.voters_against_journal -= hash(line)
            if rest:
                sums.marks_against_journal -= hash((ballot, rest))

    def _take_lead_counter(self, key: Key, value: str) -> None:
        sums, shard, number = self._shard(keys.partition_of(key))
        if number or shard != keys.partition_of(key):
            raise ValueError(key)
        sums.counter, sums.counter_epoch = counters.votes_and_epoch(value)
