"""Epochs: agreed cuts through the journal. Each is the stretch that one fold moves into the counters."""

import msgspec
from msgspec import UNSET, UnsetType

from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.store import Store


class Epoch(msgspec.Struct, frozen=True):
    """The default is epoch 0, which is before any vote and is never stored."""

    number: int = 0
    at: float = 0  # Unix time of the cut.
    ends: list[int] = []  # Each lane's first slot after the cut.
    ballots: int = 0  # Up to the cut.
    final: bool = False  # The cut reaches the seal of every lane.
    done: bool = True  # Counters, directory, totals and board have all been written.
    # Format 1 had these here, where format 2 has the `Totals` record.
    totals: dict[str, list[int]] | UnsetType = UNSET
    timeline: list[tuple[int, int]] | UnsetType = UNSET


def epoch_key(number: int) -> keys.Key:
    return keys.key(keys.EPOCHS, keys.numbered(number))


def decode_epoch(value: str) -> Epoch:
    epoch = msgspec.json.decode(value, type=Epoch)
    if epoch.totals is UNSET:
        return epoch
    return msgspec.structs.replace(epoch, ballots=sum(map(sum, epoch.totals.values())))


async def epochs_between(store: Store, first: int, last: int) -> list[Epoch]:
    found = await store.items(Query(keys.EPOCHS, (keys.numbered(first), keys.numbered(last))))
    return list(map(decode_epoch, found.values()))


async def newest_epochs(store: Store) -> list[Epoch]:
    """The last two, newest first. An epoch is stored only once the one before it is done."""
    newest = await store.items(Query(keys.EPOCHS, descending=True, limit=2))
    return [decode_epoch(value) for value in newest.values()]


async def last_done_epoch(store: Store) -> Epoch:
    return next((epoch for epoch in await newest_epochs(store) if epoch.done), Epoch())
