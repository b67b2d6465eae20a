"""A gateway's client, for `import` and `replay`."""

import contextlib
from collections.abc import AsyncIterator
from typing import TypeVar

import aiohttp
import msgspec

from ballotbox.api.messages import Batch, BatchResult, ElectionInfo, Resends, Result, Vote, VoteForms
from ballotbox.election.places import Places
from tallyroom_kit.errors import Problem, TallyroomError, Unavailable
from tallyroom_kit.urls import checked_url

T = TypeVar("T")


class _Turnout(msgspec.Struct):
    total: int


class GatewayClient:
    def __init__(self, session: aiohttp.ClientSession, url: str) -> None:
        self._session = session
        self._url = url
        self._forms: VoteForms | None = None

    async def _call(self, path: str, answer: type[T], body: object = None) -> T:
        data = None if body is None else msgspec.json.encode(body)
        try:
            async with self._session.request(
                "POST" if data else "GET", self._url + path, data=data, allow_redirects=False
            ) as response:
                received = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            raise Unavailable(f"{self._url} did not answer: {str(error) or 'timed out'}") from None
        if response.status >= 500 or response.status == 429:
            raise Unavailable(f"{self._url} answered {response.status}")
        try:
            if response.status == 200:
                return msgspec.json.decode(received, type=answer)
            detail = msgspec.json.decode(received, type=Problem).detail
        except ValueError:
            detail = "it does not look like a Tallyroom gateway"
        raise TallyroomError(f"{self._url} answered {response.status}: {detail}")

    async def election(self) -> ElectionInfo:
        return await self._call("/v1/election", ElectionInfo)

    async def _batch_of(self, votes: list[Vote]) -> Batch:
        """With the place's fields under the names that the election gives them."""
        self._forms = self._forms or VoteForms(Places((await self.election()).places))
        return self._forms.batch_of(votes)

    async def turnout(self) -> int:
        """As last folded."""
        return (await self._call("/v1/results", _Turnout)).total

    async def cast(self, votes: list[Vote], ids_from_file: bool = False) -> list[Result]:
        """One attempt. After `Unavailable`, the same votes can safely be sent again."""
        path = "/v1/votes/batch?ids=from-file" if ids_from_file else "/v1/votes/batch"
        return (await self._call(path, BatchResult, await self._batch_of(votes))).results

    async def stored_before(self, votes: list[Vote]) -> list[bool]:
        return (await self._call("/v1/votes/resends", Resends, await self._batch_of(votes))).stored


@contextlib.asynccontextmanager
async def open_gateway(url: str, key: str | None) -> AsyncIterator[GatewayClient]:
    if key and not (key.isascii() and key.isprintable()):
        raise TallyroomError("the station key has characters that no key has: copy it again")
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
    async with aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(total=60)) as session:
        yield GatewayClient(session, checked_url("--url", url))
