"""Times ingest beside its peers on loopback, in turns, each from an empty store, and prints the ratios.

Needs wrk, redis-server and postgresql. Exits 1 if a ratio is under its target.
"""

import argparse
import contextlib
import random
import statistics
import sys
from typing import NamedTuple

from ballotbox.election.places import Place
from benchmarks import wrk
from benchmarks.ballots import TWENTY_CONTESTS, LongElection
from benchmarks.servers import ELECTION, cpu_seconds, peer, wait_for_fold
from loadtest.geography import Geography
from loadtest.rig import scratch_rig
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.sheets import Source

_FOLD_LAG_ALLOWED_S = 2
_PLACES = 100_000


class Heat(NamedTuple):
    votes_per_request: int
    connections: int
    on_dynamodb: bool  # The emulator is the bottleneck there, so the figure is per gateway CPU-second.
    peers: tuple[str, ...]
    target: float
    long_ballots: LongElection | None = None


HEATS = {
    "single": Heat(1, 256, False, ("redis", "postgres", "grouped"), 1.2),
    "batch": Heat(1000, 8, False, ("redis", "postgres"), 2.3),
    "ballots": Heat(1000, 8, False, ("jsonb",), 2.5, TWENTY_CONTESTS),
    "dynamodb-single": Heat(1, 256, True, ("dynamodb",), 16),
    "dynamodb-batch": Heat(200, 4, True, ("dynamodb",), 45),
}


def run(name: str, heat: Heat, bodies: list[str], seconds: int) -> tuple[float, float]:
    """One runner's rate, and its p99 in milliseconds."""
    with contextlib.ExitStack() as stack:
        if name == "tallyroom":
            rig = stack.enter_context(scratch_rig("dynamodb" if heat.on_dynamodb else "embedded"))
            rig.init(heat.long_ballots.file() if heat.long_ballots else ELECTION)
            key, (url, process, _) = rig.key(), stack.enter_context(rig.serve())
        else:
            key, (url, process) = "none", stack.enter_context(peer(name))
        cpu_before, route = cpu_seconds(process), wrk.vote_route(heat.votes_per_request)
        outcome = wrk.post(url, route, ((key, body) for body in bodies), heat.connections, seconds)
        votes = outcome.requests * heat.votes_per_request
        lag = wait_for_fold(url, votes) if name == "tallyroom" else 0
        cpu, elapsed = cpu_seconds(process) - cpu_before, outcome.seconds + max(0, lag - _FOLD_LAG_ALLOWED_S)
        if name == "tallyroom":
            counted = rig.tally()["total"]
            if not votes <= counted <= votes + heat.connections * heat.votes_per_request:
                raise TallyroomError(f"Tallyroom answered for {votes} votes and counted {counted}")
        return votes / (cpu if heat.on_dynamodb else elapsed), outcome.p99_ms


def _places(zips: str | None) -> list[Place]:
    if zips is None:
        return Geography().sample(_PLACES, random.Random())
    with Source(zips, "utf-8-sig").sheet(columns := ["state", "city", "zip", "population"]) as sheet:
        read = sheet.reader(*columns)
        rows = [tuple(read(cells)) for _, cells in sheet.rows()]
    return random.choices([Place(*row[:3]) for row in rows], [int(row[3]) for row in rows], k=_PLACES)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heats", nargs="*", metavar="HEAT", help=f"any of {', '.join(HEATS)}; default: all")
    parser.add_argument("--seconds", type=int, default=15)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--zips", metavar="FILE", help="zip,state,city,population; default: made-up towns")
    args = parser.parse_args()
    if unknown := set(args.heats) - HEATS.keys():
        parser.error(f"there is no heat {min(unknown)}")
    short = False
    for title in args.heats or HEATS:
        heat = HEATS[title]
        bodies = wrk.vote_bodies(_places(args.zips), heat.votes_per_request, election=heat.long_ballots)
        runners = [*(["empty"] if title == "single" else []), *heat.peers, "tallyroom"]
        rounds = [
            {name: run(name, heat, bodies, args.seconds) for name in runners} for _ in range(args.rounds)
        ]
        rates = {name: statistics.median(results[name][0] for results in rounds) for name in runners}
        for name in runners:
            p99 = statistics.median(results[name][1] for results in rounds)
            unit = "votes/CPU-s" if heat.on_dynamodb else "votes/s"
            print(f"{title:16}{name:10}{rates[name]:10,.0f} {unit:12} p99 {p99:6.0f} ms")
        ratio = rates["tallyroom"] / max(rates[name] for name in heat.peers)
        print(f"{title:16}{ratio:.2f}x the fastest peer (target {heat.target}x)", flush=True)
        short |= ratio < heat.target
    return short


if __name__ == "__main__":
    sys.exit(main())
