"""Merges small places in whatever is published, so that no figure gives a voter away.

It is done for each contest apart, and a place's size is the number of its ballots that had that contest. The
published groups of towns share no ballot, and each has at least `PLACE_BALLOTS_MIN`. Every other published
figure is a sum of whole groups, so no subtraction gives anything smaller than a group.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ballotbox.election.contests.contest import Figures

PLACE_BALLOTS_MIN = 10
OTHER_PLACES = "(other places)"


class Group(NamedTuple):
    """Regions, or one region's towns.

    `guests` are the small regions whose votes are hidden among the towns.
    """

    places: list[str]
    figures: Figures
    guests: tuple[str, ...] = ()


def is_small(figures: Figures) -> bool:
    return figures.ballots < PLACE_BALLOTS_MIN


def summed(parts: Iterable[Figures]) -> Figures:
    candidates, *others = zip(*parts, strict=True)
    return Figures(list(map(sum, zip(*candidates, strict=True))), *map(sum, others))


def merged(places: dict[str, Figures], guests: dict[str, Figures] | None = None) -> list[Group]:
    """The places, with the small ones and the guests last and as one group.

    If that group is still small it takes in the smallest other place. Leaving it out would not do:
    it could be had by subtraction from the total.
    """
    guests = guests or {}
    pool = {name for name, figures in places.items() if is_small(figures)}
    pooled = [*guests.values(), *(places[name] for name in pool)]
    if pooled and is_small(summed(pooled)) and len(pool) < len(places):
        pool.add(smallest := min(places.keys() - pool, key=lambda name: (places[name].ballots, name)))
        pooled.append(places[smallest])
    groups = [Group([name], figures) for name, figures in places.items() if name not in pool]
    if pooled:
        groups.append(Group([name for name in places if name in pool], summed(pooled), tuple(guests)))
    return groups


def guests_of(region: str, regions: dict[str, Figures]) -> dict[str, Figures]:
    """The other regions that are merged with this one."""
    group = next((group.places for group in merged(regions) if region in group.places), [])
    return {other: regions[other] for other in group if other != region}


def stands_alone(group: Group) -> bool:
    return len(group.places) == 1 and not group.guests and not is_small(group.figures)


def town_title(group: Group) -> str:
    return group.places[0] if stands_alone(group) else OTHER_PLACES


class PublicRegion(NamedTuple):
    """A group of regions. At most one of them is not small, and only that one, the host, shows towns."""

    regions: Group
    host: str | None
    towns: list[Group]


def public_places(
    regions: dict[str, Figures], towns_of: Callable[[str], dict[str, Figures]]
) -> Iterator[PublicRegion]:
    for group in merged(regions):
        host = next((region for region in group.places if not is_small(regions[region])), None)
        towns = merged(towns_of(host), guests_of(host, regions)) if host is not None else []
        yield PublicRegion(group, host, towns)
