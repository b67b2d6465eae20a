"""Time limits for calls, which grow when the table turns out to be slow and not dead.

A short limit gets past a lost reply quickly, but on a table that is always slower than the limit no call
would ever succeed. Raising the limit after each timeout would make a gateway slow to come back from an
outage. So one call of each kind that has timed out is left running. If its answer does come, that shows how
long the table takes. If the table is dead, nothing comes and the limit stays short.
"""

import asyncio
import time
from collections.abc import Coroutine
from functools import partial
from typing import Any, TypeVar

from tallyroom_kit.tasks import cancel

T = TypeVar("T")
_LATE_ANSWER_S = 30
_HEADROOM = 2


class Timeouts:
    def __init__(self) -> None:
        self._needed_s: dict[str, float] = {}  # By kind of call.
        self._overdue: dict[str, asyncio.Task[Any]] = {}

    async def limited(self, kind: str, call: Coroutine[Any, Any, T], at_least_s: float) -> T:
        """Raises `TimeoutError`, after which the call may still take effect."""
        task = asyncio.create_task(call)
        task.add_done_callback(partial(self._learn, kind, time.monotonic()))
        try:
            await asyncio.wait([task], timeout=max(at_least_s, self._needed_s.get(kind, 0)))
        except asyncio.CancelledError:
            task.cancel()
            raise
        if task.done():
            return task.result()
        if self._overdue.setdefault(kind, task) is task:
            asyncio.get_running_loop().call_later(_LATE_ANSWER_S, task.cancel)
        else:
            task.cancel()
        raise TimeoutError

    async def stop(self) -> None:
        await cancel(self._overdue.values())

    def _learn(self, kind: str, began: float, task: asyncio.Task[Any]) -> None:
        if self._overdue.get(kind) is task:
            del self._overdue[kind]
        if not task.cancelled() and not task.exception():
            took_s = time.monotonic() - began
            self._needed_s[kind] = max(_HEADROOM * took_s, self._needed_s.get(kind, 0) / 2)
