"""The shape of a key, and the partitions that hold everything but votes, voters and counters.

A key is its partition key and sort key joined by NUL, which no user's text can contain. Fixed partitions
start with `!`, which no candidate's id can. docs/format.md describes the same layout in prose.
"""

from typing import NewType

Key = NewType("Key", str)
SEPARATOR = "\0"
FIXED_PREFIX = "!"

ELECTION_PARTITION = "!election"
ELECTION = Key("!election\0definition")
BINDING = Key("!election\0table")
POLLS = Key("!polls\0polls")
LEASE = Key("!lease\0fold")
LOG = "!log"
EPOCHS = "!epochs"
TOTALS = "!totals"
CHECKPOINTS = "!checkpoints"
BOARD = "!board"
LINKS = "!links"
BATCHES = "!batches"
# Each of these is followed by a number or a region's code.
JOURNAL_PREFIX = "!journal#"
DIRECTORY_PREFIX = "!directory#"
STATIONS_PREFIX = "!stations#"


def key(partition: str, sort_key: str) -> Key:
    return Key(f"{partition}\0{sort_key}")


def partition_of(item: Key) -> str:
    return item.partition(SEPARATOR)[0]


def sort_key_of(item: Key) -> str:
    return item.partition(SEPARATOR)[2]


def numbered(number: int) -> str:
    """Padded, so that sort keys order as numbers do."""
    return f"{number:012}"
