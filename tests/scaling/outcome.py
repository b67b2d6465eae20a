"""What a simulated run recorded, and whether that is good enough."""

import itertools
from collections import Counter
from typing import NamedTuple

from loadtest import plan

OVER_LIMIT_MAX_S = 5  # A partition may be over its limit for this long, while gateways spread its keys.


class Outcome(NamedTuple):
    ramp_s: int
    end_s: int
    swamped: bool
    sent: int
    accepted: int
    counted: int
    lanes: int
    board_lag_s: float
    writes: dict[int, list[int]]  # By second and partition.
    busiest_read_units: int
    commits: Counter[tuple[int, str]]
    turned_away: Counter[int]
    answers: Counter[tuple[int, int]]
    shards: dict[str, tuple[int, int]]  # By key that was spread: its shards, and those that its rate needs.

    @property
    def settled(self):
        """The second half of the time at the full rate."""
        return range((self.ramp_s + self.end_s) // 2, self.end_s)

    @property
    def longest_over_limit_s(self):
        longest = 0
        for units in zip(*(self.writes[second] for second in range(self.end_s)), strict=True):
            for over, seconds in itertools.groupby(asked > plan.PARTITION_WRITE_UNITS for asked in units):
                longest = max(longest, over * len(list(seconds)))
        return longest

    @property
    def units_per_vote(self):
        return sum(map(sum, self.writes.values())) / self.accepted

    def throttled_share(self, seconds):
        throttled = sum(self.commits[second, "throttled"] for second in seconds)
        return throttled / max(1, throttled + sum(self.commits[second, "passed"] for second in seconds))

    def answer_ms(self, share, seconds):
        """The time within which this share of the votes that were accepted got its answer."""
        answers = sorted((ms, votes) for (second, ms), votes in self.answers.items() if second in seconds)
        totals = list(itertools.accumulate(votes for _, votes in answers))
        return next((ms for (ms, _), n in zip(answers, totals, strict=True) if n >= share * totals[-1]), 0)

    def failures(self):
        checks = {
            "votes pile up": self.swamped,
            "a partition stays over its write limit": self.longest_over_limit_s > OVER_LIMIT_MAX_S,
            "a partition is over its read limit": self.busiest_read_units > plan.PARTITION_READ_UNITS,
            "voters are still turned away": any(self.turned_away[second] for second in self.settled),
            "the board falls behind": self.board_lag_s > plan.BOARD_LAG_MAX_S,
            "not every vote is counted": not self.sent == self.accepted == self.counted,
        }
        return [failure for failure, happened in checks.items() if happened]

    def summary(self):
        spans = range(self.end_s), self.settled
        throttled = ", ".join(f"{self.throttled_share(span):.2%}" for span in spans)
        answered = ", ".join(f"{self.answer_ms(0.99, span):,} ms" for span in spans)
        return {
            "Votes sent, counted": f"{self.sent:,}, {self.counted:,}",
            "Votes answered 503 and sent again": f"{self.turned_away.total():,}",
            "Longest that a partition was over its limit": f"{self.longest_over_limit_s} s",
            "Commits throttled: all, settled": throttled,
            "99% answered within: all, settled": answered,
            "Write units a vote, cancelled commits included": f"{self.units_per_vote:.2f}",
            "Most read units on a partition in a second": f"{self.busiest_read_units:,}",
            "Keys spread, by shards got/needed": ", ".join(
                f"{count} at {got}/{needed}"
                for (got, needed), count in sorted(Counter(self.shards.values()).items())
            ),
            "Lanes": f"{self.lanes:,}",
            "Longest from a commit to the board": f"{self.board_lag_s:.1f} s",
        }
