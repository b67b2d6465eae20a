"""Bounded waiting and bounded concurrency."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from tallyroom_kit.errors import TallyroomError, Unavailable

T = TypeVar("T")
R = TypeVar("R")
log = logging.getLogger(__name__)
_PAUSE_MIN_S = 0.01
_PAUSE_MAX_S = 0.5


def pause_s(failures: int) -> float:
    """Grows with each failure; random, so that rivals stop colliding."""
    return random.uniform(0.5, 1) * min(_PAUSE_MAX_S, _PAUSE_MIN_S * 2.0 ** min(failures, 10))


class Patience:
    """Pauses between attempts, and gives up a fixed time after the first failure."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._failures = 0
        self._deadline = 0.0

    async def wait(self, cause: object) -> None:
        now = asyncio.get_running_loop().time()
        if not self._failures:
            self._deadline = now + self._seconds
        if now >= self._deadline:
            raise Unavailable(f"gave up after {self._seconds:g} s: {cause}")
        await asyncio.sleep(pause_s(self._failures))
        self._failures += 1

    async def persist(self, attempt: Callable[[], Awaitable[R]]) -> R:
        """Repeats the attempt for as long as it raises `Unavailable`, so it must be safe to repeat."""
        while True:
            try:
                return await attempt()
            except Unavailable as error:
                await self.wait(error)

    @property
    def has_waited(self) -> bool:
        return self._failures > 0

    def reset(self) -> None:
        self._failures = 0


class Compute(Protocol):
    """Where a long calculation runs: `in_place`, or `asyncio.to_thread` so that requests go on meanwhile."""

    def __call__(self, work: Callable[[], R], /) -> Awaitable[R]: ...


async def in_place(work: Callable[[], R]) -> R:
    return work()


def chunks(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


async def together(*jobs: Coroutine[Any, Any, R]) -> list[R]:
    """Runs jobs at once. The first failure cancels the rest and is raised as itself."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        await cancel(tasks)
        raise


async def cancel(tasks: Iterable[asyncio.Task[Any]]) -> None:
    tasks = list(tasks)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def fan_out(work: Callable[[T], Awaitable[R]], items: Sequence[T], width: int) -> list[R]:
    """`work` on every item, at most `width` at a time. Results are in the items' order."""
    if len(items) == 1:
        return [await work(items[0])]
    results: dict[int, R] = {}
    waiting = iter(enumerate(items))

    async def worker() -> None:
        for index, item in waiting:
            results[index] = await work(item)

    await together(*(worker() for _ in range(min(width, len(items)))))
    return [results[index] for index in range(len(items))]


async def every(seconds: float, chore: Callable[[], Awaitable[object]]) -> None:
    """Repeats a chore until cancelled, whatever goes wrong in one round."""
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
        except TallyroomError as error:
            log.warning("chore failed", extra={"chore": chore.__qualname__, "cause": str(error)})
        except Exception:
            log.exception("chore failed", extra={"chore": chore.__qualname__})
