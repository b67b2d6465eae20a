"""aiohttp's HTTP server, with a bound on the memory that headers take, and a quick way to stop.

aiohttp limits each header and their number, which still allows a megabyte on every connection. It has no
setting for a total, so these classes extend it and read a few of its protected fields.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from http import HTTPStatus

import msgspec
from aiohttp import EMPTY_PAYLOAD, StreamReader, web

from tallyroom_kit.errors import Invalid, Problem

log = logging.getLogger(__name__)
HEADER_BYTES_MAX = 32 << 10
ARRIVING_HEADER_BYTES_MAX = 32 << 20
_IDLE_CONNECTION_S = 75  # Longer than a load balancer's usual 60, so that it closes first.
_TOO_LARGE = Problem("too_large", f"the headers are larger than {HEADER_BYTES_MAX:,} bytes")
_OVERLOADED = Problem("unavailable", "the gateway is overloaded: send it again")


class Server(web.Server):
    def __init__(self, handler: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]) -> None:
        super().__init__(handler)
        self.arriving_header_bytes = 0

    def __call__(self) -> web.RequestHandler:
        return _Connection(self)


class _Connection(web.RequestHandler):
    __slots__ = ("_body", "_header_bytes", "_server")

    def __init__(self, server: Server) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            auto_decompress=False,
            keepalive_timeout=_IDLE_CONNECTION_S,
        )
        self._server = server
        self._body: StreamReader = EMPTY_PAYLOAD  # Of the newest request.
        self._header_bytes = 0

    def data_received(self, data: bytes) -> None:
        if len(data) > HEADER_BYTES_MAX:
            # In pieces, or headers that came in one large read would be parsed before they were counted.
            for start in range(0, len(data), HEADER_BYTES_MAX):
                self.data_received(data[start : start + HEADER_BYTES_MAX])
            return
        requests, body_bytes = self._request_count, self._body.total_bytes
        super().data_received(data)
        if self._request_count != requests:
            self._body = self._messages[-1][1]
            if len(self._messages) > 1 and self._queued_header_bytes() > HEADER_BYTES_MAX:
                self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, _TOO_LARGE)
            elif self._header_bytes:
                self._forget_headers()
        elif self._body.total_bytes == body_bytes and not self._reading_paused:
            # These were headers, or trailers after a body. A paused parser may hold back a body's bytes.
            self._count_headers(len(data))
        elif self._header_bytes:
            self._forget_headers()

    def connection_lost(self, exc: BaseException | None) -> None:
        self._forget_headers()
        super().connection_lost(exc)

    async def shutdown(self, timeout: float | None = 15.0) -> None:
        # aiohttp reads nothing more once it is stopping, so a handler would wait in vain for its body.
        if not self._body.is_eof():
            if self._request_in_progress or self._messages:
                self._body.set_exception(Invalid("unavailable", "the gateway is stopping: send it again"))
            self._body.feed_eof()
        await super().shutdown(timeout)

    def _queued_header_bytes(self) -> int:
        """Of requests that were sent without waiting for an answer."""
        headers = (header for message, _ in self._messages for header in getattr(message, "raw_headers", ()))
        return sum(len(name) + len(value) for name, value in headers)

    def _count_headers(self, size: int) -> None:
        self._header_bytes += size
        self._server.arriving_header_bytes += size
        if self._header_bytes >= HEADER_BYTES_MAX:
            self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, _TOO_LARGE)
        elif self._server.arriving_header_bytes > ARRIVING_HEADER_BYTES_MAX:
            log.warning("overloaded", extra={"cause": "too many requests have not finished their headers"})
            self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, _OVERLOADED)

    def _forget_headers(self) -> None:
        self._server.arriving_header_bytes -= self._header_bytes
        self._header_bytes = 0

    def _refuse(self, status: HTTPStatus, problem: Problem) -> None:
        # With an earlier request still open, the client would take this for the answer to that one.
        if self.transport and not (self._request_in_progress or self._messages):
            body = msgspec.json.encode(problem)
            lines = [f"HTTP/1.1 {status.value} {status.phrase}", "Content-Type: application/json"]
            lines += ["Retry-After: 1"] if status is HTTPStatus.SERVICE_UNAVAILABLE else []
            lines += [f"Content-Length: {len(body)}", "Connection: close", "", ""]
            self.transport.write("\r\n".join(lines).encode() + body)
        self._forget_headers()
        self.force_close()
