"""A gateway's client, for programs and for Tallyroom's own commands."""

import asyncio
import secrets
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Self, TypeVar

import aiohttp
import msgspec

from ballotbox.api.messages import BatchName, BatchResult, ElectionInfo, Resends, Result, Vote, VoteForms
from ballotbox.api.sending import VOTES_PER_BATCH
from ballotbox.election.places import Places
from tallyroom_kit.errors import Invalid, Problem, TallyroomError, Unavailable
from tallyroom_kit.tasks import Patience, cancel, fan_out
from tallyroom_kit.text import name_key
from tallyroom_kit.urls import checked_url

T = TypeVar("T")
_STATION_KEY = "sk."
_BATCHES_AT_ONCE = 4
_BATCH_BYTES = 4 << 20
_ANSWER_S = 60
# These say nothing about the vote, which may well count when it is sent again later or with another key.
_NO_ANSWER = ("bad_credential", "not_open", "not_found", "method_not_allowed")


class Unanswered(TallyroomError):
    """Some of these votes have no answer, and may or may not be stored.

    `votes` has them all with their request ids, so it is safe to cast them again. `status` is the API's
    word for the cause, such as `unavailable`, `not_open` or `bad_credential`.
    """

    def __init__(self, cause: TallyroomError, votes: list[dict[str, Any]]) -> None:
        super().__init__(str(cause))
        self.status: str = getattr(cause, "status", "unavailable")
        self.votes = votes


class _Turnout(msgspec.Struct):
    total: int


class Client:
    """`async with Client(url, key) as client`.

    The key is a station key, a reader key, or one voter's token or log-in. A request that gets no answer is
    sent again for `patience_s` seconds.
    """

    def __init__(self, url: str, key: str | None = None, *, patience_s: float = 60) -> None:
        self._url = checked_url("the gateway's URL", url)
        self._key = (key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise TallyroomError("the key has characters that no key has: copy it again")
        self._patience_s = patience_s
        self._session: aiohttp.ClientSession | None = None
        self._forms: VoteForms | None = None
        self._gathered: list[tuple[dict[str, Any], asyncio.Future[Result]]] = []
        self._senders: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._session = aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(_ANSWER_S))
        return self

    async def __aexit__(self, *_: object) -> None:
        await cancel(self._senders)
        for _vote, answer in self._gathered:
            answer.cancel()
        session, self._session, self._gathered, self._senders = self._session, None, [], set()
        if session:
            await session.close()

    async def cast(self, vote: Mapping[str, Any]) -> Result:
        """What became of the vote, or `Unanswered`. Calls that are made at once share a batch."""
        answer = asyncio.get_running_loop().create_future()
        self._gathered.append((_with_request_id(vote), answer))
        if len(self._gathered) == 1 and len(self._senders) < _BATCHES_AT_ONCE:
            self._senders.add(asyncio.create_task(self._send_gathered()))
        result: Result = await answer
        return result

    async def cast_many(self, votes: Iterable[Mapping[str, Any]]) -> list[Result]:
        """A result for each vote, in order, or `Unanswered`. A bad vote rejects only itself."""
        identified = list(map(_with_request_id, votes))
        try:
            return await self._cast_identified(identified)
        except TallyroomError as error:
            raise Unanswered(error, identified) from None

    async def tally(
        self, *, by: str | None = None, contest: str | None = None, view: str | None = None
    ) -> dict[str, Any]:
        """As `tallyroom tally --format json` prints it. It needs a reader key."""
        query = {
            name: value
            for name, value in (("by", by), ("contest", contest), ("view", view))
            if value is not None
        }
        return await Patience(self._patience_s).persist(
            partial(self._call, "/v1/tally", dict[str, Any], query=query)
        )

    async def election(self) -> ElectionInfo:
        return await self._call("/v1/election", ElectionInfo)

    async def turnout(self) -> int:
        """As last folded."""
        return (await self._call("/v1/results", _Turnout)).total

    async def send_batch(self, votes: list[Vote], ids_from_file: bool = False) -> list[Result]:
        """One attempt, for callers that resend by themselves after `Unavailable`."""
        return await self._post_batch(
            await self._in_own_form(votes), {"ids": "from-file"} if ids_from_file else {}
        )

    async def differing(self, votes: list[Vote]) -> list[int]:
        """The positions of the anonymous ballots whose row is stored with other content. One attempt."""
        body = {"votes": await self._in_own_form(votes)}
        return (await self._call("/v1/votes/resends", Resends, body)).differing

    async def name_batch(self, batch: BatchName) -> str:
        """The name that this content first came under. One attempt."""
        return (await self._call("/v1/batches", BatchName, batch)).name

    async def stored_before(self, votes: list[Vote]) -> list[bool]:
        """For each vote, whether it would be a resend. One attempt."""
        body = {"votes": await self._in_own_form(votes)}
        try:
            return (await self._call("/v1/votes/resends", Resends, body)).stored
        except Invalid as error:
            if error.status != "too_large":
                raise
        if not (half := len(votes) // 2):
            return [False]
        return await self.stored_before(votes[:half]) + await self.stored_before(votes[half:])

    async def _in_own_form(self, votes: list[Vote]) -> list[Vote]:
        """With the place's fields under the names that the election gives them."""
        self._forms = self._forms or VoteForms(Places((await self.election()).places))
        return self._forms.batch_of(votes).votes

    async def _send_gathered(self) -> None:
        try:
            while gathered := self._gathered:
                self._gathered = []
                await self._answer(gathered)
        finally:
            # Not in a callback: a vote that came before the callback ran would count on this sender in vain.
            self._senders.discard(asyncio.current_task())

    async def _answer(self, gathered: list[tuple[dict[str, Any], asyncio.Future[Result]]]) -> None:
        try:
            results = await self._cast_identified([vote for vote, _ in gathered])
            for (_, answer), result in zip(gathered, results, strict=True):
                if not answer.done():
                    answer.set_result(result)
        except Exception as error:
            for vote, answer in gathered:
                if not answer.done():
                    answer.set_exception(
                        Unanswered(error, [vote]) if isinstance(error, TallyroomError) else error
                    )
        finally:
            for _, answer in gathered:
                answer.cancel()

    async def _cast_identified(self, votes: list[dict[str, Any]]) -> list[Result]:
        written = list(map(_written, votes))
        bodies = [body for body in written if isinstance(body, msgspec.Raw)]
        if self._key.startswith(_STATION_KEY):
            # Batches go side by side, unless a voter has several votes, of which the first must stand.
            voters = {name_key(str(vote.get("voter_id"))) for vote in votes}
            batches, width = list(_batches(bodies)), _BATCHES_AT_ONCE if len(voters) == len(votes) else 1
        else:
            batches, width = [[body] for body in bodies], 1
        answers = (result for some in await fan_out(self._until_answered, batches, width) for result in some)
        return [body if isinstance(body, Result) else next(answers) for body in written]

    async def _until_answered(self, votes: list[msgspec.Raw]) -> list[Result]:
        async def attempt() -> list[Result]:
            if self._key.startswith(_STATION_KEY):
                return await self._post_batch(votes, {})
            return [await self._call("/v1/votes", Result, votes[0])]

        try:
            return await Patience(self._patience_s).persist(attempt)
        except Invalid as error:
            if error.status in _NO_ANSWER:
                raise
            return [_rejected(error) for _ in votes]

    async def _post_batch(self, votes: list[Any], query: dict[str, str]) -> list[Result]:
        try:
            return (await self._call("/v1/votes/batch", BatchResult, {"votes": votes}, query)).results
        except Invalid as error:
            if error.status != "too_large":
                raise
            if not (half := len(votes) // 2):
                return [_rejected(error)]
        return await self._post_batch(votes[:half], query) + await self._post_batch(votes[half:], query)

    async def _call(
        self, path: str, answer: type[T], body: object = None, query: dict[str, str] | None = None
    ) -> T:
        if self._session is None:
            raise RuntimeError("use the client inside `async with Client(url, key) as client`")
        data = None if body is None else msgspec.json.encode(body)
        try:
            async with self._session.request(
                "POST" if data else "GET", self._url + path, params=query, data=data, allow_redirects=False
            ) as response:
                received = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            raise Unavailable(f"{self._url} did not answer: {str(error) or 'timed out'}") from None
        said = f"{self._url} answered {response.status}"
        if response.status >= 500 or response.status in (408, 429):
            raise Unavailable(said)
        try:
            if response.status in (200, 201, 409):
                return msgspec.json.decode(received, type=answer)
            problem = msgspec.json.decode(received, type=Problem)
        except ValueError:
            if response.status == 413:  # A proxy's own refusal.
                raise Invalid("too_large", f"{said}: the body is too large") from None
            raise TallyroomError(f"{said}: it does not look like a Tallyroom gateway") from None
        if problem.status == "incomplete_body":
            raise Unavailable(f"{said}: {problem.detail}")
        raise Invalid(problem.status, f"{said}: {problem.detail}")


def _with_request_id(vote: Mapping[str, Any]) -> dict[str, Any]:
    """A copy. One dict that is cast twice is two votes, unless it has a `request_id` of its own."""
    copy = {**vote}
    if copy.get("request_id") is None:
        copy["request_id"] = secrets.token_hex(16)
    return copy


def _written(vote: dict[str, Any]) -> msgspec.Raw | Result:
    try:
        return msgspec.Raw(msgspec.json.encode(vote))
    except (TypeError, ValueError, RecursionError) as error:
        return _rejected(Invalid("invalid_field", f"the vote cannot be written as JSON: {error}"))


def _rejected(error: Invalid) -> Result:
    return Result("rejected", error=error.status, detail=str(error))


def _batches(bodies: list[msgspec.Raw]) -> Iterator[list[msgspec.Raw]]:
    batch, size = list[msgspec.Raw](), 0
    for body in bodies:
        if batch and (len(batch) == VOTES_PER_BATCH or size + len(body) > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(body)
        size += len(body)
    if batch:
        yield batch
