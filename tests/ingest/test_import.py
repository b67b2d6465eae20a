import gzip
import os
import signal
import subprocess

import msgspec
import pytest

from ballotbox.api.messages import Vote
from ballotbox.api.sending import Parcel, send_all
from ballotbox.secret import Keyring
from ingest.pipeline.intake import Intake
from ingest.pipeline.senders import Station
from loadtest.rig import TALLYROOM, running
from tallyroom_kit.errors import Unavailable
from tests.helpers import LIVE, election, eventually, open_store, read_csv, refusal, vote, votes, write_csv

MIXED = """Postal ballots
Voter ID;Candidate;State;City;ZIP
v-1;Alice Example;MA;Allston;2134
v-2;zed;NY;Albany;12207

V-1;bob;NY;Albany;12207
-3;bob;NY;Albany;12207
v-4;bob;NY;Albany
v-5;bob;NY;Albany;12207
"""


@pytest.mark.parametrize("route", ["store", "url"])
def test_import_reports_each_row_that_did_not_count_and_can_be_run_again(rig, route):
    rig.init(LIVE)
    (rig.folder / "postal.csv.gz").write_bytes(gzip.compress(MIXED.encode()))
    (rig.folder / "roll.csv").write_text("voter_id\nV-1\nv-2\n-3\nv-4\n")
    with rig.serve() as server:
        words = ["import", "postal.csv.gz", "--roll", "roll.csv"]
        if route == "url":
            words += ["--url", server.url, "--key", rig.key(), "--store", "none"]
        assert (
            "nothing was stored: 2 accepted, 1 already voted, 3 rejected"
            in rig.attempt(*words, "--dry-run").stdout
        )
        assert rig.tally()["total"] == 0
        for summary in ("2 accepted, 1 already voted, 3 rejected", "0 accepted, 3 already voted, 3 rejected"):
            done = rig.attempt(*words)
            assert (done.returncode, done.stdout.splitlines()[0]) == (1, f"{summary}.")
            uncounted = read_csv((rig.folder / done.stdout.split()[-1].rstrip(".")).read_text())
            reasons = {"4": "zed", "6": "already voted", "8": "zip", "9": "not on the roll"}
            assert [row["line"] for row in uncounted] == list(reasons)
            assert all(reasons[row["line"]] in row["reason"] for row in uncounted)
    assert len(list(rig.folder.glob("postal.*not-counted.csv"))) == 3  # None was written over.
    assert rig.tally()["candidates"] == {"alice": 1, "bob": 1, "carol": 0}
    assert "02134" in rig.run("voter", "v-1")


def test_the_first_row_of_a_voter_stands_across_batches(embedded):
    embedded.init(LIVE)
    first = votes(1500)
    path = write_csv(
        embedded.folder / "twice.csv", first + [row | {"candidate": "bob"} for row in reversed(first)]
    )
    assert embedded.run("import", "-", input=path.read_text()).startswith(
        "1500 accepted, 1500 already voted, 0 rej"
    )
    assert embedded.tally()["candidates"]["alice"] == 1500
    assert "0 accepted, 3000 already voted" in embedded.run("import", path, "--dry-run")


def test_an_interrupted_import_counts_nothing_twice(rig):
    rig.init(LIVE)
    text = write_csv(rig.folder / "all.csv", votes(6500)).read_text()
    os.mkfifo(pipe := rig.folder / "pipe")
    with running([*TALLYROOM, "import", str(pipe)], env=rig.env) as process, pipe.open("w") as feed:
        feed.write(text[:-100])
        feed.flush()
        eventually(lambda: rig.tally()["total"])
        os.killpg(process.pid, signal.SIGKILL)
    done = rig.run("import", "-", input=text)
    assert "counted by an earlier run" in done
    assert "did not count" not in done
    assert rig.tally()["total"] == 6500


def test_a_broken_file_says_what_was_done_and_a_wrong_key_stores_nothing(embedded):
    embedded.init(LIVE)
    path = write_csv(embedded.folder / "broken.csv", votes(9000))
    path.write_bytes(path.read_bytes() + "v,bob,CO,Cañon City,81212\n".encode("cp1252"))
    with embedded.serve() as server:
        assert "401" in refusal(embedded, "import", path, "--url", server.url, "--key", "sk.wrong")
    assert "--rejects" in refusal(embedded, "import", path, "--rejects", "absent/rejects.csv")
    assert embedded.tally()["total"] == 0
    message = refusal(embedded, "import", path)
    assert "--encoding" in message
    assert "counts nothing twice" in message
    assert "stopped part of the way" in embedded.run("status")
    assert "did not count" not in embedded.run("import", path, "--encoding", "cp1252")
    assert embedded.tally()["total"] == 9001


def test_a_terminal_gets_a_progress_bar(embedded):
    embedded.init(LIVE)
    screen, terminal = os.openpty()
    path = write_csv(embedded.folder / "one.csv", [vote("v")])
    subprocess.run(
        [*TALLYROOM, "import", path], env=embedded.env | {"TERM": "xterm"}, stderr=terminal, check=True
    )
    assert b"Importing" in os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)


def test_a_column_that_changes_what_a_row_means_stops_the_file(embedded):
    embedded.init(LIVE)
    text = "voter_id,candidate,state,city,zip,County,Post Office,Account,{}\nv,bob,NY,Albany,12207,a,b,c,1\n"
    for title in ("contest", "Rank", "vote_count"):
        assert f"the column '{title}'," in refusal(embedded, "import", "-", input=text.format(title))
    assert embedded.run("import", "-", "--ignore", "weight", input=text.format("Weight")).startswith(
        "1 accepted"
    )


def test_the_roll_says_where_a_ballot_counts(embedded):
    embedded.init(election(tables='[default_place]\nstate = "DC"\ncity = "Abroad"\nzip = "20001"'))
    roll = "Member,state,city,zip\na,NY,Albany,12207\nb,NY,Albany,12207\nc,MA,Lee,1238\nd,,,\ne,NY,Troy,121\n"
    (embedded.folder / "roll.csv").write_text(roll)
    ballots = "voter_id,candidate,state,city,zip\na,bob,,,\nb,bob,PA,Erie,16501\n"
    ballots += "c,bob,,LEE,1238\nd,bob,,,\ne,bob,,,\n"
    done = embedded.attempt("import", "-", "--roll=roll.csv", "--column=voter_id=Member", input=ballots)
    assert done.stdout.startswith("3 accepted, 0 already voted, 2 rejected")
    second, fifth = read_csv((embedded.folder / "ballots.not-counted.csv").read_text())
    assert "line 3 of the roll has NY" in second["reason"]
    assert "line 6 of the roll, zip" in fifth["reason"]
    assert {row["city"] for row in embedded.tally("--by", "city")["rows"]} == {"Albany", "Lee", "Abroad"}


async def test_a_retry_tells_an_earlier_run_from_its_own_first_attempt(embedded):
    embedded.init(LIVE)
    sent = [msgspec.convert(fields | {"request_id": "run"}, Vote) for fields in votes(8)]
    async with open_store(embedded) as (store, found):
        intake, station, attempted = Intake(store, found, Keyring(bytes(32), found.id)), Station("key"), set()

        async def lose_first_answer(batch):
            results = await intake.cast(batch, station, may_write=True)
            if batch[0].voter_id not in attempted:
                attempted.add(batch[0].voter_id)
                raise Unavailable("the answer was lost")
            return results

        async def run(count):
            attempted.clear()
            parcels = (Parcel([one], set(), None) for one in sent[:count])
            answers = send_all(lose_first_answer, parcels, lambda batch: intake.stored_before(batch, station))
            return [(result.status, result.resent) async for _, [result] in answers]

        assert await run(6) == [("accepted", False)] * 6
        assert await run(8) == [("accepted", True)] * 6 + [("accepted", False)] * 2
        await intake.stop()
