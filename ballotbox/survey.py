"""Finds the commits that are not whole, and works out the changes that make each of them whole.

A vote is stored three times: as a voter item, as a vote item, and as a line of a journal entry. The first
two both say who voted and for whom, so either can rebuild the others. A journal line alone does not say
who voted. Keeping it would let that voter vote a second time, so it is dropped, and the vote is lost.

Nothing may write to the store meanwhile. Memory follows the commits and the damage, not the votes.
"""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ballotbox.engines.table import Page
from ballotbox.records import journal, keys
from ballotbox.records.keys import Destination, Key
from ballotbox.records.voters import VoterRecord
from ballotbox.store import Store
from tallyroom_kit.tasks import fan_out

Slot = tuple[int, int]  # A lane, and a slot in it.
_NONCE = "recovered"
_VOTES_AN_ENTRY = 49


@dataclass
class Findings:
    changes: dict[Key, str | None] = field(default_factory=dict)  # None deletes the item.
    votes: int = 0  # After the changes.
    mended: int = 0  # Votes that lacked an item or their journal line.
    lost: int = 0  # Journal lines with neither item.
    seconds: int = 0  # Vote items of voters who have another vote.
    lanes: int = 0
    sealed: bool = False


async def survey(store: Store) -> Findings:
    return await _Survey(store).run()


def _readable(value: str) -> VoterRecord | None:
    try:
        return VoterRecord.decode(value)
    except ValueError:
        return None


class _Survey:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._found = Findings()
        # For each slot, a checksum that gains the entry's labels and loses those of its voters.
        self._balance: defaultdict[Slot, int] = defaultdict(int)
        self._entries: defaultdict[int, set[int]] = defaultdict(set)  # By lane, the slots that have one.
        self._seals: dict[int, int] = {}
        self._voterless: dict[Key, Key] = {}  # The vote item of each voter item that is missing.
        self._without_vote_item: set[Key] = set()
        self._spellings: dict[str, str] = {}  # By partition key, with its shard: a label that leads there.

    async def run(self) -> Findings:
        await self._scan(self._take_page)
        uneven = {slot for slot, balance in self._balance.items() if balance}
        voters = await self._voters_of(uneven) if uneven else {}
        entries = await self._store.get([keys.journal_entry(*slot) for slot in uneven])
        waiting: defaultdict[str, list[Key]] = defaultdict(list)
        for vote_key in self._voterless.values():
            waiting[keys.partition_of(vote_key)].append(vote_key)
        for slot in sorted(uneven):
            self._mend_entry(slot, entries.get(keys.journal_entry(*slot)), voters[slot], waiting)
        self._journal_anew([vote_key for some in waiting.values() for vote_key in some])
        self._close_gaps()
        found = self._found
        found.votes += len(self._voterless)
        found.mended += len(self._voterless) + len(self._without_vote_item)
        found.lanes, found.sealed = max([*self._entries, *self._seals], default=-1) + 1, bool(self._seals)
        return found

    async def _scan(self, take: Callable[[Page], Awaitable[None]]) -> None:
        async def scan(segment: int) -> None:
            async for page in self._store.scan(segment):
                await take(page)

        segments = self._store.traits.scan_segments
        await fan_out(scan, range(segments), segments)

    async def _take_page(self, page: Page) -> None:
        voters, vote_keys = {}, []
        for key, value in zip(page.keys, page.values, strict=True):
            if key.startswith(keys.VOTER_PREFIX):
                if record := _readable(value):
                    voters[key] = record
                else:
                    self._found.changes[key] = None
            elif key.startswith(keys.JOURNAL_PREFIX):
                self._take_entry(key, value)
            elif not key.startswith("!") and keys.VOTE_MARK in key:
                vote_keys.append(key)
        await self._take_voters(voters)
        await self._take_votes(vote_keys)

    def _take_entry(self, key: Key, value: str) -> None:
        lane, slot = int(keys.partition_of(key).removeprefix(keys.JOURNAL_PREFIX)), int(keys.sort_key_of(key))
        if value == journal.SEAL:
            self._seals[lane] = slot
        else:
            self._entries[lane].add(slot)
            self._balance[lane, slot] += sum(map(hash, journal.entry_labels(value)))

    async def _take_voters(self, voters: dict[Key, VoterRecord]) -> None:
        vote_keys = {key: record.vote_key(key) for key, record in voters.items()}
        present = await self._store.get(list(vote_keys.values()))
        self._found.votes += len(voters)
        for key, record in voters.items():
            self._balance[record.lane, record.slot] -= hash(record.label)
            self._spellings.setdefault(keys.partition_of(vote_keys[key]), record.label)
            if vote_keys[key] not in present:
                self._found.changes[vote_keys[key]] = ""
                self._without_vote_item.add(key)

    async def _take_votes(self, vote_keys: list[Key]) -> None:
        voter_keys = [keys.voter(keys.zip_and_pseudonym(key)[1]) for key in vote_keys]
        voters = await self._store.get(list(set(voter_keys)))
        for vote_key, voter_key in zip(vote_keys, voter_keys, strict=True):
            if record := _readable(voters.get(voter_key, "")):
                standing = record.vote_key(voter_key)
            else:
                standing = self._voterless.setdefault(voter_key, vote_key)
            if standing != vote_key:
                self._found.changes[vote_key] = None
                self._found.seconds += 1

    async def _voters_of(self, slots: set[Slot]) -> defaultdict[Slot, dict[Key, str]]:
        """The label of each voter item that points to one of these slots."""
        voters: defaultdict[Slot, dict[Key, str]] = defaultdict(dict)

        async def take(page: Page) -> None:
            for key, value in zip(page.keys, page.values, strict=True):
                record = _readable(value) if key.startswith(keys.VOTER_PREFIX) else None
                if record and (record.lane, record.slot) in slots:
                    voters[record.lane, record.slot][key] = record.label

        await self._scan(take)
        return voters

    def _mend_entry(
        self, slot: Slot, entry: str | None, voters: dict[Key, str], waiting: dict[str, list[Key]]
    ) -> None:
        """Makes the entry list its voters, and gives each other line to a vote item that lacks a voter."""
        recorded, labels = Counter(journal.entry_labels(entry or "")), list(voters.values())
        unrecorded = Counter(labels) - recorded
        self._found.mended += max(0, unrecorded.total() - len(self._without_vote_item & voters.keys()))
        for label in (recorded - Counter(labels)).elements():
            where = Destination.from_label(label)
            if vote_keys := waiting.get(keys.sharded(where.partition, where.shard)):
                self._add_voter(vote_keys.pop(), label, slot)
                labels.append(label)
            else:
                self._found.lost += 1
        if Counter(labels) != recorded:
            self._write_entry(slot, labels)

    def _journal_anew(self, vote_keys: list[Key]) -> None:
        """For vote items that have lost both their voter and their journal line."""
        slot = max(self._entries[0], default=-1) if vote_keys else 0
        for start in range(0, len(vote_keys), _VOTES_AN_ENTRY):
            slot, labels = slot + 1, []
            for vote_key in vote_keys[start : start + _VOTES_AN_ENTRY]:
                partition = keys.partition_of(vote_key)
                labels.append(label := self._spellings.get(partition, partition))
                self._add_voter(vote_key, label, (0, slot))
            self._write_entry((0, slot), labels)

    def _close_gaps(self) -> None:
        """A reader never steps over a slot, and never past a seal."""
        for lane in {*self._entries, *self._seals}:
            slots = self._entries[lane]
            end = max(slots, default=-1) + 1
            if (seal := self._seals.get(lane, end)) < end and seal not in slots:
                self._write_entry((lane, seal), [])  # `close` seals the lane again, at its end.
            for slot in range(max(end, seal)):
                if slot not in slots:
                    self._write_entry((lane, slot), [])

    def _add_voter(self, vote_key: Key, label: str, slot: Slot) -> None:
        zip_code, pseudonym = keys.zip_and_pseudonym(vote_key)
        record = VoterRecord(label, zip_code, "", *slot, _NONCE)
        self._found.changes[keys.voter(pseudonym)] = "\t".join(map(str, record))

    def _write_entry(self, slot: Slot, labels: list[str]) -> None:
        self._entries[slot[0]].add(slot[1])
        self._found.changes[keys.journal_entry(*slot)] = journal.entry_value(_NONCE, labels)
