"""A ranked count of stored ballots, beside libraries that are given the same ballots in memory."""

import json
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from uv import find_uv_bin

from aggregator.counting.tally import tally
from aggregator.results.tally_json import Scope, decided
from ballotbox.records.election import Election
from ballotbox.store import Store
from benchmarks.counting import stopwatch
from loadtest.rig import scratch_rig

_BALLOTS = 1_000_000
_LIBRARIES = "pyrankvote", "pyrcv", "stvpoll", "votelib"


def _ballot(candidates: int, ranks: int) -> list[int]:
    """Candidate n draws in proportion to 1/n, and a voter stops after any number of ranks."""
    order = sorted(range(1, candidates + 1), key=lambda number: random.expovariate(1 / number))
    return order[: random.randint(1, ranks)]


async def _count(store: Store, election: Election) -> None:
    await decided(store, await tally(store, election), Scope())


def counts() -> Iterator[tuple[str, str]]:
    for candidates, ranks in (18, 3), (8, 8):
        ballots = [_ballot(candidates, ranks) for _ in range(_BALLOTS)]
        names = ", ".join(f'{{ id = "c{n}", name = "c{n}" }}' for n in range(1, candidates + 1))
        with scratch_rig("embedded") as rig:
            contest = (
                f'id = "mayor"\nname = "Mayor"\nmethod = "ranked"\nranks = {ranks}\ncandidates = [{names}]'
            )
            rig.init(f'name = "Ranked"\n[places]\n[[contests]]\n{contest}')
            rows = (
                ",".join([f"v{number}", *(f"c{n}" for n in ballot), *[""] * (ranks - len(ballot))])
                for number, ballot in enumerate(ballots)
            )
            rig.run("import", "-", input="\n".join(["voter_id" + ",mayor" * ranks, *rows, ""]))
            rig.run("close")
            [winner], ours = rig.tally()["contests"]["mayor"]["winners"], stopwatch(rig, _count)[0]
            (listed := rig.folder / "ballots.txt").write_text(
                "\n".join(" ".join(map(str, b)) for b in ballots)
            )
            command = [
                find_uv_bin(),
                "run",
                "--quiet",
                "--no-project",
                "--python",
                sys.executable,
                "--isolated",
            ]
            command += [f"--with={library}" for library in _LIBRARIES]
            peers = json.loads(
                subprocess.check_output([*command, Path(__file__).with_name("ranked_peers.py"), listed])
            )
        yield (
            f"{candidates} candidates, {ranks} ranks, {len(set(map(tuple, ballots))):,} rankings",
            f"{ours:.3f} s",
        )
        for library, (seconds, found) in peers.items():
            agrees = "" if f"c{found}" == winner else ", and it names another winner or none"
            yield f"  {library}", f"{seconds:.3f} s, so {seconds / ours:.1f}x{agrees}"
