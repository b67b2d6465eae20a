"""Sends a stream of batches, a few at a time, each until it has an answer."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

from ballotbox.api.messages import Result, Vote
from tallyroom_kit.tasks import Patience, cancel

T = TypeVar("T")
Q = TypeVar("Q")
Cast = Callable[[list[Vote]], Awaitable[list[Result]]]
StoredBefore = Callable[[list[Vote]], Awaitable[list[bool]]]
VOTES_PER_BATCH = 1000
_BATCHES_IN_FLIGHT = 4
_PATIENCE_S = 60


class Parcel(NamedTuple, Generic[T]):
    votes: list[Vote]  # Each needs a request_id, or a retry would look like a second vote.
    voters: set[str]
    note: T


async def until_answered(ask: Callable[[Q], Awaitable[T]], question: Q) -> T:
    return await Patience(_PATIENCE_S).persist(lambda: ask(question))


async def _answer_and_retried(ask: Callable[[list[Vote]], Awaitable[T]], votes: list[Vote]) -> tuple[T, bool]:
    """The answer, and whether it took more than one attempt."""
    patience = Patience(_PATIENCE_S)
    answer = await patience.persist(lambda: ask(votes))
    return answer, patience.has_waited


class _Sender:
    """Leaves `resent` set only on the votes that an earlier run stored.

    After a retry, a vote that our own first attempt stored is answered as a resend too. Only a question
    asked before that attempt can tell the two apart. An earlier run went through the batches in the same
    order, a few at a time, so the questions end once that many in a row have turned out to be new.
    """

    def __init__(self, cast: Cast, stored_before: StoredBefore | None) -> None:
        self._cast = cast
        self._stored_before = stored_before
        self._new_batches_in_a_row = 0

    async def send(self, votes: list[Vote]) -> list[Result]:
        if not votes:
            return []
        earlier = [False] * len(votes)
        if self._stored_before and self._new_batches_in_a_row < _BATCHES_IN_FLIGHT:
            earlier = await until_answered(self._stored_before, votes)
        results, retried = await _answer_and_retried(self._cast, votes)
        if retried:
            for result, was_stored in zip(results, earlier, strict=True):
                result.resent = result.resent and was_stored
        if any(result.resent for result in results):
            self._new_batches_in_a_row = 0
        elif any(result.status == "accepted" for result in results):
            self._new_batches_in_a_row += 1
        return results


async def _one_by_one(parcels: Iterable[Parcel[T]]) -> AsyncIterator[Parcel[T]]:
    for parcel in parcels:
        yield parcel


async def send_all(
    cast: Cast,
    parcels: Iterable[Parcel[T]] | AsyncIterable[Parcel[T]],
    stored_before: StoredBefore | None = None,
) -> AsyncIterator[tuple[Parcel[T], list[Result]]]:
    """Yields answers in order, also while the next parcel is slow to come.

    A parcel waits for any that has one of its voters, so the first stands.
    """
    flying: deque[tuple[Parcel[T], asyncio.Task[list[Result]]]] = deque()
    sender = _Sender(cast, stored_before)
    source = aiter(parcels if isinstance(parcels, AsyncIterable) else _one_by_one(parcels))

    async def next_parcel() -> Parcel[T] | None:
        return await anext(source, None)

    coming = asyncio.create_task(next_parcel())
    try:
        while True:
            while flying and not coming.done():
                await asyncio.wait([coming, flying[0][1]], return_when=asyncio.FIRST_COMPLETED)
                if flying[0][1].done():
                    earlier, answer = flying.popleft()
                    yield earlier, await answer
            await asyncio.wait([coming])
            # Where the input ends or breaks, what was sent before is still answered.
            parcel = None if coming.exception() else coming.result()
            while flying and (
                parcel is None
                or len(flying) >= _BATCHES_IN_FLIGHT
                or not all(parcel.voters.isdisjoint(earlier.voters) for earlier, _ in flying)
            ):
                earlier, answer = flying.popleft()
                yield earlier, await answer
            if (parcel := coming.result()) is None:
                return
            flying.append((parcel, asyncio.create_task(sender.send(parcel.votes))))
            coming = asyncio.create_task(next_parcel())
    finally:
        await cancel([coming, *(answer for _, answer in flying)])
