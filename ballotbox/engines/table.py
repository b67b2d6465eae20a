"""The one interface under the protocol. Each method is a single attempt, and every read is strong.

A value is text. A vote item's is empty, and a counter's is `"{votes} {epoch}"`. Any method may raise
`Unavailable`; `Store` adds the retries.
"""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import msgspec

from ballotbox.records.keys import Key


class Traits(NamedTuple):
    """What the protocol needs to know of an engine."""

    votes_per_commit: int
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


class Page(NamedTuple):
    """May be short or empty; only a missing cursor means the end."""

    keys: list[Key]
    values: list[str]
    cursor: Key | None


class Table(Protocol):
    traits: Traits

    async def get(self, wanted: list[Key]) -> tuple[dict[Key, str], list[Key]]:
        """The items found, and the keys that were left unread."""

    async def query(self, query: Query, cursor: Key | None) -> Page: ...

    async def scan(self, segment: int, cursor: Key | None) -> Page: ...

    async def swap(self, key: Key, old: str | None, new: str) -> bool:
        """Writes `new` only if the item holds `old`, where None means absent."""

    async def commit(self, commit: Commit) -> Refusal | None: ...

    async def add(self, sums: dict[Key, int], epoch: int) -> dict[Key, int]:
        """Adds each sum to its counter unless that has reached `epoch`. Returns the sums still to add."""

    async def overwrite(self, items: dict[Key, str | None]) -> None:
        """Writes each item, or deletes it for None, on no condition. Only `recover` may do that."""


def counter_value(votes: int, epoch: int) -> str:
    return f"{votes} {epoch}"


def votes_and_epochs(values: Iterable[str | None]) -> tuple[list[int], list[int]]:
    """Of many counters at once. One that is absent has no votes, at epoch 0."""
    text = " ".join([value or "0 0" for value in values]).replace(" ", ",")
    numbers = msgspec.json.decode(f"[{text}]", type=list[int])
    return numbers[::2], numbers[1::2]


def votes_and_epoch(value: str | None) -> tuple[int, int]:
    [votes], [epoch] = votes_and_epochs([value])
    return votes, epoch
