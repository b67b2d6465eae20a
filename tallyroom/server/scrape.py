"""Answers `/metrics` with the figures of every process of one `serve`, whichever of them is asked.

Each process hands its own figures to anyone who connects to its outlet, a socket on loopback. So nothing is
shared or copied until a scrape comes, and a vote pays nothing.

The figures are not summed here: each keeps its process's `worker` label. A sum would fall by a part when one
worker restarts, and Prometheus would take all that is left of it for new votes.
"""

import asyncio
import contextlib
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator

import msgspec
from aiohttp import web
from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tallyroom_kit.tasks import together

_LOOPBACK = "127.0.0.1"
_ANSWER_S = 2  # Prometheus waits 10 s by default.
_GAP_S = 0.05  # The route needs no credential, and each gathering makes work for every process.
_HEADERS = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}


class Outlet(msgspec.Struct):
    port: int
    descriptor: int  # Of the listening socket, which the process inherits.


class _Family(msgspec.Struct):
    name: str
    summary: str
    kind: str
    samples: list[tuple[str, dict[str, str], float]]


@contextlib.contextmanager
def open_outlets(workers: list[str]) -> Iterator[dict[str, Outlet]]:
    """The first process keeps them all open, so a process that is started again has its old port."""
    with contextlib.ExitStack() as stack:
        sockets = {worker: stack.enter_context(socket.create_server((_LOOPBACK, 0))) for worker in workers}
        yield {worker: Outlet(held.getsockname()[1], held.fileno()) for worker, held in sockets.items()}


class Scrape:
    def __init__(self, worker: str, outlets: dict[str, Outlet], own: Callable[[], Iterable[Metric]]) -> None:
        """A process that is alone needs no outlets."""
        self._worker, self._outlets, self._own = worker, outlets, own
        self._process = ProcessCollector(registry=None)
        self._turn = asyncio.Lock()
        self._text, self._gathered_at = b"", 0.0

    async def show(self, request: web.BaseRequest) -> web.Response:
        """Requests that wait together share one gathering, which begins after the last of them came."""
        asked_at = time.monotonic()
        async with self._turn:
            if self._gathered_at <= asked_at:
                await asyncio.sleep(self._gathered_at + _GAP_S - time.monotonic())
                began, workers = time.monotonic(), list(self._outlets) or [self._worker]
                reports = dict(zip(workers, await together(*map(self._ask, workers)), strict=True))
                self._text, self._gathered_at = generate_latest(_Merged(reports)), began
            return web.Response(body=self._text, headers=_HEADERS)

    @contextlib.asynccontextmanager
    async def answering_others(self) -> AsyncIterator[None]:
        def answer(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            writer.write(msgspec.json.encode(self._report()))
            writer.close()

        with contextlib.ExitStack() as stack:
            if outlet := self._outlets.get(self._worker):
                listener = socket.fromfd(outlet.descriptor, socket.AF_INET, socket.SOCK_STREAM)
                stack.callback((await asyncio.start_server(answer, sock=listener)).close)
            yield

    def _report(self) -> list[_Family]:
        return [
            _Family(m.name, m.documentation, m.type, [(s.name, s.labels, float(s.value)) for s in m.samples])
            for m in (*self._own(), *self._process.collect())
        ]

    async def _ask(self, worker: str) -> list[_Family]:
        """Nothing from a process that does not answer in time."""
        if worker == self._worker:
            return self._report()
        try:
            async with asyncio.timeout(_ANSWER_S):
                reader, writer = await asyncio.open_connection(_LOOPBACK, self._outlets[worker].port)
                with contextlib.closing(writer):
                    return msgspec.json.decode(await reader.read(), type=list[_Family])
        except (OSError, msgspec.DecodeError):
            return []


class _Merged(Collector):
    def __init__(self, reports: dict[str, list[_Family]]) -> None:
        self._reports = reports

    def collect(self) -> list[Metric]:
        up = GaugeMetricFamily("tallyroom_process_up", "0 if its figures are missing", labels=["worker"])
        merged: dict[str, Metric] = {}
        for worker, families in self._reports.items():
            up.add_metric([worker], bool(families))
            for family in families:
                metric = merged.setdefault(family.name, Metric(family.name, family.summary, family.kind))
                for name, labels, value in family.samples:
                    metric.add_sample(name, labels | {"worker": worker}, value)
        return [*merged.values(), up]
