"""A made-up country on real states: invented towns whose sizes are as skewed as real ones."""

import itertools
import random
import zlib

from ballotbox.election.places import Place

# Presidential electors under the 2020 apportionment, roughly from east to west.
ELECTORS = {
    "ME": 4, "NH": 4, "VT": 3, "MA": 11, "RI": 4, "CT": 7, "NY": 28, "NJ": 14, "DE": 3, "MD": 10,
    "DC": 3, "PA": 19, "VA": 13, "NC": 16, "SC": 9, "WV": 4, "FL": 30, "GA": 16, "OH": 17, "MI": 15,
    "KY": 8, "IN": 11, "TN": 11, "AL": 9, "IL": 19, "WI": 10, "MS": 6, "LA": 8, "AR": 6, "MO": 10,
    "IA": 6, "MN": 10, "OK": 7, "KS": 6, "TX": 40, "NE": 5, "SD": 3, "ND": 3, "CO": 10, "NM": 5,
    "WY": 3, "MT": 4, "UT": 6, "AZ": 11, "ID": 4, "NV": 6, "CA": 54, "OR": 8, "WA": 12, "AK": 3,
    "HI": 4,
}  # fmt: skip
_SENATORS = 2
_SIDES = ("", "North ", "South ", "East ", "West ", "New ", "Port ", "Mount ", "Lake ", "Fort ", "Old ")
_STARTS = ("Ash", "Birch", "Clay", "Dove", "Elm", "Fern", "Gull", "Hazel", "Iron", "Kite", "Lark", "Moss")
_MIDDLES = ("", "en", "ing", "er", "el", "an")
_ENDS = ("ford", "ton", "wick", "field", "bury", "dale", "haven", "mere", "stead", "brook", "mouth", "holt")
_TOWNS = ["".join(parts) for parts in itertools.product(_SIDES, _STARTS, _MIDDLES, _ENDS)]


def made_up_towns(state: str, count: int) -> list[str]:
    """The same for the same state, and at most 9,504."""
    return random.Random(state).sample(_TOWNS, count)


def made_up_zip(state: str, city: str, district: int = 0) -> str:
    return f"{501 + zlib.crc32(f'{state} {city}'.encode()) % 99_000 + district:05}"


def town_weights(count: int) -> list[float]:
    """The k-th town has 1/k of the first one's people. They add up to 1."""
    whole = sum(1 / rank for rank in range(1, count + 1))
    return [1 / rank / whole for rank in range(1, count + 1)]


class Geography:
    def __init__(self, towns: int = 28_000) -> None:
        self.places: list[Place] = []
        self.weights: list[float] = []
        seats = sum(ELECTORS.values()) - _SENATORS * len(ELECTORS)
        for state, electors in ELECTORS.items():
            share = (electors - _SENATORS) / seats
            names = made_up_towns(state, max(1, round(towns * share)))
            self.places += [Place(state, name, made_up_zip(state, name)) for name in names]
            self.weights += [share * weight for weight in town_weights(len(names))]
        self._cumulative = list(itertools.accumulate(self.weights))

    def sample(self, count: int, chance: random.Random) -> list[Place]:
        return chance.choices(self.places, cum_weights=self._cumulative, k=count)
