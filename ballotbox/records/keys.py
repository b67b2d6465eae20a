"""Where every item lives. docs/format.md describes the same layout in prose.

A key is its partition key and sort key joined by NUL, which no user's text can contain. Fixed
partitions start with `!` and voters with `@`; a candidate id can start with neither.
"""

import zlib
from typing import NamedTuple

from tallyroom_kit.text import name_key

Key = str
SEPARATOR = "\0"

ELECTION = "!election\0definition"
BINDING = "!election\0table"
POLLS = "!polls\0polls"
LEASE = "!lease\0fold"
STATION_PARTITIONS = [f"!stations#{number}" for number in range(64)]
LOG = "!log"
EPOCHS = "!epochs"
BOARD = "!board"
JOURNAL_PREFIX = "!journal#"
VOTER_PREFIX = "@"
VOTE_MARK = "\0zip#"
COUNTER_SUFFIX = "\0count"
# The ASCII "substitute" character. No name can contain a control character, so names that format 1
# stored keep their keys and their meaning.
_IN_PLACE_OF_HASH = "\x1a"


def key(partition: str, sort_key: str) -> Key:
    return f"{partition}\0{sort_key}"


def partition_of(item: Key) -> str:
    return item.partition(SEPARATOR)[0]


def sort_key_of(item: Key) -> str:
    return item.partition(SEPARATOR)[2]


def numbered(number: int) -> str:
    """Padded, so that sort keys order as numbers do."""
    return f"{number:012}"


def voter(pseudonym: str) -> Key:
    return f"@{pseudonym}\0voter"


def pseudonym_of(voter_key: Key) -> str:
    return voter_key[1 : voter_key.index(SEPARATOR)]


def vote(shard: str, zip_code: str, pseudonym: str) -> Key:
    return f"{shard}\0zip#{zip_code}#{pseudonym}"


def zip_span(first: str, last: str) -> tuple[str, str]:
    return f"zip#{first}#", f"zip#{last}#~"


def zip_and_pseudonym(vote_key: Key) -> tuple[str, str]:
    zip_code, _, pseudonym = vote_key.partition(VOTE_MARK)[2].partition("#")
    return zip_code, pseudonym


def counter(partition: str) -> Key:
    return partition + COUNTER_SUFFIX


def lane(number: int) -> str:
    return f"{JOURNAL_PREFIX}{number}"


def journal_entry(lane_number: int, slot: int) -> Key:
    return key(lane(lane_number), numbered(slot))


def station(folded_name: str) -> Key:
    """Every gateway keeps reading each key in use, which one partition could not take."""
    return key(STATION_PARTITIONS[zlib.crc32(folded_name.encode()) % len(STATION_PARTITIONS)], folded_name)


def directory(state: str) -> str:
    return f"!directory#{state}"


def sharded(partition_or_label: str, shard: int) -> str:
    return f"{partition_or_label}#{shard}" if shard else partition_or_label


def escaped(name: str) -> str:
    """A name as it stands between the `#` signs of a key, a label or a token."""
    return name.replace("#", _IN_PLACE_OF_HASH)


def unescaped(name: str) -> str:
    return name.replace(_IN_PLACE_OF_HASH, "#")


def city_key(city: str) -> str:
    """The city as a partition key and the directory have it."""
    return escaped(name_key(city))


class Destination(NamedTuple):
    """Where a vote went. Its text form, the label, is `candidate#state#City as spelled[#shard]`."""

    candidate: str
    state: str
    city: str
    shard: int = 0

    @classmethod
    def from_label(cls, label: str) -> "Destination":
        candidate, state, city, *shard = label.split("#")
        return cls(candidate, state, unescaped(city), int(shard[0]) if shard else 0)

    @property
    def label(self) -> str:
        return sharded(f"{self.candidate}#{self.state}#{escaped(self.city)}", self.shard)

    @property
    def partition(self) -> str:
        """`candidate#state#city`, which holds the counter and shard 0."""
        return f"{self.candidate}#{self.state}#{city_key(self.city)}"
