"""One attempt to store a batch: a voter item and a vote item for each ballot, and one journal entry.

Why this counts every vote exactly once. All the items go in one transaction, which puts the voter items and
the entry only if they are absent. So of all attempts that name a voter's slot, by any gateway, at most one is
ever written, and it is written whole. The entry takes the next slot of a lane, and `close` puts a seal in
that same slot, so a commit either comes before the seal and is counted, or fails.

The hard case is an attempt whose reply is lost: it may have been written, or may still be. Its ballots are
simply sent again, to the same slot of the same lane. Each attempt has a nonce, which its voter items carry.
If the next attempt meets a voter item with one of the ballot's own nonces, the earlier attempt won, and the
ballot is accepted. Until that is known the ballot is never answered "closed", which means "not stored".
"""

import itertools
import secrets
import time
from dataclasses import dataclass
from typing import cast

from ballotbox.engines.table import Commit, Refusal
from ballotbox.records import journal, voters, votes
from ballotbox.records.election import Election
from ballotbox.records.journal import Entry, Nonce, Slot
from ballotbox.records.keys import Key
from ballotbox.records.voters import VoterRecord
from ballotbox.records.votes import BallotId
from ballotbox.secret import Pseudonym, ResendMark
from ballotbox.store import Store
from ingest.pipeline.batch import (
    ACCEPTED,
    CONTESTED,
    TOO_EARLY,
    UNKNOWN,
    CheckedBatch,
    Positions,
    Verdict,
)
from ingest.pipeline.closing import Closing
from ingest.pipeline.known_voters import KnownVoters
from ingest.pipeline.lanes import Lane, Lanes
from ingest.pipeline.meter import Meter
from ingest.pipeline.resends import judged
from ingest.pipeline.shards import Shards
from tallyroom_kit.errors import TallyroomError

# A cancelled transaction is paid for in full, and reading a voter costs a twentieth of writing a vote.
# So reading first pays while more than about one vote in a thousand is a repeat.
SCREEN_AFTER_REPEAT_VOTES = 2000


@dataclass
class Attempt:
    """A batch that holds no voter twice, and what one attempt finds out about it."""

    batch: CheckedBatch
    verdicts: list[Verdict]
    unsure_nonces: dict[Pseudonym, tuple[Nonce, ...]]  # Earlier attempts that may have been written.
    new_unsure_nonces: tuple[Nonce, ...] = ()
    all_accepted: bool = False
    has_learned: bool = False  # It saw more of some voter's ballots, so the next attempt will differ.

    def stored(self, position: int) -> tuple[ResendMark, ...]:
        """The voter's ballots that have been seen so far."""
        return self.verdicts[position].stored


class Committer:
    def __init__(self, store: Store, election: Election, meter: Meter) -> None:
        self._store = store
        self._meter = meter
        self._allowed = election.definition.votes_per_voter
        self._known = KnownVoters(store, self._allowed)
        self._lanes = Lanes(store)
        self._shards = Shards()
        self._closing = Closing(store, election)
        self._writer = secrets.token_hex(6)
        self._attempts = itertools.count()
        self._votes_to_screen = 0
        self._closed = False

    async def commit(self, attempt: Attempt) -> None:
        positions = self._judge_by_memory(attempt)
        if positions and self._votes_to_screen > 0 and not self._closed:
            self._votes_to_screen -= len(positions)
            positions = await self._judge_by_table(attempt, positions)
        if not positions:
            return None
        if self._closed or (lane := await self._lanes.take()) is None:
            self._closed = True
            return await self._answer_without_writing(attempt, positions)
        nonce = journal.new_nonce(self._writer, next(self._attempts))
        commit, began = (
            self._transaction(attempt, positions, Slot(lane.number, lane.slot), nonce),
            time.time(),
        )
        try:
            refusal = await self._store.table.commit(commit)
        except TallyroomError:
            # The next attempt takes the same slot: skipping it could leave a gap, and only one can land.
            self._lanes.give_back(lane)
            self._meter.retries["unknown"] += 1
            attempt.new_unsure_nonces = (nonce,)
            raise
        if refusal:
            self._follow_slot(lane, refusal.existing.get(commit.entry_key))
            return await self._learn_from(refusal, attempt, positions, commit, nonce)
        lane.slot += 1
        self._lanes.give_back(lane)
        self._meter.committed(len(positions), began)
        return self._accept(attempt, positions)

    async def look_up(self, attempt: Attempt) -> None:
        """Answers without writing, so that a resend after the close still learns that its vote stands."""
        await self._answer_without_writing(attempt, self._judge_by_memory(attempt))

    async def _answer_without_writing(self, attempt: Attempt, positions: Positions) -> None:
        settled = await self._closing.has_settled()
        for position in await self._judge_by_table(attempt, positions):
            if attempt.batch.pseudonyms[position] in attempt.unsure_nonces:
                attempt.verdicts[position] = UNKNOWN  # An earlier attempt may yet land.
            elif settled:
                attempt.verdicts[position] = Verdict("closed", attempt.stored(position))
            else:
                attempt.verdicts[position] = TOO_EARLY

    def _transaction(self, attempt: Attempt, positions: Positions, slot: Slot, nonce: Nonce) -> Commit:
        batch, shard_numbers = attempt.batch.take(positions), None
        if self._store.traits.partitions_throttle:
            shard_numbers = self._shards.pick(batch.partitions, self._lanes.share_of_fleet)
        labels, shards = votes.spread(batch.labels, batch.partitions, shard_numbers)
        if self._allowed == 1:
            ballots, voter_keys = (
                cast(list[BallotId], batch.pseudonyms),
                voters.first_voter_keys(batch.pseudonyms),
            )
        else:
            numbers = [len(attempt.stored(position)) + 1 for position in positions]
            ballots = list(map(votes.ballot_id, batch.pseudonyms, numbers))
            voter_keys = list(map(voters.voter_key, batch.pseudonyms, numbers))
        rest = batch.districts, batch.marks, batch.write_ins
        resend_marks = batch.resend_marks if self._allowed > 1 else []
        return Commit(
            voter_keys,
            voters.voter_values(labels, batch.zips, batch.resend_marks, slot, nonce),
            votes.vote_keys(shards, batch.zips, ballots),
            votes.vote_values(*rest),
            journal.entry_key(slot),
            journal.entry_value(nonce, labels, ballots, batch.zips, *rest, resend_marks, batch.channels),
        )

    def _accept(self, attempt: Attempt, positions: Positions) -> None:
        batch = attempt.batch
        attempt.all_accepted = len(positions) == len(batch)
        if attempt.all_accepted and self._allowed == 1:
            attempt.verdicts = [ACCEPTED] * len(batch)
            return
        for position in positions:
            stored = (*attempt.stored(position), batch.resend_marks[position])
            attempt.verdicts[position] = Verdict("accepted", stored, len(stored))
            self._known.remember(batch.pseudonyms[position], stored)

    def _follow_slot(self, lane: Lane, found: str | None) -> None:
        if found is None:
            self._lanes.give_back(lane)
        elif found == journal.SEAL:
            self._closed = True
        elif Entry(found).nonce.startswith(self._writer):
            lane.slot += 1
            self._lanes.give_back(lane)
        else:
            self._meter.retries["slot_taken"] += 1
            self._lanes.give_up(lane)

    async def _learn_from(
        self, refusal: Refusal, attempt: Attempt, positions: Positions, commit: Commit, nonce: Nonce
    ) -> None:
        if refusal.throttled:
            self._meter.retries["throttled"] += 1
            partitions = zip(attempt.batch.take(positions).partitions, commit.vote_keys, strict=True)
            self._shards.throttled([partition for partition, key in partitions if key in refusal.throttled])
        if refusal.conflicted:
            self._meter.retries["conflict"] += 1
        # Something on the way may have sent this attempt twice, and the first copy won.
        if any(_nonce_in(key, value, commit) == nonce for key, value in refusal.existing.items()):
            attempt.new_unsure_nonces = (nonce,)
        by_key = dict(zip(commit.voter_keys, positions, strict=True))
        for key in refusal.conflicted & by_key.keys():
            attempt.verdicts[by_key[key]] = CONTESTED
        if found := {key: value for key, value in refusal.existing.items() if key in by_key}:
            self._meter.retries["repeat"] += 1
            await self._judge_by_table(attempt, sorted(by_key[key] for key in found), found)

    def _judge_by_memory(self, attempt: Attempt) -> Positions:
        """Returns the positions that remain open."""
        batch = attempt.batch
        if self._allowed == 1:
            return range(len(batch))
        for position, (voter, mark) in enumerate(zip(batch.pseudonyms, batch.resend_marks, strict=True)):
            stored = self._known.marks(voter)
            if voter in attempt.unsure_nonces and mark in stored:
                # Only the table has the nonce, which tells this ballot's earlier attempt from another copy.
                stored = stored[: stored.index(mark)]
            if stored:
                attempt.verdicts[position] = judged(mark, stored, self._allowed) or Verdict("pending", stored)
        return [position for position, verdict in enumerate(attempt.verdicts) if not verdict.is_final]

    async def _judge_by_table(
        self, attempt: Attempt, positions: Positions, found: dict[Key, str] | None = None
    ) -> Positions:
        """Returns the positions that remain open, and whose voter has no ballot that is just landing."""
        batch = attempt.batch
        seen = {batch.pseudonyms[position]: len(attempt.stored(position)) for position in positions}
        later, landing = await self._known.later_ballots(seen, found)
        if not (later or landing):
            return positions
        self._votes_to_screen = SCREEN_AFTER_REPEAT_VOTES
        for position in positions:
            if records := later.get(batch.pseudonyms[position]):
                attempt.verdicts[position] = self._verdict(attempt, position, records)
        attempt.has_learned = bool(later)
        open_positions = (position for position in positions if not attempt.verdicts[position].is_final)
        return [position for position in open_positions if batch.pseudonyms[position] not in landing]

    def _verdict(self, attempt: Attempt, position: int, records: list[VoterRecord]) -> Verdict:
        voter, earlier = attempt.batch.pseudonyms[position], attempt.stored(position)
        stored = earlier + tuple([record.resend_mark for record in records])
        self._known.remember(voter, stored)
        own_nonces = attempt.unsure_nonces.get(voter, ()) + attempt.new_unsure_nonces
        for number, record in enumerate(records, len(earlier) + 1):
            if record.nonce in own_nonces:
                self._meter.votes["accepted"] += 1
                return Verdict("accepted", stored, number)
        verdict = judged(attempt.batch.resend_marks[position], stored, self._allowed)
        return verdict or Verdict("pending", stored)


def _nonce_in(key: Key, value: str, commit: Commit) -> Nonce | None:
    """Which attempt wrote an item that was in the commit's way."""
    if key != commit.entry_key:
        return VoterRecord.decode(value).nonce
    return None if value == journal.SEAL else Entry(value).nonce
