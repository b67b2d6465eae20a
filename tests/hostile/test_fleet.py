"""The count is exact with every fault at once. HOSTILE_SEEDS=20 runs more histories."""

import contextlib
import dataclasses
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import long_ballots
from tests.helpers import election, eventually
from tests.hostile.fleet import COMMANDS, Fleet
from tests.hostile.ledger import Ledger
from tests.hostile.proxy import Faults
from tests.hostile.tables import scan
from tests.hostile.wire import key_of

CLIENTS = 12
# By seed, in turn: whether the ballot is long, and how many a voter may cast.
ELECTIONS = [(False, 1), (True, 1), (False, 20), (True, 20)]
_NO_CANDIDATE = ("undervote", "overvote", "write-in")
CHANCES = {
    "throttle": 0.02,
    "throttle_in_cancellation": 0.05,
    "error_before": 0.02,
    "error_after": 0.03,
    "lost_reply": 0.03,
    "damaged_reply": 0.01,
    "late_write": 0.06,
    "torn_commit": 0.5,
    "unprocessed_keys": 0.1,
    "short_page": 0.3,
    "empty_page": 0.4,
}
STORM = Faults(latency_s=(0.005, 0.05), partition_units_per_s=45, stale_read=1, **CHANCES)


def by_city(tally):
    return Counter(
        {
            (row["state"], row["city"], f"{row.get('contest', 'main')} {row['candidate']}"): row["votes"]
            for row in tally["rows"]
        }
    )


def places(ballots):
    return Counter(
        (ballot.vote["state"], ballot.vote["city"], mark)
        for ballot in ballots
        for mark in ballot.marks()
        if not mark.endswith(_NO_CANDIDATE)
    )


def most_ballots_of_a_voter(ballots):
    return max(Counter(ballot.vote["voter_id"] for ballot in ballots).values())


def keep_counting(rig, ledger):
    """Folds without the lease, beside its holder, and checks tallies while votes arrive."""
    while True:
        rig.run("fold", "--once")
        acknowledged = places(ledger.standing())
        counted = by_city(rig.tally("--by", "city"))
        assert acknowledged <= counted <= places(b for b in list(ledger.ballots) if b.may_stand)
        if ledger.stop.wait(1):
            return


def harms(fleet, proxy, dice):
    def outage():
        proxy.faults = dataclasses.replace(STORM, outage=dice.choice(["reset", "hang", "error"]))
        eventually(lambda: proxy.injected["outage"])
        time.sleep(dice.uniform(0.1, 0.7))
        proxy.faults = STORM

    gateways = COMMANDS[:-1]
    chosen = [
        lambda: fleet.kill(dice.choice(gateways)),
        lambda: fleet.kill(dice.choice(COMMANDS)),
        lambda: fleet.kill_child(dice),
        lambda: fleet.pause(dice.choice(gateways), dice.uniform(0.2, 3)),
        lambda: fleet.pause(dice.choice(COMMANDS), dice.uniform(0.2, 1)),
        outage,
    ]
    return dice.sample(chosen, len(chosen))


@pytest.mark.parametrize("seed", range(int(os.environ.get("HOSTILE_SEEDS", "3"))))
def test_the_clients_ledger_equals_the_tally_and_the_recount(hostile, proxy, dynamodb_endpoint, seed):
    dice = random.Random(seed)
    is_long, allowed = ELECTIONS[seed % len(ELECTIONS)]
    settings = f"votes_per_voter = {allowed}"
    hostile.init(f'name = "Long"\n{settings}\n{long_ballots.CONTESTS}' if is_long else election(settings))
    key = hostile.key()
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(CLIENTS + 2) as pool:
        fleet = Fleet(hostile, stack)
        ledger = Ledger(seed, key, fleet.addresses, is_long, allowed)
        proxy.faults = STORM
        jobs = [pool.submit(ledger.run_client) for _ in range(CLIENTS)]
        jobs.append(pool.submit(keep_counting, hostile, ledger))

        def wait_for(condition):
            eventually(lambda: any(job.done() and job.result() for job in jobs) or condition())

        try:
            for harm in harms(fleet, proxy, dice):
                enough = len(ledger.standing()) + 30
                wait_for(lambda enough=enough: len(ledger.standing()) >= enough)
                harm()
            wait_for(lambda: set(proxy.injected) >= {*CHANCES, "conflict", "hot_key", "outage"})
            wait_for(lambda: proxy.meter.calls["counters"])
            wait_for(lambda: most_ballots_of_a_voter(ledger.standing()) >= allowed)
            # This gateway wakes during the close or after it, with commits under way.
            paused = pool.submit(fleet.pause, dice.choice(COMMANDS[:-1]), dice.uniform(0.5, 3))
            hostile.run("close")
            at_close = hostile.tally("--by", "city")
            paused.result()
            wait_for(lambda: ledger.answers()["closed"])
        finally:
            ledger.stop.set()
        for job in jobs:
            job.result()
        eventually(lambda: not proxy.late_writes_pending)
        ledger.settle()
        assert "Traceback" not in fleet.log()

    ledger.check_answers_agree()
    standing = ledger.standing()
    assert by_city(at_close) == places(standing)
    assert long_ballots.marks_in(at_close["contests"]) == Counter(m for b in standing for m in b.marks())
    if is_long:
        rounds = [one["candidates"] for one in at_close["contests"]["mayor"]["rounds"]]
        assert rounds == [long_ballots.round_among(one, [b.filled for b in standing]) for one in rounds] != []
    assert most_ballots_of_a_voter(standing) == allowed
    assert f"Recounted {len(standing):,} " in hostile.run("audit")

    items = [key_of(item) for item in scan(dynamodb_endpoint, hostile)]
    stored = [(*pk.split("#")[:3], sk.split("#")[1]) for pk, sk in items if sk.startswith("zip#")]
    assert sorted(stored) == sorted(
        (b.lead, b.vote["state"], b.vote["city"].lower(), b.vote["zip"]) for b in standing
    )
    assert sum(sk.startswith("voter") for _, sk in items) == len(standing)

    assert set(ledger.answers()) == {"accepted", "already_voted", "closed", "unknown"}
    assert fleet.harm == {"kill": 2, "kill_child": 1, "pause": 3}
    assert proxy.weak_reads == 0
    print(f"seed {seed}: {len(standing)} votes, {dict(ledger.answers())}, {dict(proxy.injected)}")
