"""Takes ballots to their outcomes: `Admission` lets them in, `Turns` orders them, `Batcher` sends them.

That a voter votes once does not rest on anything here. The table sees to it, by putting a voter item only if
it is absent. This module has to keep the answers true, and does so as follows.

A transaction may name a voter only once, and a voter's first ballot should be the one that stands. So only
one ballot for each voter, the leader, is on its way to the table. Later ones follow it, and wait.

If the leader was stored, or met a stored vote, then that vote stands for good, and its followers are answered
from it. If the leader ended as closed or unknown, nothing lasting was learned: its last read of the table may
be older than a follower's request, and another gateway may have stored the vote since. So a follower from a
later request becomes a leader, and asks the table for itself.

A ballot whose request was dropped is left out of the next attempt. It keeps its voter's turn until the
attempt in flight has ended, so two attempts from here never name the same voter at once.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable

from ballotbox.engines.table import Traits
from ingest.pipeline.admission import Admission
from ingest.pipeline.ballot import Ballot
from ingest.pipeline.batcher import Attempt, Batcher
from ingest.pipeline.turns import Turns
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.tasks import pause_s

log = logging.getLogger(__name__)
_ASK_AGAIN_S = 0.5


class Pipeline:
    def __init__(self, decide: Callable[[list[Ballot]], Awaitable[None]], traits: Traits) -> None:
        """`decide` makes one attempt, and sets the outcome of the ballots that it can."""
        self._decide = decide
        self._loop = asyncio.get_running_loop()
        self._admission = Admission(traits.votes_per_commit)
        self._turns: Turns[Ballot] = Turns()
        self._batcher = Batcher(self._attempt, traits.votes_per_commit, traits.commits_in_flight)

    def submit(self, ballots: list[Ballot]) -> asyncio.Future[None]:
        """Done when every ballot has an outcome or time is up, when those without one are unknown."""
        request = self._admission.admit(len(ballots))
        for ballot in ballots:
            ballot.request = request
        self._line_up(ballots)
        return request.answered

    def has_voter_of(self, ballots: list[Ballot]) -> bool:
        return any(ballot.voter_key in self._turns for ballot in ballots)

    def drop_waiting(self) -> None:
        """Answers every request now, and begins no further attempt for it."""
        self._admission.drop_all()

    async def stop(self) -> None:
        await self._batcher.stop()

    def _line_up(self, ballots: list[Ballot]) -> None:
        self._batcher.add(self._turns.enter([ballot.voter_key for ballot in ballots], ballots))

    async def _attempt(self, batch: list[Ballot]) -> Attempt[Ballot]:
        if not (batch := self._still_wanted(batch)):
            return Attempt("neither", [])
        began = self._loop.time()
        try:
            await self._decide(batch)
        except TallyroomError as error:
            log.warning("commit failed", extra={"cause": str(error), "votes": len(batch)})
        except Exception:
            log.exception("commit failed")
            for ballot in batch:
                ballot.outcome = ballot.outcome or "unknown"
        undecided = self._release_decided(batch)
        decided = len(batch) - len(undecided)
        if decided or any(ballot.too_early for ballot in undecided):
            self._admission.table_answered(decided, self._loop.time() - began)
            return Attempt("progress", self._without_those_put_off(undecided))
        if len(to_retry := self._without_those_put_off(undecided)) < len(undecided):
            return Attempt("neither", to_retry)
        self._admission.table_failed()
        return Attempt("failure", to_retry)

    def _without_those_put_off(self, ballots: list[Ballot]) -> list[Ballot]:
        now, early, contested = list[Ballot](), list[Ballot](), list[Ballot]()
        for ballot in ballots:
            (early if ballot.too_early else contested if ballot.conflicts else now).append(ballot)
            ballot.too_early = False
        if early:
            self._loop.call_later(_ASK_AGAIN_S, self._batcher.add, early)
        if contested:
            # They would cancel the others' commit again, and may well be decided by the time they return.
            self._loop.call_later(pause_s(contested[0].conflicts), self._batcher.add_apart, contested)
        return now

    def _still_wanted(self, batch: list[Ballot]) -> list[Ballot]:
        if dropped := [ballot for ballot in batch if ballot.request and not ballot.request.wanted]:
            for ballot in dropped:
                ballot.outcome = "unknown"
            return self._release_decided(batch)
        return batch

    def _release_decided(self, batch: list[Ballot]) -> list[Ballot]:
        """Answers the requests that are now complete. Returns the ballots without an outcome."""
        decided = [ballot for ballot in batch if ballot.outcome]
        undecided = [ballot for ballot in batch if not ballot.outcome] if len(decided) < len(batch) else []
        for leader, followers in self._turns.leave([ballot.voter_key for ballot in decided]):
            decided += self._decide_followers(leader, followers)
        for request, count in Counter([ballot.request for ballot in decided]).items():
            if request:
                self._admission.release(request, count)
        return undecided

    def _decide_followers(self, leader: Ballot, followers: list[Ballot]) -> list[Ballot]:
        """Returns those that now have an outcome. The others line up again."""
        if leader.outcome not in ("unknown", "closed"):
            for ballot in followers:
                ballot.yield_to(leader.resend_mark if leader.outcome == "accepted" else leader.standing_mark)
            return followers
        for ballot in followers:
            if ballot.request is leader.request or not (ballot.request and ballot.request.wanted):
                ballot.outcome = leader.outcome
        self._line_up([ballot for ballot in followers if not ballot.outcome])
        return [ballot for ballot in followers if ballot.outcome]
