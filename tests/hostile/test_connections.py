"""Requests whose headers or body never finish, against the gateway's own server on loopback."""

import asyncio
import contextlib
import json
import socket
from urllib.parse import urlsplit

import pytest
from aiohttp import web

from tallyroom_kit import connections
from tests.helpers import LIVE, call, vote
from tests.hostile.local import until

START = b"POST / HTTP/1.1\r\nHost: x\r\n"


def headers(count, size=8000):
    return b"".join(b"X-%d: %s\r\n" % (n, b"a" * size) for n in range(count))


@pytest.fixture
async def served():
    async def body_size(request):
        await asyncio.sleep(0.1)  # As while a key is checked, so that a large body backs up.
        return web.Response(text=str(len(await request.content.read())))

    async def send(data):
        reader, writer = await asyncio.open_connection(*runner.addresses[0])
        writers.append(writer)
        writer.write(data)
        return reader, writer

    server, writers = connections.Server(body_size), []
    runner = web.ServerRunner(server)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield server, send
    for writer in writers:
        writer.close()
    await runner.cleanup()


async def until_closed(reader):
    with contextlib.suppress(ConnectionError):
        return await asyncio.wait_for(reader.read(), 30)
    return b""


async def test_headers_past_the_limit_get_431(served):
    _, send = served
    reader, _ = await send(START + headers(5))
    head, _, body = (await until_closed(reader)).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 431") and json.loads(body)["status"] == "too_large"


@pytest.mark.parametrize(
    "request_bytes",
    [
        START + headers(120),
        START + headers(120) + b"Content-Length: 1\r\n\r\n",
        START + b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n" + headers(100),
        (START + headers(1) + b"\r\n") * 30,
    ],
    ids=["unfinished", "finished", "trailers", "pipelined"],
)
async def test_no_connection_can_hold_much_in_headers(served, request_bytes):
    server, send = served
    reader, _ = await send(request_bytes)
    assert b" 200 " not in await until_closed(reader)
    await until(lambda: not server.arriving_header_bytes)


async def test_unfinished_headers_are_bounded_in_all_and_whole_requests_still_pass(served, monkeypatch):
    monkeypatch.setattr(connections, "ARRIVING_HEADER_BYTES_MAX", 100_000)
    server, send = served
    holders = [await send(START + headers(3)) for _ in range(4)]
    await until(lambda: server.arriving_header_bytes > 96_000)
    reader, _ = await send(START + headers(3))
    assert (await until_closed(reader)).startswith(b"HTTP/1.1 503")

    large = START + headers(3) + b"Content-Length: 500000\r\nConnection: close\r\n\r\n" + bytes(500_000)
    reader, _ = await send(large)
    assert (await until_closed(reader)).endswith(b"\r\n\r\n500000")
    for _, writer in holders:
        writer.close()
    await until(lambda: not server.arriving_header_bytes)


@pytest.mark.parametrize("chunked", [False, True])
async def test_a_large_body_that_backs_up_is_not_taken_for_headers(served, chunked):
    _, send = served
    piece = bytes(1000)
    if chunked:
        rest = b"Transfer-Encoding: chunked\r\n\r\n" + (b"3e8\r\n" + piece + b"\r\n") * 9000 + b"0\r\n\r\n"
    else:
        rest = b"Content-Length: 9000000\r\n\r\n" + piece * 9000
    reader, _ = await send(START + b"Connection: close\r\n" + rest)
    assert (await until_closed(reader)).endswith(b"\r\n\r\n9000000")


def test_sigterm_answers_a_request_whose_body_is_still_arriving(embedded):
    embedded.init(LIVE)
    key = embedded.key()
    with embedded.serve("--no-fold") as server, contextlib.ExitStack() as stack:
        address, clients = urlsplit(server.url), []
        for path in ("/v1/votes", "/v1/votes/batch", "/nowhere"):
            clients.append(
                stack.enter_context(socket.create_connection((address.hostname, address.port), 60))
            )
            head = f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\nContent-Length: 99"
            clients[-1].sendall(head.encode() + b"\r\n\r\n{")
        assert call(server.url, "/v1/votes", vote("v"), key).status == 201
        server.process.terminate()
        assert [client.recv(12)[-3:] for client in clients] == [b"503", b"503", b"404"]
        assert server.process.wait(60) == 0
    assert '"level":"error"' not in server.log.read_text()
