"""Spreads a busy partition key over more keys, but only on evidence that it needs them.

Each shard is one more Query for whoever lists a city's votes. At first a gateway goes by its own votes alone,
over ten seconds, so that a burst which the table takes makes no shard. While it is busy, and for a while
after a throttle, it also goes by the rate of the whole fleet, which it can only estimate. Where throttling
goes on even so, it adds shards in small steps.
"""

import math
import random
import time
from collections import Counter

from ballotbox.records.votes import Partition

SHARDS_MAX = 4096  # In an election without places, one key may take half of all the votes.
VOTES_PER_KEY = 500  # A second, from all gateways together, if nothing shares the key's physical partition.
# Shards for each key's worth of votes. Among thousands of physical partitions some get several busy shards by
# chance, and a large fleet is slow to learn that from throttles, since each reaches only one of its gateways.
_HEADROOM_ALONE, _HEADROOM_MAX = 2, 5
_GATEWAYS_PER_HEADROOM = 10
_WINDOW_S = 10
_WARY_S = 60  # How long after a throttle the fleet's rate counts.
_BUSY_VOTES_PER_S = 1000  # A quarter of what `plan` gives a gateway. Below it, a large fleet is unlikely.
_RATE_S = 1
_SETTLE_S = 0.2  # Refusals that were already on their way say nothing of the new spread.
_GROWTH = 1.25
_SUSPICION_S = 1


class Shards:
    def __init__(self) -> None:
        self._widths: dict[Partition, int] = {}
        self._widened_at: dict[Partition, float] = {}
        self._window = 0
        self._votes: Counter[Partition] = Counter()
        self._votes_before: Counter[Partition] = Counter()
        self._total = self._total_before = 0
        self._rate = 0.0
        self._rate_votes, self._rate_since = 0, time.time()
        self._chief_suspect, self._suspected_at = Partition(""), -math.inf

    def pick(self, partitions: list[Partition], share_of_fleet: float) -> list[int]:
        """A shard for each vote."""
        now = time.time()
        self._count(partitions, now)
        votes, widths = self._votes, self._widths
        alone = VOTES_PER_KEY * _WINDOW_S
        for partition in partitions:
            if votes[partition] > alone * widths.get(partition, 1):
                self._widen(partition, votes[partition] / alone)
        is_busy = self._rate > _BUSY_VOTES_PER_S and self._total + self._total_before > alone / 2
        if partitions and (is_busy or now - self._suspected_at < _WARY_S):
            self._widen_for_fleet(partitions, 1 / share_of_fleet)
        return [random.randrange(widths[partition]) if partition in widths else 0 for partition in partitions]

    def throttled(self, partitions: list[Partition]) -> None:
        """Widens the likeliest causes.

        A quiet key is throttled too when it shares a physical partition with a hot one, and some refusals
        name every key of the commit. So a key is spared while a much busier one is being throttled. That one
        gets less busy as it widens, so if the throttling goes on, every key has its turn.
        """
        if not partitions:
            return
        now, busiest = time.time(), max(partitions, key=self._load)
        if now - self._suspected_at > _SUSPICION_S or self._load(busiest) >= self._load(self._chief_suspect):
            self._chief_suspect, self._suspected_at = busiest, now
        # With one vote to a shard there is nothing left to spread.
        spared_up_to = max(1, self._load(self._chief_suspect) / 2)
        for partition in dict.fromkeys(partitions):
            settled = now - self._widened_at.get(partition, 0) > _SETTLE_S
            if settled and self._load(partition) > spared_up_to:
                self._widen(partition, _GROWTH * self._widths.get(partition, 1))
                self._widened_at[partition] = now

    def _widen_for_fleet(self, partitions: list[Partition], gateways: float) -> None:
        """A balancer gives every gateway the same mix of keys, so this one's votes are a sample of all."""
        headroom = min(_HEADROOM_MAX, _HEADROOM_ALONE + (gateways - 1) / _GATEWAYS_PER_HEADROOM)
        shards_for_all = headroom * gateways * self._rate / VOTES_PER_KEY
        shards_per_vote = shards_for_all / (self._total + self._total_before)
        for partition in partitions:
            recent = self._votes[partition] + self._votes_before.get(partition, 0)
            # Readers must ask as many shards as the luckiest gateway made, so allow for chance.
            if (width := (recent - math.sqrt(recent)) * shards_per_vote) > 1:
                self._widen(partition, width)

    def _count(self, partitions: list[Partition], now: float) -> None:
        if (window := int(now / _WINDOW_S)) != self._window:
            self._votes_before = self._votes if window == self._window + 1 else Counter()
            self._window, self._votes = window, Counter()
            self._total_before, self._total = self._votes_before.total(), 0
            self._widened_at.clear()
        if (elapsed_s := now - self._rate_since) > _RATE_S:
            self._rate, self._rate_votes, self._rate_since = self._rate_votes / elapsed_s, 0, now
        self._votes.update(partitions)
        self._total += len(partitions)
        self._rate_votes += len(partitions)

    def _load(self, partition: Partition) -> float:
        """This gateway's recent votes for each shard, or 0 if the key cannot be spread further."""
        width = self._widths.get(partition, 1)
        return (self._votes[partition] + self._votes_before[partition]) / width if width < SHARDS_MAX else 0

    def _widen(self, partition: Partition, width: float) -> None:
        self._widths[partition] = min(SHARDS_MAX, max(math.ceil(width), self._widths.get(partition, 1)))
