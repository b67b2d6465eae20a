"""A running process never works on another store than the one that it opened."""

import asyncio
import shutil
import signal
import subprocess
import sys

import pytest

from ballotbox.engines.embedded import link
from ballotbox.location import Location
from loadtest.rig import TALLYROOM
from tallyroom_kit.errors import TallyroomError, Unavailable
from tests.ballotbox.test_damage import fingerprints
from tests.frozen import dump_table, load_table
from tests.helpers import LIVE, board_with, call, cast, eventually, open_store, refusal, vote, votes
from tests.tallyroom.test_processes import children


def empty_the_place(rig):
    if rig.env["TALLYROOM_STORE"].startswith("dynamodb://"):
        load_table(rig, [])
    else:
        shutil.rmtree(rig.folder / "store")


def test_a_server_takes_no_vote_once_another_election_is_in_its_stores_place(rig):
    rig.init(LIVE)
    key = rig.key()
    with rig.serve("--workers", "2") as server:
        cast(server.url, key, votes(3))
        empty_the_place(rig)
        rig.init(LIVE, rehearsal=False)
        before = fingerprints(rig.folder / "store")
        for child in children(server, "embedded.host") + children(server, "tallyroom.server.processes"):
            child.kill()
        eventually(lambda: "process failed" in server.log.read_text())
        assert call(server.url, "/v1/votes", vote("late"), key).status == 503
        assert call(server.url, "/readyz").status == 503
    assert "another store than this process opened" in server.log.read_text()
    assert fingerprints(rig.folder / "store") == before
    assert rig.tally()["total"] == 0


def test_a_store_that_is_moved_away_takes_no_vote_until_it_is_back(embedded):
    embedded.init(LIVE)
    key, store = embedded.key(), embedded.folder / "store"
    with embedded.serve() as server:
        cast(server.url, key, votes(3))
        store.rename(embedded.folder / "elsewhere")
        assert call(server.url, "/v1/votes", vote("late"), key).status == 503
        assert call(server.url, "/readyz").status == 503
        (embedded.folder / "elsewhere").rename(store)
        eventually(lambda: call(server.url, "/v1/votes", vote("late"), key).status == 201)
    assert "is gone" in server.log.read_text()
    assert embedded.tally()["total"] == 4


@pytest.mark.parametrize("copier", ["backup", "cp"])
def test_a_server_stops_when_an_older_copy_takes_its_stores_place(embedded, copier):
    embedded.init(LIVE)
    key, store, copy = embedded.key(), embedded.folder / "store", embedded.folder / "copy"
    embedded.run("backup", copy) if copier == "backup" else shutil.copytree(store, copy)
    with embedded.serve() as server:
        cast(server.url, key, votes(10))
        shutil.rmtree(store)
        copy.rename(store)
        assert server.process.wait(60) == 1
    assert "replaced by another copy" in server.log.read_text().splitlines()[-1]
    with embedded.serve() as server:
        cast(server.url, key, votes(4))
    embedded.run("close")
    assert "Recounted 4 votes" in embedded.run("audit")


def test_a_server_stops_when_its_table_is_restored_under_it(dynamodb):
    dynamodb.init(LIVE)
    key = dynamodb.key()
    earlier = dump_table(dynamodb)
    with dynamodb.serve() as server:
        cast(server.url, key, votes(10))
        load_table(dynamodb, earlier)
        assert server.process.wait(60) == 1
    assert "replaced by another copy" in server.log.read_text().splitlines()[-1]
    assert "recover" in refusal(dynamodb, "serve", "--port", "0")


def test_commands_work_from_a_directory_that_has_been_deleted(embedded):
    embedded.init(LIVE)
    key = embedded.key()
    (doomed := embedded.folder / "doomed").mkdir()
    with embedded.serve(cwd=doomed) as server:
        status = subprocess.run(
            ["sh", "-c", 'rmdir "$PWD" && exec "$@"', "sh", *TALLYROOM, "status"],
            cwd=doomed,
            env=embedded.env,
        )
        assert status.returncode == 0
        for child in children(server, ""):
            child.kill()
        eventually(lambda: call(server.url, "/v1/votes", vote("v", request_id="r"), key).status in (200, 201))
        board_with(server.url, total=1)


def test_a_host_that_has_stopped_is_an_error_and_no_endless_wait(embedded, monkeypatch):
    embedded.init(LIVE)
    monkeypatch.setattr(link, "_ANSWER_WAIT_S", 0.2)

    async def ask():
        stalled = link.Link(embedded.folder / "store", create=False, identity=None)
        try:
            await stalled.call("get", b"key")
        finally:
            await stalled.close()

    with embedded.serve("--no-fold") as server:
        [host] = children(server, "embedded.host")
        host.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(Unavailable, match="does not answer"):
                asyncio.run(ask())
        finally:
            host.send_signal(signal.SIGCONT)


async def test_on_macos_an_embedded_store_takes_only_the_votes_of_a_rehearsal(embedded, monkeypatch):
    embedded.init(LIVE, rehearsal=False)
    async with open_store(embedded) as (_, election):
        monkeypatch.setattr(sys, "platform", "darwin")
        with pytest.raises(TallyroomError, match="only rehearsals"):
            async with Location(embedded.env["TALLYROOM_STORE"]).open("vote"):
                pass
        other = Location(str(embedded.folder / "other"))
        with pytest.raises(TallyroomError, match="only rehearsals"):
            await other.create(election.definition, rehearsal=False)
        await other.create(election.definition, rehearsal=True)
