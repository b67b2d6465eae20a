"""Times ranked-choice libraries on ballots in memory. It runs in an environment of its own, which has them.

Usage: ranked_peers.py FILE, where each line is one ballot's candidate numbers, from 1. It prints JSON.
"""

import json
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pyrankvote
import pyrcv
import stvpoll.irv
import votelib.evaluate.sequential

Ballots = list[tuple[int, ...]]


def with_pyrankvote(ballots: Ballots, candidates: int) -> int:
    people = {number: pyrankvote.Candidate(str(number)) for number in range(1, candidates + 1)}
    papers = {ballot: pyrankvote.Ballot([people[number] for number in ballot]) for ballot in set(ballots)}
    result = pyrankvote.instant_runoff_voting(list(people.values()), [papers[ballot] for ballot in ballots])
    return int(result.get_winners()[0].name)


# The others take each distinct ranking once, with its count, so they are given that.


def with_pyrcv(ballots: Ballots, candidates: int) -> int:
    counts, race = Counter(ballots), pyrcv.RaceMetadata("race", 1, list(map(str, range(candidates))))
    rounds = pyrcv.run_rcv(pyrcv.RaceData(race, list(map(list, counts)), list(counts.values()))).rounds
    return int(rounds[-1].elected[0])


def with_stvpoll(ballots: Ballots, candidates: int) -> int:
    poll = stvpoll.irv.IRV(candidates=range(1, candidates + 1))
    for ballot, count in Counter(ballots).items():
        poll.add_ballot(ballot, count)
    return int(next(iter(poll.calculate().elected_as_tuple()), 0))


def with_votelib(ballots: Ballots, candidates: int) -> int:
    return int(votelib.evaluate.sequential.TransferableVoteSelector().evaluate(Counter(ballots), 1)[0])


def main() -> None:
    ballots = [tuple(map(int, line.split())) for line in Path(sys.argv[1]).read_text().splitlines()]
    candidates, timings = max(map(max, ballots)), {}
    peers: list[Callable[[Ballots, int], int]] = [with_pyrankvote, with_pyrcv, with_stvpoll, with_votelib]
    for peer in peers:
        began = time.perf_counter()
        winner = peer(ballots, candidates)
        timings[peer.__name__.removeprefix("with_")] = time.perf_counter() - began, winner
    print(json.dumps(timings))


if __name__ == "__main__":
    main()
