"""The item that records an election."""

import msgspec

from ballotbox.election.definition import Definition
from ballotbox.records import keys
from ballotbox.store import Store, encoded
from tallyroom_kit.errors import TallyroomError

FORMAT = 2


class Election(msgspec.Struct):
    """Only its format changes after `init`. What else changes is in `Polls`."""

    format: int
    id: str
    secret_fingerprint: str
    rehearsal: bool
    definition: Definition


class _Versioned(msgspec.Struct):
    format: int


async def find_election(store: Store) -> Election | None:
    if (stored := await store.get_one(keys.ELECTION)) is None:
        return None
    if (found := msgspec.json.decode(stored, type=_Versioned).format) > FORMAT:
        raise TallyroomError(
            f"the store has format {found} and this release reads up to {FORMAT}: upgrade it"
        )
    return msgspec.json.decode(stored, type=Election)


async def mark_current_format(store: Store, election: Election) -> None:
    """From here on an older release refuses the store, since it would misread what this one writes."""
    if election.format < FORMAT:
        election.format = FORMAT
        await store.update(keys.ELECTION, lambda _: encoded(election))
