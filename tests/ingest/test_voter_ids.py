"""No spelling of an id, and no upgrade, gives a voter a second vote."""

import msgspec
import pytest

from ballotbox.api.messages import Vote
from ballotbox.location import Location
from ballotbox.records.adminlog import record_act
from ingest.pipeline.intake import Intake
from ingest.pipeline.senders import Station
from tests.helpers import LIVE, call, open_store, read_csv, vote, write_csv

VOTED, UNUSED = "A\u201377", "B\u201388"


def roll(rig, *ids):
    return write_csv(rig.folder / "roll.csv", [vote(voter_id) for voter_id in ids])


def imported(rig, ids, *options):
    """The summary, and the reason for each row that did not count."""
    (rejects := rig.folder / "rejects.csv").write_text("")
    path = write_csv(rig.folder / "ballots.csv", [vote(voter_id) for voter_id in ids])
    done = rig.attempt("import", path, "--rejects", rejects, *options)
    return done.stdout.partition(".")[0], {
        row["voter_id"]: row["reason"] for row in read_csv(rejects.read_text())
    }


@pytest.mark.parametrize("route", ["store", "url"])
def test_a_number_that_a_spreadsheet_changed_is_no_second_voter(embedded, route):
    embedded.init(LIVE)
    key = embedded.key()
    with embedded.serve() as server:
        options = ["--url", server.url, "--key", key] if route == "url" else []
        for voter_id in ("000123", "55.0"):
            assert call(server.url, "/v1/votes", vote(voter_id), key).status == 201
        summary, reasons = imported(
            embedded, ["123", "1001.0", "1,002", "55.0", "55", "0077", "77", "9"], *options
        )
        assert summary == "2 accepted, 1 already voted, 5 rejected"
        assert "one that has voted" in reasons["123"]
        assert "an earlier row" in reasons["77"]
        assert "spreadsheet" in reasons["1001.0"]

        embedded.run("tokens", roll(embedded, "000123", "123", "000456"))
        assert "pads ids to 6 digits" in imported(embedded, ["456"], *options)[1]["456"]
        summary, reasons = imported(embedded, ["123", "456"], "--roll", "roll.csv", *options)
        assert summary == "1 accepted, 0 already voted, 1 rejected"
        assert "leading zeros" in reasons["456"]
    assert "lost its leading zeros" in embedded.attempt("tokens", roll(embedded, "456")).stderr


async def test_a_look_alike_id_that_is_in_use_keeps_its_one_vote(embedded):
    embedded.init(LIVE)
    key, sent = embedded.key(), vote(VOTED, request_id="r")
    async with open_store(embedded) as (store, election):
        intake = Intake(store, election, Location(embedded.env["TALLYROOM_STORE"]).keyring(election))
        [first] = await intake.cast(
            [msgspec.convert(sent, Vote)], Station(key), may_write=True, take_look_alikes=True
        )
        await intake.stop()
    with embedded.serve() as server:
        answers = [call(server.url, "/v1/votes", body, key) for body in (sent, vote(VOTED), vote(UNUSED))]
        assert [answer.status for answer in answers] == [200, 409, 422]
        assert answers[0].json["receipt"] == first.receipt
        batch = call(server.url, "/v1/votes/batch", {"votes": [vote(UNUSED), {}, vote("c"), sent]}, key).json
        assert [result["status"] for result in batch["results"]] == ["rejected"] * 2 + ["accepted"] * 2
        assert first.receipt in embedded.run("voter", VOTED)
        for options in ([], ["--dry-run"]):
            summary, reasons = imported(embedded, [VOTED, UNUSED], *options)
            assert summary.endswith("0 accepted, 1 already voted, 1 rejected")
            assert "EN DASH" in reasons[UNUSED]
        refused = embedded.attempt("tokens", roll(embedded, VOTED, UNUSED, "7.0")).stderr
        assert [f"line {line}:" in refused for line in (2, 3, 4)] == [False, True, True]

        # Once a release that took such ids has made tokens, each of them may be in a voter's hands.
        async with open_store(embedded) as (store, _):
            await record_act(store, "tokens", "a roll of 3 voters")
        token = read_csv(embedded.run("tokens", "roll.csv"))[1]["token"]
        assert imported(embedded, [UNUSED, "7.0"], "--roll", "roll.csv")[0].startswith("2 accepted")
        assert call(server.url, "/v1/votes", vote(UNUSED), token).status == 409
    assert embedded.tally()["total"] == 4
