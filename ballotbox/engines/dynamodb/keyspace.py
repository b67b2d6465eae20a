"""Keeps the elections of one table apart. Nothing above the engine knows of it.

A named election's partition keys all begin with `NAME/`, and those of the unnamed one have no prefix. No name
has a slash, so no prefix begins another. Nor can a key of the unnamed election look prefixed: it begins with
a sign that no name has, or with a candidate id, which has no slash and is followed by `#`.
"""

import re

from ballotbox.engines.dynamodb.wire import Item, Text
from ballotbox.records import keys
from ballotbox.records.keys import Key

_PREFIX = re.compile(r"(?:[\w.-]+/)?", re.ASCII)


class KeySpace:
    def __init__(self, election_name: str = "") -> None:
        self.prefix = f"{election_name}/" if election_name else ""

    def item(self, key: Key, payload: Text | None = None) -> Item:
        partition, _, sort_key = key.partition(keys.SEPARATOR)
        return Item(Text(self.prefix + partition), Text(sort_key), payload)

    def key(self, item: Item) -> Key:
        return keys.key(item.PK.S.removeprefix(self.prefix), item.SK.S)

    def holds(self, item: Item) -> bool:
        found = _PREFIX.match(item.PK.S)
        return found is not None and found[0] == self.prefix


UNNAMED = KeySpace()
