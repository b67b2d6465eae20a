"""Takes ballots to their verdicts: `Admission` lets them in, `Turns` orders them, `Batcher` sends them.

That a voter votes once does not rest on anything here. The table sees to it, by putting a voter item only if
it is absent. This module has to keep the answers true, and does so as follows.

A transaction may name a voter only once, and a voter's first ballot should be the one that stands. So only
one ballot for each voter, the leader, is on its way to the table. Later ones follow it, and wait.

If the leader was stored, or met stored ballots, then those stand for good, and its followers are judged by
them. Where they leave a follower room, it becomes a leader. If the leader ended as closed or unknown, nothing
lasting was learned: its last read of the table may be older than a follower's request, and another gateway
may have stored the vote since. So a follower from a later request becomes a leader, and asks the table for
itself.

A ballot whose request was dropped is left out of the next attempt. It keeps its voter's turn until the
attempt in flight has ended, so two attempts from here never name the same voter at once.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from itertools import groupby
from typing import NamedTuple

import msgspec

from ballotbox.engines.table import Traits
from ballotbox.records.journal import Nonce
from ballotbox.secret import Pseudonym
from ingest.pipeline.admission import Admission, Request
from ingest.pipeline.batch import PENDING, UNKNOWN, CheckedBatch, Positions, Verdict, picked
from ingest.pipeline.batcher import Batcher, Progress
from ingest.pipeline.commit import Attempt
from ingest.pipeline.resends import judged
from ingest.pipeline.turns import Turns
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.tasks import pause_s

log = logging.getLogger(__name__)
_ASK_AGAIN_S = 0.5


class Ticket(NamedTuple):
    """A batch that has been let in.

    When its request is answered, a verdict that is not final means unknown.
    """

    batch: CheckedBatch
    verdicts: list[Verdict]
    request: Request


class _Part(msgspec.Struct, gc=False):
    """Some ballots of one ticket. A part is only ever divided, so its ballots have been through the same."""

    ticket: Ticket
    positions: Positions
    weight: int  # Of each ballot in a commit: above 1 if they are so long that fewer fit.
    unsure_nonces: tuple[Nonce, ...] = ()  # Its attempts that may have been written, or may yet be.
    conflicts: int = 0  # How often in a row another gateway's commit had one of its voters.

    @property
    def size(self) -> int:
        return len(self.positions) * self.weight

    def divided(self, size: int) -> tuple["_Part | None", "_Part"]:
        count = size // self.weight
        return self.only(self.positions[:count]) if count else None, self.only(self.positions[count:])

    def only(self, positions: Positions) -> "_Part":
        return _Part(self.ticket, positions, self.weight, self.unsure_nonces, self.conflicts)

    def voters(self) -> list[Pseudonym]:
        return picked(self.ticket.batch.pseudonyms, self.positions)


class Pipeline:
    def __init__(
        self, try_to_store: Callable[[Attempt], Awaitable[None]], traits: Traits, ballots_allowed: int
    ) -> None:
        """`try_to_store` is a `Committer`'s. It makes one attempt, and sets the verdicts that it can."""
        self._try_to_store = try_to_store
        self._traits = traits
        self._ballots_allowed = ballots_allowed
        self._loop = asyncio.get_running_loop()
        self._admission = Admission(traits.votes_per_commit)
        self._turns: Turns[tuple[_Part, int]] = Turns()
        self._batcher = Batcher(self._attempt, traits.votes_per_commit, traits.commits_in_flight)

    def submit(self, batch: CheckedBatch) -> Ticket:
        ticket = Ticket(batch, [PENDING] * len(batch), self._admission.admit(len(batch)))
        most = self._traits.votes_per_commit
        weight = min(most, 1 + batch.characters_a_ballot() * most // self._traits.characters_per_commit)
        self._line_up(_Part(ticket, range(len(batch)), weight))
        return ticket

    def has_voter_of(self, batch: CheckedBatch) -> bool:
        return self._turns.is_any_taken(batch.pseudonyms)

    def drop_waiting(self) -> None:
        """Answers every request now, and begins no further attempt for it."""
        self._admission.drop_all()

    async def stop(self) -> None:
        await self._batcher.stop()

    def _line_up(self, part: _Part) -> None:
        ready = self._turns.enter(part.voters(), lambda at: (part, part.positions[at]))
        if len(ready) == len(part.positions):
            self._batcher.add(part)
        elif ready:
            self._batcher.add(part.only([part.positions[at] for at in ready]))

    async def _attempt(self, parts: list[_Part]) -> Progress[_Part]:
        for dropped in [part for part in parts if not part.ticket.request.wanted]:
            self._conclude(dropped, [UNKNOWN] * len(dropped.positions))
        if not (parts := [part for part in parts if part.ticket.request.wanted]):
            return Progress("neither", [])
        batch = CheckedBatch.joined([part.ticket.batch.take(part.positions) for part in parts])
        unsure = {
            voter: part.unsure_nonces for part in parts if part.unsure_nonces for voter in part.voters()
        }
        attempt, began = Attempt(batch, [PENDING] * len(batch), unsure), self._loop.time()
        try:
            await self._try_to_store(attempt)
        except TallyroomError as error:
            log.warning("commit failed", extra={"cause": str(error), "votes": len(batch)})
        except Exception:
            log.exception("commit failed")
            attempt.verdicts = [verdict if verdict.is_final else UNKNOWN for verdict in attempt.verdicts]
        return self._go_on_from(attempt, parts, self._loop.time() - began)

    def _go_on_from(self, attempt: Attempt, parts: list[_Part], took_s: float) -> Progress[_Part]:
        left: dict[str, list[_Part]] = {"pending": [], "contested": [], "too_early": []}
        end = 0
        for part in parts:
            verdicts = attempt.verdicts[end : (end := end + len(part.positions))]
            if attempt.all_accepted:
                self._conclude(part, verdicts)
                continue
            part.unsure_nonces += attempt.new_unsure_nonces
            for outcome, undecided in self._conclude_some(part, verdicts).items():
                undecided.conflicts = part.conflicts + 1 if outcome == "contested" else 0
                left[outcome].append(undecided)
        for part in left["too_early"]:
            self._loop.call_later(_ASK_AGAIN_S, self._batcher.add, part)
        if contested := left["contested"]:
            # They would cancel the others' commit again, and may well be decided by the time they return.
            self._loop.call_later(pause_s(contested[0].conflicts), self._batcher.add_apart, contested)
        decided = end - sum(len(part.positions) for some in left.values() for part in some)
        if decided or left["too_early"] or attempt.has_learned:
            self._admission.table_answered(decided, took_s)
            return Progress("progress", left["pending"])
        if contested:
            return Progress("neither", left["pending"])
        self._admission.table_failed()
        return Progress("failure", left["pending"])

    def _conclude_some(self, part: _Part, verdicts: list[Verdict]) -> dict[str, _Part]:
        """Concludes the ballots whose verdict is final. Returns the others, by their outcome."""
        positions: dict[str, list[int]] = {}
        for position, verdict in zip(part.positions, verdicts, strict=True):
            positions.setdefault("final" if verdict.is_final else verdict.outcome, []).append(position)
        if final := positions.pop("final", None):
            self._conclude(part.only(final), [verdict for verdict in verdicts if verdict.is_final])
        return {outcome: part.only(some) for outcome, some in positions.items()}

    def _conclude(self, leaders: _Part, verdicts: list[Verdict]) -> None:
        """Records final verdicts, and passes each voter's turn on."""
        ticket, positions = leaders.ticket, leaders.positions
        if isinstance(positions, range):
            ticket.verdicts[positions.start : positions.stop] = verdicts
        else:
            for position, verdict in zip(positions, verdicts, strict=True):
                ticket.verdicts[position] = verdict
        for at, followers in self._turns.leave(leaders.voters()).items():
            self._judge_followers(ticket, positions[at], followers)
        self._admission.release(ticket.request, len(positions))

    def _judge_followers(self, leader: Ticket, position: int, followers: list[tuple[_Part, int]]) -> None:
        lead, again = leader.verdicts[position], []
        for part, at in followers:
            ticket, verdict = part.ticket, None
            if lead.outcome not in ("unknown", "closed"):
                stored = lead.stored or (leader.batch.resend_marks[position],)
                verdict = judged(ticket.batch.resend_marks[at], stored, self._ballots_allowed)
            elif ticket is leader or not ticket.request.wanted:
                # Where a voter has several ballots, it may be a resend of one that the leader saw.
                verdict = judged(ticket.batch.resend_marks[at], lead.stored, self._ballots_allowed) or lead
            if verdict:
                ticket.verdicts[at] = verdict
                self._admission.release(ticket.request, 1)
            else:
                again.append((part, at))
        for _, run in groupby(again, lambda follower: id(follower[0].ticket)):
            parts, positions = zip(*run, strict=True)
            self._line_up(parts[0].only(list(positions)))
