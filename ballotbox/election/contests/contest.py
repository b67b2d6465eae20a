"""What every kind of contest shares: its definition, its figures and its decision."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

# A mark names an option of its contest by number. Candidates follow these three, in the order of the file.
UNDERVOTE, OVERVOTE, WRITE_IN, FIRST_CANDIDATE = range(4)


class Candidate(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    name: str
    party: str | None = None


class Contest(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    name: str
    candidates: list[Candidate] = []
    text: str | None = None
    method: Literal["plurality", "ranked", "measure"] = "plurality"
    districts: list[str] = []  # Empty if it is on every ballot.
    seats: int = 1
    write_ins: bool = False
    electors: dict[str, int] = {}  # By region or district.
    ranks: int | None = None
    overvote: Literal["skip", "exhaust"] | None = None
    skipped_ranks_max: int | None = None
    passes_with: str | None = None

    @property
    def candidate_ids(self) -> list[str]:
        return [candidate.id for candidate in self.candidates]

    @property
    def options(self) -> int:
        return FIRST_CANDIDATE + len(self.candidates)


class Figures(NamedTuple):
    """One contest's marks in some place. Together they come to its ballots times its seats."""

    candidates: list[int]
    write_ins: int
    undervotes: int
    overvotes: int
    ballots: int

    @classmethod
    def of(cls, contest: Contest, by_option: Sequence[int] | None) -> "Figures":
        counts = by_option or [0] * contest.options
        ballots = sum(counts) // contest.seats
        return cls(
            list(counts[FIRST_CANDIDATE:]), counts[WRITE_IN], counts[UNDERVOTE], counts[OVERVOTE], ballots
        )

    @property
    def votes(self) -> int:
        """The base of every share."""
        return sum(self.candidates) + self.write_ins

    def plus(self, other: "Figures") -> "Figures":
        candidates = [ours + theirs for ours, theirs in zip(self.candidates, other.candidates, strict=True)]
        return Figures(candidates, *(ours + theirs for ours, theirs in zip(self[1:], other[1:], strict=True)))

    def minus(self, other: "Figures") -> "Figures":
        return self.plus(Figures([-votes for votes in other.candidates], *(-count for count in other[1:])))


class Returns(NamedTuple):
    """All that is known when a contest is decided."""

    figures: Figures
    final: bool = False
    ballots: Counter[tuple[int, ...]] | None = None  # How often each packed choice occurs, as option numbers.
    lots: Sequence[str] = ()  # The candidates who lost a draw, in order.


class Round(msgspec.Struct):
    candidates: dict[str, int]  # Those who continue.
    write_ins: int
    exhausted: int  # Ballots that counted in the first round, and now rank nobody who continues.
    eliminated: list[str]  # After this round. `write-in` stands for all write-ins.


class Decision(NamedTuple):
    """Who wins if the count ends here."""

    winners: list[str]
    tied: list[str] = []  # noqa: RUF012 (never changed)
    write_ins_could_win: bool = False
    passed: bool | None = None
    rounds: list[Round] | None = None
