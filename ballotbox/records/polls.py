"""The part of an election that changes: its stage, its closing time and its number of lanes."""

import math
import time
from collections.abc import Callable
from datetime import datetime
from typing import Literal

import msgspec

from ballotbox.errors import Damaged, WrongStore
from ballotbox.records import keys
from ballotbox.records.election import Election
from ballotbox.store import Store, encoded

Phase = Literal["scheduled", "open", "ended", "closed", "released"]


class Polls(msgspec.Struct, frozen=True):
    stage: Literal["open", "closed", "released"] = "open"
    lanes: int = 0
    extended_to: datetime | None = None
    opened_at: datetime | None = None  # By `tallyroom open`, where the election waits for that.

    def closes_at(self, election: Election) -> datetime | None:
        return self.extended_to or election.definition.closes_at

    def phase(self, election: Election) -> Phase:
        """The stage, with `open` divided by the clock."""
        if self.stage != "open":
            return self.stage
        opens, closes = election.definition.opens_at, self.closes_at(election)
        awaits_command = election.definition.opens_on_command and not self.opened_at
        if awaits_command or (opens and time.time() < opens.timestamp()):
            return "scheduled"
        if closes and time.time() >= closes.timestamp():
            return "ended"
        return "open"


def _decoded(stored: str | None) -> Polls:
    return Polls() if stored is None else msgspec.json.decode(stored, type=Polls)


async def read_polls(store: Store) -> Polls:
    return _decoded(await store.get_one(keys.POLLS))


async def change_polls(store: Store, change: Callable[[Polls], Polls]) -> Polls:
    return _decoded(await store.update(keys.POLLS, lambda stored: encoded(change(_decoded(stored)))))


async def add_lanes(store: Store, seen: Polls, count: int) -> tuple[Polls, bool]:
    """The polls as they now are, and whether these lanes were added. They are not if a rival added any first.

    `close` seals the lanes that it finds, so none may be added after it.
    """
    is_unchanged = False

    def change(polls: Polls) -> Polls:
        nonlocal is_unchanged
        is_unchanged = polls.stage == "open" and polls.lanes == seen.lanes
        return msgspec.structs.replace(polls, lanes=polls.lanes + count) if is_unchanged else polls

    return await change_polls(store, change), is_unchanged


class PollsWatch:
    """A server's recent copy of the polls. Exactness never rests on it: seals stop late votes."""

    def __init__(self, store: Store, election: Election) -> None:
        self._store = store
        self.election = election
        self.polls = Polls()
        self.read_at = 0.0

    async def refresh(self) -> None:
        try:
            self.polls = await read_polls(self._store)
        except (WrongStore, Damaged):
            self.read_at = -math.inf  # Unlike an outage this will not pass, so the server is unready at once.
            raise
        self.read_at = time.monotonic()

    def phase(self) -> Phase:
        return self.polls.phase(self.election)
