"""Opening, closing and release, and what may be seen before it."""

import contextlib
import http.client
import json
import re
import time
from datetime import UTC, datetime, timedelta, timezone

import msgspec
import pytest

from ballotbox.api.messages import Vote
from ballotbox.election.election_file import read_definition
from ballotbox.records.election import Election
from ballotbox.records.polls import Polls
from ballotbox.secret import Keyring
from ingest.pipeline.intake import Intake
from ingest.pipeline.senders import Station
from tallyroom_kit.errors import Invalid
from tests.helpers import (
    board_with,
    call,
    cast,
    election,
    eventually,
    import_votes,
    open_store,
    refusal,
    vote,
    votes,
)


def from_now(hours):
    return (datetime.now(timezone(timedelta(hours=-5))) + timedelta(hours=hours)).isoformat(
        timespec="seconds"
    )


@pytest.mark.parametrize(("moment", "phase"), [("00:59:59", "open"), ("01:00:00", "ended")])
def test_the_closing_time_is_one_instant_in_any_zone(tmp_path, monkeypatch, moment, phase):
    """helios-server#393: time zones."""
    (path := tmp_path / "election.toml").write_text(election("closes_at = 2030-03-01T20:00:00-05:00"))
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        patch.setattr(
            time, "time", datetime.fromisoformat(f"2030-03-02T{moment}").replace(tzinfo=UTC).timestamp
        )
        found = Polls().phase(Election(1, "id", "", False, read_definition(path)))
    time.tzset()
    assert found == phase


def test_no_vote_before_the_opening(embedded):
    embedded.init(election(f"opens_at = {from_now(1)}"))
    key = embedded.key()
    with embedded.serve(env=embedded.env | {"TZ": "JST-9"}) as server:
        assert call(server.url, "/v1/election").json["phase"] == "scheduled"
        for path, body in (("/v1/votes", vote("early")), ("/v1/votes/batch", {"votes": votes(2)})):
            answer = call(server.url, path, body, key)
            assert (answer.status, answer.json["status"]) == (403, "not_open")
        assert call(server.url, "/readyz").status == 200
    assert embedded.tally()["total"] == 0


def test_polls_that_open_on_command_take_only_files_until_then(embedded):
    embedded.init(election(f'opens_at = "on_command"\ncloses_at = {from_now(-1)}'))
    key = embedded.key()
    import_votes(embedded, votes(2))
    assert "Opens:    by `tallyroom open`" in embedded.run("status")
    assert "`tallyroom extend` first" in refusal(embedded, "open")
    embedded.run("extend", from_now(1))
    with embedded.serve() as server:
        assert call(server.url, "/v1/votes", vote("early"), key).json["status"] == "not_open"
        embedded.run("open")
        eventually(lambda: call(server.url, "/v1/votes", vote("early"), key).status == 201)
    embedded.run("open")
    embedded.run("close")
    assert "cannot be reopened" in refusal(embedded, "open")
    status = json.loads(embedded.run("status", "--format", "json"))
    assert (status["turnout"], [entry["act"] for entry in status["log"]].count("open")) == (3, 1)
    assert status["opens_at"]


def test_from_the_closing_time_through_extend_and_close_to_release(rig):
    rig.init(election(f"closes_at = {from_now(-1)}"), rehearsal=False)
    key, sent = rig.key(), vote("in time", request_id="r")
    with rig.serve(env=rig.env | {"TZ": "UTC+11"}) as server:

        def post(body):
            return call(server.url, "/v1/votes/batch" if "votes" in body else "/v1/votes", body, key)

        assert (post(sent).status, post(sent).json["status"]) == (403, "closed")
        import_votes(rig, votes(3, "bob"))
        assert "offset" in refusal(rig, "extend", "2099-01-01T20:00:00")
        assert "passed" in refusal(rig, "extend", from_now(-0.5))
        rig.run("extend", from_now(2))
        assert "before the closing time" in refusal(rig, "extend", from_now(1))
        eventually(lambda: post(sent).status == 201)
        assert (rig.tally()["status"], rig.tally()["rehearsal"]) == ("provisional", False)

        rig.run("close")
        assert post(vote("too late")).status == post({"votes": [vote("too late")]}).status == 403
        assert [post(sent).status, post(vote("in time", "bob")).status] == [200, 409]
        mixed = post({"votes": [sent, vote("too late")]}).json["results"]
        assert [(result["status"], result.get("error")) for result in mixed] == [
            ("accepted", None),
            ("rejected", "closed"),
        ]
        assert "closed" in refusal(rig, "import", "ballots.csv")
        assert "reopened" in refusal(rig, "extend", from_now(3))
        rig.run("release")
        rig.run("close")
        assert board_with(server.url, phase="released", status="final")["candidates"] == {
            "alice": 1,
            "bob": 3,
            "carol": 0,
        }
    assert (rig.tally()["status"], rig.tally()["total"]) == ("final", 4)
    status = json.loads(rig.run("status", "--format", "json"))
    assert (status["phase"], status["turnout"]) == ("released", 4)
    assert [entry["act"] for entry in status["log"]] == [
        "init",
        "key create",
        "import",
        "extend",
        "close",
        "release",
    ]


def test_an_election_with_no_votes_closes(rig):
    rig.init(election())
    rig.run("close")
    assert (rig.tally()["total"], rig.tally()["status"]) == (0, "final")
    assert "Everything agrees" in rig.run("audit")


def first_event(url):
    with contextlib.closing(
        http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
    ) as connection:
        connection.request("GET", "/v1/results/stream")
        return connection.getresponse().readline()


def test_no_route_gives_a_figure_or_an_order_by_candidate_before_release(rig):
    """bettervoting#1058: results reachable early."""
    rig.init(election(tables="[electors]\nNY = 28"))
    with rig.serve() as server:
        listed = call(server.url, "/v1/election").json["candidates"]
        cast(server.url, rig.key(), votes(137, "bob") + votes(59))

        def public():
            paths = [
                "/v1/results",
                "/v1/results/NY",
                "/v1/results/zz",
                "/v1/results/contests/main",
                "/",
                "/metrics",
                "/readyz",
                "/healthz",
            ]
            bodies = [call(server.url, path).body for path in paths]
            return b"\n".join([*bodies, first_event(server.url)]).decode()

        for phase in ("open", "closed"):
            board_with(server.url, total=196, phase=phase)
            assert not re.search(
                r"(?i)alice|bob|\b137\b(?!\.\d*[1-9])", re.sub(r"(?m)^process_.*|\.\d+", "", public())
            )
            assert call(server.url, "/v1/results/NY").json["total"] == 196
            assert call(server.url, "/v1/election").json["candidates"] == listed
            rig.run("close")
        rig.run("release")
        board_with(server.url, phase="released", final=True)
        assert public().count('"bob":137') == 5


async def test_a_resend_after_the_closing_time_waits_for_the_vote_that_was_in_time(embedded):
    embedded.init(election())
    async with open_store(embedded) as (store, found):
        intake, station = Intake(store, found, Keyring(bytes(32), found.id)), Station("key")
        sent = [msgspec.convert(vote("v", request_id="r"), Vote)]
        in_time = intake.submit(intake.checker.from_station(sent, station), may_write=True)
        with pytest.raises(Invalid, match="still being stored"):
            await intake.cast(sent, station, may_write=False)
        await in_time.request.answered
        assert (await intake.cast(sent, station, may_write=False))[0].resent
