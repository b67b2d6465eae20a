"""What a gateway counts about itself. Plain numbers, since every vote pays for them; none per candidate."""

import time
from bisect import bisect_left
from collections import Counter, deque

_COMMIT_TIMES_MAX = 10_000
_CLOCK_SKEW_S = 0.5


class Histogram:
    def __init__(self, *bounds: float) -> None:
        self.bounds = bounds
        self.counts = [0] * (len(bounds) + 1)
        self.sum = 0.0

    def observe(self, value: float, times: int = 1) -> None:
        self.counts[bisect_left(self.bounds, value)] += times
        self.sum += value * times


class Meter:
    def __init__(self) -> None:
        self.votes = Counter(accepted=0, resent=0, already_voted=0, rejected=0, unavailable=0)
        self.retries = Counter(repeat=0, slot_taken=0, conflict=0, throttled=0, unknown=0)
        self.answer_seconds = Histogram(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)
        self.commit_votes = Histogram(1, 2, 5, 10, 25, 49, 100, 250, 500, 1000)
        self._commit_times: deque[float] = deque()

    def committed(self, votes: int, began: float) -> None:
        self.commit_votes.observe(votes)
        self.votes["accepted"] += votes
        times = self._commit_times
        if not times or (began - times[-1] > 0.1 and len(times) < _COMMIT_TIMES_MAX):
            times.append(began)

    def fold_lag_s(self, folded_at: float) -> float:
        """The age of this gateway's oldest commit that came after the last fold."""
        while self._commit_times and self._commit_times[0] <= folded_at + _CLOCK_SKEW_S:
            self._commit_times.popleft()
        return time.time() - self._commit_times[0] if self._commit_times else 0
