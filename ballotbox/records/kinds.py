"""Tells an item's kind from its key, for those who come upon items by a scan."""

from ballotbox.engines.table import Kind
from ballotbox.records import counters, keys, voters, votes
from ballotbox.records.keys import Key


def kind_of_key(key: Key) -> Kind:
    """Whatever has no other kind is a record, even if Tallyroom would never write it."""
    if key.startswith(voters.PREFIX):
        return Kind.VOTER
    if key.startswith(keys.FIXED_PREFIX):
        return Kind.ENTRY if key.startswith(keys.JOURNAL_PREFIX) else Kind.RECORD
    if votes.is_vote_key(key):
        return Kind.VOTE
    return counters.kind_of_counter(key) or Kind.RECORD
