"""The processes of one `serve`: the first gateway, which keeps the other gateways and a folder running.

The fold has a process of its own so that it never holds up a vote.
"""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Iterator

import msgspec

from aggregator.counting.fold_schedule import Folding
from ballotbox.engines.identity import Identity
from ballotbox.engines.table import Kind
from ballotbox.errors import Replaced
from ballotbox.location import Location
from ballotbox.records import keys
from ballotbox.records.election import Election
from ballotbox.store import Store
from tallyroom.cli.main import run
from tallyroom.server.listening import bound_socket, listen
from tallyroom.server.metrics import folder_metrics
from tallyroom.server.scrape import Outlet, Scrape, open_outlets
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.limits import allow_many_open_files
from tallyroom_kit.logs import start_logging
from tallyroom_kit.tasks import cancel

log = logging.getLogger("tallyroom")
_RESTART_S = 1
_RESTART_MAX_S = 10
_STOP_S = 45
_WATCH_S = 1


class Role(msgspec.Struct):
    store: str
    identity: Identity | None
    worker: int | None = None  # None is the folder.
    host: str = ""
    port: int = 0
    metrics_port: int | None = None
    outlets: dict[str, Outlet] = {}  # Of all the processes of this `serve`, by label.

    @property
    def label(self) -> str:
        """The value of `worker` in its metrics."""
        return "fold" if self.worker is None else str(self.worker)


@contextlib.contextmanager
def sharing_metrics(roles: list[Role]) -> Iterator[None]:
    """Lets each of these processes ask the others for their figures."""
    with open_outlets([role.label for role in roles]) as outlets:
        for role in roles:
            role.outlets = outlets
        yield


def begin_service() -> asyncio.Event:
    """Returns the event that SIGTERM and Ctrl-C set."""
    start_logging()
    allow_many_open_files()  # Each connection is one.
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def until_stopped(stop: asyncio.Event, store: Store) -> None:
    """Raises `Replaced` if another copy of the election takes the store's place, as a backup might.

    Only a new process can serve that copy. Any other trouble with the store is waited out, with 503s.
    """

    async def watch() -> None:
        while True:
            await asyncio.sleep(_WATCH_S)
            try:
                await store.table.get([keys.POLLS], Kind.RECORD)
            except Replaced:
                stop.set()
                raise
            except TallyroomError:
                continue  # Whatever else uses the store logs the cause.

    watching = asyncio.create_task(watch())
    await stop.wait()
    if watching.done():
        watching.result()
    await cancel([watching])


@contextlib.asynccontextmanager
async def folding(store: Store, election: Election, role: Role) -> AsyncIterator[None]:
    loop = Folding(store, election)
    scrape = Scrape(role.label, role.outlets, lambda: folder_metrics(loop.meter, loop.holding))
    async with scrape.answering_others(), contextlib.AsyncExitStack() as stack:
        if role.metrics_port:
            private = bound_socket(role.host, role.metrics_port, False)
            await listen(stack, {("GET", "/metrics"): scrape.show}, private)
        task = asyncio.create_task(loop.run())
        try:
            yield
        finally:
            await cancel([task])
            with contextlib.suppress(TallyroomError, TimeoutError):  # It runs out by itself.
                await asyncio.wait_for(loop.hand_over(), 2)


@contextlib.asynccontextmanager
async def serving(
    store: Store, election: Election, role: Role, public: socket.socket | None = None
) -> AsyncIterator[None]:
    """The first gateway brings its socket. The others share that one's port."""
    from tallyroom.server.gateway import Gateway

    gateway = Gateway(store, election, Location(role.store).keyring(election), role.label, role.outlets)
    public, private = public or bound_socket(role.host, role.port, shared=True), None
    if role.metrics_port and role.worker == 0:  # It answers for all.
        private = bound_socket(role.host, role.metrics_port, False)
    async with gateway.serving(public, private, public_metrics=role.metrics_port is None):
        yield


class Child:
    """A process that is started again whenever it ends, and that ends when this one does."""

    def __init__(self, role: Role) -> None:
        self._role = role
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> bool:
        """Whether it came up."""
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "tallyroom.server.processes", msgspec.json.encode(self._role)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            pass_fds=[self._role.outlets[self._role.label].descriptor],
        )
        return bool(self._process.stdout and await self._process.stdout.readline())

    async def keep_running(self) -> None:
        """Never gives up. A child that cannot start says why on the standard error that it shares."""
        pause_s, role = _RESTART_S, "folder" if self._role.worker is None else f"worker {self._role.worker}"
        while self._process:
            status = await self._process.wait()
            await asyncio.sleep(pause_s)
            log.warning("process ended, starting another", extra={"process_role": role, "status": status})
            try:
                started = await self.start()
            except OSError as error:
                log.error("process cannot be started", extra={"process_role": role, "cause": str(error)})
                started = False
            pause_s = _RESTART_S if started else min(2 * pause_s, _RESTART_MAX_S)

    def ask_to_stop(self) -> None:
        if self._process and self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self._process.terminate()

    async def stop(self) -> None:
        self.ask_to_stop()
        if self._process:
            try:
                await asyncio.wait_for(self._process.wait(), _STOP_S)
            except TimeoutError:
                self._process.kill()


async def _child(role: Role) -> None:
    stop = begin_service()
    # The parent never writes, so this means that it was killed.
    asyncio.get_running_loop().add_reader(sys.stdin.fileno(), os._exit, 1)
    try:
        async with (
            Location(role.store, role.identity).open() as (store, election),
            (folding if role.worker is None else serving)(store, election, role),
        ):
            print("ready", flush=True)
            await stop.wait()
    except TallyroomError as error:
        log.error("process failed", extra={"worker": role.worker, "cause": str(error)})
        sys.exit(1)


if __name__ == "__main__":
    run(lambda: _child(msgspec.json.decode(sys.argv[1], type=Role)))
