"""The kinds of contest. Each is one module of pure functions, which `Kind` lists.

docs/architecture.md has the steps for adding one.
"""

from collections.abc import Sequence
from typing import Protocol

from ballotbox.election.contests import measure, plurality, ranked
from ballotbox.election.contests.contest import Contest, Decision, Returns
from ballotbox.election.contests.marks import Mark


class Kind(Protocol):
    SETTINGS: tuple[str, ...]  # Of the election file, beside those that every contest has.
    NEEDS_WHOLE_BALLOTS: bool  # Whether `decide` needs `Returns.ballots`, which takes a read of the journal.

    def check(self, contest: Contest) -> None:
        """Fills in its defaults, or raises `TallyroomError`."""

    def slots(self, contest: Contest) -> int:
        """How many marks `pack` returns."""

    def pack(self, contest: Contest, marks: Sequence[Mark], on_paper: bool) -> list[Mark]:
        """The marks as they are stored, or `Invalid`. Two choices that mean the same pack the same."""

    def counted_slots(self, contest: Contest) -> int:
        """How many of the packed marks, from the first on, the counters count. It must be `seats`."""

    def decide(self, contest: Contest, returns: Returns) -> Decision: ...


KINDS: dict[str, Kind] = {"plurality": plurality, "ranked": ranked, "measure": measure}


def kind_of(contest: Contest) -> Kind:
    return KINDS[contest.method]
