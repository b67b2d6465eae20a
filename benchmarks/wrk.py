"""Load from wrk, which takes far less of the machine than a Python client would."""

import random
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import msgspec

from ballotbox.api.messages import Batch, Vote
from ballotbox.election.places import Place
from benchmarks.ballots import LongElection
from tallyroom_kit.errors import TallyroomError

_HERE = Path(__file__).parent


class Outcome(msgspec.Struct):
    requests: int
    failed: int
    seconds: float
    p50_ms: float
    p95_ms: float
    p99_ms: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def vote_bodies(
    places: list[Place],
    votes_per_request: int,
    voters_are_new: bool = True,
    election: LongElection | None = None,
) -> list[str]:
    mark = "-@" if voters_are_new else ""
    votes = [
        Vote(
            f"{random.getrandbits(48):012x}{mark}",
            random.choice(("alice", "bob")),
            p.region,
            p.locality,
            p.zip,
        )
        for p in places
    ]
    if election:
        votes = list(election.votes(places, mark))
    if votes_per_request == 1:
        return [msgspec.json.encode(vote).decode() for vote in votes]
    starts = range(0, len(votes), votes_per_request)
    return [msgspec.json.encode(Batch(votes[at : at + votes_per_request])).decode() for at in starts]


def vote_route(votes_per_request: int) -> str:
    return "/v1/votes" if votes_per_request == 1 else "/v1/votes/batch"


def _wrk(url: str, connections: int, seconds: int, pause_ms: int, script: str, *arguments: str) -> Outcome:
    if not shutil.which("wrk"):
        raise TallyroomError("the benchmarks need wrk: on Debian, apt-get install wrk")
    if pause_ms:
        script += f"function delay() return {pause_ms} end\n"
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write(script + (_HERE / "summary.lua").read_text())
        file.flush()
        command = [
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "--timeout",
            "30s",
            "-s",
            file.name,
            url,
        ]
        printed = subprocess.check_output([*command, "--", *arguments], text=True)
    outcome = msgspec.json.decode(printed.splitlines()[-1], type=Outcome)
    if outcome.failed:
        raise TallyroomError(f"{outcome.failed} of {outcome.requests} requests failed")
    return outcome


def get(url: str, connections: int, seconds: int, pause_ms: int = 0) -> Outcome:
    return _wrk(url, connections, seconds, pause_ms, "")


def post(
    url: str,
    route: str,
    requests: Iterable[tuple[str, str]],
    connections: int,
    seconds: int,
    pause_ms: int = 0,
) -> Outcome:
    """Sends each pair of credential and body in turn, and then starts again."""
    script = (_HERE / "votes.lua").read_text()
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"{credential}\t{body}\n" for credential, body in requests)
        file.flush()
        return _wrk(url, connections, seconds, pause_ms, script, file.name, route)
