"""Votes over HTTP in every shape, each on a fresh store."""

import csv
import io
import random
from collections.abc import Iterator

from benchmarks import wrk
from benchmarks.commands import roll_lines
from benchmarks.servers import ELECTION, cpu_seconds, wait_for_fold
from loadtest.geography import Geography
from loadtest.rig import scratch_rig

_SECONDS = 8
_TOKENS = 400_000


def shapes() -> Iterator[tuple[str, str]]:
    geography = Geography()
    spread = geography.sample(200_000, random.Random())
    for engine, title, places, size, connections, new in (
        ("embedded", "a lone vote on an idle gateway", spread, 1, 1, True),
        ("embedded", "single votes", spread, 1, 256, True),
        ("embedded", "batches of 10", spread, 10, 64, True),
        ("embedded", "batches of 1,000", spread, 1000, 8, True),
        ("embedded", "batches of 10,000", spread, 10_000, 4, True),
        ("embedded", "batches of 1,000, all repeats", spread[:20_000], 1000, 8, False),
        (
            "embedded",
            "batches of 1,000, 28,000 cities evenly",
            (geography.places * 8)[:200_000],
            1000,
            8,
            True,
        ),
        ("embedded", "batches of 1,000, one city", spread[:1] * 100_000, 1000, 8, True),
        ("dynamodb", "a lone vote on an idle gateway", spread, 1, 1, True),
        ("dynamodb", "batches of 10", spread, 10, 64, True),
        ("dynamodb", "batches of 10,000", spread, 10_000, 1, True),
        ("dynamodb", "batches of 1,000, all repeats", spread[:1000], 1000, 2, False),
        ("dynamodb", "batches of 1,000, one city", spread[:1] * 100_000, 1000, 2, True),
    ):
        with scratch_rig(engine) as rig:
            rig.init(ELECTION)
            key, bodies = rig.key(), wrk.vote_bodies(random.sample(places, len(places)), size, new)
            with rig.serve() as server:
                lone, cpu = connections == size == 1, cpu_seconds(server.process)
                requests = ((key, body) for body in bodies)
                outcome = wrk.post(
                    server.url, wrk.vote_route(size), requests, connections, _SECONDS, 20 * lone
                )
                wait_for_fold(server.url, outcome.requests * size if new else len(places))
                cpu = cpu_seconds(server.process) - cpu
        rate = f"{outcome.rate * size:,.0f} votes/s"
        if engine == "dynamodb":
            rate = f"{outcome.requests * size / cpu:,.0f} votes/CPU-s"
        yield (
            f"{engine}: {title}",
            f"p50 {outcome.p50_ms:.1f} ms" if lone else f"{rate}, p99 {outcome.p99_ms:.0f} ms",
        )

    with scratch_rig("embedded") as rig:
        rig.init(ELECTION)
        rows = csv.DictReader(io.StringIO(rig.run("tokens", "-", input="".join(roll_lines(_TOKENS)))))
        requests = ((row["token"], f'{{"candidate":"bob","request_id":"{random.random()}"}}') for row in rows)
        with rig.serve() as server:
            outcome = wrk.post(server.url, "/v1/votes", requests, 256, _SECONDS)
    yield (
        "embedded: single votes with voter tokens",
        f"{outcome.rate:,.0f} votes/s, p99 {outcome.p99_ms:.0f} ms",
    )
