"""Faults that other systems shipped. Each test names the public report."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from aggregator.counting.fold import Folder
from aggregator.counting.tally import tally
from ballotbox.records.counters import Counted
from ballotbox.store import Store
from tallyroom_kit.errors import Unavailable
from tallyroom_kit.tasks import cancel
from tests.helpers import call, eventually, open_store, vote, votes
from tests.hostile.local import cast, create, gateways, prepared
from tests.hostile.proxy import Faults
from tests.hostile.tables import scan


def in_many_cities(count, candidate):
    return [vote(f"{candidate}-{n}", candidate, city=f"Town {n}") for n in range(count)]


@pytest.fixture
def folded(hostile):
    """Alice 150 and Bob 100, each vote in a counter of its own."""

    async def fill():
        await create(hostile)
        async with gateways(hostile) as [intake], open_store(hostile) as (store, election):
            await cast(intake, in_many_cities(150, "alice") + in_many_cities(100, "bob"))
            await Folder(store, election).catch_up()

    asyncio.run(fill())
    return hostile


def test_a_retry_after_a_lost_reply_is_accepted(hostile, proxy):
    """aws/aws-sdk-java#2667: the retry fails its own condition."""
    key, faults = prepared(hostile), ["lost_reply", "error_after", "damaged_reply"]
    with hostile.serve("--no-fold") as server:
        for fault in faults:
            proxy.once(fault, "commit")
            answer = call(server.url, "/v1/votes", vote(f"v-002-{fault}"), key)
            assert (answer.status, answer.json["status"], proxy.injected[fault]) == (201, "accepted", 1)
            assert call(server.url, "/v1/votes", vote(f"v-002-{fault}"), key).status == 409
    assert hostile.tally()["total"] == len(faults)


async def test_a_counter_update_that_is_applied_and_times_out_counts_once(hostile, proxy, dynamodb_endpoint):
    """numberoverzero/bloop#136: a retried ADD."""
    await create(hostile)
    async with gateways(hostile) as [intake], open_store(hostile) as (store, election):
        await cast(intake, votes(10))
        store.table.client.call = partial(store.table.client.call, timeout_s=1)
        proxy.once("silence", "counters")
        proxy.once("silence", "counters")
        folding = asyncio.create_task(Folder(store, election).fold())
        await asyncio.to_thread(eventually, lambda: proxy.injected["silence"] == 2)
        await cancel([folding])  # It has timed out, sent the update again, and now dies.
    assert "Folded 10 votes" in hostile.run("fold", "--once")
    with hostile.serve("--no-fold") as server:
        assert call(server.url, "/v1/results").json["candidates"]["alice"] == 10
    counters = [item["voteCount"]["N"] for item in scan(dynamodb_endpoint, hostile) if "voteCount" in item]
    assert counters == ["10"]
    assert hostile.tally()["total"] == 10
    assert "Recounted 10 votes" in hostile.run("audit")


def test_unprocessed_keys_are_read_again(folded, proxy):
    """boto/boto#2214: they were ignored."""
    proxy.faults = Faults(unprocessed_keys=0.3)
    assert folded.tally()["candidates"] == {"alice": 150, "bob": 100, "carol": 0}
    assert proxy.injected["unprocessed_keys"] > 50


@pytest.mark.parametrize(
    "faults",
    [
        Faults(unread_partition="bob#NY#town 7"),
        Faults(outage="error", only=frozenset({"query"})),
        Faults(outage="reset", only=frozenset({"get"})),
    ],
    ids=["one counter", "queries", "batch reads"],
)
async def test_a_tally_that_cannot_read_everything_fails(folded, proxy, faults):
    async with open_store(folded) as (store, election):
        proxy.faults = faults
        with pytest.raises(Unavailable):
            await tally(Store(store.table, patience_s=0.3), election, verify=False)
        proxy.faults = Faults()
        assert (await tally(store, election)).by_region() == {"NY": Counted(250, {0: [0, 0, 0, 150, 100, 0]})}


def test_close_on_a_slow_table_counts_exactly_the_acknowledged_votes(hostile, proxy):
    """benadida/helios-server#441: the tally ran with votes still queued."""
    key = prepared(hostile)

    def send(ballot):
        while (status := call(server.url, "/v1/votes", ballot | {"request_id": "r"}, key).status) == 503:
            time.sleep(0.2)
        return status

    with hostile.serve("--no-fold") as server, ThreadPoolExecutor(100) as pool:
        proxy.faults = Faults(latency_s=(0.02, 0.08))
        early = list(pool.map(send, votes(40)))
        proxy.faults.stalled = frozenset({"commit"})
        late = pool.map(send, votes(60, "bob"))
        try:
            eventually(lambda: proxy.stalled_calls)
            hostile.run("close")
            final = hostile.tally()
        finally:
            proxy.faults = Faults()
        assert set(early) <= {200, 201} and set(late) == {403}
    eventually(lambda: not proxy.stalled_calls)
    assert final["candidates"] == {"alice": 40, "bob": 0, "carol": 0}
    assert "Recounted 40 votes" in hostile.run("audit")
