"""Epochs: agreed cuts through the journal, each with the running totals up to it."""

import msgspec

from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.store import Store


class Epoch(msgspec.Struct, frozen=True):
    """The default is epoch 0, which is before any vote and is never stored."""

    number: int = 0
    at: float = 0  # Unix time of the cut.
    ends: list[int] = []  # Each lane's first slot after the cut.
    totals: dict[str, list[int]] = {}  # By state, in the order of the election's candidates.
    timeline: list[tuple[int, int]] = []  # Unix time and turnout, thinned as it grows.
    final: bool = False  # The cut reaches the seal of every lane.
    done: bool = True  # Counters, directory and board have all been written.

    @property
    def total(self) -> int:
        return sum(map(sum, self.totals.values()))


def epoch_key(number: int) -> keys.Key:
    return keys.key(keys.EPOCHS, keys.numbered(number))


def decode_epoch(value: str) -> Epoch:
    return msgspec.json.decode(value, type=Epoch)


async def newest_epochs(store: Store) -> list[Epoch]:
    """The last two, newest first. An epoch is stored only once the one before it is done."""
    newest = await store.items(Query(keys.EPOCHS, descending=True, limit=2))
    return [decode_epoch(value) for value in newest.values()]


async def last_done_epoch(store: Store) -> Epoch:
    return next((epoch for epoch in await newest_epochs(store) if epoch.done), Epoch())
