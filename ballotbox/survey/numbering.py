"""Gives each request of a voter one ballot, and numbers the voter's ballots from 1 without a gap.

A gateway stops at a voter's first free slot, so a resend of a ballot that lies beyond a gap would be counted
again. If that has happened already, the later copy is removed. Gaps are closed only by a survey that removes
nothing of that voter, so no item is both written and deleted.
"""

from collections import defaultdict

from ballotbox.election.definition import Definition
from ballotbox.engines.table import Kind
from ballotbox.records import journal, voters
from ballotbox.records.journal import Entry, Slot
from ballotbox.records.keys import Key
from ballotbox.records.voters import REQUEST_CHARACTERS, VoterRecord
from ballotbox.secret import Pseudonym
from ballotbox.store import Store
from ballotbox.survey.ballots import ballots_in
from ballotbox.survey.plan import Plan

Moves = dict[Key, Key | None]  # From one voter item to another. None removes the ballot.


async def renumber(store: Store, definition: Definition, misnumbered: set[Pseudonym], plan: Plan) -> None:
    by_commit: defaultdict[Slot, Moves] = defaultdict(dict)
    for voter in sorted(misnumbered):
        slots = [voters.voter_key(voter, number + 1) for number in range(definition.votes_per_voter)]
        records = await plan.voters(slots)
        for key, target in (_repeats(records) or _into_gaps(slots, records)).items():
            by_commit[records[key].slot][key] = target
            plan.drop_voter(key)
            plan.drop_vote(records[key].vote_key(key))
            plan.seconds += target is None
    for slot, moves in by_commit.items():
        entry = Entry(await store.get_one(journal.entry_key(slot), Kind.ENTRY) or "")
        targets = [(line, moves.get(line.voter_key, line.voter_key)) for line in ballots_in(entry)]
        plan.votes -= len(targets)
        ballots = [line._replace(id=voters.ballot_of(target)) for line, target in targets if target]
        await plan.keep(slot, ballots, entry, entry_is_true=False)


def _repeats(records: dict[Key, VoterRecord]) -> Moves:
    first: dict[str, Key] = {}
    for key, record in records.items():
        first.setdefault(record.resend_mark[:REQUEST_CHARACTERS], key)
    return {key: None for key in records if key not in first.values()}


def _into_gaps(slots: list[Key], records: dict[Key, VoterRecord]) -> Moves:
    gaps = [key for key in slots[: len(records)] if key not in records]
    return dict(zip((key for key in slots[len(records) :] if key in records), gaps, strict=True))
