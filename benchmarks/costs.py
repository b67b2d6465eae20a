"""CPU time for each vote in a gateway and in the fold, on DynamoDB: `python -m benchmarks.costs`.

It prints the measured constants of loadtest/plan.py. Only the process in question is timed, so the
emulator's own slowness does not count. Nor does TLS, which the emulator does not use.
"""

import asyncio
import itertools
import os
import random
import subprocess
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import aiohttp
import msgspec
import psutil
import uvloop

from ballotbox.election.layout import Lead
from ballotbox.engines.dynamodb.table import DynamoTable
from ballotbox.engines.table import Kind
from ballotbox.location import Location
from ballotbox.records import journal
from ballotbox.records.epochs import last_done_epoch
from ballotbox.records.polls import change_polls, read_polls
from ballotbox.records.votes import Destination, Label
from ballotbox.store import Store
from benchmarks.servers import ELECTION
from loadtest.rig import TALLYROOM, Rig, running, scratch_rig
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.tasks import chunks, fan_out

_PLACES = [(("NY", "TX", "CA", "OH")[number % 4], f"Town {number}") for number in range(5000)]
_CHOICES = [(candidate, *place) for place in _PLACES for candidate in ("alice", "bob")]
_SINGLE_VOTES, _CONNECTIONS = 20_000, 200  # Enough connections to fill the commits, as at a peak.
_BATCHED_VOTES, _BATCH_SIZE = 40_000, 1000
_JOURNALLED_VOTES, _FEW_COUNTERS = 300_000, 1000
_ENTRIES_PER_LANE = 150  # What a busy lane gathers between two folds.
_FOLD_WAIT_S = 300


async def _cpu_us(process: psutil.Process, work: Callable[[], Awaitable[object]]) -> float:
    before = process.cpu_times()
    await work()
    after = process.cpu_times()
    return (after.user + after.system - before.user - before.system) * 1e6


def _votes() -> Iterator[dict[str, str]]:
    for number, (candidate, state, city) in enumerate(itertools.cycle(_CHOICES)):
        place = {"state": state, "city": city, "zip": "10001"}
        yield {"voter_id": f"voter-{number}", "candidate": candidate, "request_id": f"{number:032x}", **place}


async def _gateway_costs(rig: Rig) -> dict[str, float]:
    votes, headers = _votes(), {"Authorization": f"Bearer {rig.key()}"}
    with rig.serve("--no-fold") as server:
        gateway, connector = psutil.Process(server.process.pid), aiohttp.TCPConnector(limit=_CONNECTIONS)
        async with aiohttp.ClientSession(server.url, connector=connector, headers=headers) as session:

            async def post(body: dict[str, Any]) -> None:
                path, wanted = ("/v1/votes/batch", 200) if "votes" in body else ("/v1/votes", 201)
                async with session.post(path, data=msgspec.json.encode(body)) as response:
                    answer = await response.json()
                if response.status != wanted or answer.get("accepted", _BATCH_SIZE) != _BATCH_SIZE:
                    raise TallyroomError(f"the gateway did not take every vote (HTTP {response.status})")

            async def batched(count: int) -> float:
                bodies = [
                    {"votes": list(itertools.islice(votes, _BATCH_SIZE))} for _ in range(count // _BATCH_SIZE)
                ]
                return await _cpu_us(gateway, lambda: fan_out(post, bodies, 1)) / count

            await batched(len(_CHOICES))  # A gateway checks each spelling of a place only once.
            singles = list(itertools.islice(votes, _SINGLE_VOTES))
            single_us = await _cpu_us(gateway, lambda: fan_out(post, singles, _CONNECTIONS)) / len(singles)
            return {
                "GATEWAY_US_PER_SINGLE_VOTE": single_us,
                "GATEWAY_US_PER_BATCHED_VOTE": await batched(_BATCHED_VOTES),
            }


async def _epoch_cost(store: Store, folder: psutil.Process, labels: list[Label]) -> float:
    """Journals the votes in lanes that the election does not list yet, so that one epoch gets them all."""
    first_lane, total = (await read_polls(store)).lanes, (await last_done_epoch(store)).ballots + len(labels)
    commits = chunks(labels, DynamoTable.traits.votes_per_commit)
    lanes = first_lane + len(chunks(commits, _ENTRIES_PER_LANE))

    async def write(number: int) -> None:
        lane, slot = divmod(number, _ENTRIES_PER_LANE)
        entry = journal.entry_value(journal.new_nonce("bench", number), list(commits[number]))
        await store.swap(journal.entry_key(journal.Slot(first_lane + lane, slot)), None, entry, Kind.ENTRY)

    async def fold() -> None:
        await change_polls(store, lambda polls: msgspec.structs.replace(polls, lanes=lanes))
        async with asyncio.timeout(_FOLD_WAIT_S):
            while (await last_done_epoch(store)).ballots < total:
                await asyncio.sleep(0.2)

    await fan_out(write, range(len(commits)), store.traits.calls_in_flight)
    return await _cpu_us(folder, fold)


async def _fold_costs(rig: Rig) -> dict[str, float]:
    """Solves for both costs from two epochs: one with a vote for each counter, and one with many."""
    labels = [Destination(Lead(name), state, city).label for name, state, city in _CHOICES]
    crowded = random.Random(1).choices(labels[:_FEW_COUNTERS], k=_JOURNALLED_VOTES)
    os.environ.clear()  # So that boto finds the emulator, and nothing of the caller's.
    os.environ.update(rig.env)
    with running([*TALLYROOM, "fold"], env=rig.env, stderr=subprocess.DEVNULL) as process:
        folder = psutil.Process(process.pid)
        async with Location(rig.env["TALLYROOM_STORE"]).open() as (store, _):
            await _epoch_cost(store, folder, labels)  # A city's first epoch also lists it in the directory.
            both_us = await _epoch_cost(store, folder, labels) / len(labels)
            crowded_us = await _epoch_cost(store, folder, crowded)
    vote_us = (crowded_us - _FEW_COUNTERS * both_us) / (len(crowded) - _FEW_COUNTERS)
    return {"FOLD_US_PER_VOTE": vote_us, "FOLD_US_PER_COUNTER": both_us - vote_us}


def main() -> None:
    for measure in (_gateway_costs, _fold_costs):
        with scratch_rig("dynamodb") as rig:
            rig.init(ELECTION)
            for name, microseconds in uvloop.run(measure(rig)).items():
                print(f"{name} = {float(f'{microseconds:.2g}')}", flush=True)


if __name__ == "__main__":
    main()
