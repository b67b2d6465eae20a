"""The results board: ready-made components under one partition key, the sort key naming each one's type.

To add a kind, write its class and a function marked `@component`. It is withheld until release unless
its class says otherwise, and readers that do not know it skip it.
"""

from collections.abc import Callable
from typing import ClassVar, TypeVar

import msgspec

from aggregator.merging import PLACE_VOTES_MIN, merged
from aggregator.standings import SHARE_BASE, Electors, Standing, electors, percent, standing
from aggregator.tally import summed
from ballotbox import keys
from ballotbox.definition import Candidate, Definition
from ballotbox.election import Election
from ballotbox.epochs import Epoch, decode_epoch, epoch_key
from ballotbox.store import Store, encoded
from ballotbox.table import Query
from ballotbox.tasks import fan_out


class Component(msgspec.Struct):
    embargoed: ClassVar[bool] = True
    epoch: int


C = TypeVar("C", bound=Component)
Builder = Callable[[Definition, Epoch], C]
KINDS: dict[str, tuple[type[Component], Builder[Component]]] = {}


def component(name: str, shape: type[C]) -> Callable[[Builder[C]], Builder[C]]:
    def register(build: Builder[C]) -> Builder[C]:
        KINDS[name] = shape, build
        return build

    return register


class Turnout(Component):
    embargoed: ClassVar[bool] = False
    at: float
    final: bool
    total: int
    by_state: dict[str, int]
    timeline: list[tuple[int, int]]


@component("turnout", Turnout)
def _turnout(definition: Definition, epoch: Epoch) -> Turnout:
    by_state = {state: sum(votes) for state, votes in epoch.totals.items()}
    return Turnout(epoch.number, epoch.at, epoch.final, epoch.total, by_state, epoch.timeline)


class National(Component):
    candidates: list[Candidate]
    standing: Standing
    shares: list[str | None]
    share_base: str


@component("national", National)
def _national(definition: Definition, epoch: Epoch) -> National:
    votes = summed(list(epoch.totals.values()), len(definition.candidates))
    shares = [percent(count, sum(votes)) for count in votes]
    overall = standing(definition.candidate_ids, votes)
    return National(epoch.number, definition.candidates, overall, shares, SHARE_BASE)


class Row(msgspec.Struct):
    """One place, or several small ones merged."""

    places: list[str]
    standing: Standing


def rows(definition: Definition, places: dict[str, list[int]]) -> list[Row]:
    ids = definition.candidate_ids
    return [Row(group.places, standing(ids, group.votes)) for group in merged(places)]


class States(Component):
    rows: list[Row]


@component("states", States)
def _states(definition: Definition, epoch: Epoch) -> States:
    return States(epoch.number, rows(definition, epoch.totals))


class College(Component):
    standing: Electors | None


@component("electors", College)
def _electors(definition: Definition, epoch: Epoch) -> College:
    awarded: dict[str, list[int]] = {}
    for group in merged(epoch.totals):
        small = sum(n for state in group.places if (n := sum(epoch.totals[state])) < PLACE_VOTES_MIN)
        # Unless the merged figures already imply it, a winner would tell how the few votes were cast.
        if not small or standing(definition.candidate_ids, group.votes).margin > small:
            awarded |= {s: epoch.totals[s] for s in group.places if sum(epoch.totals[s]) >= PLACE_VOTES_MIN}
    return College(epoch.number, electors(definition, awarded))


def build_board(election: Election, epoch: Epoch) -> dict[str, Component]:
    return {name: build(election.definition, epoch) for name, (_, build) in KINDS.items()}


async def publish_board(store: Store, election: Election, epoch: Epoch) -> None:
    async def publish(named: tuple[str, Component]) -> None:
        def newer(stored: str | None) -> str:
            if stored and msgspec.json.decode(stored, type=Component).epoch >= epoch.number:
                return stored
            return encoded(named[1])

        await store.update(keys.key(keys.BOARD, named[0]), newer)

    await fan_out(publish, list(build_board(election, epoch).items()), store.traits.calls_in_flight)


async def read_board(store: Store) -> dict[str, Component]:
    """One Query. During a fold, the components may be from two epochs."""
    stored = {keys.sort_key_of(key): value for key, value in (await store.items(Query(keys.BOARD))).items()}
    return {name: msgspec.json.decode(stored[name], type=KINDS[name][0]) for name in KINDS if name in stored}


async def board_differences(store: Store, election: Election, done: Epoch) -> dict[str, str]:
    board, differences = await read_board(store), {}
    for name in build_board(election, done) if done.number else ():
        stored = await store.get_one(epoch_key(board[name].epoch)) if name in board else None
        if not stored or board[name].epoch < done.number:
            differences[f"board {name}"] = "it is missing, or not from the last epoch"
        elif board[name] != build_board(election, decode_epoch(stored))[name]:
            differences[f"board {name}"] = "it is not what its epoch gives"
    return differences
