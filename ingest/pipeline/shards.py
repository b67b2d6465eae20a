"""Spreads a busy partition over more partition keys: by this gateway's own rate, and when throttled."""

import random
import time
from collections import Counter

from ballotbox.records.votes import Partition

SHARDS_MAX = 512
# A key takes 500 votes a second from all gateways together, and shares a physical partition with others.
# A gateway counts its own over a window, and sees fewer of them the larger its fleet is.
VOTES_PER_SHARD = 50
_SMALL_FLEET = 10
_VOTES_PER_SHARD_MIN = 5
_WINDOW_S = 10
_SETTLE_S = 0.2  # Refusals that were already on their way say nothing of the new spread.


class Shards:
    def __init__(self) -> None:
        self._widths: dict[Partition, int] = {}
        self._widened_at: dict[Partition, float] = {}
        self._window = 0
        self._votes: Counter[Partition] = Counter()
        self._votes_before: Counter[Partition] = Counter()

    def pick(self, partitions: list[Partition], share_of_fleet: float) -> list[int]:
        """A shard for each vote."""
        each = max(_VOTES_PER_SHARD_MIN, VOTES_PER_SHARD * min(1, share_of_fleet * _SMALL_FLEET))
        if (window := int(time.time() / _WINDOW_S)) != self._window:
            self._window, self._votes_before, self._votes = window, self._votes, Counter()
            self._widened_at.clear()
        votes, widths = self._votes, self._widths
        votes.update(partitions)
        for partition in partitions:
            if votes[partition] > each * widths.get(partition, 1):
                self._widen(partition, int(votes[partition] / each) + 1)
        return [random.randrange(widths[partition]) if partition in widths else 0 for partition in partitions]

    def throttled(self, partitions: list[Partition]) -> None:
        """Doubles the likeliest causes. Other gateways may be what makes them hot."""
        suspects = Counter(partitions)
        most = max(suspects.values(), default=0)
        for partition, votes in suspects.items():
            width = self._widths.get(partition, 1)
            has_votes_to_spread = self._votes[partition] + self._votes_before[partition] > width
            settled = time.time() - self._widened_at.get(partition, 0) > _SETTLE_S
            if 2 * votes > most and has_votes_to_spread and settled:
                self._widen(partition, 2 * width)
                self._widened_at[partition] = time.time()

    def _widen(self, partition: Partition, width: int) -> None:
        self._widths[partition] = min(SHARDS_MAX, width)
