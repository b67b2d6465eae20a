"""One pass over every item, a page at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from ballotbox.engines.table import Kind, Page
from ballotbox.records import keys
from ballotbox.records.epochs import Epoch
from ballotbox.records.keys import Key
from ballotbox.records.kinds import by_kind
from ballotbox.store import Store
from tallyroom_kit.tasks import together

Taker = Callable[[Kind, list[Key], list[str]], Awaitable[None]]  # Is given some keys, and their values.
Progress = Callable[[int], Callable[[int], None]]  # Given the items expected, returns the way to report some.
Difference = tuple[str, str]  # What differs, and how.
# What the codecs raise for a key or a value that Tallyroom did not write.
UNREADABLE = ValueError, LookupError, ArithmeticError
_NAMED_MAX = 100
_PAGES_AHEAD = 2


def items_expected(done: Epoch) -> int:
    return 2 * done.ballots + sum(done.ends)


async def scan_items(store: Store, takers: Sequence[Taker], advance: Callable[[int], None]) -> None:
    async def scan(segment: int) -> None:
        # Through a queue, so that the table is already finding the next page while this one is checked.
        pages: asyncio.Queue[Page | None] = asyncio.Queue(_PAGES_AHEAD)
        await together(read(segment, pages), check(pages))

    async def read(segment: int, pages: asyncio.Queue[Page | None]) -> None:
        async for page in store.scan(segment):
            await pages.put(page)
        await pages.put(None)

    async def check(pages: asyncio.Queue[Page | None]) -> None:
        while page := await pages.get():
            for kind, items in by_kind(page).items():
                for take in takers:
                    await take(kind, *items)
            advance(len(page.keys))

    await together(*map(scan, range(store.traits.scan_segments)))


class WrongItems(dict[str, str]):
    """Differences that are each one item's. It keeps only the first, since every item could be wrong."""

    def add(self, key: Key, how: str = "this is no item that Tallyroom writes") -> None:
        if len(self) < _NAMED_MAX:
            self[key.replace(keys.SEPARATOR, " ")] = how
