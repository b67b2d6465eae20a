"""The log of administrative acts. Nothing in it may identify a voter."""

import hashlib
import secrets
from datetime import datetime

import msgspec

from ballotbox.election.definition import now
from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.store import Store, encoded

LOT = "lot"
_NO_END = 10**12 - 1


class Act(msgspec.Struct):
    at: datetime
    act: str
    detail: str
    nonce: str  # Tells a retry of this entry from a like act in the same second.


async def record_act(store: Store, act: str, detail: str = "") -> None:
    last = await store.last(keys.LOG)
    sequence = int(keys.sort_key_of(last[0])) + 1 if last else 0
    entry = _entry(act, detail)
    while not await _put(store, sequence, entry):
        sequence += 1


def _entry(act: str, detail: str) -> str:
    return encoded(Act(now(), act, detail, secrets.token_hex(8)))


async def _put(store: Store, sequence: int, entry: str) -> bool:
    return await store.swap(keys.key(keys.LOG, keys.numbered(sequence)), None, entry) == entry


class Log:
    """The log as far as it has been read. It only grows."""

    def __init__(self) -> None:
        self.digests = [""]  # For checkpoints: of the empty log, and then of the log up to each entry.
        self.acts: list[Act] = []
        self._next = 0

    async def catch_up(self, store: Store) -> "Log":
        span = keys.numbered(start := self._next), keys.numbered(_NO_END)
        found = await store.items(Query(keys.LOG, span))
        sequences = [int(keys.sort_key_of(key)) for key in found]
        if sequences != list(range(start, start + len(found))):
            # A query can pass an entry just before it is written, and see the next. A second query cannot.
            found = await store.items(Query(keys.LOG, (span[0], keys.numbered(sequences[-1]))))
        for key, value in found.items():
            if (sequence := int(keys.sort_key_of(key))) >= self._next:
                self.acts.append(msgspec.json.decode(value, type=Act))
                self.digests.append(hashlib.sha256(f"{self.digests[-1]}\n{value}".encode()).hexdigest())
                self._next = sequence + 1
        return self

    def lots(self) -> dict[str, list[str]]:
        """By contest, the candidates who have lost a draw, in order."""
        lots: dict[str, list[str]] = {}
        for act in self.acts:
            if act.act == LOT:
                contest, _, rest = act.detail.partition(": ")
                lots.setdefault(contest, []).append(rest.split()[0])
        return lots

    async def record_lot(self, store: Store, contest: str, candidate: str) -> bool:
        """False, with nothing written, if the log has grown since it was read: the tie may be settled."""
        return await _put(store, self._next, _entry(LOT, f"{contest}: {candidate} lost the draw"))


async def read_log(store: Store) -> Log:
    return await Log().catch_up(store)


async def read_acts(store: Store) -> list[Act]:
    return (await read_log(store)).acts
