"""What the release of format 1 stored opens whole, and goes on."""

import asyncio
import json

import pytest

from ballotbox.records import keys
from tests.frozen import thaw
from tests.helpers import LIVE, call, open_store, refusal, vote


def rows(rig):
    found = rig.tally("--by", "city")["rows"]
    return sorted([row["state"], row["city"], row["candidate"], row["votes"]] for row in found)


def stored_format(rig):
    async def read():
        async with open_store(rig) as (_, election):
            return election.format

    return asyncio.run(read())


@pytest.mark.parametrize(("engine", "name"), [("embedded", "crashed"), ("dynamodb", "sharded")])
def test_an_open_election_keeps_its_votes_keys_and_tokens_and_takes_more(request, engine, name):
    rig = request.getfixturevalue(engine)
    facts = thaw(rig, name)
    assert rows(rig) == facts["votes"]
    assert stored_format(rig) == 1  # Reading changes nothing, so the old release could still open it.
    with rig.serve() as server:

        def send(body, credential="key"):
            return call(server.url, "/v1/votes", body, facts[credential])

        resend = send(facts["sent"])
        assert (resend.status, resend.json["receipt"]) == (200, facts["receipt"])
        assert send(vote("v-é")).status == 409
        assert send(vote("new"), "revoked_key").status == 401
        assert send({"candidate": "alice"}, "used_token").status == 409
        assert send({"candidate": "alice"}, "unused_token").status == 201
    assert stored_format(rig) == 2
    rig.run("close")
    assert rows(rig) == sorted([["CO", "Cañon City", "alice", 1], *facts["votes"]])
    assert "Recounted 1,232 votes" in rig.run("audit")
    assert "Made-up station" in rig.run("status")


def test_a_released_election_is_still_final_and_public(embedded):
    facts = thaw(embedded, "released")
    assert rows(embedded) == facts["votes"]
    with embedded.serve() as server:
        board = call(server.url, "/v1/results").json
        assert (board["final"], board["candidates"]) == (True, {"alice": 626, "bob": 604, "carol": 1})
        assert call(server.url, "/v1/votes", vote("late"), facts["key"]).status == 403
    assert "Everything agrees (final" in embedded.run("audit")


async def test_a_later_format_is_refused(embedded):
    embedded.init(LIVE)
    async with open_store(embedded) as (store, _):
        await store.update(keys.ELECTION, lambda stored: json.dumps(json.loads(stored) | {"format": 3}))
    assert "format 3" in refusal(embedded, "tally")
