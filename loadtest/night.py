"""A made-up election night, for the demo."""

import random

from loadtest.geography import ELECTORS, Geography
from loadtest.results import Cell, election_file

CANDIDATES = {"Alice Example": "Harbour", "Bob Sample": "Meadow", "Carol Specimen": "Summit"}
ELECTION = election_file("A made-up election", CANDIDATES, ELECTORS)
_TOWNS = 1500


def night(votes: int) -> list[Cell]:
    """Votes in the order in which they come in: eastern states mostly first, each with its own lean."""
    chance = random.Random()
    leans = {state: chance.gauss(0, 0.06) for state in ELECTORS}
    starts = {state: position / len(ELECTORS) for position, state in enumerate(ELECTORS)}
    timed = []
    for place in Geography(_TOWNS).sample(votes, chance):
        lean = leans[place.region]
        [candidate] = chance.choices(list(CANDIDATES), [0.48 + lean, 0.48 - lean, 0.04])
        timed.append(
            (starts[place.region] + 0.5 * chance.random(), Cell(place.region, place.locality, candidate))
        )
    return [cell for _, cell in sorted(timed)]
