"""Credentials that are slow to come, and a table that is always slower than a call's time limit."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from ballotbox.engines.dynamodb.client import open_client
from ballotbox.engines.dynamodb.timeouts import Timeouts
from tallyroom_kit.errors import TallyroomError, Unavailable
from tests.hostile.local import until
from tests.hostile.proxy import Faults
from tests.scaling.clock import run_in_simulated_time

ASSUMED = """<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>test</AccessKeyId>
<SecretAccessKey>test</SecretAccessKey><SessionToken>token</SessionToken><Expiration>{}</Expiration>
</Credentials></AssumeRoleResult></AssumeRoleResponse>"""
DENIED = "<ErrorResponse><Error><Code>AccessDenied</Code><Message>no</Message></Error></ErrorResponse>"


class Sts:
    """Answers one request for each release of `turns`."""

    def __init__(self):
        self.turns, self.asked, self.answered = asyncio.Semaphore(0), 0, 0
        self.lasts, self.denies = timedelta(hours=1), False

    async def handle(self, request):
        self.asked += 1
        await self.turns.acquire()
        self.answered += 1
        if self.denies:
            return web.Response(status=403, text=DENIED)
        return web.Response(text=ASSUMED.format((datetime.now(UTC) + self.lasts).isoformat()))


@pytest.fixture
async def sts(hostile, monkeypatch):
    runner = web.ServerRunner(web.Server((mock := Sts()).handle), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    (config := hostile.folder / "aws-config").write_text(
        "[profile base]\naws_access_key_id = test\naws_secret_access_key = test\n"
        "[profile role]\nsource_profile = base\nrole_arn = arn:aws:iam::000000000000:role/example\n"
    )
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    monkeypatch.setenv("AWS_PROFILE", "role")
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", f"http://127.0.0.1:{runner.addresses[0][1]}")
    yield mock
    await runner.cleanup()


async def test_credentials_are_fetched_before_any_call_and_renewed_beside_calls(sts):
    sts.lasts = timedelta(minutes=14)  # botocore renews from 15 minutes before the end.
    sts.turns.release()
    async with open_client("votes") as client:
        assert sts.answered == 1
        for _ in range(3):
            await client.call("list_tables", {})
        await until(lambda: sts.asked == 2)
        assert sts.answered == 1


async def test_a_renewal_that_calls_must_wait_for_outlives_their_timeouts(sts):
    sts.lasts = timedelta(minutes=5)  # From 10 minutes before the end, botocore will not go on without it.
    sts.turns.release()
    async with open_client("votes") as client:
        for _ in range(3):
            with pytest.raises(Unavailable, match="timed out"):
                await client.call("list_tables", {}, timeout_s=0.05)
        sts.lasts = timedelta(hours=1)
        sts.turns.release()
        await client.call("list_tables", {})
        assert sts.asked == 2


async def test_refused_credentials_name_the_cause(sts):
    sts.denies = True
    sts.turns.release()
    with pytest.raises(TallyroomError, match=r"credentials cannot be fetched.*AccessDenied"):
        async with open_client("votes"):
            pass


async def test_a_table_that_only_ever_refuses_slowly_is_waited_for_too(hostile, proxy):
    proxy.faults = Faults(latency_s=(0.4, 0.4))
    async with open_client("absent") as client, asyncio.timeout(30):
        while True:
            with pytest.raises(TallyroomError) as caught:
                await client.call("describe_table", {"TableName": "absent"}, timeout_s=0.1)
            if not isinstance(caught.value, Unavailable):
                break
    assert "no table" in str(caught.value)


@pytest.mark.parametrize(
    ("calls_s", "waits_s"),
    [
        ([4, 4, 4, 4], [2.5, 2.5, 4, 4]),
        ([999, 999, 999, 0.5], [2.5, 2.5, 2.5, 0.5]),
        ([4, 4, 4, 0.5, 0.5, 999], [2.5, 2.5, 4, 0.5, 0.5, 2.5]),
    ],
    ids=["slow", "dead", "quick again"],
)
def test_the_limit_follows_a_slow_table_and_not_a_dead_one(calls_s, waits_s):
    async def waits():
        timeouts, loop, waited = Timeouts(), asyncio.get_running_loop(), []
        for call_s in calls_s:
            began = loop.time()
            await asyncio.gather(timeouts.limited("get", asyncio.sleep(call_s), 2.5), return_exceptions=True)
            waited.append(loop.time() - began)
        await timeouts.stop()
        return waited

    assert run_in_simulated_time(waits()) == pytest.approx(waits_s)
