"""Whole commands, start-up included, at sizes ten times apart."""

import random
import statistics
import subprocess
import time
from collections.abc import Iterator

from benchmarks.servers import ELECTION, resident_mib
from loadtest.geography import Geography
from loadtest.rig import TALLYROOM, Rig, running, scratch_rig
from tallyroom_kit.errors import TallyroomError

_ROWS_AT_ONCE = 10_000


def roll_lines(count: int) -> Iterator[str]:
    """A roll that is also a file of ballots."""
    geography, chance = Geography(), random.Random()
    yield "voter_id,candidate,state,city,zip\n"
    for start in range(0, count, _ROWS_AT_ONCE):
        for place in geography.sample(min(_ROWS_AT_ONCE, count - start), chance):
            voter, candidate = chance.getrandbits(80), chance.choice(("alice", "bob"))
            yield f"{voter:x},{candidate},{place.region},{place.locality},{place.zip}\n"


def timed(rig: Rig, *words: str) -> tuple[float, float]:
    """Seconds, and the most memory that the command and its store's host held."""
    began, most = time.monotonic(), 0.0
    with running(
        [*TALLYROOM, *words], env=rig.env, cwd=rig.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        while process.poll() is None:
            most = max(most, resident_mib(process))
            time.sleep(0.002 + min(0.1, (time.monotonic() - began) / 100))
        seconds = time.monotonic() - began
        if process.returncode:
            raise TallyroomError(f"{' '.join(words)} failed: {process.stderr and process.stderr.read()}")
    return seconds, most


def _at_size(engine: str, count: int) -> Iterator[tuple[str, str]]:
    with scratch_rig(engine) as rig:
        rig.init(ELECTION)
        with (rig.folder / "rows.csv").open("w") as file:
            file.writelines(roll_lines(count))
        for command in (
            "tokens rows.csv",
            "import rows.csv --roll rows.csv --dry-run",
            "import rows.csv",
            "tally",
            "tally --by city --format csv",
            "tally --state CA --zips 00000-99999",
            "votes --candidate bob --state CA --zips 00000-99999",
            "close",
            "audit",
            "export",
        ):
            seconds, mib = timed(rig, *command.split())
            yield f"{count:,}: {command[:44]}", f"{seconds:.2f} s, {mib:.0f} MiB"


def _start_up(engine: str, command: str) -> tuple[str, str]:
    with scratch_rig(engine) as rig:
        rig.init(ELECTION)
        times = []
        for _ in range(9):
            began = time.monotonic()
            rig.run(command)
            times.append(time.monotonic() - began)
    return f"no votes: {command}", f"{statistics.median(times):.2f} s"


def embedded() -> Iterator[tuple[str, str]]:
    yield _start_up("embedded", "--help")
    yield _start_up("embedded", "tally")
    for count in (20_000, 200_000, 2_000_000):
        yield from _at_size("embedded", count)


def dynamodb() -> Iterator[tuple[str, str]]:
    yield _start_up("dynamodb", "tally")
    for count in (2000, 20_000):
        yield from _at_size("dynamodb", count)
