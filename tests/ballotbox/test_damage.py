"""A store whose files are damaged gives the full count or a refusal, and `recover` goes on from there."""

import asyncio
import hashlib
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from aggregator.audit.comparison import audit
from aggregator.counting.tally import tally
from ballotbox.errors import Damaged
from ballotbox.location import Location
from loadtest.rig import TALLYROOM, Rig, running
from tallyroom.cli.recover import recover
from tests.frozen import thaw
from tests.helpers import LIVE, call, cast, eventually, import_votes, refusal, vote, votes
from tests.tallyroom.test_processes import children, gone

SEEDS = range(int(os.environ.get("DAMAGE_SEEDS", "1")))
FLUSHED, IN_THE_LOG = 600, 450
TOTAL = FLUSHED + IN_THE_LOG


def crash(server):
    family = children(server, "")
    os.killpg(server.process.pid, signal.SIGKILL)
    eventually(lambda: all(map(gone, family)))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Killed with some votes in table files, and the rest only in the write-ahead log."""
    rig = Rig.fresh(tmp_path_factory.mktemp("crashed"))
    rig.env["TALLYROOM_SECRET"] = "5" * 64
    rig.init(LIVE)
    rig.env["TALLYROOM_KEY"] = rig.key()
    import_votes(rig, votes(FLUSHED // 2, city="Albany") + votes(FLUSHED // 2, "bob", city="Troy"))
    with rig.serve("--no-fold") as server:
        for start in range(0, IN_THE_LOG, 50):
            cast(server.url, rig.env["TALLYROOM_KEY"], votes(IN_THE_LOG, "carol")[start : start + 50])
        crash(server)
    (rig.folder / "store/host.sock").unlink()
    return rig


@pytest.fixture
def crashed(original, tmp_path):
    shutil.copytree(original.folder / "store", tmp_path / "store")
    return Rig(tmp_path, original.env | {"TALLYROOM_STORE": str(tmp_path / "store")})


def fingerprints(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}


def only(rig, pattern):
    [path] = (rig.folder / "store/rocksdb").glob(pattern)
    return path


def delete(path, _):
    path.unlink()


def cut(path, dice):
    os.truncate(path, dice.randrange(path.stat().st_size))


def flip_a_bit(path, dice):
    content = bytearray(path.read_bytes())
    content[dice.randrange(len(content))] ^= 1 << dice.randrange(8)
    path.write_bytes(content)


def zero_a_page(path, dice):
    content = bytearray(path.read_bytes())
    start = dice.randrange(len(content)) // 4096 * 4096
    content[start : start + 4096] = bytes(len(content[start : start + 4096]))
    path.write_bytes(content)


async def audited_total(directory):
    async with Location(str(directory)).open() as (store, election):
        total = sum(counted.ballots for counted in (await tally(store, election)).by_region().values())
        assert not (await audit(store, election, lambda _: lambda _: None)).differences
        return total


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("damage", [delete, cut, flip_a_bit, zero_a_page])
async def test_damage_to_any_file_gives_the_full_count_or_a_refusal(original, tmp_path, capsys, damage, seed):
    source, refused = original.folder / "store", 0
    names = sorted(path.relative_to(source) for path in fingerprints(source) if path.stat().st_size)
    for number, name in enumerate(name for name in names if not name.name.startswith("LOG")):
        store = shutil.copytree(source, tmp_path / str(number))
        damage(store / name, random.Random(f"{seed} {number}"))
        before = fingerprints(store)
        try:
            assert await audited_total(store) == TOTAL, name
            continue
        except Damaged:
            refused += 1
        assert fingerprints(store) == before, name
        await recover(yes=True, store_setting=str(store))
        kept, lost = re.search(
            r"kept: ([\d,]+),.*lost: ([\d,]+)", capsys.readouterr().out, re.DOTALL
        ).groups()
        kept, lost = int(kept.replace(",", "")), int(lost.replace(",", ""))
        assert (await audited_total(store), kept + lost) == (kept, TOTAL), name
        # Each vote is in three table files, but in the log it is in one record.
        assert kept >= FLUSHED if name.suffix == ".log" else kept == TOTAL, name
    assert refused >= 4


def test_a_cut_log_is_refused_until_recover_has_said_what_is_lost(crashed):
    log = only(crashed, "*.log")
    os.truncate(log, log.stat().st_size // 2)
    before = fingerprints(crashed.folder)
    for command in (["tally"], ["audit"], ["serve", "--port", "0"], ["close"]):
        assert "250 of its 1,050 acknowledged votes are missing" in refusal(crashed, *command)
    asked = crashed.attempt("recover")
    assert (asked.returncode, "Votes lost: 250." in asked.stdout, "--yes" in asked.stderr) == (1, True, True)
    assert fingerprints(crashed.folder) == before

    assert "Revoke again" in crashed.run("recover", "--yes")
    assert "800 votes kept, 0 mended, 250 lost" in crashed.run("status")
    assert [path.stat().st_size for path in crashed.folder.glob("store/damaged-*/rocksdb/*.log")] != []
    with crashed.serve() as server:
        batch = {"votes": votes(IN_THE_LOG, "carol")}
        assert (
            call(server.url, "/v1/votes/batch", batch, crashed.env["TALLYROOM_KEY"]).json["accepted"] == 250
        )
    assert asyncio.run(audited_total(crashed.folder / "store")) == TOTAL
    assert "nothing to recover" in crashed.run("recover")


@pytest.mark.parametrize("has_watermark", [True, False])
def test_a_cut_manifest_is_refused_and_loses_nothing(embedded, has_watermark):
    thaw(embedded, "released")
    if has_watermark:
        embedded.run("status")
    manifest = only(embedded, "MANIFEST-*")
    for size in range(manifest.stat().st_size - 100, 0, -400):
        os.truncate(manifest, size)
        before = fingerprints(embedded.folder)
        with pytest.raises(Damaged):
            asyncio.run(audited_total(embedded.folder / "store"))
        assert fingerprints(embedded.folder) == before
    embedded.run("recover", "--yes")
    result = embedded.tally()
    assert (result["total"], result["final"]) == (1231, True)
    assert re.search("Phase: +released", embedded.run("status"))


def test_a_format_1_store_without_its_log_is_refused(embedded):
    thaw(embedded, "crashed")
    only(embedded, "*.log").unlink()
    assert "votes may be missing" in refusal(embedded, "tally")


def test_a_write_that_a_power_cut_tore_is_no_loss(crashed):
    watermark, key = crashed.folder / "store/watermark", crashed.env["TALLYROOM_KEY"]
    with crashed.serve("--no-fold") as server:
        cast(server.url, key, [vote("acknowledged")])
        as_it_was = watermark.read_bytes()
        cast(server.url, key, [vote("torn")])
        crash(server)
    watermark.write_bytes(as_it_was)
    log = only(crashed, "*.log")
    log.write_bytes(log.read_bytes()[:-40] + bytes(40))
    with crashed.serve() as server:
        assert call(server.url, "/v1/votes", vote("acknowledged"), key).status == 409
        assert call(server.url, "/v1/votes", vote("torn"), key).status == 201
    assert asyncio.run(audited_total(crashed.folder / "store")) == TOTAL + 2


def test_a_log_that_is_deleted_under_a_server_loses_no_acknowledged_vote(crashed):
    key = crashed.env["TALLYROOM_KEY"]
    with crashed.serve("--no-fold") as server:
        cast(server.url, key, [vote("before")])
        only(crashed, "*.log").unlink()
        cast(server.url, key, [vote("after")])
        crash(server)
    assert "cut or deleted its write-ahead log" in server.log.read_text()
    assert crashed.tally()["total"] == TOTAL + 2


def test_an_older_log_is_missed_although_the_last_write_is_there(embedded):
    embedded.init(LIVE)
    key = embedded.key()
    with embedded.serve("--no-fold") as server:
        cast(server.url, key, votes(2500))
        embedded.run("votes", "--candidate", "alice", "--state", "NY", "--city", "New York")  # Begins a log.
        cast(server.url, key, [vote("last")])
        crash(server)
    older, _ = sorted((embedded.folder / "store/rocksdb").glob("*.log"))
    older.unlink()
    assert "2,500 of its 2,501 acknowledged votes are missing" in refusal(embedded, "tally")


def test_a_backup_of_a_damaged_store_fails_and_leaves_nothing(crashed):
    table = max((crashed.folder / "store/rocksdb").glob("*.sst"), key=lambda path: path.stat().st_size)
    content = bytearray(table.read_bytes())
    content[100] ^= 1
    table.write_bytes(content)
    before = fingerprints(crashed.folder)
    assert "checksum mismatch" in refusal(crashed, "backup", "copy")
    assert fingerprints(crashed.folder) == before


def test_a_backup_that_is_killed_leaves_nothing_in_the_store_and_can_be_run_again(crashed):
    store = crashed.folder / "store"
    with crashed.serve("--no-fold"):
        with running([*TALLYROOM, "backup", "copy"], env=crashed.env, cwd=crashed.folder) as backup:
            while backup.poll() is None and not list(store.glob("backup-*")):
                time.sleep(0.001)
            backup.kill()
        eventually(lambda: not list(store.glob("backup-*")))
        if not (crashed.folder / "copy/rocksdb").exists():
            crashed.run("backup", "copy")
    assert crashed.tally("--store", "copy")["total"] == TOTAL


@pytest.mark.parametrize("trouble", ["read-only", "full"])
def test_a_store_on_a_disk_that_takes_no_writes_is_counted(crashed, tmp_path, trouble):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=8m", "none", disk], capture_output=True
    ).returncode:
        pytest.skip("left out: mounting a small disk needs root")
    try:
        crashed.env["TALLYROOM_STORE"] = str(shutil.copytree(tmp_path / "store", disk / "store"))
        if trouble == "full":
            Path(disk, "filler").write_bytes(bytes(shutil.disk_usage(disk).free))
        else:
            subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
        assert crashed.tally()["total"] == TOTAL
        assert "Everything agrees" in crashed.run("audit")
        if trouble == "read-only":
            assert "read-only" in refusal(crashed, "close")
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
