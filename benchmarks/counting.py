"""The tally beside its peers, and how tally, fold and ingest change as a store grows."""

import asyncio
import gc
import io
import os
import random
import signal
import statistics
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

import aioboto3
import asyncpg
import uvloop
from aiobotocore.config import AioConfig

from aggregator.counting.fold import Folder
from aggregator.counting.tally import tally
from ballotbox.election.layout import Lead
from ballotbox.election.places import Place
from ballotbox.location import Location
from ballotbox.records.election import Election
from ballotbox.records.votes import Destination
from ballotbox.store import Store
from benchmarks import wrk
from benchmarks.commands import timed
from benchmarks.servers import ELECTION, backend, fetch, resident_mib, wait_for_fold
from loadtest.geography import Geography
from loadtest.rig import Rig, Server, scratch_rig
from tallyroom.cli.main import GC_THRESHOLD
from tallyroom_kit.tasks import chunks

_RUNS = 5
_MILLION = 1_000_000
_WINDOW_S = 6
_NATIONAL_VOTES = 155 * _MILLION
_NATIONAL_WINDOW_S = 20


def stopwatch(
    rig: Rig, work: Callable[[Store, Election], Awaitable[object]], runs: int = _RUNS
) -> tuple[float, float]:
    """Median seconds on the clock and of CPU, without the time to start and to open the store."""
    walls, cpus = [], []

    async def measure() -> None:
        async with Location(rig.env["TALLYROOM_STORE"]).open() as (store, election):
            for _ in range(runs):
                wall, cpu = time.perf_counter(), time.process_time()
                await work(store, election)
                walls.append(time.perf_counter() - wall)
                cpus.append(time.process_time() - cpu)

    usual = gc.get_threshold()
    gc.set_threshold(GC_THRESHOLD)  # As in a command.
    try:
        with mock.patch.dict(os.environ, rig.env, clear=True):  # Dummy keys and the emulator's address.
            uvloop.run(measure())
    finally:
        gc.set_threshold(*usual)
    return statistics.median(walls), statistics.median(cpus)


async def _fold(store: Store, election: Election) -> None:
    await Folder(store, election).catch_up()


def _fill_every_counter(rig: Rig, places: list[Place]) -> None:
    rows = [
        f"{name}-{n},{name},{p.region},{p.locality},{p.zip}\n"
        for n, p in enumerate(places)
        for name in ("alice", "bob")
    ]
    rig.run("import", "-", input="voter_id,candidate,state,city,zip\n" + "".join(rows))


class _Filler:
    def __init__(self, rig: Rig, server: Server, geography: Geography) -> None:
        self._rig, self._server, self._geography, self._key = rig, server, geography, rig.key()
        self.stored = self._rig.tally()["total"]
        self.most_mib = 0.0

    def load(self, seconds: int) -> float:
        """Votes a second."""
        bodies = wrk.vote_bodies(self._geography.sample(100_000, random.Random()), 1000)
        with ThreadPoolExecutor() as pool:
            job = pool.submit(
                wrk.post, self._server.url, "/v1/votes/batch", [(self._key, b) for b in bodies], 8, seconds
            )
            while not job.done():
                self.most_mib = max(self.most_mib, resident_mib(self._server.process))
                time.sleep(0.25)
        self.stored += job.result().requests * 1000
        return job.result().rate * 1000

    def fill_to(self, votes: int) -> None:
        while self.stored < votes:
            self.load(max(1, (votes - self.stored) // 500_000))

    def settle(self) -> None:
        self.stored = self._rig.tally()["total"]
        wait_for_fold(self._server.url, self.stored)


def growth() -> Iterator[tuple[str, str]]:
    geography = Geography()
    with scratch_rig("embedded") as rig:
        rig.init(ELECTION)
        _fill_every_counter(rig, geography.places)
        with rig.serve() as server:
            filler = _Filler(rig, server, geography)
            filler.fill_to(_MILLION)
            filler.settle()
            yield f"tally at {filler.stored:,} votes", f"{stopwatch(rig, tally)[0] * 1000:.0f} ms"
            filler.fill_to(2 * _MILLION)
            yield f"ingest from {filler.stored:,} votes", f"{(early := filler.load(_WINDOW_S)):,.0f} votes/s"
            filler.fill_to(10 * _MILLION)
            filler.settle()
            yield (
                f"tally at {filler.stored:,} votes",
                f"{(ours := stopwatch(rig, tally)[0]) * 1000:.0f} ms",
            )
            with backend("postgres") as port:
                theirs = uvloop.run(_group_by(port, rig.tally("--by", "city")["rows"]))
            yield (
                "PostgreSQL GROUP BY over the same votes",
                f"{theirs * 1000:.0f} ms, so {theirs / ours:.1f}x",
            )
            filler.fill_to(20 * _MILLION)
            start, late = filler.stored, filler.load(_WINDOW_S)
            yield (
                f"ingest from {start:,} votes",
                f"{late:,.0f} votes/s, {late / early:.0%} of the earlier rate",
            )
            yield "most memory, all processes", f"{filler.most_mib:.0f} MiB"
            filler.settle()
        size = sum(file.stat().st_size for file in (rig.folder / "store").rglob("*"))
        yield "on disk", f"{size / filler.stored:.0f} bytes a vote"
        for seconds in (1, 10):
            with rig.serve("--no-fold") as server:
                before, filler = filler.stored, _Filler(rig, server, geography)
                filler.load(seconds)
                yield (
                    f"fold of a backlog of {filler.stored - before:,} votes",
                    f"{stopwatch(rig, _fold, 1)[0]:.2f} s",
                )


def national() -> Iterator[tuple[str, str]]:
    """A presidential election's votes in one embedded store. It needs about 40 GB in TMPDIR."""
    geography = Geography()
    with scratch_rig("embedded") as rig:
        rig.init(ELECTION)
        key, vote = (
            rig.key(),
            b'{"voter_id":"last","candidate":"bob","state":"NY","city":"Troy","zip":"12180"}',
        )
        with rig.serve() as server:
            filler, rates = _Filler(rig, server, geography), []
            while filler.stored < _NATIONAL_VOTES:
                rates.append(filler.load(_NATIONAL_WINDOW_S))
            average = f"{statistics.mean(rates):,.0f} votes/s, and {rates[-1]:,.0f} at the end"
            yield f"ingest of {filler.stored:,} votes", average
            yield "most memory, all processes", f"{filler.most_mib:.0f} MiB"
            os.killpg(server.process.pid, signal.SIGKILL)
        began = time.monotonic()
        with rig.serve() as server:
            fetch(f"{server.url}/v1/votes", vote, key)
            yield "from kill -9 to the next vote", f"{time.monotonic() - began:.1f} s"
            filler = _Filler(rig, server, geography)
            yield "ingest just after that", f"{filler.load(_WINDOW_S):,.0f} votes/s"
            filler.settle()
        yield "tally, start-up included", f"{timed(rig, 'tally')[0]:.2f} s"
        yield "on disk", f"{sum(file.stat().st_size for file in rig.folder.rglob('*')) / 1e9:.1f} GB"


async def _group_by(port: int, rows: list[dict[str, Any]]) -> float:
    """On the race peer's table, vacuumed and warm, so that it may use its index or parallel workers."""
    connection = await asyncpg.connect(host="127.0.0.1", port=port, user="postgres")
    await connection.execute(
        'CREATE TABLE votes (voter_id text COLLATE "C", place text COLLATE "C", zip text COLLATE "C")'
    )
    places = [
        place for row in rows for place in [f"{row['candidate']}#{row['state']}#{row['city']}"] * row["votes"]
    ]
    random.shuffle(places)
    for some in chunks(places, _MILLION):
        lines = "".join(f"{random.getrandbits(64):x}\t{place}\t10001\n" for place in some)
        await connection.copy_to_table("votes", source=io.BytesIO(lines.encode()))
    for statement in (
        "CREATE INDEX ON votes (place, zip)",
        "VACUUM ANALYZE votes",
        "CHECKPOINT",
        "SET work_mem = '256MB'",
    ):
        await connection.execute(statement)
    times = []
    for _ in range(_RUNS):
        began = time.perf_counter()
        counted = await connection.fetch("SELECT place, count(*) FROM votes GROUP BY place")
        times.append(time.perf_counter() - began)
        if len(counted) != len(rows):
            raise RuntimeError("PostgreSQL counted other places")
    await connection.close()
    return statistics.median(times)


def on_dynamodb() -> Iterator[tuple[str, str]]:
    places = Geography().places
    with scratch_rig("dynamodb") as rig:
        rig.init(ELECTION)
        _fill_every_counter(rig, places)
        _, ours = stopwatch(rig, tally)
        counters: list[str] = [
            Destination(Lead(name), p.region, p.locality).partition
            for p in places
            for name in ("alice", "bob")
        ]
        with mock.patch.dict(os.environ, rig.env, clear=True):  # Dummy keys and the emulator's address.
            theirs = uvloop.run(
                _stock_tally(rig.env["TALLYROOM_STORE"].removeprefix("dynamodb://"), counters)
            )
    yield f"tally of {len(counters):,} counters", f"{ours:.2f} CPU-s"
    yield "concurrent BatchGetItem on stock aioboto3", f"{theirs:.2f} CPU-s, so {ours / theirs:.0%} of it"


async def _stock_tally(table: str, partitions: list[str]) -> float:
    """It is given the keys, which Tallyroom must first read from its directory."""
    slots, times = asyncio.Semaphore(16), []
    async with aioboto3.Session().client("dynamodb", config=AioConfig(max_pool_connections=16)) as client:

        async def read(some: Any) -> int:
            keys = [{"PK": {"S": partition}, "SK": {"S": "count"}} for partition in some]
            async with slots:
                reply = await client.batch_get_item(
                    RequestItems={table: {"Keys": keys, "ConsistentRead": True}}
                )
            return sum(int(item["voteCount"]["N"]) for item in reply["Responses"][table])

        for _ in range(_RUNS):
            began = time.process_time()
            total = sum(await asyncio.gather(*map(read, chunks(partitions, 100))))
            times.append(time.process_time() - began)
            if total != len(partitions):
                raise RuntimeError("the peer read other counters")
    return statistics.median(times)
