"""The items that record an election: one that names the store's format, and its definition in pages."""

import secrets
from typing import Any

import msgspec

from ballotbox.election.definition import Definition, with_contests
from ballotbox.errors import Damaged
from ballotbox.records import keys
from ballotbox.records.keys import Key
from ballotbox.records.paged import PagedRecord
from ballotbox.store import Store, encoded
from tallyroom_kit.errors import TallyroomError

FORMAT = 2


class Election(msgspec.Struct):
    """It changes only when its format is raised. What else changes is in `Polls`."""

    format: int
    id: str
    secret_fingerprint: str
    rehearsal: bool
    definition: Definition
    salt: str = ""  # For checkpoints. Format 1 has none.
    definition_text: str = ""  # As it is stored, which is what a checkpoint commits to.


class _Item(msgspec.Struct, omit_defaults=True):
    format: int
    id: str = ""
    secret_fingerprint: str = ""
    rehearsal: bool | None = None
    salt: str = ""
    definition: dict[str, Any] | None = None  # Only format 1 has it here.


class _Versioned(msgspec.Struct):
    format: int


def _pages(election_id: str) -> PagedRecord:
    """Named by the election, so that two `init`s at once cannot mix their pages."""
    return PagedRecord(keys.ELECTION_PARTITION, f"pages#{election_id}")


def in_current_format(election: Election) -> Election:
    text, salt = encoded(election.definition), secrets.token_hex(32)
    return msgspec.structs.replace(election, format=FORMAT, salt=salt, definition_text=text)


def election_items(election: Election) -> dict[Key, str]:
    """In the order in which they must be written."""
    item = _Item(election.format, election.id, election.secret_fingerprint, election.rehearsal, election.salt)
    return _pages(election.id).items((0, 0), election.definition_text) | {keys.ELECTION: encoded(item)}


async def put_election(store: Store, election: Election, over: str | None = None) -> bool:
    """Whether this one now stands. `over` is the item that it may replace."""
    await _pages(election.id).write(store, (0, 0), election.definition_text)
    item = election_items(election)[keys.ELECTION]
    return await store.swap(keys.ELECTION, over, item) == item


async def find_election(store: Store) -> Election | None:
    if (stored := await store.get_one(keys.ELECTION)) is None:
        return None
    if (found := msgspec.json.decode(stored, type=_Versioned).format) > FORMAT:
        raise TallyroomError(
            f"the store has format {found} and this release reads up to {FORMAT}: upgrade it"
        )
    item, text = msgspec.json.decode(stored, type=_Item), ""
    if item.definition is not None:
        definition = msgspec.convert(with_contests(item.definition), Definition)
    elif text := (await _pages(item.id).read(store)).text or "":
        definition = msgspec.json.decode(text, type=Definition)
    else:
        raise Damaged("the election's definition is damaged: serve a backup, or run `tallyroom recover`")
    return Election(
        found, item.id, item.secret_fingerprint, bool(item.rehearsal), definition, item.salt, text
    )


async def raise_format(store: Store, election: Election) -> Election:
    """From here on an older release refuses the store, since it would misread what this one writes.

    Several processes may do this at once. They write the same pages, and all take the salt that won.
    """
    if election.format == FORMAT:
        return election
    stored = await store.get_one(keys.ELECTION)
    if stored and msgspec.json.decode(stored, type=_Versioned).format < FORMAT:
        await put_election(store, in_current_format(election), over=stored)
    return await find_election(store) or election
