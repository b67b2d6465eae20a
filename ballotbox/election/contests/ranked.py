"""Instant runoff: the last candidates are put out, and their ballots move on, until one has a majority."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from ballotbox.election.contests.contest import FIRST_CANDIDATE, WRITE_IN, Contest, Decision, Returns, Round
from ballotbox.election.contests.marks import NO_MARK, OVERVOTED, Mark, too_many, without_repeats, word_for
from tallyroom_kit.errors import TallyroomError

SETTINGS: tuple[str, ...] = ("write_ins", "ranks", "overvote", "skipped_ranks_max")
NEEDS_WHOLE_BALLOTS = True
RANKS_MAX = 100
_DRAWS_TRIED_MAX = 5000

Ranking = tuple[int, ...]


def check(contest: Contest) -> None:
    contest.ranks = len(contest.candidates) if contest.ranks is None else contest.ranks
    contest.overvote = contest.overvote or "skip"
    if contest.candidates and not 1 <= contest.ranks <= RANKS_MAX:
        raise TallyroomError(f"ranks must be 1 to {RANKS_MAX}")
    if (contest.skipped_ranks_max or 0) < 0:
        raise TallyroomError("skipped_ranks_max cannot be negative")


def slots(contest: Contest) -> int:
    return min(contest.ranks or 1, len(contest.candidates) + contest.write_ins)


def counted_slots(contest: Contest) -> int:
    return 1


def pack(contest: Contest, marks: Sequence[Mark], on_paper: bool) -> list[Mark]:
    """The order in which the ballot will count: no gaps, no repeats, and nothing after its end.

    All write-ins count as one candidate, so only the first is kept.
    """
    votes = without_repeats(contest, [mark for mark in marks if mark.is_vote], on_paper)
    # Paper may have more rows than there are candidates, as when all contests are printed alike. Where every
    # candidate may be ranked, a mark that does not fit is the last of a full order, and could never count.
    ranks = contest.ranks or 1
    if len(votes) > ranks and not (on_paper and ranks >= len(contest.candidates)):
        raise too_many(contest, ranks)
    order: dict[int, Mark] = {}
    skipped, overvoted = 0, False
    for mark in marks:
        skipped = skipped + 1 if mark == NO_MARK else 0
        overvoted = overvoted or mark == OVERVOTED
        if contest.skipped_ranks_max is not None and skipped > contest.skipped_ranks_max:
            break
        if overvoted and contest.overvote == "exhaust":
            break
        if mark.is_vote:
            order.setdefault(mark.option, mark)
    packed = list(order.values())[: slots(contest)] or [OVERVOTED] * overvoted
    return packed + [NO_MARK] * (slots(contest) - len(packed))


def decide(contest: Contest, returns: Returns) -> Decision:
    """Without the ballots there are no rounds, and until the count is final there is no winner or tie."""
    if returns.ballots is None:
        return Decision([])
    ids = {option: word_for(contest, Mark(option)) for option in range(WRITE_IN, contest.options)}
    lots = [FIRST_CANDIDATE + contest.candidate_ids.index(candidate) for candidate in returns.lots]

    def lost_the_draw(tied: list[int]) -> int | None:
        return lots.pop(0) if lots and lots[0] in tied else None

    piles, rounds = _Piles(returns.ballots, ids), list[Round]()

    def note(votes: dict[int, int], eliminated: list[int]) -> None:
        continuing = {ids[option]: count for option, count in votes.items() if option != WRITE_IN}
        out = [ids[option] for option in eliminated]
        rounds.append(
            Round(continuing, votes.get(WRITE_IN, 0), returns.figures.votes - sum(votes.values()), out)
        )

    first = piles.votes()
    if first[WRITE_IN] and _write_ins_would_win(returns.ballots, ids):
        note(first, [])
        return Decision([], write_ins_could_win=returns.final, rounds=rounds)
    if not first[WRITE_IN]:
        piles.put_out([WRITE_IN])
    elif _majority(first) is None:
        note(first, [WRITE_IN])
        piles.put_out([WRITE_IN])
    winner, tied = _run_off(piles, lost_the_draw, note)
    if not returns.final:
        return Decision([], rounds=rounds)
    return Decision([ids[winner]] if winner else [], sorted(ids[option] for option in tied), rounds=rounds)


class _Piles:
    """Each ballot lies on the pile of its highest choice that continues, and is touched only to move."""

    def __init__(self, ballots: Counter[Ranking], options: Iterable[int]) -> None:
        self._ballots = ballots
        self._votes = dict.fromkeys(options, 0)
        self._piles: defaultdict[int, list[Ranking]] = defaultdict(list)
        self._deal(ballots)

    def votes(self) -> dict[int, int]:
        return dict(self._votes)

    def put_out(self, options: list[int]) -> None:
        for option in options:
            del self._votes[option]
        for option in options:
            self._deal(self._piles.pop(option, []))

    def _deal(self, rankings: Iterable[Ranking]) -> None:
        for ranking in rankings:
            for option in ranking:
                if option in self._votes:
                    self._votes[option] += self._ballots[ranking]
                    self._piles[option].append(ranking)
                    break


def _run_off(
    piles: _Piles,
    break_tie: Callable[[list[int]], int | None],
    note_round: Callable[[dict[int, int], list[int]], None],
) -> tuple[int | None, list[int]]:
    """The winner, or else those whose tie stopped the count."""
    while any((votes := piles.votes()).values()) and _majority(votes) is None:
        if not (losers := _cannot_catch_up(votes)):
            tied = [option for option, count in votes.items() if count == min(votes.values())]
            if (loser := break_tie(tied)) is None:
                note_round(votes, [])
                return None, tied
            losers = [loser]
        note_round(votes, losers)
        piles.put_out(losers)
    note_round(votes, [])
    return _majority(votes), []


def _majority(votes: dict[int, int]) -> int | None:
    continuing = sum(votes.values())
    return next((option for option, count in votes.items() if 2 * count > continuing), None)


def _cannot_catch_up(votes: dict[int, int]) -> list[int]:
    """The most candidates, from the last up, whose votes together are fewer than the next one's."""
    ascending, together, losers = sorted(votes, key=votes.__getitem__), 0, []
    for position, option in enumerate(ascending):
        if together < votes[option]:
            losers = ascending[:position]
        together += votes[option]
    return losers


def _write_ins_would_win(ballots: Counter[Ranking], options: Iterable[int]) -> bool:
    """As one candidate, for some way that the draws could go: the order of the list must not settle it.

    A field with so many ties that they cannot all be tried is taken as one that write-ins could win.
    """
    most = sum(count for ranking, count in ballots.items() if WRITE_IN in ranking)
    waiting = [frozenset(options)]
    seen = set(waiting)
    while waiting and len(seen) <= _DRAWS_TRIED_MAX:
        piles = _Piles(ballots, waiting.pop())
        winner, tied = _run_off(piles, lambda _: None, lambda *_: None)
        if winner == WRITE_IN:
            return True
        # Write-ins never outlast a candidate who has more than all the ballots that rank one.
        if WRITE_IN in (votes := piles.votes()) and max(votes.values()) <= most:
            fields = {frozenset(votes) - {loser} for loser in tied if loser != WRITE_IN} - seen
            seen |= fields
            waiting += fields
    return bool(waiting)
