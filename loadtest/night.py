"""A made-up election night with every kind of contest, for the demo."""

import random
import secrets
from collections import Counter
from collections.abc import Iterable
from typing import Any

from ballotbox.api.messages import Vote
from ballotbox.election.places import Place
from loadtest.geography import ELECTORS, Geography

_TOWNS = 1500
_DISTRICTS = {"ME": ["ME-1", "ME-2"], "NE": ["NE-1", "NE-2", "NE-3"]}  # Each has an elector of its own.
_ELECTORS = {state: count - len(_DISTRICTS.get(state, ())) for state, count in ELECTORS.items()}
_ELECTORS |= {district: 1 for districts in _DISTRICTS.values() for district in districts}
ELECTION = f"""
name = "A made-up election"
results = "live"

[[contests]]
id = "president"
name = "President"
candidates = [
  {{ id = "alice", name = "Alice Example", party = "Harbour" }},
  {{ id = "bob", name = "Bob Sample", party = "Meadow" }},
  {{ id = "carol", name = "Carol Specimen", party = "Summit" }},
]
electors = {{ {", ".join(f'"{area}" = {count}' for area, count in _ELECTORS.items())} }}

[[contests]]
id = "parks"
name = "National Parks Board"
seats = 2
write_ins = true
candidates = [
  {{ id = "dana", name = "Dana Instance" }},
  {{ id = "eli", name = "Eli Mockup" }},
  {{ id = "fay", name = "Fay Pattern" }},
  {{ id = "gus", name = "Gus Model" }},
]

[[contests]]
id = "tree"
name = "National tree"
method = "ranked"
ranks = 3
candidates = [
  {{ id = "oak", name = "Oak" }},
  {{ id = "maple", name = "Maple" }},
  {{ id = "redwood", name = "Redwood" }},
  {{ id = "birch", name = "Birch" }},
]

[[contests]]
id = "holiday"
name = "Amendment 1"
text = "Shall election day be a holiday?"
method = "measure"
passes_with = "3/5"

[[contests]]
id = "ferries"
name = "Maine Question 1"
text = "Shall the state issue bonds for new ferries?"
method = "measure"
districts = ["ME"]
"""
_RANKED = "tree"
Cell = tuple[str, str, str, str]  # State, town, contest and candidate.


def night(ballots: int) -> list[Vote]:
    """In the order in which they come in: eastern states mostly first, each with its own lean."""
    chance, request_id = random.Random(), secrets.token_hex(8)
    leans = {state: chance.gauss(0, 0.06) for state in ELECTORS}
    starts = {state: position / len(ELECTORS) for position, state in enumerate(ELECTORS)}
    places = Geography(_TOWNS).sample(ballots, chance)
    places.sort(key=lambda place: starts[place.region] + 0.5 * chance.random())
    return [
        Vote(
            f"voter-{number}",
            "",
            *place,
            request_id,
            _choices(place, leans[place.region], chance),
            [chance.choice(_DISTRICTS[place.region])] if place.region in _DISTRICTS else None,
        )
        for number, place in enumerate(places)
    ]


def _choices(place: Place, lean: float, chance: random.Random) -> dict[str, str | list[str]]:
    def some(count: int, marks: list[str], weights: list[float]) -> list[str]:
        return list(dict.fromkeys(chance.choices(marks, weights, k=count)))

    choices: dict[str, str | list[str]] = {
        "president": some(1, ["alice", "bob", "carol"], [0.48 + lean, 0.48 - lean, 0.04]),
        "parks": some(
            2, ["dana", "eli", "fay", "gus", "write-in"], [0.32, 0.27 + lean, 0.25 - lean, 0.15, 0.01]
        ),
        _RANKED: some(3, ["oak", "maple", "redwood", "birch"], [0.34, 0.3 + lean, 0.26 - lean, 0.1]),
        "holiday": some(1, ["yes", "no", "undervote"], [0.58 + lean, 0.37 - lean, 0.05]),
    }
    return choices | ({"ferries": some(1, ["yes", "no"], [0.53, 0.47])} if place.region == "ME" else {})


def counted_by_hand(votes: Iterable[Vote]) -> Counter[Cell]:
    """The candidates' votes. In the ranked contest, only first choices."""
    return Counter(
        (vote.region, vote.locality, contest, mark)
        for vote in votes
        for contest, marks in (vote.choices or {}).items()
        for mark in marks[: 1 if contest == _RANKED else None]
        if mark not in ("write-in", "undervote")
    )


def tallied(tally_by_city: dict[str, Any]) -> Counter[Cell]:
    rows = tally_by_city["rows"]
    return Counter(
        {(row["state"], row["city"], row["contest"], row["candidate"]): row["votes"] for row in rows}
    )
