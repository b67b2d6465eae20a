"""The servers that benchmarks run against, and what their processes use."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import psutil

from loadtest.results import election_file
from loadtest.rig import emulator, emulator_settings, free_port, outside_settings, running, wait_for_port
from tallyroom_kit.errors import TallyroomError

ELECTION = election_file("Race", {"Alice": "", "Bob": ""}, {})


@contextlib.contextmanager
def listening(command: list[Any], port: int, **options: Any) -> Iterator[subprocess.Popen[str]]:
    words = [str(word) for word in command]
    with running(words, 5, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        wait_for_port(port, process, words[0])
        yield process


@contextlib.contextmanager
def backend(name: str) -> Iterator[int]:
    """Redis or PostgreSQL, each with fsync, or the DynamoDB emulator. Yields its port."""
    port = free_port()
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        if name == "redis":
            flags = ["--bind", "127.0.0.1", "--appendonly", "yes", "--appendfsync", "always", "--save", ""]
            stack.enter_context(listening(["redis-server", "--port", port, "--dir", folder, *flags], port))
        elif name in ("postgres", "grouped", "jsonb"):
            if not (found := sorted(Path("/usr/lib/postgresql").glob("*/bin"))):
                raise TallyroomError("this needs PostgreSQL: on Debian, apt-get install postgresql")
            options: dict[str, Any] = {"cwd": folder}
            if os.geteuid() == 0:
                shutil.chown(folder, "postgres")
                options["user"] = "postgres"
            initdb = [found[-1] / "initdb", "-A", "trust", "-U", "postgres", "-D", "db"]
            subprocess.run(list(map(str, initdb)), check=True, capture_output=True, **options)
            flags = ["-h", "127.0.0.1", "-k", folder, "-c", "shared_buffers=1GB", "-c", "max_wal_size=8GB"]
            stack.enter_context(
                listening([found[-1] / "postgres", "-D", "db", "-p", port, *flags], port, **options)
            )
            time.sleep(1)
        elif name == "dynamodb":
            port = int(stack.enter_context(emulator()).rpartition(":")[2])
        yield port


@contextlib.contextmanager
def peer(name: str) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    with backend(name) as backend_port:
        port, env = free_port(), outside_settings() | emulator_settings(f"http://127.0.0.1:{backend_port}")
        command = [sys.executable, "-m", "benchmarks.peers", name, port, backend_port]
        with listening(command, port, env=env) as process:
            yield f"http://127.0.0.1:{port}", process


def family(process: subprocess.Popen[str]) -> list[psutil.Process]:
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(process: subprocess.Popen[str]) -> float:
    return sum(member.cpu_times().user + member.cpu_times().system for member in family(process))


def resident_mib(process: subprocess.Popen[str]) -> float:
    total = 0
    with contextlib.suppress(psutil.Error):
        for member in family(process):
            total += member.memory_info().rss
    return total / (1 << 20)


def fetch(url: str, body: bytes | None = None, key: str = "") -> bytes:
    request = urllib.request.Request(url, body, {"Authorization": f"Bearer {key}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as response:
        return bytes(response.read())


def wait_for_fold(url: str, votes: int) -> float:
    """Seconds until the board shows these votes, so that work put off is still paid for."""
    began = time.monotonic()
    while msgspec.json.decode(fetch(f"{url}/v1/results"))["total"] < votes:
        if time.monotonic() - began > 120:
            raise TallyroomError("the board did not catch up in 120 s")
        time.sleep(0.2)
    return time.monotonic() - began
