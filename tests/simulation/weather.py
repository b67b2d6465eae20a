"""What goes wrong with a call to the table, and how often."""

from typing import Literal, NamedTuple

_CHANCES_MAX = {
    "pause": 0.04,
    "error_before": 0.08,
    "lost_reply": 0.15,
    "late_write": 0.15,
    "conflict": 0.1,
    "throttle": 0.3,
    "twice": 0.1,
    "torn": 0.9,
    "cut": 0.3,
}


class Fate(NamedTuple):
    """What happens to one call. The default is a prompt and correct answer."""

    send_s: float = 0.004  # Until the table acts. A read sees the table at both ends of this time.
    reply_s: float = 0.004
    error: Literal["before", "after", "late"] | None = None  # When it fails, relative to the write.
    refusal: Literal["conflict", "throttle"] | None = None
    twice: bool = False  # The commit is delivered again, and the caller hears of the second copy.
    shows_s: dict[str, float] | None = None  # How long each kind of item of a transaction stays unseen.
    cut: Literal["short", "empty"] | None = None  # For a page, or the keys of a batch read.
    early_items: int | None = None  # How many items a read takes from its start. None means all.


class Weather(NamedTuple):
    """The chance of each fault, for each call that it can hit. The default is calm."""

    pause: float = 0
    error_before: float = 0
    lost_reply: float = 0
    late_write: float = 0
    conflict: float = 0
    throttle: float = 0
    twice: float = 0
    torn: float = 0
    cut: float = 0
    torn_max_s: float = 0
    jitter_s: float = 0

    @classmethod
    def drawn(cls, dice):
        """Leaves some faults out altogether, since one kind can hide what another would find."""
        chances = {fault: dice.choice((0, worst / 3, worst)) for fault, worst in _CHANCES_MAX.items()}
        return cls(**chances, torn_max_s=dice.choice((0.05, 0.9, 0.9, 3)), jitter_s=0.1)

    def _delay_s(self, dice):
        return (
            dice.uniform(0.3, 6) if dice.random() < self.pause else 0.004 + self.jitter_s * dice.random() ** 4
        )

    def of_read(self, dice):
        return Fate(
            self._delay_s(dice),
            error="before" if dice.random() < self.error_before else None,
            cut=dice.choice(("short", "short", "empty")) if dice.random() < self.cut else None,
            early_items=dice.choice((None, 0, 1, 1, 2, 3)),
        )

    def of_write(self, dice):
        send_s, error, refusal, shows_s = self._delay_s(dice), None, None, None
        if dice.random() < self.error_before:
            error = "before"
        elif dice.random() < self.lost_reply:
            error = "after"
        elif dice.random() < self.late_write:
            error, send_s = "late", 8 * dice.random() ** 3
        if dice.random() < self.conflict:
            refusal = "conflict"
        elif dice.random() < self.throttle:
            refusal = "throttle"
        if dice.random() < self.torn:
            kinds = "voter", "vote", "entry", "counter", "marks"
            shows_s = {kind: self.torn_max_s * dice.choice((0.01, dice.random())) for kind in kinds}
        return Fate(send_s, self._delay_s(dice), error, refusal, dice.random() < self.twice, shows_s)
