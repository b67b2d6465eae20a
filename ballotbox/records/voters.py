"""The voter item: proof that a voter has voted, and of where the vote went."""

from typing import NamedTuple

from ballotbox.records import keys
from ballotbox.records.keys import Destination, Key
from ballotbox.store import Store


class VoterRecord(NamedTuple):
    """Stored as its fields joined by tabs."""

    label: str
    zip: str
    resend_mark: str  # Empty when the vote had no request_id.
    lane: int
    slot: int
    nonce: str  # Of the commit attempt that wrote it.

    @classmethod
    def decode(cls, value: str) -> "VoterRecord":
        label, zip_code, resend_mark, lane, slot, nonce = value.split("\t")
        return cls(label, zip_code, resend_mark, int(lane), int(slot), nonce)

    def vote_key(self, voter_key: Key) -> Key:
        destination = Destination.from_label(self.label)
        shard = keys.sharded(destination.partition, destination.shard)
        return keys.vote(shard, self.zip, keys.pseudonym_of(voter_key))


async def whole_votes(store: Store, voter_items: dict[Key, str]) -> dict[Key, VoterRecord]:
    """Those of the voters whose journal entry and vote item can be seen too.

    A tally reads the journal, so a voter item alone does not yet prove that it would count the vote.
    """
    records = {key: VoterRecord.decode(value) for key, value in voter_items.items()}
    if store.traits.commits_show_whole:
        return records
    parts = {
        key: (record.vote_key(key), keys.journal_entry(record.lane, record.slot))
        for key, record in records.items()
    }
    seen = await store.get(sorted({part for pair in parts.values() for part in pair}))
    return {key: record for key, record in records.items() if all(part in seen for part in parts[key])}


async def find_voter(store: Store, pseudonym: str) -> VoterRecord | None:
    key, patience = keys.voter(pseudonym), store.patience()
    if not (found := await store.get([key])):
        return None
    while not (whole := await whole_votes(store, found)):
        await patience.wait("the vote's journal entry or vote item cannot be read")
    return whole[key]
