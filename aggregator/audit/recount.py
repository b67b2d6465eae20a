"""One pass over every item, kept as sums and checksums: memory follows the partitions, not the votes."""

from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import lru_cache

import msgspec

from ballotbox.engines.table import Query, votes_and_epoch
from ballotbox.records import journal, keys
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch, decode_epoch
from ballotbox.records.keys import Destination, Key
from ballotbox.records.voters import VoterRecord
from ballotbox.store import Store
from tallyroom_kit.tasks import fan_out

_UNREADABLE_MAX = 100


class Sums(msgspec.Struct, gc=False):
    """What the items of one partition add up to."""

    state_and_candidate: int = 0  # As a checksum.
    votes: int = 0
    voters: int = 0
    journal: int = 0
    counter: int = 0
    counter_epoch: int = 0
    shards: int = 0  # Needed to hold its votes, if more than one.
    votes_against_voters: int = 0
    voters_against_journal: int = 0


class Recount:
    """Each checksum gains what one kind of item says and loses what another says, so it must end at 0.

    `hash` is keyed afresh in every process, so edits cannot be chosen to cancel out.
    """

    def __init__(self, election: Election, done: Epoch) -> None:
        self._ids = election.definition.candidate_ids
        self._done = done
        self._epoch_ends = [array("q") for _ in done.ends]  # By lane, then by epoch.
        self.partitions: dict[str, Sums] = {}
        self._shard = lru_cache(maxsize=1 << 18)(self._find_shard)
        self.epochs_against_journal: defaultdict[int, int] = defaultdict(int)
        self.folded_entries: Counter[int] = Counter()
        self.epochs_read = 0
        self.unreadable: list[Key] = []

    async def run(self, store: Store, advance: Callable[[int], None]) -> None:
        await self._read_epochs(store)

        async def scan(segment: int) -> None:
            async for page in store.scan(segment):
                for key, value in zip(page.keys, page.values, strict=True):
                    try:
                        self._take(key, value)
                    except ValueError:
                        self.unreadable[_UNREADABLE_MAX - 1 :] = [key]
                advance(len(page.keys))

        await fan_out(scan, range(store.traits.scan_segments), store.traits.scan_segments)

    async def _read_epochs(self, store: Store) -> None:
        checksum = 0
        async for page in store.pages(
            Query(keys.EPOCHS, (keys.numbered(0), keys.numbered(self._done.number)))
        ):
            for epoch in map(decode_epoch, page.values):
                for lane, ends in enumerate(self._epoch_ends):
                    ends.append(epoch.ends[lane] if lane < len(epoch.ends) else 0)
                before, checksum = checksum, self._checksum(epoch)
                self.epochs_read += 1
                self.epochs_against_journal[self.epochs_read] = checksum - before

    def _checksum(self, epoch: Epoch) -> int:
        return sum(
            hash((state, candidate)) * count
            for state, votes in epoch.totals.items()
            for candidate, count in zip(self._ids, votes, strict=False)
        )

    def _find_shard(self, label: str) -> tuple[Sums, str, int]:
        """Its partition's sums, its key and its number."""
        where = Destination.from_label(label)
        sums = self.partitions.setdefault(where.partition, Sums(hash((where.state, where.candidate))))
        return sums, keys.sharded(where.partition, where.shard), where.shard

    def _take(self, key: Key, value: str) -> None:
        if key[0] == keys.VOTER_PREFIX:
            label, zip_code, _, lane, slot, _ = VoterRecord.decode(value)
            sums, shard, _ = self._shard(label)
            sums.voters += 1
            sums.votes_against_voters -= hash(keys.vote(shard, zip_code, keys.pseudonym_of(key)))
            sums.voters_against_journal += hash((lane, slot, label))
        elif key[0] == "!":
            if key.startswith(keys.JOURNAL_PREFIX) and value != journal.SEAL:
                lane = int(keys.partition_of(key).removeprefix(keys.JOURNAL_PREFIX))
                self._take_entry(lane, int(keys.sort_key_of(key)), value)
        elif keys.VOTE_MARK in key:
            sums, _, number = self._shard(keys.partition_of(key))
            sums.votes += 1
            sums.votes_against_voters += hash(key)
            if number:
                sums.shards = max(sums.shards, number + 1)
        elif key.endswith(keys.COUNTER_SUFFIX):
            sums, partition, number = self._shard(keys.partition_of(key))
            if number or key != keys.counter(partition):
                raise ValueError(key)
            sums.counter, sums.counter_epoch = votes_and_epoch(value)
        else:
            raise ValueError(key)

    def _take_entry(self, lane: int, slot: int, value: str) -> None:
        checksum, labels = 0, journal.entry_labels(value)
        for label, (sums, _, _) in zip(labels, map(self._shard, labels), strict=True):
            sums.journal += 1
            sums.voters_against_journal -= hash((lane, slot, label))
            checksum += sums.state_and_candidate
        if lane < len(self._done.ends) and slot < self._done.ends[lane]:
            self.folded_entries[lane] += 1
            self.epochs_against_journal[bisect_right(self._epoch_ends[lane], slot) + 1] -= checksum
