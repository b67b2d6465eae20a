"""Gathers items into batches, and tries each batch until nothing is left of it.

Items that arrive together form a batch, and an idle batcher does not wait for more. A second batch goes out
beside the first only when it is full; otherwise batches would never grow. All it knows of an item is its
size, and how to divide it.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, Literal, NamedTuple, Protocol, Self, TypeVar

from tallyroom_kit.tasks import cancel, pause_s

# A refused commit still uses up the table, so a fleet that met refusals with more commits would jam it.
_CUTBACK = 0.75
_REGROWTH = 0.25


class Divisible(Protocol):
    @property
    def size(self) -> int: ...

    def divided(self, size: int) -> tuple[Self | None, Self]:
        """A first piece of at most this size, if there is one, and the rest.

        A whole batch always holds one.
        """


T = TypeVar("T", bound=Divisible)


class Progress(NamedTuple, Generic[T]):
    """After progress, more batches may be in flight. After a failure fewer may, and the retry waits."""

    made: Literal["progress", "failure", "neither"]
    to_retry: list[T]


class Batcher(Generic[T]):
    def __init__(
        self, attempt: Callable[[list[T]], Awaitable[Progress[T]]], batch_size: int, in_flight_max: int
    ) -> None:
        self._attempt = attempt
        self._batch_size = batch_size
        self._workers_max = in_flight_max
        self._workers_allowed = float(in_flight_max)
        self._queue: deque[T] = deque()
        self._queued_size = 0
        self._apart: deque[list[T]] = deque()
        self._workers: set[asyncio.Task[None] | None] = set()
        self._unstarted_workers = 0

    def add(self, item: T) -> None:
        self._queue.append(item)
        self._queued_size += item.size
        self._hire()

    def add_apart(self, batch: list[T]) -> None:
        """A batch that goes out next, and that no other item joins."""
        self._apart.append(batch)
        self._hire()

    async def stop(self) -> None:
        await cancel(worker for worker in self._workers if worker)

    def _hire(self) -> None:
        while len(self._workers) + 1 <= self._workers_allowed and (
            not self._workers or self._queued_size >= self._batch_size * (self._unstarted_workers + 1)
        ):
            self._unstarted_workers += 1
            self._workers.add(asyncio.create_task(self._work()))

    def _next_batch(self) -> list[T]:
        if self._apart:
            return self._apart.popleft()
        if len(self._workers) > (self._workers_allowed if self._queued_size >= self._batch_size else 1):
            return []
        batch, room = [], self._batch_size
        while self._queue and (size := self._queue[0].size) <= room:
            batch.append(self._queue.popleft())
            room -= size
        if self._queue and room:
            piece, self._queue[0] = self._queue[0].divided(room)
            if piece:
                batch.append(piece)
                room -= piece.size
        self._queued_size -= self._batch_size - room
        return batch

    async def _work(self) -> None:
        self._unstarted_workers -= 1
        try:
            while batch := self._next_batch():
                await self._see_through(batch)
        finally:
            self._workers.discard(asyncio.current_task())

    async def _see_through(self, batch: list[T]) -> None:
        failures = 0
        while batch:
            made, batch = await self._attempt(batch)
            if made == "progress":
                self._workers_allowed = min(self._workers_max, self._workers_allowed + _REGROWTH)
                self._hire()
            elif made == "failure":
                self._workers_allowed = max(1, min(self._workers_allowed, len(self._workers)) * _CUTBACK)
                await asyncio.sleep(pause_s(failures))
                failures += 1
