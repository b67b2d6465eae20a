"""Decides which ballots of the damaged commits stand.

A ballot is stored three times, and is kept if what is left says both who voted and how:

- Its line in a journal entry is enough. A line of format 1 is not, since it does not say who voted: keeping
  it alone would let that voter vote a second time.
- Its voter item and its vote item are enough together.
- Its voter item alone is enough only where a ballot is a single mark.
- Its vote item alone is enough only where a voter has one ballot. It lacks the resend mark, without which a
  resend would be counted beside it.
"""

from collections import Counter, defaultdict

from ballotbox.election.definition import Definition
from ballotbox.engines.table import Kind
from ballotbox.records import journal, voters
from ballotbox.records.journal import Entry, Slot
from ballotbox.records.keys import Key
from ballotbox.records.voters import VoterRecord
from ballotbox.records.votes import Destination, Shard
from ballotbox.store import Store
from ballotbox.survey.ballots import Ballot, ballots_in, readable_entry
from ballotbox.survey.damage import Damage
from ballotbox.survey.plan import Plan
from tallyroom_kit.tasks import chunks


async def mend_commits(store: Store, definition: Definition, damage: Damage, plan: Plan) -> None:
    await _Mender(store, definition, damage, plan).run()


class _Mender:
    def __init__(self, store: Store, definition: Definition, damage: Damage, plan: Plan) -> None:
        self._store = store
        self._damage = damage
        self._plan = plan
        self._voter_item_is_enough = definition.layout.is_plain and not definition.layout.districts
        self._vote_item_is_enough = definition.votes_per_voter == 1
        self._without_a_line: list[Ballot] = []

    async def run(self) -> None:
        doubted = self._damage.doubted
        stored = await self._store.get(list(map(journal.entry_key, doubted)), Kind.ENTRY)
        entries = {slot: readable_entry(stored.get(journal.entry_key(slot))) for slot in doubted}
        # Entries that name their voters go first: the vote items that they leave are for the others to claim.
        for slot, entry in entries.items():
            if entry and entry.names_voters:
                await self._go_by_entry(slot, entry, doubted[slot])
        unclaimed: defaultdict[Shard, list[Ballot]] = defaultdict(list)
        for ballot in self._damage.voterless.values():
            unclaimed[Shard(ballot.label)].append(ballot)
        for slot, entry in entries.items():
            if not (entry and entry.names_voters):
                await self._go_by_voters(slot, entry, doubted[slot], unclaimed)
        for shard, ballots in unclaimed.items():
            for ballot in ballots:
                self._take_lone_vote(ballot._replace(label=self._damage.spellings.get(shard, ballot.label)))
        await self._journal_anew()

    async def _go_by_entry(self, slot: Slot, entry: Entry, records: dict[Key, VoterRecord]) -> None:
        """An entry is written in one piece, so it has the last word, except about second votes."""
        lines, kept = ballots_in(entry), {}
        standing = await self._plan.voters([line.voter_key for line in lines])
        for line in lines:
            record = standing.get(line.voter_key)
            if record and record.slot != slot:
                self._plan.lost += 1
                continue
            if (other := self._damage.voterless.pop(line.id, line)).vote_key != line.vote_key:
                self._plan.drop_vote(other.vote_key)
            # With one ballot a voter, only the voter item has the resend mark.
            mark = record.resend_mark if record and not line.resend_mark else line.resend_mark
            kept[line.voter_key] = line._replace(resend_mark=mark)
        # Another nonce means another commit, whose entry was lost and whose slot was then used again.
        strangers = {key: r for key, r in records.items() if key not in kept and r.nonce != entry.nonce}
        self._without_a_line += await self._from_voter_items(strangers)
        for key, record in records.items():
            if key not in kept and key not in strangers:
                self._plan.drop_voter(key)
            if key not in strangers and (key not in kept or kept[key].vote_key != record.vote_key(key)):
                self._plan.drop_vote(record.vote_key(key))
        await self._plan.keep(slot, list(kept.values()), entry, entry_is_true=len(kept) == len(lines))

    async def _go_by_voters(
        self,
        slot: Slot,
        entry: Entry | None,
        records: dict[Key, VoterRecord],
        unclaimed: dict[Shard, list[Ballot]],
    ) -> None:
        """For an entry that is lost, or is of format 1. Each line that no voter has claims a vote item."""
        ballots, lines = await self._from_voter_items(records), Counter(entry.labels if entry else ())
        for label in (lines - Counter(ballot.label for ballot in ballots)).elements():
            if in_that_shard := unclaimed.get(Destination.parse(label).shard):
                ballots.append(in_that_shard.pop()._replace(label=label))
            else:
                self._plan.lost += 1
        entry_is_true = entry is not None and lines == Counter(ballot.label for ballot in ballots)
        await self._plan.keep(slot, ballots, entry, entry_is_true)

    async def _from_voter_items(self, records: dict[Key, VoterRecord]) -> list[Ballot]:
        stored = await self._store.get([record.vote_key(key) for key, record in records.items()], Kind.VOTE)
        ballots = []
        for key, record in records.items():
            rest = "" if self._voter_item_is_enough else stored.get(record.vote_key(key))
            if rest is None:
                self._plan.drop_voter(key)
                self._plan.lost += 1
            else:
                ballots.append(
                    Ballot(voters.ballot_of(key), record.label, record.zip, rest, record.resend_mark)
                )
        return ballots

    def _take_lone_vote(self, ballot: Ballot) -> None:
        if self._vote_item_is_enough:
            self._without_a_line.append(ballot)
        else:
            self._plan.drop_vote(ballot.vote_key)
            self._plan.lost += 1

    async def _journal_anew(self) -> None:
        traits, longest = self._store.traits, max((len(one.rest) for one in self._without_a_line), default=0)
        fitting = min(traits.votes_per_commit, max(1, traits.characters_per_commit // (longest + 1)))
        for ballots in chunks(self._without_a_line, fitting):
            await self._plan.keep(self._plan.free_slot(), list(ballots), None, entry_is_true=False)
