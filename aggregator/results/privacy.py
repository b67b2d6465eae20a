"""Merges small places in whatever is published, so that no figure gives a voter away.

The published groups of towns share no vote, and each has at least `PLACE_VOTES_MIN`. Every other published
figure is a sum of whole groups, so no subtraction gives anything smaller than a group.
"""

from collections.abc import Iterator
from typing import NamedTuple

from aggregator.counting.tally import Tally, Votes, summed

PLACE_VOTES_MIN = 10
OTHER_PLACES = "(other places)"


class Group(NamedTuple):
    """States, or one state's towns. `guests` are the small states whose votes are hidden among the towns."""

    places: list[str]
    votes: Votes
    guests: tuple[str, ...] = ()


def is_small(votes: Votes) -> bool:
    return sum(votes) < PLACE_VOTES_MIN


def merged(places: dict[str, Votes], guests: dict[str, Votes] | None = None) -> list[Group]:
    """The places, with the small ones and the guests last and as one group.

    If that group is still small it takes in the smallest other place. Leaving it out would not do:
    it could be had by subtraction from the total.
    """
    guests = guests or {}
    pool = {name for name, votes in places.items() if is_small(votes)}
    pooled = [*guests.values(), *(places[name] for name in pool)]
    if pooled and is_small(summed(pooled, 0)) and len(pool) < len(places):
        pool.add(smallest := min(places.keys() - pool, key=lambda name: (sum(places[name]), name)))
        pooled.append(places[smallest])
    groups = [Group([name], votes) for name, votes in places.items() if name not in pool]
    if pooled:
        groups.append(Group([name for name in places if name in pool], summed(pooled, 0), tuple(guests)))
    return groups


def guests_of(state: str, states: dict[str, Votes]) -> dict[str, Votes]:
    """The small states that are merged with this one."""
    group = next((group.places for group in merged(states) if state in group.places), [])
    return {other: states[other] for other in group if other != state}


def stands_alone(group: Group) -> bool:
    return len(group.places) == 1 and not group.guests and not is_small(group.votes)


def city_title(group: Group) -> str:
    return group.places[0] if stands_alone(group) else OTHER_PLACES


class PublicState(NamedTuple):
    """A group of states. At most one of them is not small, and only that one, the host, shows towns."""

    states: Group
    host: str | None
    towns: list[Group]


def public_places(result: Tally) -> Iterator[PublicState]:
    by_state = result.by_state()
    for states in merged(by_state):
        host = next((state for state in states.places if not is_small(by_state[state])), None)
        towns = merged(result.by_city(host), guests_of(host, by_state)) if host else []
        yield PublicState(states, host, towns)
