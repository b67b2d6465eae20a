"""The one interface under the protocol. Each method is a single attempt, and every read is strong.

A value is text. Any method may raise `Unavailable`; `Store` adds the retries.
"""

from enum import StrEnum
from typing import NamedTuple, Protocol

from ballotbox.records.keys import Key


class Kind(StrEnum):
    """Tells an engine where and how to keep an item. It never has to look inside a key."""

    VOTE = "vote"
    VOTER = "voter"
    ENTRY = "entry"  # Of the journal.
    LEAD_COUNTER = "lead counter"  # Its value is a number, `stamped` with an epoch.
    MARKS_COUNTER = "marks counter"  # Its value is any text, `stamped` with an epoch.
    RECORD = "record"  # Anything else.


class Traits(NamedTuple):
    """What the protocol needs to know of an engine."""

    votes_per_commit: int
    characters_per_commit: int  # Of marks, districts and write-in names, which all go into one journal entry.
    commits_in_flight: int
    keys_per_call: int
    calls_in_flight: int
    scan_segments: int
    fold_interval_s: float
    refresh_interval_s: float
    partitions_throttle: bool
    commits_show_whole: bool  # False where a reader can see some items of a commit before the others.


class Commit(NamedTuple):
    """All written or none. Voters and the journal entry are put only if absent."""

    voter_keys: list[Key]
    voter_values: list[str]
    vote_keys: list[Key]
    vote_values: list[str]
    entry_key: Key
    entry_value: str


class Refusal(NamedTuple):
    """Why a commit was certainly not written. It may name only some of the causes."""

    existing: dict[Key, str]
    conflicted: frozenset[Key] = frozenset()
    throttled: frozenset[Key] = frozenset()


class Query(NamedTuple):
    partition: str
    span: tuple[str, str] | None = None  # The first and last sort key, both included.
    descending: bool = False
    limit: int | None = None
    kind: Kind = Kind.RECORD


class Page(NamedTuple):
    """May be short or empty; only a missing cursor means the end."""

    keys: list[Key]
    values: list[str]
    cursor: Key | None


class Table(Protocol):
    traits: Traits

    async def get(self, wanted: list[Key], kind: Kind) -> tuple[dict[Key, str], list[Key]]:
        """The items found, and the keys that were left unread."""

    async def query(self, query: Query, cursor: Key | None) -> Page: ...

    async def scan(self, segment: int, cursor: Key | None) -> Page: ...

    async def swap(self, key: Key, old: str | None, new: str, kind: Kind) -> bool:
        """Writes `new` only if the item holds `old`, where None means absent."""

    async def commit(self, commit: Commit) -> Refusal | None: ...

    async def add(self, sums: dict[Key, int], epoch: int) -> dict[Key, int]:
        """Adds each sum to its lead counter unless that has reached `epoch`. Returns those still to add."""

    async def advance(self, values: dict[Key, str], epoch: int) -> dict[Key, str]:
        """Replaces each marks counter unless it has reached `epoch`. Returns those still to replace."""

    async def overwrite(self, items: dict[Key, str | None], kind: Kind) -> None:
        """Writes each item, or deletes it for None, on no condition. Only `recover` may do that."""


def stamped(content: str | int, epoch: int) -> str:
    return f"{content} {epoch}"


def unstamped(value: str) -> tuple[str, int]:
    content, _, epoch = value.rpartition(" ")
    return content, int(epoch)
