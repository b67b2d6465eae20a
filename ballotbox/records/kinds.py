"""Tells an item's kind from its key, for those who come upon items by a scan."""

from collections import defaultdict
from operator import itemgetter

from ballotbox.engines.table import Kind, Page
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


def by_kind(page: Page) -> dict[Kind, tuple[list[Key], list[str]]]:
    """The keys and values of each kind. A page of only voters or only votes is told in one go."""
    if not page.keys:
        return {}
    if (starts := set(map(itemgetter(0), page.keys))) == {voters.PREFIX}:
        return {Kind.VOTER: (page.keys, page.values)}
    if starts.isdisjoint([voters.PREFIX, keys.FIXED_PREFIX]) and votes.are_vote_keys(page.keys):
        return {Kind.VOTE: (page.keys, page.values)}
    found: defaultdict[Kind, tuple[list[Key], list[str]]] = defaultdict(lambda: ([], []))
    for key, value in zip(page.keys, page.values, strict=True):
        some_keys, some_values = found[kind_of_key(key)]
        some_keys.append(key)
        some_values.append(value)
    return found
