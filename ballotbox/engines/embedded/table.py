"""`Table` on a directory."""

import contextlib
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import cast

from ballotbox.engines.embedded.files import is_store, prepare_empty
from ballotbox.engines.embedded.link import Link
from ballotbox.engines.embedded.wire import ABSENT, BETWEEN
from ballotbox.engines.identity import Identity
from ballotbox.engines.table import Commit, Kind, Page, Query, Refusal, Traits
from ballotbox.records import keys
from ballotbox.records.keys import Key
from tallyroom_kit.errors import TallyroomError

_BETWEEN, _ABSENT = BETWEEN.decode(), ABSENT.decode()
_LAST_CHARACTER = "\U0010ffff"


def _packed(texts: Iterable[str]) -> bytes:
    return _BETWEEN.join(texts).encode()


def _page(packed_keys: bytes, packed_values: bytes, cursor: bytes | None) -> Page:
    if not packed_keys:
        return Page([], [], None)
    found, values = packed_keys.decode().split(_BETWEEN), packed_values.decode().split(_BETWEEN)
    return Page(cast(list[Key], found), values, Key(cursor.decode()) if cursor else None)


def _items(wanted: list[Key], packed_values: bytes) -> dict[Key, str]:
    items = zip(wanted, packed_values.decode().split(_BETWEEN), strict=True)
    if ABSENT not in packed_values:
        return dict(items)
    return {key: value for key, value in items if value != _ABSENT}


class EmbeddedTable:
    traits = Traits(
        votes_per_commit=1000,
        characters_per_commit=1 << 20,
        commits_in_flight=4,
        keys_per_call=2000,
        calls_in_flight=4,
        scan_segments=4,  # One a column family.
        fold_interval_s=1,
        refresh_interval_s=0.2,
        partitions_throttle=False,
        commits_show_whole=True,
    )

    def __init__(self, link: Link) -> None:
        self.link = link
        self._call = link.call

    async def get(self, wanted: list[Key], kind: Kind) -> tuple[dict[Key, str], list[Key]]:
        return _items(wanted, await self._call("get", kind, _packed(wanted))), []

    async def query(self, query: Query, cursor: Key | None) -> Page:
        bounds = [keys.key(query.partition, end).encode() for end in query.span or ("", _LAST_CHARACTER)]
        after = cursor and cursor.encode()
        return _page(
            *await self._call("query", query.kind, *bounds, query.descending, query.limit or 0, after)
        )

    async def scan(self, segment: int, cursor: Key | None) -> Page:
        return _page(*await self._call("scan", segment, cursor and cursor.encode()))

    async def swap(self, key: Key, old: str | None, new: str, kind: Kind) -> bool:
        return bool(
            await self._call("swap", kind, key.encode(), None if old is None else old.encode(), new.encode())
        )

    async def commit(self, commit: Commit) -> Refusal | None:
        in_the_way = await self._call(
            "commit",
            _packed(commit.voter_keys),
            _packed(commit.voter_values),
            _packed(commit.vote_keys),
            _packed(commit.vote_values),
            commit.entry_key.encode(),
            commit.entry_value.encode(),
        )
        return Refusal(_items([*commit.voter_keys, commit.entry_key], in_the_way)) if in_the_way else None

    async def add(self, sums: dict[Key, int], epoch: int) -> dict[Key, int]:
        await self._call("add", _packed(sums), list(sums.values()), epoch)
        return {}

    async def advance(self, values: dict[Key, str], epoch: int) -> dict[Key, str]:
        await self._call("advance", _packed(values), _packed(values.values()), epoch)
        return {}

    async def overwrite(self, items: dict[Key, str | None], kind: Kind) -> None:
        changes = {key.encode(): None if value is None else value.encode() for key, value in items.items()}
        await self._call("overwrite", kind, changes)


@contextlib.asynccontextmanager
async def open_embedded(
    directory: Path, create: bool, identity: Identity | None = None
) -> AsyncIterator[EmbeddedTable]:
    if not is_store(directory):
        if not create:
            raise TallyroomError(f"there is no store at {directory}: run `tallyroom init`, or give --store")
        prepare_empty(directory)
    link = Link(directory, create, identity)
    try:
        yield EmbeddedTable(link)
    finally:
        await link.close()
