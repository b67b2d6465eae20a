"""The quick proof that a store holds just the items that its journal calls for.

It works out from each entry the vote items and voter items of its commit, and the counters. One checksum
gains the hash of each item that should exist and loses the hash of each that does, so it ends at 0 only if
they are the same. `hash` is keyed afresh in every process, so edits cannot be chosen to cancel out.
Everything goes by columns, with nothing kept for a partition, and so it cannot say where a difference lies.
"""

from collections.abc import Hashable, Iterable
from itertools import compress
from operator import mul, not_
from typing import cast

from aggregator.audit.scanning import UNREADABLE
from aggregator.counting.sums import Sums
from aggregator.counting.tally import Tally
from ballotbox.engines.table import Kind
from ballotbox.records import counters, journal, voters, votes
from ballotbox.records.journal import UNKNOWN, Entry, Slot
from ballotbox.records.keys import Key
from ballotbox.records.votes import BallotId, Label, Partition, Shard

_LABELS_REMEMBERED_MAX = 200_000


def _checksum(things: Iterable[Hashable]) -> int:
    return sum(map(hash, things))


def _weighted(things: Iterable[Hashable], counts: Iterable[int]) -> int:
    return sum(map(mul, map(hash, things), counts))


def _of_votes(vote_keys: list[Key], values: list[str]) -> int:
    rests = compress(zip(vote_keys, values, strict=True), values) if any(values) else ()
    return _checksum(vote_keys) + _checksum(rests)


class _Shards(dict[Label, Shard]):
    def __missing__(self, label: Label) -> Shard:
        if len(self) > _LABELS_REMEMBERED_MAX:
            self.clear()
        self[label] = shard = votes.shard_of_label(label)
        return shard


class Balance:
    def __init__(self, counted: Tally) -> None:
        self._counted = counted
        self._entries_have_resend_marks = counted.election.definition.votes_per_voter > 1
        self._may_have_format_1 = UNKNOWN in counted.channels
        self._shards = _Shards()
        self._items = 0
        self._counters = 0  # The counters against the journal as far as it is folded.
        self._tally = 0  # The tally against the whole journal.
        self._entries = sum(counted.ends)
        self._shards_needed: dict[Partition, int] = {}  # Where that is more than one.
        self._all_readable = True
        self.ballots = 0
        self.partitions = 0

    def expect_commit(self, slot: Slot, entry: Entry) -> None:
        labels, ballots, zips = entry.labels, entry.ballots, entry.zips
        rests = votes.vote_values(entry.districts, entry.marks, entry.write_ins)
        self.ballots += len(labels)
        if not entry.names_voters:
            # Format 1 has only the labels here, so its vote items are expected when its voters are seen.
            self._items += _checksum(voters.voter_values(labels, zips, entry.resend_marks, slot, entry.nonce))
            self._all_readable &= not any(rests)
            return
        vote_keys = votes.vote_keys(map(self._shards.__getitem__, labels), zips, ballots)
        self._items += _of_votes(vote_keys, rests)
        values = voters.voter_values(labels, zips, entry.resend_marks, slot, entry.nonce)
        self._items += _checksum(zip(voters.voter_keys_of(ballots), values, strict=True))

    def expect_counts(self, sums: Sums, folded: bool) -> None:
        shards = list(map(self._shards.__getitem__, sums.labels))
        partitions = cast(list[Partition], shards)
        for position, label in enumerate(sums.labels):
            if (where := sums.destinations[label][0]).shard_number:
                partitions[position] = partition = where.partition
                needed = max(self._shards_needed.get(partition, 0), where.shard_number + 1)
                self._shards_needed[partition] = needed
        self._tally += _weighted(partitions, sums.labels.values())
        if folded:
            self._counters += _weighted(counters.lead_counter_keys(partitions), sums.labels.values())

    async def take(self, kind: Kind, keys: list[Key], values: list[str]) -> None:
        try:
            if kind == Kind.VOTE:
                self._items -= _of_votes(keys, values)
            elif kind == Kind.VOTER:
                self._take_voters(keys, values)
            elif kind == Kind.ENTRY:
                self._entries -= len(values) - values.count(journal.SEAL)
            elif kind == Kind.LEAD_COUNTER:
                ballots, epochs = counters.votes_and_epochs(values)
                self._counters -= _weighted(keys, ballots)
                self._all_readable &= len(keys) == len(ballots) == len(epochs) and min(ballots) > 0
                self._all_readable &= max(epochs) <= self._counted.done.number
        except UNREADABLE:
            self._all_readable = False

    def _take_voters(self, keys: list[Key], values: list[str]) -> None:
        if self._may_have_format_1 and any(old := list(map(voters.is_of_format_1, values))):
            self._take_voters_of_format_1(list(compress(keys, old)), list(compress(values, old)))
            new = list(map(not_, old))
            keys, values = list(compress(keys, new)), list(compress(values, new))
        if not self._entries_have_resend_marks:
            values = voters.without_resend_marks(values)
        self._items -= _checksum(zip(keys, values, strict=True))

    def _take_voters_of_format_1(self, keys: list[Key], values: list[str]) -> None:
        labels, zips, bare = voters.as_format_1_lines(values)
        pseudonyms = list(map(voters.pseudonym_of, keys))
        self._all_readable &= voters.first_voter_keys(pseudonyms) == keys
        self._items -= _checksum(bare)
        ballots = cast(list[BallotId], pseudonyms)
        self._items += _checksum(votes.vote_keys(map(self._shards.__getitem__, labels), zips, ballots))

    def is_even(self) -> bool:
        """Ask once the scan and the reading of the journal have ended."""
        unlisted, left = dict(self._shards_needed), self._tally
        for region in self._counted.regions.values():
            left -= _weighted(region.leads, region.leads.values())
            self.partitions += sum(map(bool, region.leads.values()))
            for partition in unlisted.keys() & region.listing.shards.keys():
                if unlisted[partition] <= region.listing.shards[partition]:
                    del unlisted[partition]
        return self._all_readable and not (self._items or self._counters or left or self._entries or unlisted)
