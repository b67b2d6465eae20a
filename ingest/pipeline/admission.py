"""Decides which requests may wait for the table, and for how long. It knows votes only by their number.

Turning a request away is always safe, because 503 promises nothing: the vote may or may not be stored, and
the client sends it again. The aim is to say so early, so that nobody waits for an answer that will not come.

A slow table must not be mistaken for a dead one. So the limits on waiting grow with the time that the last
answered attempts took, and an attempt counts even if its request has had a 503 by then.
"""

import asyncio
import logging

import msgspec

from tallyroom_kit.errors import Invalid

log = logging.getLogger(__name__)
WAITING_VOTES_MAX = 50_000
ANSWER_S = 20
_TURN_S = 5  # A request is dropped if the votes ahead of it will keep it waiting this long.
_BACKLOG_S = 3  # With this much work waiting, new requests are turned away.
_PACE_KNOWN_S = 1  # How long the table must have been busy before its pace is believed.
_SILENCE_S = 3  # With no answer for this long, the table is taken to be down.
_FAILING_S = 1  # The same, once several attempts in a row have failed, or if it was down a moment ago.
_FAILURES_ENOUGH = 3
_DOWN_S = 4  # For this long after that, only one request at a time may wait.
_SWEEP_S = 0.25


class Request(msgspec.Struct, gc=False, eq=False):
    """Votes that are answered together."""

    answered: asyncio.Future[None]
    votes: int
    wanted: int  # Its votes without an outcome, or 0 once it has been dropped.
    started_at: float
    decided_before: int  # How many votes the table had decided when it started.


class Admission:
    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._loop = asyncio.get_running_loop()
        self._requests: list[Request] = []
        self._held_votes = 0
        self._sweeper: asyncio.TimerHandle | None = None
        self._decided_votes = 0
        self._heard_at = 0.0
        self._attempt_s = 0.0
        self._failures = 0
        self._down_until = 0.0
        self._backlogged = False

    def admit(self, votes: int) -> Request:
        """Raises `unavailable`, or returns a request that will be answered within `ANSWER_S`."""
        now = self._loop.time()
        if now < self._down_until and not all(request.answered.done() for request in self._requests):
            raise Invalid("unavailable", "the store is not answering: send it again")
        if self._backlogged or self._held_votes + votes > WAITING_VOTES_MAX:
            log.warning("overloaded", extra={"cause": "votes arrive faster than the store takes them"})
            raise Invalid("unavailable", "the gateway is overloaded: send it again")
        request = Request(self._loop.create_future(), votes, votes, now, self._decided_votes)
        self._held_votes += votes
        self._requests.append(request)
        if self._sweeper is None:
            self._sweeper = self._loop.call_later(_SWEEP_S, self._sweep)
        return request

    def release(self, request: Request, votes: int) -> None:
        """Every admitted vote must come here once, also if its request was dropped."""
        self._held_votes -= votes
        if request.wanted:
            request.wanted -= votes
            if not request.wanted:
                _answer(request)

    def table_answered(self, decided_votes: int, took_s: float) -> None:
        self._decided_votes += decided_votes
        self._attempt_s = max(took_s, self._attempt_s / 2)
        self._heard_at, self._failures, self._down_until = self._loop.time(), 0, 0

    def table_failed(self) -> None:
        self._failures += 1

    def drop_all(self) -> None:
        for request in self._requests:
            _drop(request)

    def _sweep(self) -> None:
        """One timer for all requests, since a timer each would cost more than the vote."""
        now = self._loop.time()
        self._drop_overdue(now)
        self._requests = [request for request in self._requests if request.wanted]
        self._backlogged = bool(self._requests) and self._shed(now)
        self._sweeper = self._loop.call_later(_SWEEP_S, self._sweep) if self._requests else None

    def _drop_overdue(self, now: float) -> None:
        in_doubt = self._failures >= _FAILURES_ENOUGH or now < self._down_until
        # Answering a resend takes up to three calls, where a new vote takes one.
        patience_s = max(_FAILING_S if in_doubt else _SILENCE_S, 3.5 * self._attempt_s)
        stalled = False
        for request in self._requests:
            if request.wanted and now - max(request.started_at, self._heard_at) > patience_s:
                stalled = True
                _drop(request)
            elif now - request.started_at > ANSWER_S:
                _drop(request)
        if stalled:
            self._down_until = now + _DOWN_S
            log.warning("store stalled", extra={"cause": f"no vote was decided for {patience_s:.0f} s"})

    def _shed(self, now: float) -> bool:
        """Gives 503 now to the requests that would wait too long. Returns whether to refuse new ones."""
        oldest = self._requests[0]
        busy_s, decided = now - oldest.started_at, self._decided_votes - oldest.decided_before
        if not decided or busy_s < max(_PACE_KNOWN_S, self._attempt_s):
            return False
        seconds_a_vote, allowance_s = busy_s / decided, 2 * self._attempt_s
        if busy_s > _BACKLOG_S and busy_s + oldest.wanted * seconds_a_vote / 2 > ANSWER_S:
            # Even twice this pace would not finish it. Its votes go on, so a resend finds less to do.
            _answer(oldest)
        votes_ahead, has_shed = 0, False
        for request in self._requests:
            waits_s = now - request.started_at + votes_ahead * seconds_a_vote
            queued = request.wanted == request.votes and votes_ahead > self._batch_size
            if queued and waits_s > max(_TURN_S, allowance_s):
                has_shed = True
                _drop(request)
            votes_ahead += request.wanted
        if has_shed:
            log.warning("overloaded", extra={"cause": f"only {decided / busy_s:.0f} votes a second"})
        return votes_ahead > self._batch_size and votes_ahead * seconds_a_vote > max(_BACKLOG_S, allowance_s)


def _drop(request: Request) -> None:
    request.wanted = 0
    _answer(request)


def _answer(request: Request) -> None:
    if not request.answered.done():  # A handler that was cancelled has cancelled it.
        request.answered.set_result(None)
