"""The audit's speed, the cost of checkpoints, and memory in an election with millions of counters."""

import json
import secrets
import time
import timeit
from collections.abc import Iterator

from ballotbox.records import checkpoints, journal
from ballotbox.records.journal import IMPORT
from ballotbox.records.votes import BallotId, Label
from benchmarks.commands import roll_lines, timed
from benchmarks.servers import ELECTION
from loadtest.geography import Geography
from loadtest.rig import Rig, scratch_rig

_VOTES = 2_000_000
_CANDIDATES = 100


def _figures(rig: Rig, *words: str) -> str:
    seconds, mib = timed(rig, *words)
    return f"{seconds:.2f} s, {mib:.0f} MiB"


def checkpoint_cost() -> tuple[str, str]:
    """Listing each ballot's pseudonym in its entry, and hashing the entry in the fold."""
    labels, zips = [Label("alice#NY#Hazelingford")] * 1000, ["10001"] * 1000
    ballots, nonce = [BallotId(secrets.token_hex(16)) for _ in labels], journal.new_nonce("writer", 0)

    def work() -> None:
        checkpoints.extended(
            "", [journal.entry_value(nonce, labels, ballots, zips, channels=[IMPORT] * 1000)]
        )

    seconds = min(timeit.repeat(work, timer=time.process_time, number=100, repeat=9))
    return "CPU to write a vote's journal line and hash it", f"{seconds * 10:.3f} µs"


def audits() -> Iterator[tuple[str, str]]:
    yield checkpoint_cost()
    with scratch_rig("embedded") as rig:
        rig.init(ELECTION)
        with (rig.folder / "rows.csv").open("w") as file:
            file.writelines(roll_lines(_VOTES))
        rig.run("import", "rows.csv")
        rig.run("close")
        line = json.loads(rig.run("status", "--format", "json"))["checkpoint"]
        for options in ((), ("--checkpoint", line), ("--roll", "rows.csv")):
            yield f"{_VOTES:,} votes: audit {''.join(options[:1])}", _figures(rig, "audit", *options)


def many_partitions() -> Iterator[tuple[str, str]]:
    """A vote for each candidate in each city."""
    places, numbers = Geography().places, range(_CANDIDATES)
    candidates = "".join(f'[[candidates]]\nid = "candidate-{n}"\nname = "Candidate {n}"\n' for n in numbers)
    with scratch_rig("embedded") as rig:
        rig.init(f'name = "Many candidates"\n{candidates}')
        with (rig.folder / "rows.csv").open("w") as file:
            file.write("voter_id,candidate,state,city,zip\n")
            for at, place in enumerate(places):
                file.writelines(f"v{at}-{n},candidate-{n},{','.join(place)}\n" for n in numbers)
        rig.run("import", "rows.csv")
        rig.run("close")
        for command in ("tally", "audit"):
            yield f"{_CANDIDATES} candidates in {len(places):,} cities: {command}", _figures(rig, command)
