"""When a gateway may tell a voter that the polls have closed without their vote.

A vote that came in time can still be landing through one gateway while its resend reaches another, which
finds no voter item. To answer "closed" then would deny a vote that is about to count, so the answer waits.

After `close` it waits for the final epoch, which proves that every lane is sealed. At the closing time
nothing is sealed, because the polls can be extended and files imported. There the gateways go by the clock:
each stops sending votes that came in time after `LAST_COMMIT_S`, and says "closed" only after `SETTLED_S`.
The difference is for the last commit to land, and for clocks that disagree.
"""

import asyncio
import time

from ballotbox.records.election import Election
from ballotbox.records.epochs import last_done_epoch
from ballotbox.records.polls import Polls, read_polls
from ballotbox.store import Store

LAST_COMMIT_S = 5
SETTLED_S = 8
_RECHECK_S = 0.25
_COMMIT_SHOWS_S = 1  # A commit that beat the seal may show its journal entry before its voters.


def seconds_past_closing_time(polls: Polls, election: Election) -> float:
    """Negative before it, or if there is none."""
    closes_at = polls.closes_at(election)
    return time.time() - closes_at.timestamp() if closes_at else -1


class Closing:
    def __init__(self, store: Store, election: Election) -> None:
        self._store = store
        self._election = election
        self._checking = asyncio.Lock()
        self._recheck_at = 0.0
        self._close_seen_at: float | None = None
        self._settled = False

    async def has_settled(self) -> bool:
        """Whether a voter who is not found by a read that begins after this call has no vote on its way."""
        async with self._checking:
            for_good = self._settled and self._close_seen_at is not None
            if not for_good and time.monotonic() >= self._recheck_at:
                self._settled = await self._check()
                self._recheck_at = time.monotonic() + _RECHECK_S
            return self._settled

    async def _check(self) -> bool:
        polls = await read_polls(self._store)
        if polls.stage == "open":
            return not 0 <= seconds_past_closing_time(polls, self._election) < SETTLED_S
        done = await last_done_epoch(self._store)
        if self._close_seen_at is None:
            self._close_seen_at = time.monotonic()
        if done.final and (self._store.traits.commits_show_whole or time.time() - done.at > _COMMIT_SHOWS_S):
            return True
        # A `close` that died before it had sealed every lane must not keep voters waiting for ever.
        return time.monotonic() - self._close_seen_at > SETTLED_S
