"""The results board: ready-made components under one partition key, the sort key naming each one's type.

To add a kind, write its class and a function marked `@component`. It is withheld until release unless
its class says otherwise, and readers that do not know it skip it.

The stored board is only a cache of what an epoch gives. A component that is missing, unreadable or of
another edition is never served: a gateway builds the board from the epoch, and a folder stores it again.
"""

import contextlib
from collections.abc import Callable
from typing import ClassVar, TypeVar

import msgspec

from aggregator.counting.tally import Votes
from aggregator.results.figures import (
    SHARE_BASE,
    Decision,
    Electors,
    Outcome,
    Standing,
    decide,
    percent,
    standing,
)
from aggregator.results.privacy import PLACE_VOTES_MIN, Group, is_small, merged
from ballotbox.election.definition import Candidate, Definition
from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch, decode_epoch, epoch_key
from ballotbox.store import Store, encoded
from tallyroom_kit.tasks import fan_out

EDITION = 2  # Raise it whenever a component would come out differently from the same epoch.


class _Stamp(msgspec.Struct):
    """What every release can read of a stored component."""

    epoch: int = 0
    edition: int = 1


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


def _decision(definition: Definition, epoch: Epoch) -> Decision:
    return decide(definition.candidate_ids, epoch.totals, definition.electors)


class National(Component):
    candidates: list[Candidate]
    standing: Standing
    shares: list[str | None]
    share_base: str
    outcome: Outcome


@component("national", National)
def _national(definition: Definition, epoch: Epoch) -> National:
    decision = _decision(definition, epoch)
    popular = decision.popular
    shares = [percent(count, popular.total) for count in popular.votes]
    return National(epoch.number, definition.candidates, popular, shares, SHARE_BASE, decision.outcome)


class Row(msgspec.Struct):
    """One place, or several merged. A merged row has no leaders where they might not be a place's own."""

    places: list[str]
    standing: Standing


def _leaderless(figures: Standing) -> Standing:
    return msgspec.structs.replace(figures, leaders=[], leader_share=None)


def town_rows(ids: list[str], towns: dict[str, Votes], guests: dict[str, Votes]) -> list[Row]:
    """The last row's `places` end with the codes of the guests."""

    def row(group: Group) -> Row:
        places, figures = [*group.places, *group.guests], standing(ids, group.votes)
        # A large town is merged with fewer than PLACE_VOTES_MIN other votes, so a lead of that many is the
        # town's own. The test uses only the row's figures, so its result gives nothing more away.
        in_doubt = len(places) > 1 and figures.margin < PLACE_VOTES_MIN
        return Row(places, _leaderless(figures) if in_doubt else figures)

    return [row(group) for group in merged(towns, guests)]


class States(Component):
    """`leaders` has the true ones of each state that is not small, or that has electors."""

    rows: list[Row]
    leaders: dict[str, list[str]]


@component("states", States)
def _states(definition: Definition, epoch: Epoch) -> States:
    named = {
        state: leaders
        for state, leaders in _decision(definition, epoch).state_leaders.items()
        if not is_small(epoch.totals[state]) or state in (definition.electors or ())
    }

    def row(group: Group) -> Row:
        figures = standing(definition.candidate_ids, group.votes)
        agreed = all(named[state] == figures.leaders for state in group.places if state in named)
        return Row(group.places, figures if agreed else _leaderless(figures))

    return States(epoch.number, [row(group) for group in merged(epoch.totals)], named)


class College(Component):
    standing: Electors | None


@component("electors", College)
def _electors(definition: Definition, epoch: Epoch) -> College:
    return College(epoch.number, _decision(definition, epoch).electors)


def build_board(election: Election, epoch: Epoch) -> dict[str, Component]:
    return {name: build(election.definition, epoch) for name, (_, build) in KINDS.items()}


def _stamp(stored: str | None) -> _Stamp:
    try:
        return msgspec.json.decode(stored or "{}", type=_Stamp)
    except msgspec.DecodeError:
        return _Stamp()


async def publish_board(store: Store, election: Election, epoch: Epoch) -> None:
    """Replaces every component that differs, unless it is from a later epoch."""

    async def publish(named: tuple[str, Component]) -> None:
        fresh = encoded(msgspec.structs.asdict(named[1]) | {"edition": EDITION})

        def newer(stored: str | None) -> str:
            return stored if stored and _stamp(stored).epoch > epoch.number else fresh

        await store.update(keys.key(keys.BOARD, named[0]), newer)

    await fan_out(publish, list(build_board(election, epoch).items()), store.traits.calls_in_flight)


async def read_board(store: Store) -> dict[str, Component]:
    """The components that this release may serve, by one Query. During a fold they may be from two epochs."""
    stored = {keys.sort_key_of(key): value for key, value in (await store.items(Query(keys.BOARD))).items()}
    board = {}
    for name, (shape, _) in KINDS.items():
        if _stamp(stored.get(name)).edition == EDITION:
            with contextlib.suppress(msgspec.DecodeError):
                board[name] = msgspec.json.decode(stored[name], type=shape)
    return board


def is_whole(board: dict[str, Component]) -> bool:
    return board.keys() == KINDS.keys() and len({part.epoch for part in board.values()}) == 1


async def board_differences(store: Store, election: Election, done: Epoch) -> dict[str, str]:
    """Only a component that could be served can be wrong."""
    differences = {}
    for name, part in (await read_board(store)).items():
        stored = await store.get_one(epoch_key(part.epoch))
        if not stored or part.epoch < done.number:
            differences[f"board {name}"] = "it is not from the last epoch"
        elif part != build_board(election, decode_epoch(stored))[name]:
            differences[f"board {name}"] = "it is not what its epoch gives"
    return differences
