"""Opens a port, and serves routes on it."""

import contextlib
import socket

from aiohttp import web

from ingest.pipeline.admission import ANSWER_S
from tallyroom_kit.connections import Server
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.routing import Router, Routes

_DRAIN_S = ANSWER_S + 1  # Longer than any request may wait for its answer.


def bound_socket(host: str, port: int, shared: bool) -> socket.socket:
    try:
        family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", error)
        raise TallyroomError(f"cannot listen on {host} port {port}: {reason}") from None
    return listener


async def listen(stack: contextlib.AsyncExitStack, routes: Routes, listener: socket.socket) -> None:
    runner = web.ServerRunner(Server(Router(routes).handle), shutdown_timeout=_DRAIN_S)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    await web.SockSite(runner, listener, backlog=4096).start()
