"""One attempt to store a batch: a voter item and a vote item for each ballot, and one journal entry.

Each method sets the outcome of the ballots that it can decide. `Pipeline` sends the others again.
"""

import itertools
import secrets
import time

from ballotbox.engines.table import Commit, Refusal
from ballotbox.records import journal, keys
from ballotbox.records.election import Election
from ballotbox.records.keys import Key
from ballotbox.records.voters import whole_votes
from ballotbox.store import Store
from ingest.pipeline.ballot import Ballot
from ingest.pipeline.closing import Closing
from ingest.pipeline.lanes import Lane, Lanes
from ingest.pipeline.meter import Meter
from ingest.pipeline.shards import Shards
from tallyroom_kit.errors import TallyroomError

# A cancelled transaction is paid for in full, and reading a voter costs a twentieth of writing a vote.
# So reading first pays while more than about one vote in a thousand is a repeat.
SCREEN_AFTER_REPEAT_VOTES = 2000


class Committer:
    def __init__(self, store: Store, election: Election, meter: Meter) -> None:
        self._store = store
        self._meter = meter
        self._lanes = Lanes(store)
        self._shards = Shards()
        self._closing = Closing(store, election)
        self._writer = secrets.token_hex(6)
        self._attempts = itertools.count()
        self._votes_to_screen = 0
        self._closed = False

    async def commit(self, batch: list[Ballot]) -> None:
        """The batch holds no voter twice."""
        if self._votes_to_screen > 0 and not self._closed:
            self._votes_to_screen -= len(batch)
            if not (batch := await self._without_known_voters(batch)):
                return None
        if self._closed or (lane := await self._lanes.take()) is None:
            self._closed = True
            return await self.look_up(batch)
        nonce = f"{self._writer}{next(self._attempts):x}"
        commit, began = self._transaction(batch, lane, nonce), time.time()
        try:
            refusal = await self._store.table.commit(commit)
        except TallyroomError:
            # The next attempt takes the same slot: skipping it could leave a gap, and only one can land.
            self._lanes.give_back(lane)
            self._meter.retries["unknown"] += 1
            for ballot in batch:
                ballot.unsure_nonces += (nonce,)
            raise
        if refusal:
            self._follow_slot(lane, refusal.existing.get(commit.entry_key))
            return await self._learn_from(refusal, batch, commit, nonce)
        lane.slot += 1
        self._lanes.give_back(lane)
        self._meter.committed(len(batch), began)
        for ballot in batch:
            ballot.outcome = "accepted"
        return None

    async def look_up(self, batch: list[Ballot]) -> None:
        """Answers without writing, so that a resend after the close still learns that its vote stands."""
        settled = await self._closing.has_settled()
        for ballot in await self._without_known_voters(batch):
            if ballot.unsure_nonces:
                ballot.outcome = "unknown"  # An earlier attempt may yet land, and 403 means "not stored".
            elif settled:
                ballot.outcome = "closed"
            else:
                ballot.too_early = True

    def _transaction(self, batch: list[Ballot], lane: Lane, nonce: str) -> Commit:
        labels, partitions = [ballot.label for ballot in batch], [ballot.partition for ballot in batch]
        if self._store.traits.partitions_throttle:
            shards = self._shards.pick(partitions, self._lanes.share_of_fleet)
            labels = list(map(keys.sharded, labels, shards))
            partitions = list(map(keys.sharded, partitions, shards))
        written_by = f"{lane.number}\t{lane.slot}\t{nonce}"  # The fields are those of VoterRecord.
        return Commit(
            [ballot.voter_key for ballot in batch],
            [
                f"{label}\t{b.zip}\t{b.resend_mark}\t{written_by}"
                for b, label in zip(batch, labels, strict=True)
            ],
            [keys.vote(shard, b.zip, b.pseudonym) for b, shard in zip(batch, partitions, strict=True)],
            keys.journal_entry(lane.number, lane.slot),
            journal.entry_value(nonce, labels),
        )

    def _follow_slot(self, lane: Lane, found: str | None) -> None:
        if found is None:
            self._lanes.give_back(lane)
        elif found == journal.SEAL:
            self._closed = True
        elif journal.entry_nonce(found).startswith(self._writer):
            lane.slot += 1
            self._lanes.give_back(lane)
        else:
            self._meter.retries["slot_taken"] += 1
            self._lanes.give_up(lane)

    async def _learn_from(self, refusal: Refusal, batch: list[Ballot], commit: Commit, nonce: str) -> None:
        if refusal.throttled:
            self._meter.retries["throttled"] += 1
            votes = zip(batch, commit.vote_keys, strict=True)
            self._shards.throttled([ballot.partition for ballot, key in votes if key in refusal.throttled])
        if refusal.conflicted:
            self._meter.retries["conflict"] += 1
        # Something on the way may have sent this attempt twice, and the first copy won.
        own_copy_won = any(_nonce_in(key, value, commit) == nonce for key, value in refusal.existing.items())
        for ballot in batch:
            ballot.conflicts = ballot.conflicts + 1 if ballot.voter_key in refusal.conflicted else 0
            if own_copy_won:
                ballot.unsure_nonces += (nonce,)
        if voters := {key: value for key, value in refusal.existing.items() if key != commit.entry_key}:
            self._meter.retries["repeat"] += 1
            await self._decide_by_voter_items(batch, voters)

    async def _without_known_voters(self, batch: list[Ballot]) -> list[Ballot]:
        if voters := await self._store.get([ballot.voter_key for ballot in batch]):
            await self._decide_by_voter_items(batch, voters)
        return [ballot for ballot in batch if ballot.voter_key not in voters]

    async def _decide_by_voter_items(self, batch: list[Ballot], voters: dict[Key, str]) -> None:
        self._votes_to_screen = SCREEN_AFTER_REPEAT_VOTES
        records = await whole_votes(self._store, voters)
        for ballot in batch:
            if record := records.get(ballot.voter_key):
                if record.nonce in ballot.unsure_nonces:
                    ballot.outcome = "accepted"
                    self._meter.votes["accepted"] += 1
                else:
                    ballot.yield_to(record.resend_mark)


def _nonce_in(key: Key, value: str, commit: Commit) -> str | None:
    """Which attempt wrote an item that was in the commit's way."""
    if key != commit.entry_key:
        return value.rpartition("\t")[2]
    return None if value == journal.SEAL else journal.entry_nonce(value)
