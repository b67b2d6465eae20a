"""A city that takes several times a partition's limit is spread with no setting."""

import asyncio
import itertools
import math
from collections import Counter

import pytest

from ingest.pipeline import shards
from tallyroom_kit.errors import Invalid
from tests.helpers import read_csv, vote
from tests.hostile.local import cast, create, gateways
from tests.hostile.proxy import Faults
from tests.hostile.tables import scan
from tests.hostile.wire import key_of
from tests.tallyroom.test_emulator import example

ROUNDS_MAX = 40


class Houston:
    """Sends rounds of votes, at most one a second, and remembers what it sent."""

    def __init__(self, proxy, intakes, votes_each):
        self.sent = []
        self.refusals = 0
        self._proxy, self._intakes, self._votes_each = proxy, intakes, votes_each
        self._numbers = itertools.count()

    async def round(self):
        """Returns how often the table throttled it."""
        before = self._proxy.injected["hot_key"]
        await asyncio.gather(asyncio.sleep(1), *map(self._send, self._intakes))
        return self._proxy.injected["hot_key"] - before

    async def _send(self, intake):
        numbers = itertools.islice(self._numbers, self._votes_each)
        votes = [
            vote(f"v-{n}", "alice", "TX", "Houston", f"{77000 + n % 10}", request_id="r") for n in numbers
        ]
        self.sent += votes
        while True:
            try:
                assert set(await cast(intake, votes)) == {"accepted"}
                return
            except Invalid:
                self.refusals += 1
                await asyncio.sleep(0.5)

    async def adapt(self):
        for _ in range(ROUNDS_MAX):
            if not await self.round():
                return
        pytest.fail("the table never stopped throttling")


def votes_by_shard(endpoint, rig):
    return Counter(pk for pk, sk in map(key_of, scan(endpoint, rig)) if sk.startswith("zip#"))


def check_every_reader_sees(rig, sent):
    zips = Counter(ballot["zip"] for ballot in sent)
    city = ["--state", "TX", "--city", "Houston"]
    assert rig.tally("--by", "city")["total"] == len(sent)
    assert rig.tally(*city, "--zips", "77003-77004")["total"] == zips["77003"] + zips["77004"]
    assert Counter(row["zip"] for row in read_csv(rig.run("votes", "--candidate", "alice", *city))) == zips
    assert f"Recounted {len(sent):,} votes" in rig.run("audit")


async def test_one_gateway_spreads_a_city_that_is_throttled(hostile, proxy, dynamodb_endpoint):
    await create(hostile)
    proxy.faults = Faults(partition_units_per_s=400, latency_s=(0.01, 0.03))
    async with gateways(hostile) as intakes:
        houston = Houston(proxy, intakes, votes_each=800)  # Four times the limit.
        await houston.adapt()
        await houston.round()
    assert houston.refusals == 0
    assert len(votes_by_shard(dynamodb_endpoint, hostile)) >= 4
    check_every_reader_sees(hostile, houston.sent)  # No fold has run: only the journal names the shards.
    hostile.run("close")
    by_zip = example(hostile, "votes", "alice", "TX", "Houston")
    assert by_zip == Counter(ballot["zip"] for ballot in houston.sent)


async def test_a_burst_that_the_table_takes_stays_under_the_plain_key(hostile, proxy, dynamodb_endpoint):
    await create(hostile)
    async with gateways(hostile) as intakes:
        houston = Houston(proxy, intakes, votes_each=600)
        for _ in range(3):
            await houston.round()
    assert votes_by_shard(dynamodb_endpoint, hostile) == {"alice#TX#houston": 1800}


@pytest.mark.parametrize("as_error", [0, 1], ids=["in a cancellation", "as an error"])
async def test_throttling_alone_teaches_many_quiet_gateways(
    hostile, proxy, dynamodb_endpoint, monkeypatch, as_error
):
    await create(hostile)
    # The fleet's estimated rate could otherwise do the teaching.
    monkeypatch.setattr(shards, "VOTES_PER_KEY", math.inf)
    proxy.faults = Faults(partition_units_per_s=60, hot_key_as_error=as_error, latency_s=(0.01, 0.03))
    async with gateways(hostile, 12) as intakes:
        houston = Houston(proxy, intakes, votes_each=10)  # Together, four times the limit.
        await houston.adapt()
        houston.refusals = 0
        await houston.round()
        await houston.round()
    assert proxy.injected["hot_key"] and houston.refusals == 0
    assert len(votes_by_shard(dynamodb_endpoint, hostile)) >= 4
    if as_error:
        hostile.run("close")  # Now the directory names the shards, and the counter shares the hottest one.
        check_every_reader_sees(hostile, houston.sent)


async def test_a_limit_of_the_whole_table_spreads_nothing(hostile, proxy, dynamodb_endpoint):
    await create(hostile)
    for _ in range(4):
        proxy.once("throttle", "commit")
    async with gateways(hostile) as intakes:
        await Houston(proxy, intakes, votes_each=8).round()
    assert proxy.injected["throttle"] == 4
    assert votes_by_shard(dynamodb_endpoint, hostile) == {"alice#TX#houston": 8}
