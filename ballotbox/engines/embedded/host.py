"""The process that holds a store open, for as long as anything is connected to it.

RocksDB allows one process a directory, and `rocksdict` holds the GIL while it writes. So no command
opens the database itself: the first to need it starts this process, and the others join.

Its arguments are DIRECTORY and `create` or `open`, with the first client on standard input.
"""

import contextlib
import fcntl
import os
import secrets
import select
import shutil
import signal
import socket
import sys
import threading
from pathlib import Path
from typing import Any

import msgspec

from ballotbox.engines.embedded.files import SNAPSHOT_PREFIX, SOCKET_NAME, is_store
from ballotbox.engines.embedded.keeper import Keeper
from ballotbox.engines.embedded.wire import LENGTH, frame, widen
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.limits import allow_many_open_files

_LOCK_RETRY_S = 0.02


class Host:
    def __init__(self, directory: Path, keeper: Keeper, lock: int) -> None:
        self._lock = lock
        self._directory = directory
        self._keeper = keeper
        self._turn = threading.Lock()
        self._clients = 0

    def welcome(self, client: socket.socket) -> None:
        with self._turn:
            self._clients += 1
        widen(client)
        threading.Thread(target=self._serve, args=(client,)).start()

    def _serve(self, client: socket.socket) -> None:
        snapshots: list[Path] = []
        try:
            with contextlib.suppress(OSError, msgspec.DecodeError), client.makefile("rb") as requests:
                client.sendall(
                    frame((None, self._keeper.watermark.identity, self._keeper.watermark.sequence))
                )
                while len(header := requests.read(LENGTH.size)) == LENGTH.size:
                    method, *arguments = msgspec.msgpack.decode(requests.read(*LENGTH.unpack(header)))
                    client.sendall(self._answer(client, method, arguments, snapshots))
        finally:
            for snapshot in snapshots:  # Here, so that a backup that is killed leaves nothing behind.
                shutil.rmtree(snapshot, ignore_errors=True)
            with self._turn:
                self._clients -= 1
                if not self._clients:
                    self._stop()  # The last client waits for its socket to close, and so for this.
            client.close()

    def _answer(
        self, client: socket.socket, method: str, arguments: list[Any], snapshots: list[Path]
    ) -> bytes:
        keeper, result = self._keeper, None
        with self._turn:
            try:
                if method == "prepare":
                    keeper.prepare()
                elif method == "snapshot":
                    name = SNAPSHOT_PREFIX + secrets.token_hex(8)
                    snapshots += [self._directory / name, self._directory / f"{name}.tmp"]
                    keeper.snapshot(name)
                    result = name, keeper.watermark
                else:
                    return frame((None, keeper.call(method, arguments), keeper.watermark.sequence))
            except TallyroomError as error:
                if keeper.must_restart or not keeper.is_in_place():
                    client.settimeout(1)
                    with contextlib.suppress(OSError):
                        client.sendall(_failure(error))
                    self._stop()
                return _failure(error)
            return frame((None, result, keeper.watermark.sequence))

    def _stop(self) -> None:
        try:
            if self._keeper.is_in_place():
                with contextlib.suppress(OSError):
                    (self._directory / SOCKET_NAME).unlink()
            self._keeper.close()
        finally:
            os.close(self._lock)  # Before the sockets close, which clients take to mean that it is free.
            os._exit(0)


def _failure(error: TallyroomError) -> bytes:
    return frame(((type(error).__name__, str(error)), None, 0))


def _take_lock(directory: int, first_client: socket.socket) -> bool:
    """Waits while another host starts or leaves, or `recover` runs. False if there is a host to join."""
    kind = fcntl.LOCK_EX if os.access(".", os.W_OK) else fcntl.LOCK_SH
    while True:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(directory, kind | fcntl.LOCK_NB)
            return True
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(SOCKET_NAME) == 0:
                return False
        if select.select([first_client], [], [], _LOCK_RETRY_S)[0]:
            return False  # The client has given up.


def _listen() -> socket.socket | None:
    """None on a disk that cannot hold a socket. Each command then has a host of its own, which only reads."""
    listener = socket.socket(socket.AF_UNIX)
    os.umask(0o177)
    try:
        Path("..", SOCKET_NAME).unlink(missing_ok=True)
        listener.bind(f"../{SOCKET_NAME}")  # A socket's path may be only about 100 bytes long.
    except OSError:
        return None
    finally:
        os.umask(0o077)
    listener.listen()
    return listener


def main(path: str, mode: str) -> None:
    # Ctrl-C and service managers signal the whole group, while a gateway still has votes to drain.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP):
        signal.signal(number, signal.SIG_IGN)
    directory, first_client = Path(path), socket.socket(fileno=0)
    os.umask(0o077)
    allow_many_open_files()  # RocksDB keeps every file open.
    try:
        os.chdir(directory)
        if not _take_lock(lock := os.open(".", os.O_RDONLY), first_client):
            return  # The client sees its socket close, and joins the other host.
        try:
            host = Host(directory, Keeper(directory, create=mode == "create"), lock)
        except TallyroomError:
            os.close(lock)  # Before the client hears of it, since `recover` goes on to take the lock.
            raise
    except (OSError, TallyroomError) as error:
        cause = TallyroomError(f"cannot open the store: {error}") if isinstance(error, OSError) else error
        first_client.sendall(_failure(cause))
        return
    for snapshot in directory.glob(f"{SNAPSHOT_PREFIX}*"):  # Left by a host that was killed during a backup.
        if not is_store(snapshot):  # An operator's own backup may have such a name.
            shutil.rmtree(snapshot, ignore_errors=True)
    listener = _listen()
    host.welcome(first_client)
    while listener:
        host.welcome(listener.accept()[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
