"""Fetches AWS credentials outside the time limit of any call.

botocore fetches them while it signs a call. A slow STS, or a person who types an MFA code, would then be cut
off by that call's timeout, and again by the next one's.
"""

import asyncio
import logging
from typing import Any

from botocore.credentials import RefreshableCredentials
from botocore.exceptions import BotoCoreError, ClientError

from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.tasks import cancel

log = logging.getLogger(__name__)


class Credentials:
    def __init__(self, source: Any) -> None:
        if source is None:
            raise TallyroomError("no AWS credentials were found: set AWS_PROFILE, or the access keys")
        self._source = source
        self._renewal: asyncio.Task[None] | None = None

    async def fetch(self) -> None:
        try:
            await self._source.get_frozen_credentials()
        except (BotoCoreError, ClientError, RuntimeError) as error:  # The last is for expired ones.
            raise TallyroomError(f"the AWS credentials cannot be fetched: {error}") from None

    def renew_if_due(self) -> None:
        """Call before a request's task is made, so that the renewal is the first to take botocore's lock.

        Requests then go on with the old credentials while those are good, and otherwise wait for the lock.
        """
        idle = self._renewal is None or self._renewal.done()
        if idle and isinstance(self._source, RefreshableCredentials) and self._source.refresh_needed():
            self._renewal = asyncio.create_task(self._renew())

    async def stop(self) -> None:
        await cancel([self._renewal] if self._renewal else [])

    async def _renew(self) -> None:
        try:
            await self.fetch()
        except TallyroomError as error:
            log.warning("credentials not renewed", extra={"cause": str(error)})
