"""Turns results back into single votes, sends them, and compares a tally with them town by town."""

import itertools
import random
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from ballotbox.api.messages import Vote
from ballotbox.api.sending import VOTES_PER_BATCH, Cast, Parcel, send_all
from ballotbox.election.definition import Definition
from ballotbox.election.towns import town_key
from loadtest.geography import made_up_zip
from loadtest.results import Cell, Results
from tallyroom_kit.errors import TallyroomError

_VOTES_PER_ROUND = 200_000
_ZIPS_PER_TOWN = 4


def shuffled(results: Results) -> Iterator[Cell]:
    """Each round has its share of every cell, in random order, so memory does not follow the votes."""
    rounds = results.total() // _VOTES_PER_ROUND + 1
    for number in range(rounds):
        cells = [
            cell
            for cell, votes in results.items()
            for _ in range(votes * number // rounds, votes * (number + 1) // rounds)
        ]
        random.shuffle(cells)
        yield from cells


def as_votes(cells: Iterable[Cell]) -> Iterator[Vote]:
    run, zips = secrets.token_hex(6), dict[Cell, list[str]]()
    for number, cell in enumerate(cells):
        if cell not in zips:
            zips[cell] = [made_up_zip(cell.state, cell.city, district) for district in range(_ZIPS_PER_TOWN)]
        yield Vote(
            f"{run}-{number}", cell.candidate, cell.state, cell.city, zips[cell][number % _ZIPS_PER_TOWN], run
        )


async def send(cast: Cast, votes: Iterator[Vote], batch_size: int = VOTES_PER_BATCH) -> AsyncIterator[int]:
    """Yields how many votes each batch had accepted, and fails if any was not."""
    batches = iter(lambda: list(itertools.islice(votes, batch_size)), [])
    async for _, results in send_all(cast, (Parcel(batch, set(), None) for batch in batches)):
        if refused := [result for result in results if result.status != "accepted"]:
            raise TallyroomError(f"the gateway did not accept a vote: {refused[0].detail}")
        yield len(results)


def keyed(results: Results, definition: Definition) -> Results:
    """With candidates by id and towns by key, as `tallied` gives them."""
    ids = {name: definition.candidate_id(0, name) for name in {cell.candidate for cell in results}}
    cells: Results = Counter()
    for cell, votes in results.items():
        cells[Cell(cell.state, town_key(cell.city), ids[cell.candidate])] += votes
    return cells


def tallied(tally_by_city: dict[str, Any]) -> Results:
    rows = tally_by_city["rows"]
    return Counter(
        {Cell(row["state"], town_key(row["city"]), row["candidate"]): row["votes"] for row in rows}
    )


def differences(expected: Results, counted: Results) -> list[str]:
    return [
        f"{cell.city}, {cell.state}, {cell.candidate}: {expected[cell]} expected, {counted[cell]} counted"
        for cell in sorted({*expected, *counted})
        if expected[cell] != counted[cell]
    ]
