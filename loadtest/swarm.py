"""Runs the locust scenarios headless, as a subprocess, and returns what the gateway answered."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import msgspec

from ballotbox.election.definition import Login
from loadtest.rig import free_port, outside_settings, running
from tallyroom_kit.errors import TallyroomError

SCENARIOS = {
    "mixed": ["SingleVoter", "BatchSender", "Reader"],
    "single": ["SingleVoter"],
    "batch": ["BatchSender"],
    "readers": ["Reader"],
    "audience": ["Viewer"],
}
_FINISH_S = 90  # For requests under way at the end, and their resends.


class Requests(NamedTuple):
    number: int
    p50_ms: float
    p95_ms: float
    p99_ms: float


class Ledger(msgspec.Struct):
    answers: dict[str, int]
    figures: dict[str, int]  # What the accepted ballots add to a tally.
    requests: dict[str, Requests]
    seconds: float


class Audience(NamedTuple):
    """What locust needs to log viewers in."""

    login: Login
    key_file: Path


def swarm(
    url: str,
    key: str,
    scenario: str,
    seconds: int,
    users: int,
    processes: int,
    audience: Audience | None = None,
) -> Ledger:
    with tempfile.TemporaryDirectory() as folder:
        ledger, log = Path(folder, "ledger.json"), Path(folder, "locust.log")
        command = [sys.executable, "-P", "-m", "locust", "-f", str(Path(__file__).with_name("locustfile.py"))]
        command += ["--headless", "--only-summary", "--host", url, "--ledger", str(ledger)]
        command += [
            f"--users={users}",
            f"--spawn-rate={users}",
            f"--run-time={seconds}",
            f"--stop-timeout={_FINISH_S}",
        ]
        if audience:
            command += [
                f"--login-key={audience.key_file.absolute()}",
                f"--login-issuer={audience.login.issuer}",
                f"--login-audience={audience.login.audience}",
            ]
        if processes > 1:
            command += [
                f"--processes={processes}",
                "--master-bind-host=127.0.0.1",
                f"--master-bind-port={(port := free_port())}",
            ]
            command += [f"--master-port={port}"]
        env = outside_settings() | {"TALLYROOM_KEY": key}
        with (
            log.open("w") as output,
            running(
                [*command, *SCENARIOS[scenario]], 5, env=env, cwd=folder, stdout=output, stderr=output
            ) as locust,
        ):
            try:
                locust.wait(seconds + 2 * _FINISH_S)
            except subprocess.TimeoutExpired:
                raise TallyroomError("locust did not finish") from None
        if not ledger.exists():
            raise TallyroomError(f"locust failed: {log.read_text().strip().splitlines()[-1:]}")
        return msgspec.json.decode(ledger.read_bytes(), type=Ledger)
