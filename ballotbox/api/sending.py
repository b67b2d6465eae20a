"""Sends a stream of batches, a few at a time, each until it has an answer."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

from ballotbox.api.messages import Result, Vote
from tallyroom_kit.tasks import Patience, cancel

T = TypeVar("T")
Cast = Callable[[list[Vote]], Awaitable[list[Result]]]
StoredBefore = Callable[[list[Vote]], Awaitable[list[bool]]]
VOTES_PER_BATCH = 1000
_BATCHES_IN_FLIGHT = 4
_PATIENCE_S = 60


class Parcel(NamedTuple, Generic[T]):
    votes: list[Vote]  # Each needs a request_id, or a retry would look like a second vote.
    voters: set[str]
    note: T


async def _until_answered(ask: Callable[[list[Vote]], Awaitable[T]], votes: list[Vote]) -> tuple[T, bool]:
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
            earlier, _ = await _until_answered(self._stored_before, votes)
        results, retried = await _until_answered(self._cast, votes)
        if retried:
            for result, was_stored in zip(results, earlier, strict=True):
                result.resent = result.resent and was_stored
        if any(result.resent for result in results):
            self._new_batches_in_a_row = 0
        elif any(result.status == "accepted" for result in results):
            self._new_batches_in_a_row += 1
        return results


async def send_all(
    cast: Cast, parcels: Iterable[Parcel[T]], stored_before: StoredBefore | None = None
) -> AsyncIterator[tuple[Parcel[T], list[Result]]]:
    """Yields answers in order. A parcel waits for any that has one of its voters, so the first stands."""
    flying: deque[tuple[Parcel[T], asyncio.Task[list[Result]]]] = deque()
    sender = _Sender(cast, stored_before)
    try:
        for parcel in parcels:
            while len(flying) >= _BATCHES_IN_FLIGHT or not all(
                parcel.voters.isdisjoint(earlier.voters) for earlier, _ in flying
            ):
                earlier, answer = flying.popleft()
                yield earlier, await answer
            flying.append((parcel, asyncio.create_task(sender.send(parcel.votes))))
            await asyncio.sleep(0)
        while flying:
            earlier, answer = flying.popleft()
            yield earlier, await answer
    finally:
        await cancel(answer for _, answer in flying)
