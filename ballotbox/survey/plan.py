"""The changes that a survey asks for, in an order in which they can be cut short anywhere.

Journal entries go first, because a later survey goes by them: once an entry says what stands, whatever else
is missing or left over is found again. Voter items are deleted last, so that a vote item that has to go is
never left to look like a voter's only trace.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from ballotbox.election.definition import Definition
from ballotbox.engines.table import Kind
from ballotbox.records import journal, votes
from ballotbox.records.journal import Entry, Nonce, Slot
from ballotbox.records.keys import Key
from ballotbox.records.voters import VoterRecord
from ballotbox.records.votes import Destination
from ballotbox.store import Store
from ballotbox.survey.ballots import Ballot, readable_voter
from ballotbox.survey.damage import Damage

_NONCE = journal.new_nonce("recovered", 0)
Changes = dict[Key, str | None]  # None deletes the item.


@dataclass
class Findings:
    changes: list[tuple[Kind, Changes]]  # In the order in which they must be made.
    votes: int  # After the changes.
    mended: int  # Ballots that lacked an item.
    lost: int  # Ballots of which too little is left, and the journal lines of second votes.
    seconds: int  # Votes beyond those that their voter may have.
    lanes: int
    sealed: bool


class Plan:
    def __init__(self, store: Store, definition: Definition, damage: Damage) -> None:
        self._store = store
        self._several = definition.votes_per_voter > 1
        self._old_seals = damage.seals
        self._used_slots = set(damage.entries)
        self._first_lane_end = max(
            (s.number + 1 for s in (*damage.entries, *damage.doubted) if not s.lane), default=0
        )
        self._entries: Changes = {}
        self._voters: Changes = dict.fromkeys(damage.unreadable_voters)
        self._votes: Changes = dict.fromkeys(damage.second_votes)
        self._mended = 0
        self.votes = damage.whole_ballots
        self.seconds = len(damage.second_votes)
        self.lost = 0

    @property
    def is_empty(self) -> bool:
        return not (self._entries or self._voters or self._votes)

    async def voters(self, wanted: list[Key]) -> dict[Key, VoterRecord]:
        """Those of the voter items that exist once the changes so far are made."""
        stored = await self._store.get(sorted(set(wanted)), Kind.VOTER)
        records = {key: readable_voter(self._voters.get(key, stored.get(key))) for key in wanted}
        return {key: record for key, record in records.items() if record}

    def free_slot(self) -> Slot:
        self._first_lane_end += 1
        return Slot(0, self._first_lane_end - 1)

    def drop_voter(self, key: Key) -> None:
        """Unless `keep` wants the item, before this call or after it. The same goes for `drop_vote`."""
        self._voters.setdefault(key, None)

    def drop_vote(self, key: Key) -> None:
        self._votes.setdefault(key, None)

    async def keep(self, slot: Slot, ballots: list[Ballot], entry: Entry | None, entry_is_true: bool) -> None:
        """Makes these ballots the slot's commit. `entry` is what the slot holds now.

        A true entry stays as it is, and so the checkpoints that cover it still hold.
        """
        nonce = entry.nonce if entry and (entry_is_true or entry.names_voters) else _NONCE
        if not entry_is_true:
            self._used_slots.add(slot)
            self._entries[journal.entry_key(slot)] = self._entry_value(nonce, ballots, entry)
        stored_voters = await self._store.get([ballot.voter_key for ballot in ballots], Kind.VOTER)
        stored_votes = await self._store.get([ballot.vote_key for ballot in ballots], Kind.VOTE)
        self.votes += len(ballots)
        for ballot in ballots:
            voter_key, vote_key = ballot.voter_key, ballot.vote_key
            record = VoterRecord(ballot.label, ballot.zip, ballot.resend_mark, slot, nonce).encode()
            if stored_voters.get(voter_key) != record or voter_key in self._voters:
                self._voters[voter_key] = record
            if stored_votes.get(vote_key) != ballot.rest or vote_key in self._votes:
                self._votes[vote_key] = ballot.rest
            self._mended += voter_key in self._voters or vote_key in self._votes

    def _entry_value(self, nonce: Nonce, ballots: list[Ballot], old: Entry | None) -> str:
        rests = [votes.decode_vote(Destination.parse(ballot.label).lead, ballot.rest) for ballot in ballots]
        # An entry only counts its ballots by channel, so with fewer ballots their channels are unknown.
        channels = Counter(old.channels if old and len(old.labels) == len(ballots) else {})
        return journal.entry_value(
            nonce,
            [ballot.label for ballot in ballots],
            [ballot.id for ballot in ballots],
            [ballot.zip for ballot in ballots],
            [districts for districts, _ in rests],
            [packed.marks for _, packed in rests],
            [packed.write_ins for _, packed in rests],
            [ballot.resend_mark for ballot in ballots if self._several],
            list(channels.elements()),
        )

    def findings(self) -> Findings:
        # A reader never steps over a slot, and never past a seal. So holes get an empty entry, and a seal
        # that is in the way moves to its lane's end. The new seal goes first, so that the lane is never
        # without one.
        ends: defaultdict[int, int] = defaultdict(int)
        for lane, number in (*((s.lane, s.number + 1) for s in self._used_slots), *self._old_seals):
            ends[lane] = max(ends[lane], number)
        new_seals = {Slot(seal.lane, ends[seal.lane]) for seal in self._old_seals} - self._old_seals
        slots = (Slot(lane, number) for lane, end in ends.items() for number in range(end))
        holes = [journal.entry_key(slot) for slot in slots if slot not in self._used_slots]
        steps: list[tuple[Kind, Changes]] = [
            (Kind.ENTRY, dict.fromkeys(map(journal.entry_key, sorted(new_seals)), journal.SEAL)),
            (Kind.ENTRY, self._entries | dict.fromkeys(holes, journal.entry_value(_NONCE, []))),
            (Kind.VOTER, {key: value for key, value in self._voters.items() if value is not None}),
            (Kind.VOTE, self._votes),
            (Kind.VOTER, {key: None for key, value in self._voters.items() if value is None}),
        ]
        changes, lanes = [(kind, some) for kind, some in steps if some], max(ends, default=-1) + 1
        return Findings(
            changes, self.votes, self._mended, self.lost, self.seconds, lanes, bool(self._old_seals)
        )
