"""The list of replaced voting links: one item for each replacement, numbered from 0.

A voter's first link is of edition 0, and each replacement raises the edition. An item names its voter by a
hash of its own, so without the secret it cannot be matched with a receipt, a token or a voter item.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.secret import Keyring, LinkTag, Receipt
from ballotbox.store import Store, encoded

_NO_END = 10**12 - 1


class _Replacement(msgspec.Struct):
    tag: LinkTag
    edition: int


class Editions(NamedTuple):
    keyring: Keyring
    by_tag: dict[LinkTag, int]

    def of(self, receipts: Sequence[Receipt]) -> list[int]:
        """That of each voter's newest link."""
        if not self.by_tag:
            return [0] * len(receipts)
        return [self.by_tag.get(tag, 0) for tag in self.keyring.link_tags(receipts)]


class ReplacedLinks:
    """The list as far as it has been read. It only grows."""

    def __init__(self, store: Store, keyring: Keyring) -> None:
        self._store = store
        self._keyring = keyring
        self.editions = Editions(keyring, {})
        self._first_unread = 0
        self._after_last = 0

    async def catch_up(self) -> "ReplacedLinks":
        """Afterwards it has every replacement that was made before this call."""
        span = keys.numbered(self._first_unread), keys.numbered(_NO_END)
        for key, value in (await self._store.items(Query(keys.LINKS, span))).items():
            item, number = msgspec.json.decode(value, type=_Replacement), int(keys.sort_key_of(key))
            self.editions.by_tag[item.tag] = max(item.edition, self.editions.by_tag.get(item.tag, 0))
            self._after_last = max(self._after_last, number + 1)
            # A query can pass an item just before it is written, and see the next. So a gap is read again.
            if number == self._first_unread:
                self._first_unread += 1
        return self

    async def replace(self, receipt: Receipt) -> None:
        """Two who replace one voter's link at the same moment may both get the same new one."""
        [tag] = self._keyring.link_tags([receipt])
        await self.catch_up()
        value = encoded(_Replacement(tag, self.editions.by_tag.get(tag, 0) + 1))
        number = self._after_last
        while await self._store.swap(keys.key(keys.LINKS, keys.numbered(number)), None, value) != value:
            number += 1
        await self.catch_up()
