"""Times the tally or the fold inside a running process, for the benchmarks.

Usage: python -m benchmarks.stopwatch tally|fold RUNS. Prints each run's seconds on the clock and of CPU.
"""

import os
import sys
import time

from aggregator.counting.fold import Folder
from aggregator.counting.tally import tally
from ballotbox.location import Location
from tallyroom.cli.main import run
from tallyroom_kit.terminal import print_json


async def _measure(what: str, runs: str) -> None:
    times = []
    async with Location(os.environ["TALLYROOM_STORE"]).open() as (store, election):
        for _ in range(int(runs)):
            wall, cpu = time.perf_counter(), time.process_time()
            await (tally(store, election) if what == "tally" else Folder(store, election).catch_up())
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
    print_json(times)


if __name__ == "__main__":
    run(lambda: _measure(*sys.argv[1:]))
