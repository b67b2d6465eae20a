"""Scratch elections on loopback, run through the real command line: for demo, load runs and tests."""

import contextlib
import importlib.util
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tallyroom_kit.errors import TallyroomError

TALLYROOM = (sys.executable, "-P", "-m", "tallyroom")
_EMULATOR = "ministack==1.5.33"
_START_S = 300  # The first start downloads the emulator.
_STOP_S = 60


def free_port() -> int:
    """A port that the system will give to nobody else for the next minute.

    The side that closes a connection first lingers in TIME_WAIT. That keeps its port from being picked,
    while a server that asks for it by number, with the usual SO_REUSEADDR, still gets it.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def running(command: list[str], stop_s: float = _STOP_S, **options: Any) -> Iterator[subprocess.Popen[str]]:
    """A process in a group of its own, so that it and its children all end with the block."""
    with subprocess.Popen(
        command, text=True, stdin=subprocess.DEVNULL, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(stop_s)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for_port(port: int, process: subprocess.Popen[str], name: str) -> None:
    deadline = time.monotonic() + _START_S
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return
        time.sleep(0.05)
    raise TallyroomError(f"{name} did not start")


def outside_settings() -> dict[str, str]:
    """The environment without anything that could lead to a real store or a real AWS account."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "TALLYROOM_"))}


def emulator_settings(endpoint: str) -> dict[str, str]:
    return {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_ENDPOINT_URL": endpoint,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


def require_extra(module: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise TallyroomError(f"{purpose} needs {module}: install tallyroom[loadtest]")


def tool_command(package: str, program: str) -> list[str]:
    """Runs a program in an environment of its own, which uv makes on first use."""
    from uv import find_uv_bin

    return [find_uv_bin(), "tool", "run", "--quiet", "--python", sys.executable, "--from", package, program]


@contextlib.contextmanager
def emulator() -> Iterator[str]:
    with emulator_process(free_port()) as (endpoint, _):
        yield endpoint


@contextlib.contextmanager
def emulator_process(port: int) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """Yields the address of ministack, which needs a newer botocore and so an environment of its own."""
    require_extra("uv", "the DynamoDB emulator")
    env = outside_settings() | emulator_settings(endpoint := f"http://127.0.0.1:{port}")
    env |= {"BIND_HOST": "127.0.0.1", "GATEWAY_PORT": str(port), "LOG_LEVEL": "error"}
    env |= {"SFTP_ENABLED": "0", "IOT_MTLS_ENABLED": "0"}
    command = tool_command(_EMULATOR, "ministack")
    with running(command, stop_s=1, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        wait_for_port(port, process, f"the DynamoDB emulator ({_EMULATOR}, which uv downloads on first use)")
        yield endpoint, process


class Server(NamedTuple):
    url: str
    process: subprocess.Popen[str]
    log: Path


class Rig:
    """Runs commands against one store."""

    def __init__(self, folder: Path, env: dict[str, str]) -> None:
        self.folder = folder
        self.env = env

    @classmethod
    def fresh(cls, folder: Path, dynamodb_endpoint: str | None = None) -> "Rig":
        env = outside_settings() | {"TALLYROOM_STORE": str(folder / "store")}
        if dynamodb_endpoint:
            env |= emulator_settings(dynamodb_endpoint)
            env |= {
                "TALLYROOM_STORE": f"dynamodb://t{secrets.token_hex(8)}",
                "TALLYROOM_SECRET": secrets.token_hex(32),
            }
        return cls(folder, env)

    def attempt(self, *words: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
        options = {"env": self.env, "cwd": self.folder, "input": "", **options}
        return subprocess.run([*TALLYROOM, *words], capture_output=True, encoding="utf-8", **options)

    def run(self, *words: str | Path, **options: Any) -> str:
        if (done := self.attempt(*words, **options)).returncode:
            raise TallyroomError(done.stderr.strip().removeprefix("tallyroom: ") or done.stdout.strip())
        return done.stdout

    def init(self, election_file: str, rehearsal: bool = True) -> None:
        (self.folder / "election.toml").write_text(election_file, encoding="utf-8")
        self.run("init", "election.toml", *["--rehearsal"] * rehearsal)

    def key(self, *options: str) -> str:
        return self.run("key", "create", f"station-{secrets.token_hex(4)}", *options).strip()

    def tally(self, *options: str) -> Any:
        return json.loads(self.run("tally", "--format", "json", *options))

    @contextlib.contextmanager
    def serve(self, *options: str, **popen: Any) -> Iterator[Server]:
        log, command = (
            self.folder / f"serve-{secrets.token_hex(4)}.log",
            [*TALLYROOM, "serve", "--port", "0", *options],
        )
        popen = {"env": self.env, "cwd": self.folder, **popen}
        with (
            log.open("w") as errors,
            running(command, stdout=subprocess.PIPE, stderr=errors, **popen) as process,
        ):
            if not (line := process.stdout and process.stdout.readline()):
                raise TallyroomError(f"the gateway did not start: {log.read_text().strip()}")
            yield Server(line.split()[-1], process, log)


@contextlib.contextmanager
def scratch_rig(engine: str | None) -> Iterator[Rig]:
    with (
        tempfile.TemporaryDirectory(prefix="tallyroom-") as folder,
        emulator() if engine == "dynamodb" else contextlib.nullcontext() as endpoint,
    ):
        yield Rig.fresh(Path(folder), endpoint)
