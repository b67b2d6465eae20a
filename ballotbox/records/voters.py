"""The voter item: proof that a voter has cast a ballot, and of where it went.

A voter who may cast several has one item for each, numbered from 1 without a gap, under one partition key.
"""

import re
from collections.abc import Iterable
from typing import cast

import msgspec

from ballotbox.engines.table import Kind
from ballotbox.records import journal, keys
from ballotbox.records.journal import Nonce, Slot
from ballotbox.records.keys import Key
from ballotbox.records.votes import BallotId, Destination, Label, VoteKey, ballot_id, pseudonym_and_number
from ballotbox.secret import Pseudonym, ResendMark
from ballotbox.store import Store
from tallyroom_kit.tasks import together

PREFIX = "@"
_RESEND_MARK = re.compile("\t.{32}\t(?=[0-9])")  # A dot is matched twice as fast as a hex digit.
REQUEST_CHARACTERS = 16  # Where a voter has several ballots, this much of a resend mark names the request.


def first_voter_keys(pseudonyms: Iterable[Pseudonym]) -> list[Key]:
    return cast(list[Key], [f"@{pseudonym}\0voter" for pseudonym in pseudonyms])


def voter_key(pseudonym: Pseudonym, number: int = 1) -> Key:
    [first] = first_voter_keys([pseudonym])
    return first if number == 1 else Key(f"{first}#{number}")


def voter_key_of(ballot: BallotId) -> Key:
    return voter_key(*pseudonym_and_number(ballot))


def voter_keys_of(ballots: list[BallotId]) -> list[Key]:
    if "#" in "".join(ballots):
        return list(map(voter_key_of, ballots))
    return first_voter_keys(cast(list[Pseudonym], ballots))


def later_voter_keys(some: list[Key]) -> list[Key]:
    """Those that are not of a voter's first ballot."""
    return [key for key in some if "#" in key] if "#" in "".join(some) else []


def pseudonym_of(key: Key) -> Pseudonym:
    return Pseudonym(key[1 : key.index(keys.SEPARATOR)])


def ballot_of(key: Key) -> BallotId:
    return ballot_id(pseudonym_of(key), int(keys.sort_key_of(key).partition("#")[2] or 1))


def voter_values(
    labels: list[Label], zips: list[str], resend_marks: list[ResendMark], slot: Slot, nonce: Nonce
) -> list[str]:
    """The items of one commit, as `VoterRecord` reads them."""
    commit = f"{slot.lane}\t{slot.number}\t{nonce}"
    columns = zip(labels, zips, resend_marks, strict=True)
    return [f"{label}\t{zip_code}\t{mark}\t{commit}" for label, zip_code, mark in columns]


def without_resend_marks(values: list[str]) -> list[str]:
    """The items as they would be had no vote come with a request_id."""
    bare, changed = _RESEND_MARK.subn("\t\t", lines := "\n".join(values))
    if changed and lines.count("\t") != 5 * len(values):
        raise ValueError("a voter item does not have six fields")
    return bare.split("\n") if changed else values


def is_of_format_1(value: str) -> bool:
    return not journal.entry_names_voters(Nonce(value.rpartition("\t")[2]))


def as_format_1_lines(values: list[str]) -> tuple[list[Label], list[str], list[str]]:
    """The labels, the ZIPs, and the items without what an entry of format 1 does not have."""
    fields = [value.split("\t", 3) for value in values]
    bare = [f"{label}\t\t\t{commit}" for label, _, _, commit in fields]
    return cast(list[Label], [some[0] for some in fields]), [some[1] for some in fields], bare


class VoterRecord(msgspec.Struct, frozen=True, gc=False):
    label: Label
    zip: str
    resend_mark: ResendMark  # Empty when the vote had no request_id.
    slot: Slot  # Of its journal entry.
    nonce: Nonce  # Of the commit attempt that wrote it.

    @classmethod
    def decode(cls, value: str) -> "VoterRecord":
        label, zip_code, mark, lane, number, nonce = value.split("\t")
        return cls(Label(label), zip_code, ResendMark(mark), Slot(int(lane), int(number)), Nonce(nonce))

    def encode(self) -> str:
        return voter_values([self.label], [self.zip], [self.resend_mark], self.slot, self.nonce)[0]

    def vote_key(self, key: Key) -> Key:
        """`key` is this item's own."""
        return VoteKey(Destination.parse(self.label).shard, self.zip, ballot_of(key)).key


async def whole_votes(store: Store, voter_items: dict[Key, str]) -> dict[Key, VoterRecord]:
    """Those of the voters whose journal entry and vote item can be seen too.

    A tally reads the journal, so a voter item alone does not yet prove that it would count the vote.
    """
    records = {key: VoterRecord.decode(value) for key, value in voter_items.items()}
    if store.traits.commits_show_whole:
        return records
    votes = {key: record.vote_key(key) for key, record in records.items()}
    entries = {key: journal.entry_key(record.slot) for key, record in records.items()}
    seen_votes, seen_entries = await together(
        store.get(sorted(set(votes.values())), Kind.VOTE),
        store.get(sorted(set(entries.values())), Kind.ENTRY),
    )
    return {
        k: record for k, record in records.items() if votes[k] in seen_votes and entries[k] in seen_entries
    }


async def find_ballots(store: Store, pseudonym: Pseudonym, most: int = 1) -> dict[Key, VoterRecord]:
    """The voter's first ballots, in order."""
    wanted, patience = [voter_key(pseudonym, number) for number in range(1, most + 1)], store.patience()
    found = await store.get(wanted, Kind.VOTER)
    while len(whole := await whole_votes(store, found)) < len(found):
        await patience.wait("the vote's journal entry or vote item cannot be read")
    return {key: whole[key] for key in wanted if key in whole}


async def who_has_voted(store: Store, pseudonyms: Iterable[Pseudonym]) -> set[Pseudonym]:
    return set(map(pseudonym_of, await store.get(first_voter_keys(set(pseudonyms)), Kind.VOTER)))
