"""What a release stored opens whole, and goes on."""

import asyncio
import json

import pytest

from aggregator.audit.comparison import audit
from aggregator.counting.fold import Folder
from aggregator.counting.phases import close
from aggregator.counting.tally import tally
from ballotbox.engines.table import Kind
from ballotbox.records import keys
from ballotbox.records.election import raise_format
from ballotbox.records.journal import read_tail
from ballotbox.records.polls import read_polls
from tests import long_ballots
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


@pytest.mark.parametrize("died", ["before its first write", "after its last write"])
async def test_an_epoch_that_format_1_left_unfinished_is_finished_once(embedded, died):
    totals = {}
    for state, _, candidate, count in thaw(embedded, "crashed")["votes"]:
        totals.setdefault(state, [0, 0, 0])[["alice", "bob", "carol"].index(candidate)] += count

    async def expect_the_true_count():
        regions = (await tally(store, election)).by_region()
        assert {state: counted.sections[0][3:] for state, counted in regions.items()} == totals
        assert not (await audit(store, election, lambda _: lambda _: None)).differences

    async with open_store(embedded) as (store, election):
        key, value = await store.last(keys.EPOCHS)
        epoch = json.loads(value) | {"done": False}
        if died == "before its first write":
            ends, _ = await read_tail(store, epoch["ends"], (await read_polls(store)).lanes, lambda _: None)
            assert ends != epoch["ends"]
            epoch |= {"number": epoch["number"] + 1, "ends": ends, "totals": totals}
            key = keys.key(keys.EPOCHS, keys.numbered(epoch["number"]))
        await store.overwrite({key: json.dumps(epoch)}, Kind.RECORD)
        await expect_the_true_count()
        election = await raise_format(store, election)
        assert (await Folder(store, election).fold()).number == epoch["number"]
        await expect_the_true_count()
        assert (await close(store, election)).ballots == 1231
        await expect_the_true_count()


def test_a_released_election_is_still_final_and_public(embedded):
    facts = thaw(embedded, "released")
    assert rows(embedded) == facts["votes"]
    with embedded.serve() as server:
        board = call(server.url, "/v1/results").json
        assert (board["final"], board["candidates"]) == (True, {"alice": 626, "bob": 604, "carol": 1})
        assert call(server.url, "/v1/votes", vote("late"), facts["key"]).status == 403
    assert "Everything agrees (final" in embedded.run("audit")


def test_a_crashed_store_of_format_2_keeps_its_ballots_links_and_checkpoint(embedded):
    facts = thaw(embedded, "long")
    assert long_ballots.marks_in(embedded.tally()["contests"]) == facts["marks"]
    with embedded.serve() as server:

        def status(body, credential="key"):
            return call(server.url, "/v1/votes", body, facts[credential]).status

        assert status(facts["sent"]) == 200
        assert status(facts["sent"] | {"request_id": "a fourth"}) == 409
        ballot = {"choices": {"council": ["cy"]}, "request_id": "first"}
        assert (status(ballot, "replaced_token"), status(ballot, "token")) == (401, 201)
    embedded.run("close")
    assert "Recounted 151 votes" in embedded.run("audit", "--checkpoint", facts["checkpoint"])


async def test_a_later_format_is_refused(embedded):
    embedded.init(LIVE)
    async with open_store(embedded) as (store, _):
        await store.update(keys.ELECTION, lambda stored: json.dumps(json.loads(stored) | {"format": 3}))
    assert "format 3" in refusal(embedded, "tally")
