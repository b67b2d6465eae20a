"""A client's connection to the host of a store. Starts a host when there is none, also after a crash."""

import asyncio
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections import deque
from pathlib import Path
from typing import Any

import msgspec

from ballotbox.engines.embedded.files import SOCKET_NAME
from ballotbox.engines.embedded.watermark import read_watermark
from ballotbox.engines.embedded.wire import FAILURES, LENGTH, frame, widen
from ballotbox.engines.identity import Identity, replaced
from tallyroom_kit.errors import TallyroomError, Unavailable

_ANSWER_WAIT_S = 10
_CLOSE_WAIT_S = 30
_CALLS_WAITING_MAX = 10_000
_SOCKET_PATH_BYTES_MAX = 100
# For glibc: keep freed memory and use huge pages, which saves the host a tenth of its CPU time.
_MALLOC_TUNING = ":".join(
    f"glibc.malloc.{setting}"
    for setting in ("hugetlb=1", "mmap_threshold=33554432", "trim_threshold=67108864", "top_pad=4194304")
)


class _Connection(asyncio.Protocol):
    """Each future gets its reply, or None if the host ends first."""

    def __init__(self) -> None:
        loop = asyncio.get_running_loop()
        self.greeting: asyncio.Future[Any] = loop.create_future()
        self.closed: asyncio.Future[None] = loop.create_future()
        self.replies = deque([self.greeting])
        self.trusted = False  # The greeting showed the right store.
        self._received = bytearray()

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= LENGTH.size:
            if len(received) < (end := LENGTH.size + LENGTH.unpack_from(received)[0]):
                return
            if not (reply := self.replies.popleft()).done():
                reply.set_result(msgspec.msgpack.decode(received[LENGTH.size : end]))
            del received[:end]

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set_result(None)
        for reply in self.replies:
            if not reply.done():
                reply.set_result(None)


class Link:
    def __init__(self, directory: Path, create: bool, identity: Identity | None) -> None:
        self.directory = directory.resolve()
        self.identity = identity  # Unless it is given, that of the store which the first host shows.
        self._sequence = 0  # The last write that any host has reported.
        self._mode = "create" if create else "open"
        self._started: subprocess.Popen[bytes] | None = None
        self._connecting = asyncio.Lock()
        self._open: tuple[asyncio.Transport, _Connection] | None = None
        self._stalled = False

    async def call(self, *request: object) -> Any:
        try:
            async with asyncio.timeout(_ANSWER_WAIT_S):
                transport, connection = await self._connected()
                if len(connection.replies) >= _CALLS_WAITING_MAX:
                    raise TimeoutError
                connection.replies.append(waiting := asyncio.get_running_loop().create_future())
                transport.write(frame(request))
                reply = await waiting
        except TimeoutError:
            self._stalled = True
            raise Unavailable(f"the host process of the store at {self.directory} does not answer") from None
        self._stalled = False
        if reply is None:
            raise Unavailable(f"the host process of the store at {self.directory} ended")
        failure, result, sequence = reply
        if failure:
            raise FAILURES[failure[0]](failure[1])
        self._sequence = sequence
        return result

    async def _connected(self) -> tuple[asyncio.Transport, _Connection]:
        async with self._connecting:
            while not (self._open and self._open[1].trusted and not self._open[1].closed.done()):
                if self._open is None or self._open[1].closed.done():
                    loop = asyncio.get_running_loop()
                    self._open = await loop.create_unix_connection(_Connection, sock=self._socket())
                # Shielded, so that the next call goes on waiting for a host that is slow to open the store.
                if greeting := await asyncio.shield(self._open[1].greeting):
                    self._trust(*self._open, *greeting)
                else:
                    await asyncio.sleep(0.02)  # One host is leaving, or there is another to join.
                    if status := self._started and self._started.returncode:
                        self._started = None
                        raise TallyroomError(f"the host of {self.directory} ended with status {status}")
                self._started = None
            return self._open

    def _trust(
        self, transport: asyncio.Transport, connection: _Connection, failure: Any, shown: Any, sequence: int
    ) -> None:
        try:
            if failure:
                raise FAILURES[failure[0]](failure[1])
            identity = msgspec.convert(shown, Identity)
            (self.identity or identity).require(identity, self.directory)
            if sequence < self._sequence:  # An older copy, made by hand.
                raise replaced(self.directory)
        except TallyroomError:
            transport.abort()
            self._open = None
            raise
        self.identity, self._mode, connection.trusted = identity, "open", True

    def _socket(self) -> socket.socket:
        if self.identity:
            # Before any host is started, which must not touch a new store or one that is being copied in.
            watermark = read_watermark(self.directory)
            self.identity.require(watermark.identity if watermark else None, self.directory)
        ours = socket.socket(socket.AF_UNIX)
        ours.setblocking(False)
        try:
            _connect(ours, self.directory / SOCKET_NAME)
        except (FileNotFoundError, ConnectionRefusedError):
            ours.close()
            ours = self._start_host()
        except OSError as error:
            ours.close()
            kind = Unavailable if isinstance(error, BlockingIOError) else TallyroomError
            raise kind(f"cannot open the store at {self.directory}: {error.strerror}") from None
        widen(ours)
        return ours

    def _start_host(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        command = [
            sys.executable,
            "-P",
            "-m",
            "ballotbox.engines.embedded.host",
            str(self.directory),
            self._mode,
        ]
        with theirs:
            # It may outlive this process, so it must not hold on to our output.
            self._started = subprocess.Popen(
                command,
                env={"GLIBC_TUNABLES": _MALLOC_TUNING, **os.environ},
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        threading.Thread(target=self._started.wait, daemon=True).start()
        return ours

    async def close(self) -> None:
        """If this was the last client, the store's files are at rest when this returns."""
        if self._open and not self._open[1].closed.done():
            transport, connection = self._open
            transport.write_eof()
            await asyncio.wait([connection.closed], timeout=0 if self._stalled else _CLOSE_WAIT_S)
            transport.abort()


def _connect(ours: socket.socket, path: Path) -> None:
    if len(bytes(path)) <= _SOCKET_PATH_BYTES_MAX:
        return ours.connect(bytes(path))
    with tempfile.TemporaryDirectory() as folder:
        (shortcut := Path(folder, "store")).symlink_to(path.parent)
        return ours.connect(bytes(shortcut / path.name))
