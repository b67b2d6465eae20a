"""Reading the board with 28,000 cities: at rest, beside ingest, and by a thousand streams."""

import asyncio
import random
import re
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiohttp
import uvloop
from aiohttp import web

from benchmarks import wrk
from benchmarks.servers import fetch, listening, wait_for_fold
from loadtest.geography import ELECTORS, Geography
from loadtest.results import election_file
from loadtest.rig import free_port, scratch_rig

_SECONDS = 5
_ROUNDS = 3
_STREAMS = 1000
_SAMPLES = 10
_SENDERS = 8
_BATCH = 1000
# `other` only ever gets the marked votes, so its count says when one has reached a stream.
_ELECTION = election_file("Board", {"Alice": "", "Bob": "", "Other": ""}, ELECTORS)
_MARKED = re.compile(rb'"other":([0-9]+)')


def reading() -> Iterator[tuple[str, str]]:
    geography = Geography()
    with scratch_rig("embedded") as rig:
        rig.init(_ELECTION)
        key = rig.key()

        def ingest(url: str, seconds: int, pause_ms: int) -> float:
            places = (geography.places + geography.sample(100_000, random.Random()))[:100_000]
            requests = [(key, body) for body in wrk.vote_bodies(places, _BATCH)]
            return wrk.post(url, "/v1/votes/batch", requests, _SENDERS, seconds, pause_ms).rate * _BATCH

        with rig.serve() as (url, _, _), ThreadPoolExecutor() as background:
            peak = ingest(url, _SECONDS, 0)
            wait_for_fold(url, rig.tally()["total"])
            (constant := rig.folder / "board.json").write_bytes(fetch(f"{url}/v1/results"))
            with listening([sys.executable, "-m", __name__, port := free_port(), constant], port):
                urls = f"{url}/v1/results", f"http://127.0.0.1:{port}/v1/results"
                rounds = [[wrk.get(address, 64, _SECONDS).rate for address in urls] for _ in range(_ROUNDS)]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            yield f"GET /v1/results, {constant.stat().st_size:,} bytes", f"{ours:,.0f}/s"
            yield "a handler that returns the same bytes", f"{theirs:,.0f}/s, so {ours / theirs:.0%}"

            # Each sender waits for its answer too, which takes about a quarter of the time.
            pause_ms = round(0.75 * 1000 * _SENDERS * _BATCH / (peak / 2))
            load = background.submit(ingest, url, 45, pause_ms)
            time.sleep(2)
            reads = wrk.get(f"{url}/v1/results", 4, 2 * _SECONDS, pause_ms=5)
            delays = uvloop.run(_delays_to_streams(url, key))
            if load.done():
                raise RuntimeError("the load ended before the measurements did")
            yield "beside ingest at", f"{load.result():,.0f} votes/s, {load.result() / peak:.0%} of its peak"
            yield "  a read", f"p95 {reads.p95_ms:.1f} ms"
            yield f"  from acknowledgement to all of {_STREAMS:,} streams", (
                f"median {statistics.median(delays):.2f} s, worst {max(delays):.2f} s"
            )  # fmt: skip


async def _delays_to_streams(url: str, key: str) -> list[float]:
    seen, everyone = [-1] * _STREAMS, asyncio.Event()
    wanted, behind = 0, _STREAMS

    async def follow(number: int) -> None:
        nonlocal behind
        async with session.get("/v1/results/stream") as stream:
            async for line in stream.content:
                if match := _MARKED.search(line):
                    before, seen[number] = seen[number], int(match[1])
                    behind -= before < wanted <= seen[number]
                    if not behind:
                        everyone.set()

    async with aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0)) as session:
        readers, delays = [asyncio.create_task(follow(number)) for number in range(_STREAMS)], []
        await asyncio.wait_for(everyone.wait(), 60)
        for _ in range(_SAMPLES):
            await asyncio.sleep(random.random())
            wanted, behind = wanted + 1, _STREAMS
            everyone.clear()
            vote = {
                "voter_id": f"marked {wanted}",
                "candidate": "other",
                "state": "NY",
                "city": "X",
                "zip": "10001",
            }
            async with session.post(
                "/v1/votes", json=vote, headers={"Authorization": f"Bearer {key}"}
            ) as answer:
                answer.raise_for_status()
            began = time.monotonic()
            await asyncio.wait_for(everyone.wait(), 60)
            delays.append(time.monotonic() - began)
        for reader in readers:
            reader.cancel()
    return delays


def _serve_constant(port: int, body: bytes) -> None:
    async def results(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type="application/json")

    app = web.Application()
    app.add_routes([web.get("/v1/results", results)])
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, loop=uvloop.new_event_loop())


if __name__ == "__main__":
    _serve_constant(int(sys.argv[1]), Path(sys.argv[2]).read_bytes())
