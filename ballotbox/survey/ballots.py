"""A stored ballot, apart from which of its three copies it was read from."""

from typing import NamedTuple

from ballotbox.records import journal, voters, votes
from ballotbox.records.journal import Entry
from ballotbox.records.keys import Key
from ballotbox.records.voters import VoterRecord
from ballotbox.records.votes import BallotId, Destination, Label, VoteKey
from ballotbox.secret import ResendMark


class Ballot(NamedTuple):
    id: BallotId
    label: Label
    zip: str
    rest: str  # The value of its vote item.
    resend_mark: ResendMark = ResendMark("")

    @property
    def vote_key(self) -> Key:
        return VoteKey(Destination.parse(self.label).shard, self.zip, self.id).key

    @property
    def voter_key(self) -> Key:
        return voters.voter_key_of(self.id)


def ballots_in(entry: Entry) -> list[Ballot]:
    rests = votes.vote_values(entry.districts, entry.marks, entry.write_ins)
    lines = zip(entry.ballots, entry.labels, entry.zips, rests, entry.resend_marks, strict=True)
    return [Ballot(*line) for line in lines]


def readable_entry(value: str | None) -> Entry | None:
    """None for a seal, and for an entry that is absent or damaged."""
    if not value or value == journal.SEAL:
        return None
    try:
        entry = Entry(value)
        for label in {ballot.label for ballot in ballots_in(entry)}:
            Destination.parse(label)
        return entry if entry.time else None
    except ValueError:
        return None


def readable_voter(value: str | None) -> VoterRecord | None:
    """None for an item that is absent or damaged."""
    try:
        record = VoterRecord.decode(value or "")
        Destination.parse(record.label)
    except ValueError:
        return None
    return record
