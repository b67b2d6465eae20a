"""Long ballots through every interface: with 20 contests, and with 1,000 of which each voter has 20."""

import csv
import random
import time
from collections.abc import Iterator
from typing import Any

import msgspec
import uvloop

from benchmarks import wrk
from benchmarks.ballots import THOUSAND_CONTESTS, TWENTY_CONTESTS, LongElection
from benchmarks.commands import timed
from benchmarks.pages import first_paint_ms
from benchmarks.servers import fetch, wait_for_fold
from loadtest.geography import Geography
from loadtest.rig import Rig, scratch_rig
from tallyroom import Client

_SECONDS = 6
_SIZES = 2000, 200_000


async def _cast_many(url: str, key: str, votes: list[dict[str, Any]]) -> None:
    async with Client(url, key) as client:
        await client.cast_many(votes)


def _over_http(election: LongElection, geography: Geography) -> Iterator[tuple[str, str]]:
    places = geography.sample(100_000, random.Random())
    with scratch_rig("embedded") as rig:
        rig.init(election.file())
        key, stored = rig.key(), 0
        with rig.serve() as server:
            for title, size, connections in ("single votes", 1, 256), ("batches of 1,000", 1000, 8):
                requests = ((key, body) for body in wrk.vote_bodies(places, size, election=election))
                outcome = wrk.post(server.url, wrk.vote_route(size), requests, connections, _SECONDS)
                lag_s = wait_for_fold(server.url, stored := stored + outcome.requests * size)
                rate = f"{outcome.rate * size:,.0f} a second"
                yield title, f"{rate}, p99 {outcome.p99_ms:.0f} ms, board {lag_s:.1f} s behind"
            votes, began = msgspec.to_builtins(list(election.votes(places))), time.monotonic()
            uvloop.run(_cast_many(server.url, key, votes))
            yield "Client.cast_many", f"{len(votes) / (time.monotonic() - began):,.0f} a second"
            wait_for_fold(server.url, stored + len(votes))
            size_kb = len(fetch(f"{server.url}/v1/results")) / 1000
            yield (
                f"GET /v1/results, {size_kb:.0f} KB",
                f"{wrk.get(f'{server.url}/v1/results', 16, 2).rate:,.0f} a second",
            )
            began = time.monotonic()
            fetch(f"{server.url}/v1/results/CA?contest=contest-3")
            yield "the first reader of California's towns", f"{time.monotonic() - began:.2f} s"
            roll = "voter_id,state,city,zip,districts\nreader,CA,Elmford,90001,ward-1\n"
            link = rig.run("tokens", "-", "--base-url", server.url, input=roll).split(",")[-1].strip()
            results_ms, ballot_ms = first_paint_ms((server.url, "contest-3"), (link, "name-0-0"))
            yield "first paint: results page, ballot page", f"{results_ms:.0f} ms, {ballot_ms:.0f} ms"


def _write_ballots(rig: Rig, election: LongElection, geography: Geography, count: int) -> None:
    fields = ["voter_id", "state", "city", "zip", "districts", *election.contests()]
    with (rig.folder / "ballots.csv").open("w", newline="") as file:
        (writer := csv.DictWriter(file, fields)).writeheader()
        for vote in election.votes(geography.sample(count, random.Random())):
            given = vote.voter_id, vote.region, vote.locality, vote.zip, ";".join(vote.districts or [])
            writer.writerow(dict(zip(fields, given, strict=False)) | (vote.choices or {}))


def _commands(election: LongElection, geography: Geography, count: int) -> Iterator[tuple[str, str]]:
    with scratch_rig("embedded") as rig:
        rig.init(election.file())
        _write_ballots(rig, election, geography, count)
        for command in (
            "import ballots.csv",
            "tally",
            "tally --by city --format csv",
            "close",
            "audit",
            "export",
        ):
            seconds, mib = timed(rig, *command.split())
            yield f"{count:,} ballots: {command}", f"{seconds:.2f} s, {mib:.0f} MiB"


def long_ballots() -> Iterator[tuple[str, str]]:
    geography = Geography()
    for election in TWENTY_CONTESTS, THOUSAND_CONTESTS:
        yield f"{len(election.contests()):,} contests", ""
        yield from _over_http(election, geography)
        for count in _SIZES:
            yield from _commands(election, geography, count)
