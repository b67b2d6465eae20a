"""A running gateway while its table is slow, overloaded or gone."""

import contextlib
import itertools
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from ingest.pipeline.admission import WAITING_VOTES_MAX
from loadtest.rig import Rig
from tests.helpers import call, eventually, vote, votes
from tests.hostile.local import metric, prepared
from tests.hostile.proxy import Faults

COMMITS = frozenset({"commit"})


class Gateway:
    def __init__(self, server, key):
        self.url, self.process, self.key = server.url, server.process, key
        self.log = server.log

    def send(self, voter, **more):
        return call(self.url, "/v1/votes", vote(voter, request_id="r", **more), self.key)

    def get_through(self, voter):
        eventually(lambda: self.send(voter).status in (200, 201))

    def status(self, path):
        return call(self.url, path).status

    def retries(self, cause):
        return metric(self.url, "tallyroom_commit_retries_total", cause=cause)


@pytest.fixture
def gateway(hostile, proxy):
    key = prepared(hostile)
    with hostile.serve("--no-fold") as server:
        gateway = Gateway(server, key)
        gateway.get_through("first")
        yield gateway
        proxy.faults = Faults()
    assert "Traceback" not in server.log.read_text()


def asks_for_a_resend(answer):
    return (answer.status, answer.json["status"], answer.headers["Retry-After"]) == (503, "unavailable", "1")


def test_an_outage_gives_503_and_service_returns_without_a_restart(gateway, hostile, proxy):
    proxy.faults = Faults(outage="hang")
    assert asks_for_a_resend(gateway.send("during"))
    eventually(lambda: gateway.status("/readyz") == 503)
    assert gateway.status("/healthz") == gateway.status("/v1/results") == 200
    for outage in ("error", "reset"):
        proxy.faults = Faults(outage=outage)
        assert asks_for_a_resend(call(gateway.url, "/v1/votes/batch", {"votes": votes(5)}, gateway.key))
    assert asks_for_a_resend(call(gateway.url, f"/v1/receipts/{'0' * 32}"))

    proxy.faults = Faults()
    gateway.get_through("during")
    eventually(lambda: gateway.status("/readyz") == 200)
    assert hostile.tally()["total"] == 2


def test_overload_gives_503_while_readiness_ignores_both_it_and_the_phase(gateway, hostile, proxy):
    proxy.faults = Faults(throttle=1, only=COMMITS)
    batches = [{"votes": votes(10_000, city=f"Town {n}")} for n in range(WAITING_VOTES_MAX // 10_000 + 2)]
    with ThreadPoolExecutor(len(batches)) as pool:
        answers = list(
            pool.map(lambda body: call(gateway.url, "/v1/votes/batch", body, gateway.key), batches)
        )
    assert all(map(asks_for_a_resend, answers))
    eventually(lambda: asks_for_a_resend(gateway.send("waits")) and gateway.status("/readyz") == 200)

    # Their work is dropped, not left to be written when the table comes back.
    def settled():
        before = proxy.meter.calls["commit"], proxy.meter.calls["get"]
        eventually(lambda: proxy.meter.calls["get"] > before[1] + 1)
        return proxy.meter.calls["commit"] == before[0]

    eventually(settled)
    proxy.faults = Faults()
    gateway.get_through("waits")
    assert "Votes counted: 2 " in hostile.run("close")
    eventually(lambda: call(gateway.url, "/v1/election").json["phase"] == "closed")
    assert gateway.status("/readyz") == 200


def test_a_revoked_key_cannot_outlive_an_outage(gateway, hostile, proxy, dynamodb_endpoint):
    # Writes still work, so nothing but the key's check can stop these votes.
    proxy.faults = Faults(outage="error", only=frozenset({"get"}))
    Rig(hostile.folder, hostile.env | {"AWS_ENDPOINT_URL": dynamodb_endpoint}).run("key", "revoke", "station")
    voters = (f"v-{n}" for n in itertools.count())
    eventually(lambda: "key cannot be checked" in gateway.send(next(voters)).json.get("detail", ""))
    commits = proxy.meter.calls["commit"]
    assert asks_for_a_resend(gateway.send(next(voters)))

    proxy.faults = Faults()
    eventually(lambda: gateway.send(next(voters)).status == 401)
    assert proxy.meter.calls["commit"] == commits


def test_metrics_and_the_log_give_the_cause_of_each_retry(gateway, hostile, proxy):
    assert gateway.retries("throttled") == gateway.retries("conflict") == 0
    gateway.get_through("first")
    assert gateway.retries("repeat")
    for fault, cause in [
        ("error_before", "unknown"),
        ("throttle", "throttled"),
        ("throttle_in_cancellation", "throttled"),
    ]:
        before = gateway.retries(cause)
        proxy.once(fault, "commit")
        gateway.get_through(fault)
        assert gateway.retries(cause) > before
    assert (gateway.retries("throttled"), gateway.retries("conflict")) == (2, 0)
    logged = gateway.log.read_text()
    for reason in ("InternalServerError", r"TableWrite\w+Exceeded", r"CanceledException: (Thrott|Provis)\w+"):
        assert re.search(rf"{reason} \(request id REQUEST\d+\)", logged), logged

    with hostile.serve("--no-fold") as server, ThreadPoolExecutor() as pool:
        rival = Gateway(server, gateway.key)
        proxy.faults = Faults(reply_withheld=True, stalled=COMMITS)
        both = [pool.submit(each.get_through, "contested") for each in (gateway, rival)]
        eventually(lambda: proxy.stalled_calls >= 2)
        proxy.faults.stalled = frozenset()
        eventually(lambda: gateway.retries("conflict") + rival.retries("conflict"))
        proxy.faults = Faults()
        for job in both:
            job.result()


def is_listening(url):
    address = urlsplit(url)
    with contextlib.suppress(ConnectionError), socket.create_connection((address.hostname, address.port)):
        return True
    return False


def test_sigterm_answers_the_votes_that_wait_on_a_slow_table(gateway, hostile, proxy):
    proxy.faults = Faults(stalled=COMMITS, latency_s=(0.1, 0.3))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(call, gateway.url, "/v1/votes/batch", {"votes": votes(200)}, gateway.key)
        eventually(lambda: proxy.stalled_calls)
        gateway.process.terminate()
        eventually(lambda: not is_listening(gateway.url))
        proxy.faults.stalled = frozenset()
        assert waiting.result().json["accepted"] == 200
    assert gateway.process.wait(60) == 0
    assert hostile.tally()["total"] == 201
