"""Real processes, stopped half way."""

import contextlib
import http.client
import itertools
import json
import os
import resource
import signal
import stat
import subprocess
import threading
from collections import Counter

import psutil
import pytest

from loadtest.rig import TALLYROOM, Rig, free_port, running
from tests.helpers import LIVE, board_with, call, cast, eventually, refusal, vote, votes


class Load:
    """Clients that keep their own record of what was acknowledged."""

    def __init__(self, url, key):
        self.url, self.key = url, key
        self.acknowledged, self.unsure, self.statuses = [], [], Counter()
        self._numbers, self._stop = itertools.count(), threading.Event()
        self._threads = [threading.Thread(target=self._send, args=(size,)) for size in (1, 1, 1, 20, 120)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _send(self, size):
        while not self._stop.is_set():
            numbers = [next(self._numbers) for _ in range(size)]
            ballots = [
                vote(f"v{n}", ("alice", "bob")[n % 2], city=f"Town {n % 7}", request_id="r") for n in numbers
            ]
            path, body = ("/v1/votes", ballots[0]) if size == 1 else ("/v1/votes/batch", {"votes": ballots})
            try:
                status = call(self.url, path, body, self.key).status
            except (OSError, http.client.HTTPException):
                status = None
            self.statuses[status] += 1
            (self.acknowledged if status in (200, 201) else self.unsure).extend(ballots)
            if status not in (200, 201):
                self._stop.wait(0.1)

    def wait_for_more(self, count=1000):
        goal = len(self.acknowledged) + count
        eventually(lambda: len(self.acknowledged) >= goal)

    def check(self, rig):
        """After a restart every acknowledged vote is there, and resending the rest counts each once."""
        with rig.serve() as server:
            for start in range(0, len(self.acknowledged), 5000):
                batch = {"votes": self.acknowledged[start : start + 5000]}
                results = call(server.url, "/v1/votes/batch", batch, self.key).json["results"]
                assert all(result.get("resent") for result in results)
            for start in range(0, len(self.unsure), 5000):
                cast(server.url, self.key, self.unsure[start : start + 5000])
        expected = Counter((v["city"], v["candidate"]) for v in self.acknowledged + self.unsure)
        rig.run("close")
        assert {
            (r["city"], r["candidate"]): r["votes"] for r in rig.tally("--by", "city")["rows"]
        } == expected
        assert "Everything agrees" in rig.run("audit")


def children(server, word):
    found = []
    for child in psutil.Process(server.process.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [child] if word in " ".join(child.cmdline()) else []
    return found


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_kill_9_of_everything_under_load_loses_no_acknowledged_vote(rig):
    rig.init(LIVE)
    key = rig.key()
    with rig.serve() as server, Load(server.url, key) as load:
        load.wait_for_more(2000)
        os.killpg(server.process.pid, signal.SIGKILL)
    load.check(rig)


def test_kill_9_of_the_server_alone_leaves_no_process_behind(embedded):
    embedded.init(LIVE)
    with embedded.serve("--workers", "2") as server, Load(server.url, embedded.key()) as load:
        load.wait_for_more()
        family = children(server, "")
        assert len(family) == 3  # The second worker, the folder and the store's host.
        server.process.kill()
        eventually(lambda: all(map(gone, family)))
    load.check(embedded)


def test_the_host_the_folder_and_a_worker_each_come_back_after_kill_9(embedded):
    embedded.init(LIVE)
    key = embedded.key()
    with embedded.serve("--workers", "2") as server:
        with Load(server.url, key) as load:
            for word in ("embedded.host", '"worker":null', '"worker":1'):
                load.wait_for_more()
                [victim] = children(server, word)
                victim.kill()
                eventually(lambda: [child for child in children(server, word) if child != victim])  # noqa: B023
            load.wait_for_more()
        eventually(lambda: call(server.url, "/v1/results").json["total"] >= len(load.acknowledged))
    load.check(embedded)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_polite_signal_to_the_whole_group_drains(embedded, number):
    embedded.init(LIVE)
    key = embedded.key()
    with embedded.serve() as server, Load(server.url, key) as load:
        load.wait_for_more()
        os.killpg(server.process.pid, number)
        assert server.process.wait(60) == 0
    # Whatever it stored it also answered for.
    assert embedded.tally()["total"] == len(load.acknowledged)
    assert [json.loads(line)["event"] for line in server.log.read_text().splitlines()] == [
        "serving",
        "draining",
    ]


def test_failing_writes_lose_no_acknowledged_vote(embedded):
    """A limit on file size makes the disk refuse a write half way, as a full one does."""
    embedded.init(LIVE)
    key = embedded.key()

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    with embedded.serve(preexec_fn=small_files) as server, Load(server.url, key) as load:
        eventually(lambda: "commit failed" in server.log.read_text())
    assert load.acknowledged
    assert load.statuses.keys() <= {200, 201, 503}
    load.check(embedded)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=160m", "none", disk], capture_output=True
    ).returncode:
        pytest.skip("left out: mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_gives_503_and_service_returns_when_there_is_room(small_disk, tmp_path):
    rig = Rig(tmp_path, Rig.fresh(small_disk).env)
    rig.init(LIVE)
    key, filler = rig.key(), small_disk / "filler"
    with rig.serve() as server, Load(server.url, key) as load:
        load.wait_for_more()
        with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        eventually(lambda: load.statuses[503], seconds=200)
        acknowledged = len(load.acknowledged)
        assert rig.tally()["total"] >= acknowledged
        filler.unlink()
        load.wait_for_more()
    assert load.statuses.keys() == {200, 201, 503}
    load.check(rig)


def test_a_backup_of_a_live_store_is_a_consistent_store(embedded, tmp_path):
    embedded.init(LIVE)
    with embedded.serve() as server, Load(server.url, embedded.key()) as load:
        load.wait_for_more()
        before = len(load.acknowledged)
        embedded.run("backup", "copy")
        load.wait_for_more()
    copy = Rig(tmp_path, embedded.env | {"TALLYROOM_STORE": "copy"})
    assert before <= copy.tally()["total"] < embedded.tally()["total"]
    copy.run("close")
    assert "Everything agrees (final" in copy.run("audit")
    assert "not empty" in refusal(embedded, "backup", "copy")
    assert "secret" in refusal(copy, "serve", "--port", "0")


def test_commands_share_a_store_at_a_long_path_and_only_its_owner_can_reach_it(tmp_path):
    (folder := tmp_path / ("deep " * 30)).mkdir()
    rig = Rig.fresh(folder)
    rig.init(LIVE)
    commands = [[*TALLYROOM, "key", "create", f"key {n}"] for n in range(6)]
    started = [subprocess.Popen(command, env=rig.env, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in started] == [0] * 6
    with rig.serve():
        assert rig.run("status").count("key create") == 6
        modes = [
            stat.S_IMODE((folder / name).stat().st_mode)
            for name in ("store", "store/host.sock", "store.secret")
        ]
    assert modes == [0o700, 0o600, 0o600]
    eventually(
        lambda: {entry.name for entry in (folder / "store").iterdir()} == {"rocksdb", "watermark", "election"}
    )


def test_folding_can_be_left_to_another_process_and_metrics_to_another_port(embedded):
    embedded.init(LIVE)
    port = free_port()
    with embedded.serve("--no-fold", "--metrics-port", str(port)) as server:
        cast(server.url, embedded.key(), votes(30))
        assert call(server.url, "/metrics").status == 404

        def metric(name, port=port):
            lines = call(f"http://127.0.0.1:{port}", "/metrics").body.decode().splitlines()
            return next(float(line.split()[-1]) for line in lines if line.startswith(name))

        assert (
            metric('tallyroom_votes_total{outcome="accepted"') == metric("tallyroom_commit_votes_sum") == 30
        )
        assert metric("tallyroom_answer_seconds_count") == 1
        assert metric("tallyroom_fold_lag_seconds") > 0
        assert (embedded.tally()["total"], call(server.url, "/v1/results").json["total"]) == (30, 0)
        fold = [*TALLYROOM, "fold", "--metrics-port", str(fold_port := free_port())]
        with running(fold, env=embedded.env, stderr=subprocess.DEVNULL):
            board_with(server.url, total=30)
            eventually(lambda: metric("tallyroom_fold_votes", fold_port) == 30)
        assert metric("tallyroom_fold_lag_seconds") == 0
        assert "already in use" in refusal(
            embedded, "serve", "--workers", "2", "--port", server.url.split(":")[-1]
        )
