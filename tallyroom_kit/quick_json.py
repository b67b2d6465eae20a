"""A small JSON answer that skips most of aiohttp's work on a response.

aiohttp builds, checks and serializes the headers of each response anew, which is a sixth of all that a single
vote costs a gateway. These answers have the same headers for a second on end, so their text is kept.
"""

import time
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus

import msgspec
from aiohttp import web

_encode = msgspec.json.Encoder().encode
Headers = tuple[tuple[str, str], ...]


class QuickJson(web.StreamResponse):
    """Not for HEAD. It has only what aiohttp's server asks of a response, and so no `headers`."""

    more_headers: Headers = ()  # Never a client's own text, since nothing checks them.

    def __init__(self, body: object, status: int) -> None:
        self._json, self._status = _encode(body), status

    async def prepare(self, request: web.BaseRequest) -> None:
        if (transport := request.transport) is None or transport.is_closing():
            raise ConnectionResetError
        self._keep_alive = keep_alive = request.keep_alive
        head = _head(self._status, len(self._json), keep_alive, int(time.time()), self.more_headers)
        transport.write(head + self._json)
        if transport.get_write_buffer_size():  # Or a client that never reads would fill our memory.
            await request.writer.drain()

    async def write_eof(self, data: bytes = b"") -> None:
        """`prepare` has sent it all."""


@lru_cache(maxsize=256)
def _head(status: int, length: int, keep_alive: bool, second: int, more_headers: Headers) -> bytes:
    lines = [
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}",
        "Content-Type: application/json",
        "Cache-Control: no-store",
        f"Content-Length: {length}",
        f"Date: {formatdate(second, usegmt=True)}",
        f"Connection: {'keep-alive' if keep_alive else 'close'}",
        *(f"{name}: {value}" for name, value in more_headers),
    ]
    return "\r\n".join([*lines, "", ""]).encode()
