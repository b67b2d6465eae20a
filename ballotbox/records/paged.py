"""A record that may be too long for one item: DynamoDB allows 400 KB.

Its text is cut into pages. Each page begins with a line that gives the record's version, its number of pages
and its checksum. Pages are written one by one, so a reader can meet pages of two versions, and tells by that.
"""

import zlib
from typing import NamedTuple

from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.records.keys import Key
from ballotbox.store import Store
from tallyroom_kit.tasks import fan_out

_FIRST_PAGE_CHARACTERS = 8000  # Small, since gateways keep reading it to see whether there is news.
_PAGE_CHARACTERS = 90_000  # Each is at most 4 bytes.

Version = tuple[int, int]
NO_VERSION: Version = (-1, 0)


class Reading(NamedTuple):
    version: Version  # The newest of any page, or `NO_VERSION`.
    text: str | None  # None if the record is absent, is being written or is damaged.
    heading: str = ""  # Equal for two readings only if their texts are.


def _version_of(page: str | None) -> Version:
    try:
        major, minor, _ = (page or "").split(" ", 2)
        return int(major), int(minor)
    except ValueError:
        return NO_VERSION


class PagedRecord:
    def __init__(self, partition: str, name: str) -> None:
        self._partition = partition
        self._name = name

    def _sort_key(self, page: int) -> str:
        return f"{self._name}#{page:06}"

    def items(self, version: Version, text: str) -> dict[Key, str]:
        starts = [0, *range(_FIRST_PAGE_CHARACTERS, len(text), _PAGE_CHARACTERS)]
        heading = f"{version[0]} {version[1]} {len(starts)} {zlib.crc32(text.encode()):08x}"
        return {
            keys.key(self._partition, self._sort_key(page)): f"{heading}\n{text[start:end]}"
            for page, (start, end) in enumerate(zip(starts, [*starts[1:], len(text)], strict=True))
        }

    async def write(self, store: Store, version: Version, text: str) -> None:
        """Never over a later version.

        The first page goes last, so that news is seen only when it is whole.
        """

        async def write(item: tuple[Key, str]) -> None:
            await store.update(item[0], lambda old: old if old and _version_of(old) > version else item[1])

        first, *others = self.items(version, text).items()
        await fan_out(write, others, store.traits.calls_in_flight)
        await write(first)

    async def read(self, store: Store, known: Reading | None = None) -> Reading:
        """Returns `known` itself if the record has not changed since that reading."""
        pages = await self._pages(store, 0, 0)
        heading = pages[0].partition("\n")[0] if pages else ""
        if known and known.text is not None and heading == known.heading:
            return known
        if len(fields := heading.split(" ")) != 4 or not fields[2].isdecimal():
            return Reading(NO_VERSION, None)
        if (count := int(fields[2])) > 1:
            pages += await self._pages(store, 1, count - 1)
        text = "".join(page.partition("\n")[2] for page in pages)
        whole = f"{zlib.crc32(text.encode()):08x}" == fields[3]
        if whole:
            return Reading(_version_of(heading), text, heading)
        return Reading(max(map(_version_of, pages)), None)

    async def _pages(self, store: Store, first: int, last: int) -> list[str]:
        span = self._sort_key(first), self._sort_key(last)
        return list((await store.items(Query(self._partition, span))).values())
