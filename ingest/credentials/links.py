"""A gateway's check of voter tokens against the list of replaced links."""

import asyncio
import contextlib
import logging
import math
import time

from ballotbox.records.links import ReplacedLinks
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.credentials.signing import bad_credential, read_token
from ingest.pipeline.senders import Voter
from tallyroom_kit.errors import Invalid, TallyroomError

log = logging.getLogger(__name__)
# A replaced link must stop within five seconds, also on a gateway that cannot reach the table. So a request
# passes only on a read of the list that began no longer than this before it came, however slow that read was.
_TRUST_S = 4.5
_REREAD_S = 1.5
_WAIT_S = 3
_WAIT_MAX_S = 20
_WAIT_IN_DOUBT_S = 0.25  # After a failure the table is probably down, and a quick 503 is better.
_DOUBT_S = 5


class Links:
    """One read serves all voters, and there are none while no token comes."""

    def __init__(self, store: Store, keyring: Keyring) -> None:
        self._keyring = keyring
        self._replaced = ReplacedLinks(store, keyring)
        self._read_at = -math.inf  # When the last read that succeeded began.
        self._read_s = 0.0  # How long it took.
        self._reading: asyncio.Task[bool] | None = None
        self._doubt_until = 0.0

    async def check(self, token: str) -> Voter:
        voter, edition = read_token(self._keyring, token)
        if (age := time.monotonic() - self._read_at) > _REREAD_S:
            self._start_read()
            if age >= _TRUST_S:
                await self._read_since(time.monotonic() - _TRUST_S)
        # A later edition than the last one read was made since, so a new link works at once.
        if edition < self._replaced.editions.of([voter.receipt])[0]:
            raise bad_credential("this link has been replaced: use the newest one that you were sent")
        return voter

    async def _read_since(self, since: float) -> None:
        # On a slow table it may take a read that began too early, and then another.
        wait_s = min(max(_WAIT_S, 2.5 * self._read_s), _WAIT_MAX_S)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_IN_DOUBT_S if time.monotonic() < self._doubt_until else wait_s):
                while self._read_at <= since and await asyncio.shield(self._start_read()):
                    pass
        if self._read_at <= since:
            self._doubt_until = time.monotonic() + _DOUBT_S
            raise Invalid("unavailable", "the link cannot be checked just now: send it again")

    def _start_read(self) -> asyncio.Task[bool]:
        if not self._reading or self._reading.done():
            self._reading = asyncio.create_task(self._read())
        return self._reading

    async def _read(self) -> bool:
        began = time.monotonic()
        try:
            await self._replaced.catch_up()
        except TallyroomError as error:
            log.warning("replaced links not read", extra={"cause": str(error)})
            return False
        self._read_at, self._read_s, self._doubt_until = began, time.monotonic() - began, 0
        return True
