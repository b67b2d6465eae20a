"""A measure: yes or no, and it passes with more than half of them or with a stated share."""

import re
from collections.abc import Sequence
from fractions import Fraction

from ballotbox.election.contests import plurality
from ballotbox.election.contests.contest import Candidate, Contest, Decision, Returns
from ballotbox.election.contests.marks import Mark
from tallyroom_kit.errors import TallyroomError

SETTINGS: tuple[str, ...] = ("passes_with",)
NEEDS_WHOLE_BALLOTS = False
_SHARE = re.compile(r"([0-9]{1,9}) */ *([1-9][0-9]{0,8})|([0-9]{1,3}(?:\.[0-9]{1,9})?) *%")


def check(contest: Contest) -> None:
    contest.candidates = contest.candidates or [Candidate("yes", "Yes"), Candidate("no", "No")]
    if len(contest.candidates) != 2:
        raise TallyroomError("a measure has two candidates, the first meaning yes")
    if contest.candidate_ids == ["no", "yes"]:
        raise TallyroomError("the first candidate of a measure means yes, so put yes before no")
    threshold(contest)


def threshold(contest: Contest) -> Fraction | None:
    """The share of yes and no that it needs at least. None means more than half."""
    if contest.passes_with is None:
        return None
    if match := _SHARE.fullmatch(contest.passes_with.strip()):
        share = Fraction(match[3]) / 100 if match[3] else Fraction(int(match[1]), int(match[2]))
        if 0 < share <= 1:
            return share
    raise TallyroomError(f'passes_with must be a share such as "2/3" or "55%", not {contest.passes_with!r}')


def threshold_text(contest: Contest) -> str:
    share = f"at least {contest.passes_with.strip()}" if contest.passes_with else "more than half"
    return f"{share} of the votes"


def slots(contest: Contest) -> int:
    return 1


counted_slots = slots


def pack(contest: Contest, marks: Sequence[Mark], on_paper: bool) -> list[Mark]:
    return plurality.pack(contest, marks, on_paper)


def decide(contest: Contest, returns: Returns) -> Decision:
    (yes, no), (yes_id, no_id) = returns.figures.candidates, contest.candidate_ids
    if not yes + no:
        return Decision([], passed=False)
    needed = threshold(contest)
    if yes > no if needed is None else Fraction(yes, yes + no) >= needed:
        return Decision([yes_id], passed=True)
    if needed is None and yes == no:
        return Decision([], tied=sorted([yes_id, no_id]), passed=False)
    return Decision([no_id], passed=False)
