"""Simulates an election's peak. It exits with 1 if the table or the fold does not keep up."""

import argparse
import gc
import logging
import sys
from pathlib import Path

from loadtest import plan
from tests.scaling.fleet import Scenario, read_populations, simulate


def _print_seconds(outcome):
    print("Second  Commits  Throttled  Partitions over  Busiest    503s")
    for second in range(outcome.end_s):
        units, throttled = outcome.writes[second], outcome.commits[second, "throttled"]
        over = sum(asked > plan.PARTITION_WRITE_UNITS for asked in units)
        commits = throttled + outcome.commits[second, "passed"]
        print(f"{second:6}{commits:9}{throttled:11}{over:17}{max(units):9}{outcome.turned_away[second]:8}")


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.scaling", description=__doc__, argument_default=argparse.SUPPRESS
    )
    parser.add_argument("zips", type=Path, metavar="ZIPS.csv", help="zip,state,city,population")
    parser.add_argument("--rate", type=int, default=200_000, help="votes a second (default: 200000)")
    parser.add_argument("--gateways", type=int, help="(default: as planned)")
    parser.add_argument("--partitions", type=int, help="(default: as planned)")
    parser.add_argument("--seconds", type=int, help="at the full rate (default: 30)")
    parser.add_argument("--ramp", dest="ramp_s", type=int, help="seconds up to it (default: 10)")
    parser.add_argument("--call", dest="call_s", type=float, help="seconds a call takes (default: 0.03)")
    parser.add_argument("--seed", type=int)
    parser.add_argument(
        "--votes-per-key", type=int, help="what gateways think a key takes (default: the product's)"
    )
    parser.add_argument("--no-sharding", dest="sharding", action="store_false")
    parser.add_argument(
        "--blind", dest="names_throttled_items", action="store_false", help="throttle without naming the item"
    )
    parser.add_argument("--trace", action="store_true", default=False, help="also print each second")
    options = vars(parser.parse_args())
    populations, trace = read_populations(options.pop("zips")), options.pop("trace")
    print(scenario := Scenario.as_planned(**options))
    logging.disable(logging.WARNING)
    gc.set_threshold(50_000)  # As a gateway does: votes leave many short-lived objects and few cycles.
    outcome = simulate(scenario, populations)
    if trace:
        _print_seconds(outcome)
    for title, figure in outcome.summary().items():
        print(f"{title:48}{figure}")
    print(f"FAILS: {'; '.join(failures)}" if (failures := outcome.failures()) else "Holds")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
