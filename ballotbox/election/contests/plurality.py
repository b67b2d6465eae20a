"""Plurality: a voter marks up to as many candidates as there are seats, and those with most votes win."""

from collections.abc import Sequence

from ballotbox.election.contests.contest import WRITE_IN, Contest, Decision, Returns
from ballotbox.election.contests.marks import NO_MARK, OVERVOTED, Mark, too_many, without_repeats
from tallyroom_kit.errors import TallyroomError

SETTINGS: tuple[str, ...] = ("seats", "write_ins", "electors")
NEEDS_WHOLE_BALLOTS = False
SEATS_MAX = 100


def check(contest: Contest) -> None:
    if not 1 <= contest.seats <= SEATS_MAX:
        raise TallyroomError(f"seats must be 1 to {SEATS_MAX}")
    if contest.seats > len(contest.candidates) and not contest.write_ins:
        raise TallyroomError("it has more seats than candidates, and no write_ins to fill them")
    if contest.electors and contest.seats > 1:
        raise TallyroomError("electors need a contest with one seat")


def slots(contest: Contest) -> int:
    return contest.seats


counted_slots = slots


def pack(contest: Contest, marks: Sequence[Mark], on_paper: bool) -> list[Mark]:
    """Sorted, since the order of the marks means nothing and could serve to sign a ballot."""
    if OVERVOTED in marks:
        return [OVERVOTED] * contest.seats
    votes = without_repeats(contest, [mark for mark in marks if mark.is_vote], on_paper)
    if len(votes) > contest.seats:
        raise too_many(contest, contest.seats)
    votes.sort(key=lambda mark: (mark.option == WRITE_IN, mark))
    return votes + [NO_MARK] * (contest.seats - len(votes))


def decide(contest: Contest, returns: Returns) -> Decision:
    """Nobody wins without a vote, or a seat that write-ins could take, were they for few people."""
    figures, seats = returns.figures, contest.seats
    counts = dict(zip(contest.candidate_ids, figures.candidates, strict=True))
    winners, tied, displaced = [], [], False
    for candidate in sorted(counts, key=lambda candidate: (-counts[candidate], candidate)):
        if not (votes := counts[candidate]):
            break
        ahead = sum(count > votes for count in figures.candidates)
        level = figures.candidates.count(votes)
        rivals = figures.write_ins // votes  # How many write-in candidates could each have as many.
        if ahead >= seats:
            break
        if ahead + level > seats:
            tied.append(candidate)
        elif ahead + level + rivals <= seats:
            winners.append(candidate)
        displaced = displaced or (rivals > 0 and candidate not in winners)
    has_a_free_seat = sum(map(bool, figures.candidates)) < seats
    return Decision(winners, tied, displaced or (has_a_free_seat and figures.write_ins > 0))
