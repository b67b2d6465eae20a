"""Random histories of gateways, folders, readers and closers on a faulty table."""

import asyncio
import os
import subprocess
import sys
from collections import Counter

import pytest

from ballotbox.records.polls import read_polls
from tallyroom_kit.tasks import together
from tests.helpers import ROOT
from tests.simulation.history import run_history
from tests.simulation.scenarios import play
from tests.simulation.world import Gateway

HISTORIES = int(os.environ.get("SIMULATION_HISTORIES", "320"))
SHARES = 8
# The least that 100 histories must do: well under what they do on average.
EVENTS_MIN = {
    "accepted": 400,
    "resent": 90,
    "already_voted": 250,
    "closed": 200,
    "unknown": 150,
    "tally": 150,
    "count by ZIP": 50,
    "caught-up epoch": 20,
    "provisional audit": 20,
    "final audit": 100,
    "rebuild": 20,
    "vote in a shard": 15,
    "gateway crashed": 35,
    "folder crashed": 50,
    "closer crashed": 12,
    "conflict": 60,
    "throttle": 60,
    "slot taken": 90,
    "error before": 300,
    "error after": 180,
    "error late": 150,
    "commit landed late": 2,
    "commit sent twice": 5,
    "transaction shown in part": 100,
    "query passed an item by": 2,
    "unprocessed keys": 450,
    "short page": 230,
    "empty page": 100,
    "long pause": 100,
    "lost race for epochs": 40,
    "addition repeated": 130,
    "later ballot": 80,
    "changed": 25,
    "marks written again": 10,
    "lost race for totals": 25,
    "later page of the board": 250,
    "later round": 15,
}


@pytest.mark.parametrize("share", range(SHARES))
def test_every_history_keeps_the_promises(share):
    for seed in range(HISTORIES * share // SHARES, HISTORIES * (share + 1) // SHARES):
        run_history(seed)


def test_histories_meet_every_fault_and_still_make_progress():
    events = sum((run_history(seed).events() for seed in range(100)), Counter())
    assert not {name: events[name] for name, least in EVENTS_MIN.items() if events[name] < least}


def test_a_seed_gives_the_same_history_in_any_process():
    def printed(hash_seed, seeds):
        command = [sys.executable, "-m", "tests.simulation.history", *map(str, seeds)]
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(command, cwd=ROOT, env=env, text=True).splitlines()

    forwards = printed("1", range(20))
    assert forwards == printed("2", reversed(range(20)))[::-1]
    assert len({line.split()[1] for line in forwards}) == 20


def test_lanes_stay_bounded_over_restarts():
    fleet = 4

    async def restart_again_and_again(world):
        for _ in range(40):
            gateway = Gateway(world)
            for _ in range(3):
                assert await gateway.send(world.paper()) == ["accepted"]
                await asyncio.sleep(world.dice.uniform(0, 2))

    async def script(world):
        await together(*(restart_again_and_again(world) for _ in range(fleet)))
        assert 1 < (await read_polls(world.store())).lanes <= 3 * fleet

    play(script)
