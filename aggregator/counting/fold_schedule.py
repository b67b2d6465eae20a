"""Keeps folding, in whichever process of a fleet holds the lease.

The lease only saves work. Two folders at once are safe, so it can rest on clocks that disagree.
"""

import asyncio
import secrets
import time

import msgspec

from aggregator.counting.fold import Folder
from aggregator.counting.fold_meter import FoldMeter
from ballotbox.records import keys
from ballotbox.records.election import Election
from ballotbox.store import Store, encoded
from tallyroom_kit.tasks import every, together

_LEASE_INTERVALS = 3
PERIOD_IN_FOLDS = 4
SLOWDOWN_MAX = 3


class _Lease(msgspec.Struct):
    holder: str
    until: float


class Folding:
    def __init__(self, store: Store, election: Election) -> None:
        self._store = store
        self._folder = Folder(store, election)
        self._name = secrets.token_hex(8)
        self._interval_s = store.traits.fold_interval_s
        self.holding = False
        self._final = False
        self._board_renewed = False
        self.meter = FoldMeter()

    async def run(self) -> None:
        """Runs until cancelled."""
        await together(
            every(self._interval_s / 2, self._seek_lease), every(self._interval_s / 10, self._fold)
        )

    async def _seek_lease(self) -> None:
        if self._final:
            return
        term_s, stored = _LEASE_INTERVALS * self._interval_s, await self._store.get_one(keys.LEASE)
        lease = msgspec.json.decode(stored, type=_Lease) if stored else _Lease("", 0)
        left_s = lease.until - time.time()
        self.holding = lease.holder == self._name
        # A lease that runs longer than any term was written by a wrong clock.
        if left_s < (term_s / 2 if self.holding else 0) or left_s > 10 * term_s:
            renewed = encoded(_Lease(self._name, time.time() + term_s))
            self.holding = await self._store.swap(keys.LEASE, stored, renewed) == renewed

    async def _fold(self) -> None:
        if self.holding and not self._final:
            began = time.monotonic()
            with self.meter.timing():
                epoch = await self._folder.fold()
            self.meter.epoch, self.meter.votes, self.meter.final = epoch.number, epoch.ballots, epoch.final
            if not self._board_renewed:
                await self._folder.renew_board(epoch)
            self._final, self._board_renewed = epoch.final, True
            # A counter is written once an epoch, so under load longer epochs cost less a vote.
            took_s = time.monotonic() - began
            period_s = min(max(self._interval_s, PERIOD_IN_FOLDS * took_s), SLOWDOWN_MAX * self._interval_s)
            await asyncio.sleep(period_s - took_s - self._interval_s / 10)

    async def hand_over(self) -> None:
        """Lets the next folder start at once."""
        stored = await self._store.get_one(keys.LEASE)
        if stored and msgspec.json.decode(stored, type=_Lease).holder == self._name:
            await self._store.swap(keys.LEASE, stored, encoded(_Lease("", 0)))
