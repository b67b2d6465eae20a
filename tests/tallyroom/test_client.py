"""`tallyroom.Client`, the exact tally over HTTP, and the queue consumer that is built on them."""

import asyncio
import contextlib
import json
import runpy
import subprocess
import sys
from collections import Counter

import aioboto3
import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as LocalServer

from aggregator.counting.tally import tally
from ballotbox.api.messages import Vote
from loadtest.rig import Rig, emulator_settings
from tallyroom import Client, TallyroomError, Unanswered
from tallyroom.server import exact_tally
from tests.helpers import ROOT, call, election, eventually, open_store, read_csv, refusal

SHOW = election("votes_per_voter = 5", '[places]\nlocality = "town"')


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    rig = Rig.fresh(tmp_path_factory.mktemp("show"))
    rig.init(SHOW)
    key, reader = rig.key(), rig.key("--reader")
    with rig.serve() as server:
        yield rig, server.url, key, reader


def ballot(voter, town, candidate="alice", **more):
    return {"voter_id": voter, "candidate": candidate, "town": town, **more}


async def counted(show, town):
    async with Client(show[1], show[3]) as reader:
        return sum(row["votes"] for row in (await reader.tally(by="town"))["rows"] if row["town"] == town)


@contextlib.asynccontextmanager
async def relay(url, loses=lambda number: False, bytes_max=10 << 20):
    """Passes requests on, and may lose the answers to some. Yields its address and the bodies it passed."""
    passed = []

    async def handle(request):
        passed.append(body := await request.read())
        lost = loses(len(passed))
        headers = {"Authorization": request.headers["Authorization"]}
        async with session.request(
            request.method, url + request.path_qs, data=body, headers=headers
        ) as reply:
            return web.Response(status=502 if lost else reply.status, body=await reply.read())

    (app := web.Application(client_max_size=bytes_max)).router.add_route("*", "/{path:.*}", handle)
    async with aiohttp.ClientSession() as session, LocalServer(app, host="127.0.0.1") as server:
        yield str(server.make_url("/")), passed


def test_importing_the_package_loads_no_library_and_the_client_no_engine():
    script = (
        "import sys, tallyroom; assert not {'aiohttp', 'msgspec'} & set(sys.modules);"
        "tallyroom.Client; assert not {'numpy', 'rocksdict', 'aioboto3', 'jwt'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


async def test_each_vote_gets_its_own_answer_in_order(show):
    _, url, key, _ = show
    mine = ballot("order", "Order")
    async with Client(url, key) as client:
        first = await client.cast(mine)
        assert (first.status, first.remaining, mine) == ("accepted", 4, ballot("order", "Order"))
        assert call(url, f"/v1/receipts/{first.receipt}").status == 200
        bad = [ballot("b", "Order", "zed"), ballot("b", object()), ballot("\ud800", "Order"), {}]
        others = [ballot(f"order-{n}", "Order") for n in range(2500)]
        results = await client.cast_many(iter([*bad, *[mine] * 3, *others, *[mine] * 2]))
        assert await client.cast_many([]) == []
    assert [result.error for result in results[:4]] == ["unknown_candidate", *["invalid_field"] * 3]
    assert [result.status for result in results[4:]] == ["accepted"] * 2504 + ["already_voted"]
    assert await counted(show, "Order") == 2505


async def test_votes_cast_at_once_share_batches_and_lost_answers_count_nothing_twice(show):
    _, url, key, _ = show
    async with relay(url, lambda number: number <= 2) as (lossy, passed), Client(lossy, key) as client:
        results = await asyncio.gather(*(client.cast(ballot(f"lost-{n}", "Lost")) for n in range(300)))
    assert Counter((result.status, result.remaining) for result in results) == {("accepted", 4): 300}
    assert (len(passed), len(set(passed)), await counted(show, "Lost")) == (3, 1, 300)


async def test_votes_without_an_answer_come_back_ready_to_be_cast_again(show):
    _, url, key, _ = show
    async with relay(url, lambda _: True) as (lossy, _), Client(lossy, key, patience_s=0.05) as client:
        with pytest.raises(Unanswered) as one:
            await client.cast(ballot("silent", "Silent"))
        with pytest.raises(Unanswered) as many:
            await client.cast_many([ballot("silent", "Silent")] * 2)
    async with Client(url, key) as client:
        results = await client.cast_many(one.value.votes + many.value.votes)
    assert (one.value.status, [result.resent for result in results]) == ("unavailable", [True] * 3)
    assert await counted(show, "Silent") == 3


async def test_a_batch_that_a_proxy_finds_too_large_is_split(show):
    _, url, key, _ = show
    votes = [ballot(f"split-{n}", "Split") for n in range(40)] + [ballot("x" * 2000, "Split")]
    structs = [Vote(f"struct-{n}", "bob", locality="Split", request_id="r") for n in range(40)]
    async with relay(url, bytes_max=1000) as (strict, _), Client(strict, key) as client:
        assert [result.error for result in await client.cast_many(votes)] == [None] * 40 + ["too_large"]
        await client.send_batch(structs[:30])
        assert await client.stored_before(structs) == [True] * 30 + [False] * 10
    assert await counted(show, "Split") == 70


async def test_a_voter_token_casts_through_the_client_too(show):
    rig, url, _, _ = show
    [row] = read_csv(rig.run("tokens", "-", input="voter_id,town\nown,Own\n"))
    async with Client(url, row["token"]) as client:
        results = await client.cast_many([{"candidate": "zed"}, *[{"candidate": "bob"}] * 6])
    assert [result.status for result in results] == ["rejected", *["accepted"] * 5, "already_voted"]


async def test_polls_that_are_not_open_are_no_answer_and_closed_ones_are(embedded):
    embedded.init('opens_at = "on_command"\n' + SHOW)
    key = embedded.key()
    with embedded.serve() as server:
        async with Client(server.url, key) as client:
            with pytest.raises(Unanswered) as early:
                await client.cast(ballot("v", "Early"))
            embedded.run("close")
            eventually(lambda: call(server.url, "/v1/election").json["phase"] == "closed")
            late = await client.cast(ballot("v", "Late"))
        assert call(server.url, "/v1/results").headers["Access-Control-Allow-Origin"] == "*"
        assert call(server.url, "/v1/votes", method="OPTIONS").status == 405
    assert (early.value.status, late.status, late.error) == ("not_open", "rejected", "closed")


async def test_only_a_reader_key_reads_and_it_cannot_vote(show):
    rig, url, key, _ = show
    reader, sent = rig.run("key", "create", "desk", "--reader").strip(), ballot("r", "Reader", request_id="r")
    for credential in (reader, "sk" + reader[2:]):
        assert call(url, "/v1/votes", sent, credential).status == 401
        for path in ("/v1/votes/batch", "/v1/votes/resends"):
            assert call(url, path, {"votes": [sent]}, credential).status == 401
    for credential in (None, key, "rk" + key[2:]):
        assert call(url, "/v1/tally", key=credential).status == 401
    for query, status in [("by=state", 422), ("city=x", 422), ("contest=x", 404), ("contest=main", 200)]:
        assert call(url, f"/v1/tally?{query}", key=reader).status == status
    answer = call(url, "/v1/tally", key=reader)
    assert (answer.json, answer.headers["Cache-Control"]) == (rig.tally(), "no-store")
    rig.run("key", "revoke", "desk")
    eventually(lambda: call(url, "/v1/tally", key=reader).status == 401)
    async with Client(url, reader) as client:
        with pytest.raises(TallyroomError, match="revoked"):
            await client.tally()


def test_tally_prints_the_same_through_a_gateway(show):
    rig, url, key, reader = show
    assert call(url, "/v1/votes", ballot("printed", "=Print", request_id="r"), key).status == 201
    elsewhere = rig.env | {"TALLYROOM_STORE": "nowhere", "TALLYROOM_KEY": reader}
    for form in ("table", "csv", "json"):
        words = ["tally", "--by", "town", "--format", form]
        assert rig.run(*words, "--url", url, env=elsewhere) == rig.run(*words)
    assert "reader key" in refusal(rig, "tally", "--url", url, "--key", key)


async def test_readers_share_a_reading_but_never_one_that_began_before_they_asked(show, monkeypatch):
    rig, url, key, _ = show
    readings, has_read, may_answer = [], asyncio.Event(), asyncio.Event()

    async def slow_tally(*arguments):
        readings.append(await tally(*arguments))
        has_read.set()
        await may_answer.wait()
        return readings[-1]

    monkeypatch.setattr(exact_tally, "tally", slow_tally)
    async with open_store(rig) as (store, found), Client(url, key) as client:
        exact = exact_tally.ExactTally(store, found, None)
        early = asyncio.create_task(exact.next_reading(exact_tally.View()))
        await has_read.wait()
        await client.cast(ballot("between", "Between"))
        late = [asyncio.create_task(exact.next_reading(exact_tally.View())) for _ in range(200)]
        await asyncio.sleep(0)
        may_answer.set()
        first, *others = [json.loads(body)["total"] for body in await asyncio.gather(early, *late)]
    assert (set(others), len(readings)) == ({first + 1}, 2)


async def test_the_sqs_consumer_deletes_only_what_was_answered(show, dynamodb_endpoint, monkeypatch):
    _, url, key, _ = show
    for name, value in emulator_settings(dynamodb_endpoint).items():
        monkeypatch.setenv(name, value)
    from_sqs = runpy.run_path(str(ROOT / "examples/queues.py"))["from_sqs"]
    good = [json.dumps(ballot(f"queued-{n // 2}", "Queued")) for n in range(24)]
    async with aioboto3.Session().client("sqs") as sqs:
        made = await sqs.create_queue(QueueName="votes", Attributes={"VisibilityTimeout": "2"})
        queue = made["QueueUrl"]

        async def left():
            names = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
            found = (await sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=names))["Attributes"]
            return [int(found[name]) for name in names]

        for body in [*good, "not JSON", "[1]", json.dumps(ballot("q", "Queued", "zed"))]:
            await sqs.send_message(QueueUrl=queue, MessageBody=body)
        async with relay(url, lambda _: True) as (lossy, _), Client(lossy, key, patience_s=0.05) as client:
            with pytest.raises(Unanswered):
                await from_sqs(client, queue, 0)
        assert (sum(await left()), await counted(show, "Queued")) == (27, 10)
        await sqs.set_queue_attributes(QueueUrl=queue, Attributes={"VisibilityTimeout": "600"})
        while (await left())[1]:
            await asyncio.sleep(0.1)
        async with Client(url, key) as client:
            await from_sqs(client, queue, 0)
        assert (sum(await left()), await counted(show, "Queued")) == (3, 24)
