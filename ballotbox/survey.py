"""Finds the commits that are not whole, and works out the changes that make each of them whole.

A ballot is stored three times: as a voter item, as a vote item, and as a line of a journal entry. The vote
item and the line each say who voted and how, so either can rebuild the rest. A voter item says how only where
a ballot is a single mark. A line of format 1 does not say who voted: keeping it alone would let that voter
vote a second time, so it is dropped, and the vote is lost.

Nothing may write to the store meanwhile. Memory follows the commits and the damage, not the votes.
"""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ballotbox.election.definition import Definition
from ballotbox.engines.table import Kind, Page
from ballotbox.records import journal, voters, votes
from ballotbox.records.journal import Entry, Slot
from ballotbox.records.keys import Key
from ballotbox.records.kinds import kind_of_key
from ballotbox.records.voters import VoterRecord
from ballotbox.records.votes import BallotId, Destination, Label, Shard, VoteKey
from ballotbox.secret import Pseudonym, ResendMark
from ballotbox.store import Store
from tallyroom_kit.tasks import fan_out

_NONCE = journal.new_nonce("recovered", 0)
_NO_MARK = ResendMark("")
Changes = dict[Key, str | None]  # None deletes the item.


@dataclass
class Findings:
    # In the order in which they must be made. Entries come first, since a later survey goes by them.
    changes: list[tuple[Kind, Changes]] = field(default_factory=list)
    votes: int = 0  # After the changes.
    mended: int = 0  # Ballots that lacked an item or their journal line.
    lost: int = 0  # Ballots of which too little is left.
    seconds: int = 0  # Vote items of voters who have another vote.
    lanes: int = 0
    sealed: bool = False


class _Ballot(NamedTuple):
    id: BallotId
    label: Label
    zip: str
    rest: str  # The value of its vote item.
    resend_mark: ResendMark = _NO_MARK

    @property
    def vote_key(self) -> Key:
        return VoteKey(Destination.parse(self.label).shard, self.zip, self.id).key


async def survey(store: Store, definition: Definition) -> Findings:
    return await _Survey(store, definition).run()


def _readable(value: str | None) -> VoterRecord | None:
    try:
        return VoterRecord.decode(value or "")
    except ValueError:
        return None


def _ballots_in(entry: Entry) -> list[_Ballot]:
    rests = votes.vote_values(entry.districts, entry.marks, entry.write_ins)
    return list(map(_Ballot, entry.ballots, entry.labels, entry.zips, rests, entry.resend_marks))


class _Survey:
    def __init__(self, store: Store, definition: Definition) -> None:
        self._store = store
        self._allowed = definition.votes_per_voter
        self._voter_item_is_enough = definition.layout.is_plain and not definition.layout.districts
        self._found = Findings()
        # For each slot, a checksum that gains what its entry says and loses what its voters say.
        self._balance: defaultdict[Slot, int] = defaultdict(int)
        self._doubted: set[Slot] = set()
        self._entries: defaultdict[int, set[int]] = defaultdict(set)  # By lane, the slots that have one.
        self._seals: dict[int, int] = {}
        self._voterless: dict[BallotId, _Ballot] = {}  # From vote items whose voter item is missing.
        self._after_a_gap: set[Pseudonym] = set()
        self._spellings: dict[Shard, Label] = {}
        self._changes: dict[Kind, Changes] = {Kind.ENTRY: {}, Kind.VOTER: {}, Kind.VOTE: {}}

    async def run(self) -> Findings:
        found = self._found
        await self._scan(self._take_page)
        doubted = self._doubted | {slot for slot, balance in self._balance.items() if balance}
        voters_by_slot = await self._voters_of(doubted) if doubted else {}
        entries = await self._store.get(list(map(journal.entry_key, doubted)), Kind.ENTRY)
        found.votes -= sum(map(len, voters_by_slot.values()))
        for slot in sorted(doubted):
            entry = (
                Entry(value)
                if (value := entries.get(journal.entry_key(slot), "")) != journal.SEAL
                else Entry("")
            )
            await self._mend(slot, entry, voters_by_slot.get(slot, {}))
        await self._journal_anew()
        self._fill_lanes()
        if not any(self._changes.values()):
            await self._close_gaps()
        found.lanes, found.sealed = max([*self._entries, *self._seals], default=-1) + 1, bool(self._seals)
        # A voter item is deleted last, so that its vote item can never be left to look like a voter's only
        # trace.
        written = {key: value for key, value in self._changes[Kind.VOTER].items() if value is not None}
        deleted = dict.fromkeys(self._changes[Kind.VOTER].keys() - written.keys())
        steps: list[tuple[Kind, Changes]] = [
            (Kind.ENTRY, self._changes[Kind.ENTRY]),
            (Kind.VOTER, {**written}),
        ]
        steps += [(Kind.VOTE, self._changes[Kind.VOTE]), (Kind.VOTER, deleted)]
        found.changes = [(kind, changes) for kind, changes in steps if changes]
        return found

    async def _scan(self, take: Callable[[Page], Awaitable[None]]) -> None:
        async def scan(segment: int) -> None:
            async for page in self._store.scan(segment):
                await take(page)

        segments = self._store.traits.scan_segments
        await fan_out(scan, range(segments), segments)

    async def _take_page(self, page: Page) -> None:
        items: defaultdict[Kind, dict[Key, str]] = defaultdict(dict)
        for key, value in zip(page.keys, page.values, strict=True):
            items[kind_of_key(key)][key] = value
        await self._take_entries(items[Kind.ENTRY])
        await self._take_voters(items[Kind.VOTER])
        await self._take_votes(items[Kind.VOTE])

    async def _take_entries(self, items: dict[Key, str]) -> None:
        lines: list[tuple[Slot, Key, str]] = []
        for key, value in items.items():
            slot = journal.slot_of(key)
            if value == journal.SEAL:
                self._seals[slot.lane] = slot.number
                continue
            self._entries[slot.lane].add(slot.number)
            ballots = _ballots_in(Entry(value))
            self._balance[slot] += sum(hash((ballot.label, ballot.id, ballot.zip)) for ballot in ballots)
            lines += [(slot, ballot.vote_key, ballot.rest) for ballot in ballots if ballot.rest]
        stored = await self._store.get(list({key for _, key, _ in lines}), Kind.VOTE)
        self._doubted.update(slot for slot, key, rest in lines if stored.get(key) != rest)

    async def _take_voters(self, items: dict[Key, str]) -> None:
        records = {key: record for key, value in items.items() if (record := _readable(value))}
        self._changes[Kind.VOTER] |= dict.fromkeys(items.keys() - records.keys())
        vote_keys = {key: record.vote_key(key) for key, record in records.items()}
        present = await self._store.get(list(vote_keys.values()), Kind.VOTE)
        self._found.votes += len(records)
        earlier: dict[Key, Pseudonym] = {}
        for key, record in records.items():
            shard, zip_code, ballot = VoteKey.parse(vote_keys[key])
            named = (ballot, zip_code) if journal.entry_names_voters(record.nonce) else ("", "")
            self._balance[record.slot] -= hash((record.label, *named))
            self._spellings.setdefault(shard, record.label)
            if vote_keys[key] not in present:
                self._doubted.add(record.slot)
            pseudonym, number = votes.pseudonym_and_number(ballot)
            if number > 1:
                earlier[voters.voter_key(pseudonym, number - 1)] = pseudonym
        gaps = earlier.keys() - await self._store.get(list(earlier), Kind.VOTER)
        self._after_a_gap.update(earlier[key] for key in gaps)

    async def _take_votes(self, items: dict[Key, str]) -> None:
        parsed = {key: VoteKey.parse(key) for key in items}
        voter_keys = {key: voters.voter_key_of(vote.ballot) for key, vote in parsed.items()}
        stored = await self._store.get(list(set(voter_keys.values())), Kind.VOTER)
        for key, (shard, zip_code, ballot) in parsed.items():
            if record := _readable(stored.get(voter_keys[key])):
                standing = record.vote_key(voter_keys[key])
            else:
                standing = self._voterless.setdefault(
                    ballot, _Ballot(ballot, Label(shard), zip_code, items[key])
                ).vote_key
            if standing != key:
                self._changes[Kind.VOTE][key] = None
                self._found.seconds += 1

    async def _voters_of(self, slots: set[Slot]) -> dict[Slot, dict[Key, VoterRecord]]:
        found: defaultdict[Slot, dict[Key, VoterRecord]] = defaultdict(dict)

        async def take(page: Page) -> None:
            for key, value in zip(page.keys, page.values, strict=True):
                record = _readable(value) if kind_of_key(key) == Kind.VOTER else None
                if record and record.slot in slots:
                    found[record.slot][key] = record

        await self._scan(take)
        return found

    async def _mend(self, slot: Slot, entry: Entry, records: dict[Key, VoterRecord]) -> None:
        if entry.names_voters:
            ballots = await self._by_entry(slot, entry, records)
            unchanged = len(ballots) == len(entry.labels)
        else:
            ballots = await self._by_voters(entry, records)
            unchanged = bool(entry.value) and Counter(ballot.label for ballot in ballots) == Counter(
                entry.labels
            )
        kept = {voters.voter_key_of(ballot.id): ballot.vote_key for ballot in ballots}
        for key, record in records.items():
            if key not in kept:
                self._changes[Kind.VOTER].setdefault(key, None)
            if kept.get(key) != record.vote_key(key):
                self._changes[Kind.VOTE].setdefault(record.vote_key(key), None)
        # An entry that still says the truth stays as it is, and so do the checkpoints that cover it.
        await self._write(slot, ballots, entry if unchanged else None)

    async def _by_entry(self, slot: Slot, entry: Entry, records: dict[Key, VoterRecord]) -> list[_Ballot]:
        """An entry is written in one piece, so it has the last word, except about second votes."""
        lines, ballots = _ballots_in(entry), []
        stored = await self._store.get(list({voters.voter_key_of(line.id) for line in lines}), Kind.VOTER)
        for line in lines:
            key = voters.voter_key_of(line.id)
            record = _readable(self._changes[Kind.VOTER].get(key, stored.get(key)))
            if record and record.slot != slot:
                self._found.lost += 1
                continue
            if (other := self._voterless.pop(line.id, line)).vote_key != line.vote_key:
                self._changes[Kind.VOTE][other.vote_key] = None
            ballots.append(line._replace(resend_mark=record.resend_mark) if record else line)
        return ballots

    async def _by_voters(self, entry: Entry, records: dict[Key, VoterRecord]) -> list[_Ballot]:
        """For an entry that is lost, or is of format 1. Each line that no voter has goes to a vote item."""
        stored = await self._store.get([record.vote_key(key) for key, record in records.items()], Kind.VOTE)
        ballots = []
        for key, record in records.items():
            if (rest := stored.get(record.vote_key(key), "" if self._voter_item_is_enough else None)) is None:
                self._found.lost += 1
            else:
                ballots.append(
                    _Ballot(voters.ballot_of(key), record.label, record.zip, rest, record.resend_mark)
                )
        spare = Counter(entry.labels) - Counter(ballot.label for ballot in ballots)
        labels = {Destination.parse(label).shard: label for label in spare}
        for ballot in (
            [ballot for ballot in self._voterless.values() if Shard(ballot.label) in labels] if spare else ()
        ):
            if spare[label := labels[Shard(ballot.label)]]:
                spare[label] -= 1
                ballots.append(self._voterless.pop(ballot.id)._replace(label=label))
        self._found.lost += spare.total()
        return ballots

    async def _journal_anew(self) -> None:
        """For vote items that have lost both their voter item and their journal line."""
        for ballot in self._voterless.values():
            if self._allowed > 1:  # Without its resend mark, a resend would be counted beside it.
                self._changes[Kind.VOTE][ballot.vote_key] = None
                self._found.lost += 1
            else:
                label = self._spellings.get(Shard(ballot.label), ballot.label)
                await self._write(
                    Slot(0, max(self._entries[0], default=-1) + 1), [ballot._replace(label=label)]
                )

    def _fill_lanes(self) -> None:
        """A reader never steps over a slot, and never past a seal."""
        for lane in {*self._entries, *self._seals}:
            slots = self._entries[lane]
            end = max(*slots, self._seals.get(lane, 0) - 1, -1) + 1
            # A seal before the end gives way too: `close` seals the lane again.
            for number in set(range(end)) - slots:
                self._changes[Kind.ENTRY][journal.entry_key(Slot(lane, number))] = journal.entry_value(
                    _NONCE, []
                )

    async def _close_gaps(self) -> None:
        """Numbers each voter's ballots from 1 again. A resend would stop at a gap, and be counted there anew.

        One survey moves one ballot of each voter, the last, so that no item is both written and deleted.
        """
        moves: defaultdict[Slot, dict[BallotId, BallotId]] = defaultdict(dict)
        for pseudonym in sorted(self._after_a_gap):
            wanted = [voters.voter_key(pseudonym, number) for number in range(1, self._allowed + 1)]
            stored = await self._store.get(wanted, Kind.VOTER)
            gap, last = (
                next(k for k in wanted if k not in stored),
                next(k for k in wanted[::-1] if k in stored),
            )
            record = VoterRecord.decode(stored[last])
            moves[record.slot][voters.ballot_of(last)] = voters.ballot_of(gap)
            self._changes[Kind.VOTER][last] = self._changes[Kind.VOTE][record.vote_key(last)] = None
        for slot, new_ids in moves.items():
            lines = _ballots_in(Entry(await self._store.get_one(journal.entry_key(slot), Kind.ENTRY) or ""))
            self._found.votes -= len(lines)
            await self._write(slot, [line._replace(id=new_ids.get(line.id, line.id)) for line in lines])

    async def _write(self, slot: Slot, ballots: list[_Ballot], kept_entry: Entry | None = None) -> None:
        """Notes whatever the store lacks of this commit."""
        nonce = kept_entry.nonce if kept_entry else _NONCE
        if kept_entry is None:
            self._entries[slot.lane].add(slot.number)
            self._changes[Kind.ENTRY][journal.entry_key(slot)] = self._entry_of(ballots)
        voter_keys = [voters.voter_key_of(ballot.id) for ballot in ballots]
        stored_voters = await self._store.get(voter_keys, Kind.VOTER)
        stored_votes = await self._store.get([ballot.vote_key for ballot in ballots], Kind.VOTE)
        self._found.votes += len(ballots)
        for ballot, key in zip(ballots, voter_keys, strict=True):
            record = VoterRecord(ballot.label, ballot.zip, ballot.resend_mark, slot, nonce).encode()
            if stored_voters.get(key) != record:
                self._changes[Kind.VOTER][key] = record
            if (
                stored_votes.get(ballot.vote_key) != ballot.rest
                or ballot.vote_key in self._changes[Kind.VOTE]
            ):
                self._changes[Kind.VOTE][ballot.vote_key] = ballot.rest
            self._found.mended += (
                key in self._changes[Kind.VOTER] or ballot.vote_key in self._changes[Kind.VOTE]
            )

    def _entry_of(self, ballots: list[_Ballot]) -> str:
        rests = [votes.decode_vote(Destination.parse(ballot.label).lead, ballot.rest) for ballot in ballots]
        return journal.entry_value(
            _NONCE,
            [ballot.label for ballot in ballots],
            [ballot.id for ballot in ballots],
            [ballot.zip for ballot in ballots],
            [districts for districts, _ in rests],
            [packed.marks for _, packed in rests],
            [packed.write_ins for _, packed in rests],
            [ballot.resend_mark for ballot in ballots if self._allowed > 1],
        )
