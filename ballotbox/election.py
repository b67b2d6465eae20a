"""The item that records an election."""

import msgspec

from ballotbox import keys
from ballotbox.definition import Definition
from ballotbox.errors import TallyroomError
from ballotbox.store import Store

FORMAT = 1


class Election(msgspec.Struct):
    """Never changes after `init`. What does change is in `Polls`."""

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
    if (found := msgspec.json.decode(stored, type=_Versioned).format) != FORMAT:
        raise TallyroomError(f"the store has format {found} and this release reads {FORMAT}: upgrade it")
    return msgspec.json.decode(stored, type=Election)
