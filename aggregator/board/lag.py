"""Notices a board that stands still while votes wait in the journal."""

import logging
import random
import time

from ballotbox.engines.table import Kind
from ballotbox.records import journal
from ballotbox.records.epochs import Epoch, last_done_epoch
from ballotbox.records.journal import Slot
from ballotbox.store import Store

log = logging.getLogger(__name__)
_BEHIND_AFTER_INTERVALS = 5  # A busy folder may take three intervals over an epoch.
_LANES_SAMPLED = 25  # Keeps an idle fleet's reads few. Later looks take other lanes.
_LOG_AGAIN_S = 60


class LagWatch:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._interval_s = store.traits.fold_interval_s
        self._epoch: int | None = None
        self._next_look_at = self._next_log_at = 0.0
        self._read_at = time.monotonic()
        self._waiting_since: float | None = None
        self.done = Epoch()  # The last done epoch, as of the last look.

    async def follow(self, board_epoch: int, lanes: int) -> None:
        """To be called after each reading of the board. It reads nothing while the board keeps moving."""
        now = time.monotonic()
        if board_epoch != self._epoch:
            if self._epoch is not None:
                self._next_look_at = now + self._interval_s
            self._epoch, self._waiting_since = board_epoch, None
        if now >= self._next_look_at and self._waiting_since is None:
            self.done = await last_done_epoch(self._store)
            # A board is written before its epoch is done, but never two epochs before.
            if board_epoch > self.done.number + 1 or await self._votes_wait(lanes):
                self._waiting_since = now
            self._next_look_at = now + self._interval_s
        self._read_at = time.monotonic()

    async def _votes_wait(self, lanes: int) -> bool:
        if self.done.final:
            return False
        ends = dict(enumerate(self.done.ends))
        sample = random.sample(range(lanes), min(lanes, _LANES_SAMPLED))
        entries = await self._store.get(
            [journal.entry_key(Slot(lane, ends.get(lane, 0))) for lane in sample], Kind.ENTRY
        )
        return any(entry != journal.SEAL for entry in entries.values())

    def check(self) -> bool:
        """Tells whether the board is behind, and logs why."""
        now = time.monotonic()
        too_long_ago = now - _BEHIND_AFTER_INTERVALS * self._interval_s
        if self._read_at < too_long_ago:
            cause = "the board cannot be read from the store"
        elif self._waiting_since is not None and self._waiting_since < too_long_ago:
            cause = "votes are not reaching the board: see the folder's log, or start `tallyroom fold`"
        else:
            return False
        if now >= self._next_log_at:
            self._next_log_at = now + _LOG_AGAIN_S
            log.warning("the board is behind", extra={"epoch": self._epoch, "cause": cause})
        return True
