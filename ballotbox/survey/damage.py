"""Scans a store for commits whose three kinds of item disagree.

Memory follows the commits and the damage, not the votes. Each commit has a checksum, to which everything that
one kind of item says is added, and from which the item that should say the same takes it away again. So the
checksum of a whole commit ends at 0.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ballotbox.election.definition import Definition
from ballotbox.engines.table import Kind
from ballotbox.records import journal, voters, votes
from ballotbox.records.journal import Slot
from ballotbox.records.keys import Key
from ballotbox.records.kinds import kind_of_key
from ballotbox.records.voters import REQUEST_CHARACTERS, VoterRecord
from ballotbox.records.votes import BallotId, Destination, Label, Shard, VoteKey
from ballotbox.secret import Pseudonym
from ballotbox.store import Store
from ballotbox.survey.ballots import Ballot, ballots_in, readable_entry, readable_voter
from tallyroom_kit.tasks import fan_out

Items = dict[Key, str]


@dataclass
class Damage:
    whole_ballots: int = 0  # In the commits that are not in doubt.
    # The commits in doubt, each with the voter items that point to it.
    doubted: dict[Slot, dict[Key, VoterRecord]] = field(default_factory=dict)
    voterless: dict[BallotId, Ballot] = field(default_factory=dict)  # Vote items without a voter item.
    second_votes: list[Key] = field(default_factory=list)  # Vote items of ballots that have another.
    unreadable_voters: list[Key] = field(default_factory=list)
    misnumbered: set[Pseudonym] = field(default_factory=set)  # Their ballots have a gap, or a request twice.
    entries: set[Slot] = field(default_factory=set)
    seals: set[Slot] = field(default_factory=set)
    spellings: dict[Shard, Label] = field(default_factory=dict)  # A vote item has no spelling of its own.


async def find_damage(store: Store, definition: Definition) -> Damage:
    return await _Scan(store, definition).run()


class _Scan:
    def __init__(self, store: Store, definition: Definition) -> None:
        self._store = store
        self._journal_has_resend_marks = definition.votes_per_voter > 1
        self._damage = Damage()
        self._checksums: defaultdict[Slot, int] = defaultdict(int)

    async def run(self) -> Damage:
        await self._scan(
            {Kind.ENTRY: self._take_entries, Kind.VOTER: self._take_voters, Kind.VOTE: self._take_votes}
        )
        self._damage.doubted = {slot: {} for slot, checksum in sorted(self._checksums.items()) if checksum}
        if self._damage.doubted:
            await self._scan({Kind.VOTER: self._take_doubted_voters})
        return self._damage

    async def _scan(self, takers: dict[Kind, Callable[[Items], Awaitable[None]]]) -> None:
        async def scan(segment: int) -> None:
            async for page in self._store.scan(segment):
                items: defaultdict[Kind, Items] = defaultdict(dict)
                for key, value in zip(page.keys, page.values, strict=True):
                    items[kind_of_key(key)][key] = value
                for kind, take in takers.items():
                    await take(items[kind])

        segments = self._store.traits.scan_segments
        await fan_out(scan, range(segments), segments)

    async def _take_entries(self, items: Items) -> None:
        for key, value in items.items():
            slot = journal.slot_of(key)
            if value == journal.SEAL:
                self._damage.seals.add(slot)
            elif entry := readable_entry(value):
                self._damage.entries.add(slot)
                for ballot in ballots_in(entry):
                    self._checksums[slot] += hash(
                        (entry.nonce, ballot.label, ballot.id, ballot.zip, ballot.resend_mark)
                    )
                    self._checksums[slot] += hash((ballot.id, ballot.rest)) if ballot.rest else 0
            else:
                self._checksums[slot] += hash(key)  # Nothing takes this away again.

    async def _take_voters(self, items: Items) -> None:
        records = {key: record for key, value in items.items() if (record := readable_voter(value))}
        self._damage.unreadable_voters += sorted(items.keys() - records.keys())
        self._damage.whole_ballots += len(records)
        for key, record in records.items():
            named = (
                (voters.ballot_of(key), record.zip) if journal.entry_names_voters(record.nonce) else ("", "")
            )
            mark = record.resend_mark if self._journal_has_resend_marks else ""
            self._checksums[record.slot] += hash(record.vote_key(key)) - hash(
                (record.nonce, record.label, *named, mark)
            )
            self._damage.spellings.setdefault(Destination.parse(record.label).shard, record.label)
        await self._check_numbering({key: items[key] for key in records})

    async def _check_numbering(self, items: Items) -> None:
        """A voter's items are neighbours in a scan, so few of the earlier ones have to be read."""
        last: dict[Pseudonym, int] = {}
        for key in items:
            voter, number = votes.pseudonym_and_number(voters.ballot_of(key))
            if number > last.get(voter, 1):
                last[voter] = number
        wanted = {
            voter: [voters.voter_key(voter, n + 1) for n in range(count)] for voter, count in last.items()
        }
        unread = [key for some in wanted.values() for key in some if key not in items]
        stored = items | await self._store.get(unread, Kind.VOTER)
        for voter, some in wanted.items():
            records = filter(None, (readable_voter(stored.get(key)) for key in some))
            if len({record.resend_mark[:REQUEST_CHARACTERS] for record in records}) < len(some):
                self._damage.misnumbered.add(voter)

    async def _take_votes(self, items: Items) -> None:
        parsed = {key: VoteKey.parse(key) for key in items}
        voter_keys = {key: voters.voter_key_of(vote.ballot) for key, vote in parsed.items()}
        stored = await self._store.get(sorted(set(voter_keys.values())), Kind.VOTER)
        for key, (shard, zip_code, ballot_id) in parsed.items():
            rest, record = items[key], readable_voter(stored.get(voter_keys[key]))
            if record and record.vote_key(voter_keys[key]) == key:
                self._checksums[record.slot] -= hash(key) + (hash((ballot_id, rest)) if rest else 0)
            elif record or ballot_id in self._damage.voterless:
                self._damage.second_votes.append(key)
            else:
                self._damage.voterless[ballot_id] = Ballot(ballot_id, Label(shard), zip_code, rest)

    async def _take_doubted_voters(self, items: Items) -> None:
        for key, value in items.items():
            if (record := readable_voter(value)) and record.slot in self._damage.doubted:
                self._damage.doubted[record.slot][key] = record
                self._damage.whole_ballots -= 1
