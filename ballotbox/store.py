"""A `Table` with patience: retries, paging and fan-out. A read returns everything or raises."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

import msgspec

from ballotbox.engines.table import Kind, Page, Query, Table
from ballotbox.records.keys import Key
from tallyroom_kit.tasks import Patience, chunks, fan_out

T = TypeVar("T")
_CHARACTERS_PER_CALL = 3_000_000  # Of marks counters, which are ASCII. A transaction takes at most 4 MB.


def encoded(record: object) -> str:
    return msgspec.json.encode(record).decode()


class Store:
    def __init__(self, table: Table, patience_s: float = 20) -> None:
        self.table = table
        self.traits = table.traits
        self._patience_s = patience_s

    def patience(self) -> Patience:
        return Patience(self._patience_s)

    async def persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        return await self.patience().persist(attempt)

    async def get(self, wanted: Sequence[Key], kind: Kind = Kind.RECORD) -> dict[Key, str]:
        """The items that exist, by concurrent batch reads. No key may repeat."""
        found: dict[Key, str] = {}

        async def read(chunk: Sequence[Key]) -> None:
            patience, unread = self.patience(), list(chunk)
            while unread:
                asked = len(unread)
                items, unread = await self.persist(partial(self.table.get, unread, kind))
                found.update(items)
                if len(unread) < asked:
                    patience.reset()
                if unread:
                    await patience.wait(f"the table left {len(unread)} keys unread")

        await fan_out(read, chunks(wanted, self.traits.keys_per_call), self.traits.calls_in_flight)
        return found

    async def get_one(self, key: Key, kind: Kind = Kind.RECORD) -> str | None:
        return (await self.get([key], kind)).get(key)

    async def _pages(self, read: Callable[[Key | None], Awaitable[Page]]) -> AsyncIterator[Page]:
        cursor = None
        while True:
            page = await self.persist(partial(read, cursor))
            yield page
            if (cursor := page.cursor) is None:
                return

    def pages(self, query: Query) -> AsyncIterator[Page]:
        return self._pages(partial(self.table.query, query))

    def scan(self, segment: int) -> AsyncIterator[Page]:
        return self._pages(partial(self.table.scan, segment))

    async def items(self, query: Query) -> dict[Key, str]:
        """Everything that the query matches, in order, up to its limit."""
        found: dict[Key, str] = {}
        async for page in self.pages(query):
            found.update(zip(page.keys, page.values, strict=True))
            if query.limit and len(found) >= query.limit:
                return dict(list(found.items())[: query.limit])
        return found

    async def last(self, partition: str, kind: Kind = Kind.RECORD) -> tuple[Key, str] | None:
        found = await self.items(Query(partition, descending=True, limit=1, kind=kind))
        return next(iter(found.items()), None)

    async def swap(self, key: Key, old: str | None, new: str, kind: Kind = Kind.RECORD) -> str | None:
        """Writes `new` if the item holds `old`, and returns what it holds then.

        A retry can fail on its own first attempt, so callers compare the result with `new`.
        """
        if await self.persist(partial(self.table.swap, key, old, new, kind)):
            return new
        return await self.get_one(key, kind)

    async def update(self, key: Key, change: Callable[[str | None], str]) -> str:
        """Applies `change` atomically. It may be called again with a newer value, even its own result."""
        patience, old = self.patience(), await self.get_one(key)
        while (new := change(old)) != old:
            if (old := await self.swap(key, old, new)) == new:
                break
            await patience.wait("other writers keep changing the same item")
        return new

    async def overwrite(self, items: dict[Key, str | None], kind: Kind) -> None:
        async def write(chunk: Sequence[tuple[Key, str | None]]) -> None:
            await self.persist(partial(self.table.overwrite, dict(chunk), kind))

        await fan_out(
            write, chunks(list(items.items()), self.traits.keys_per_call), self.traits.calls_in_flight
        )

    async def add(self, sums: dict[Key, int], epoch: int) -> None:
        await self._write_counters(self.table.add, sums, epoch, self.traits.keys_per_call)

    async def advance(self, values: dict[Key, str], epoch: int) -> None:
        fitting = _CHARACTERS_PER_CALL // max(map(len, values.values()), default=1)
        await self._write_counters(self.table.advance, values, epoch, min(fitting, self.traits.keys_per_call))

    async def _write_counters(
        self,
        attempt: Callable[[dict[Key, T], int], Awaitable[dict[Key, T]]],
        changes: dict[Key, T],
        epoch: int,
        at_once: int,
    ) -> None:
        async def write(chunk: Sequence[tuple[Key, T]]) -> None:
            patience, left = self.patience(), dict(chunk)
            while left := await self.persist(partial(attempt, left, epoch)):
                await patience.wait(f"the table left {len(left)} counters unwritten")

        await fan_out(write, chunks(list(changes.items()), at_once), self.traits.calls_in_flight)
