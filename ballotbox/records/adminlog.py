"""The log of administrative acts. Nothing in it may identify a voter."""

import secrets
from datetime import datetime

import msgspec

from ballotbox.election.definition import now
from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.store import Store, encoded


class Act(msgspec.Struct):
    at: datetime
    act: str
    detail: str
    nonce: str  # Tells a retry of this entry from a like act in the same second.


async def record_act(store: Store, act: str, detail: str = "") -> None:
    entry = encoded(Act(now(), act, detail, secrets.token_hex(8)))
    last = await store.last(keys.LOG)
    sequence = int(keys.sort_key_of(last[0])) + 1 if last else 0
    while await store.swap(keys.key(keys.LOG, keys.numbered(sequence)), None, entry) != entry:
        sequence += 1


async def read_acts(store: Store) -> list[Act]:
    return [msgspec.json.decode(value, type=Act) for value in (await store.items(Query(keys.LOG))).values()]
