"""Runs a coroutine in virtual time, with the product's clocks and randomness taken from a seed."""

import asyncio
import contextlib
import contextvars
import logging
import random
import secrets
import selectors
import sys
import time
from types import SimpleNamespace

import pytest

CLOCK_ERROR_S = contextvars.ContextVar("how wrong this process's wall clock is", default=0.0)
_UNIX_TIME_AT_START = 1_857_000_000
_HISTORY_MAX_S = 3600
_PRODUCT = ("aggregator.", "ballotbox.", "tallyroom_kit.", "ingest.")


class Stuck(AssertionError):
    pass


class _JumpingSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        if timeout is None or self.now > _HISTORY_MAX_S:
            raise Stuck("the history never ends")
        self.now += timeout
        return []


class _VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jumper = _JumpingSelector()
        self._tasks = set()  # A crashed process's tasks wait for ever, and must not be collected.
        super().__init__(self._jumper)

    def create_task(self, job, **options):
        self._tasks.add(task := super().create_task(job, **options))
        task.add_done_callback(self._tasks.discard)
        return task

    def close(self):
        self._tasks.clear()
        super().close()

    def time(self):
        return self._jumper.now


def now():
    return asyncio.get_running_loop().time()


@contextlib.contextmanager
def _seeded_product(loop, seed):
    """Patches only the product's own imports, since pytest's threads need the real clock."""
    dice = random.Random(f"product {seed}")
    clocks = SimpleNamespace(
        time=lambda: _UNIX_TIME_AT_START + loop.time() + CLOCK_ERROR_S.get(), monotonic=loop.time
    )
    tokens = SimpleNamespace(token_hex=lambda size: dice.randbytes(size).hex())
    with pytest.MonkeyPatch.context() as patch:
        for module in [module for name, module in list(sys.modules.items()) if name.startswith(_PRODUCT)]:
            for real, stand_in in (time, clocks), (random, dice), (secrets, tokens):
                if vars(module).get(real.__name__) is real:
                    patch.setattr(module, real.__name__, stand_in)
        yield


class _Crashes(logging.Handler):
    """The product logs an unexpected exception and carries on. A simulation must not."""

    def __init__(self):
        super().__init__()
        self.errors = []

    def emit(self, record):
        if record.exc_info:
            self.errors.append(record.exc_info[1])


@contextlib.contextmanager
def _logged_crashes():
    root, crashes = logging.getLogger(), _Crashes()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(root, "handlers", [crashes])
        yield crashes.errors


def simulate(main, seed):
    loop = _VirtualLoop()
    with _seeded_product(loop, seed), _logged_crashes() as crashes, contextlib.closing(loop):
        try:
            result = loop.run_until_complete(main)
        finally:
            while tasks := asyncio.all_tasks(loop):
                for task in tasks:
                    task.cancel()
                loop.call_soon(loop.stop)
                loop.run_forever()
    if crashes:
        raise crashes[0]
    return result
