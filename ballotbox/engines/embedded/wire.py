"""What passes between a client and the host: length-prefixed msgpack, answered in order.

A request is `[method, *arguments]`, and a reply `[failure or None, result, sequence]`. A failure is its
kind and its message. The sequence is RocksDB's number of the last write. The host speaks first, once it is
sure to stay, with the store's identity as the result.
"""

import contextlib
import socket
import struct

import msgspec

from ballotbox.errors import Damaged, WrongStore
from tallyroom_kit.errors import TallyroomError, Unavailable

LENGTH = struct.Struct("<I")
# Thousands of keys cross as one string, which is far cheaper than a list. No key or value contains it.
BETWEEN = b"\x1e"
ABSENT = b"\x15"  # In place of the value of an item that does not exist.
FAILURES = {kind.__name__: kind for kind in (Damaged, TallyroomError, Unavailable, WrongStore)}
_SOCKET_BUFFER_BYTES = 4 << 20


def widen(end: socket.socket) -> None:
    """Lets a whole commit or page leave at once, where the system allows it, so that its sender can go on."""
    with contextlib.suppress(OSError):
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER_BYTES)


def frame(message: object) -> bytes:
    body = msgspec.msgpack.encode(message)
    return LENGTH.pack(len(body)) + body
