"""Which journal lanes a gateway writes to.

No lane is owned. The conditional put of each slot keeps sharing safe; this only makes it rare.
"""

import asyncio
import random
import time
from dataclasses import dataclass
from functools import partial

from ballotbox.records import journal
from ballotbox.records.polls import add_lanes, read_polls
from ballotbox.store import Store
from tallyroom_kit.tasks import chunks, fan_out

LANES_MAX = 4096  # An epoch lists them all, and a fold reads them all.
_TAKEN_AT_ONCE_MAX = 8
_SPARE_SHARE = 0.25
_IDLE_AFTER_S = 1
_AVOID_BUSY_S = 5
_AVOID_LOST_S = 60


@dataclass
class Lane:
    number: int
    slot: int


class Lanes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._free: list[Lane] = []
        self._held: set[int] = set()
        self._avoid_until: dict[int, float] = {}
        self._finding = asyncio.Lock()
        self._seekers = 0
        self._known_lanes = 0

    async def take(self) -> Lane | None:
        """A lane with no commit of ours in flight, or None if the election is closed."""
        if not self._free:
            self._seekers += 1
            try:
                async with self._finding:
                    if not self._free:
                        self._free += (found := await self._find())
                        self._held.update(lane.number for lane in found)
            finally:
                self._seekers -= 1
        return self._free.pop() if self._free else None

    @property
    def share_of_fleet(self) -> float:
        """A rough guess at this gateway's part of all commits."""
        if not self._avoid_until:  # It has met no other writer, so the other lanes are only left over.
            return 1
        return (len(self._held) or 1) / max(self._known_lanes, len(self._held), 1)

    def give_back(self, lane: Lane) -> None:
        self._free.append(lane)

    def give_up(self, lane: Lane) -> None:
        self._held.discard(lane.number)
        self._avoid_until[lane.number] = time.time() + _AVOID_LOST_S

    async def _find(self) -> list[Lane]:
        """At least one lane, unless the election is closed."""
        polls, is_crowded = await read_polls(self._store), False
        while polls.stage == "open":
            self._known_lanes = polls.lanes
            if (idle := await self._idle_lanes(polls.lanes)) != []:
                return idle or []
            wanted = min(self._seekers, _TAKEN_AT_ONCE_MAX)
            # All gateways would take turns at this one item, which takes a large fleet seconds when it meets
            # a sudden load. So whoever has met a rival here adds lanes for the others too.
            spare = int(polls.lanes * _SPARE_SHARE) if is_crowded else 0
            more = range(polls.lanes, min(LANES_MAX, polls.lanes + wanted + spare))
            polls, were_added = await add_lanes(self._store, polls, len(more))
            if were_added:
                return [Lane(number, 0) for number in more[:wanted]]
            is_crowded = True
        return []

    async def _idle_lanes(self, lanes: int) -> list[Lane] | None:
        """Some that nobody seems to use, or None if a lane is sealed."""
        full, width = lanes >= LANES_MAX, self._store.traits.calls_in_flight
        others = [
            number
            for number in range(lanes)
            if number not in self._held and (full or self._avoid_until.get(number, 0) <= time.time())
        ]
        random.shuffle(others)
        for numbers in chunks(others, width):
            heads, idle = await fan_out(partial(journal.read_head, self._store), numbers, width), []
            for number, (slot, last) in zip(numbers, heads, strict=True):
                if last == journal.SEAL:
                    return None
                if full or last is None or time.time() - journal.Entry(last).time > _IDLE_AFTER_S:
                    idle.append(Lane(number, slot.number))
                else:
                    self._avoid_until[number] = time.time() + _AVOID_BUSY_S
            if idle:
                return idle[: min(self._seekers, _TAKEN_AT_ONCE_MAX)]
        return []
