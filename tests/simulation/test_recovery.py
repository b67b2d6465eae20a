"""`recover` and `fold --rebuild` on every kind of election, after any loss, and cut short at any write.

Every ballot has a ZIP of its own, by which the test finds its three copies without the product's codecs.
"""

import asyncio
import contextlib
import itertools
import re
from collections import Counter

import pytest

from aggregator.counting.rebuild import rebuild_counters
from aggregator.counting.recovery import mend
from aggregator.counting.tally import tally
from ballotbox.records import keys
from ballotbox.records.election import election_items
from ballotbox.records.kinds import kind_of_key
from ballotbox.survey import survey
from tallyroom_kit.errors import TallyroomError
from tests.simulation.clock import simulate
from tests.simulation.connection import Connection
from tests.simulation.database import kind_of
from tests.simulation.elections import (
    CANDIDATES,
    ELECTION,
    LONG,
    LONG_AND_SEVERAL,
    SEVERAL,
    is_long,
    small_limits,
)
from tests.simulation.ledger import Ledger
from tests.simulation.world import Gateway, World

ELECTIONS = {"one question": ELECTION, "long": LONG, "several": SEVERAL, "long and several": LONG_AND_SEVERAL}
_PLACES = [("NY", "Albany"), ("NY", "Troy"), ("VT", "Stowe"), ("NH", "Keene")]
every_election = pytest.mark.parametrize("election", ELECTIONS.values(), ids=ELECTIONS)


class CutShort(Exception):
    pass


class Recovering(Connection):
    """Dies before its write of that number. The items of one call go in any order."""

    def __init__(self, world, writes=None):
        super().__init__(world)
        self._writes_left = itertools.count() if writes is None else iter(range(writes))

    def _spend_a_write(self):
        if next(self._writes_left, None) is None:
            raise CutShort

    async def overwrite(self, items, kind):
        for key in self._world.dice.sample(sorted(items), len(items)):
            assert kind == kind_of_key(key), "an engine is told the wrong kind"
            self._spend_a_write()
            self._database.overwrite(key, items[key])

    async def _write(self, method, key, apply):
        self._spend_a_write()
        return await super()._write(method, key, apply)


def run(election, seed, script):
    async def main():
        world = World(seed, election=election)
        for key, value in election_items(election).items():
            world.database.overwrite(key, value)
        await script(world)

    with small_limits(election):
        simulate(main(), seed)


async def hold_election(world, ballots, closed):
    dice, gateways = world.dice, [Gateway(world), Gateway(world)]
    voters = [f"voter-{n // world.ledger.ballots_allowed}" for n in range(ballots)]
    papers = [
        world.paper(
            voter,
            dice.choice(CANDIDATES),
            *dice.choice(_PLACES),
            "only" if voters.count(voter) == 1 else None,
        )
        for voter in dice.sample(voters, ballots)
    ]
    for start in range(0, ballots, 3):
        await dice.choice(gateways).send(*papers[start : start + 3])
        if dice.random() < 0.4:
            await world.folder().fold()
    if closed:
        await world.close()
    assert sorted(world.ledger.stored) == sorted(papers)
    return papers


def copies_of(paper, items):
    has_it = re.compile(f"(?<![^\t\n\f#]){paper.zip}(?![^\t\n\f#])").search
    return {kind_of(key): key for key, value in items.items() if has_it(key) or has_it(value)}


def can_be_kept(paper, items, election):
    left = copies_of(paper, items).keys()
    enough = [{"entry"}, {"voter", "vote"}, *[{"voter"}] * (not is_long(election))]
    return any(left >= some for some in enough + [{"vote"}] * (election.definition.votes_per_voter == 1))


def lose_items(world, share):
    """Some are left behind unreadable."""
    for key in sorted(world.database.items):
        if kind_of(key) not in ("election", "log") and world.dice.random() < share:
            garbled = kind_of(key) in ("voter", "entry") and world.dice.random() < 0.2
            world.database.overwrite(key, "garbled" if garbled else None)


def begin_again(world, items, papers):
    """The store holds these items, and the ledger expects these papers."""
    for key, value in (dict.fromkeys(world.database.items) | items).items():
        world.database.overwrite(key, value)
    known = world.ledger.papers
    world.ledger = world.database.watcher = ledger = Ledger(world.ledger.ballots_allowed)
    ledger.papers, ledger.stored, ledger.acknowledged = known, list(papers), set(papers)
    ledger.answers.update({paper: ["accepted"] for paper in papers})


async def recover(world, writes=None):
    store = world.store(Recovering(world, writes))
    await mend(store, world.election, findings := await survey(store, world.election.definition))
    return findings


async def expect_exactly(world, kept, sent, closed):
    items = dict(world.database.items)
    assert not (await survey(world.store(), world.election.definition)).changes
    numbers = {paper: int(copies_of(paper, items)["voter"].partition("#")[2] or 1) for paper in kept}
    for voter, count in Counter(paper.voter for paper in kept).items():
        assert sorted(n for paper, n in numbers.items() if paper.voter == voter) == [*range(1, count + 1)]
    begin_again(world, items, sorted(kept, key=numbers.get))
    await world.tally()
    await world.audit()
    # With one ballot a voter, only the voter item has the resend mark, so a resend may hear "already voted".
    resends = [
        p._replace(request_id=None) if p in kept and world.ledger.ballots_allowed == 1 else p for p in sent
    ]
    answers = await Gateway(world).send(*resends)
    stands = "resent" if world.ledger.ballots_allowed > 1 else "already_voted"
    world.ledger.raise_first_fault()
    assert answers == [stands if paper in kept else "closed" if closed else "accepted" for paper in sent]
    await world.finish()


@every_election
def test_whatever_is_lost_each_ballot_that_can_be_kept_is_and_no_resend_counts_twice(election):
    outcomes = Counter()

    async def script(world):
        sent = await hold_election(world, 12, closed := world.dice.random() < 0.3)
        lose_items(world, world.dice.choice((0.05, 0.3, 0.6)))
        kept = [paper for paper in sent if can_be_kept(paper, world.database.items, election)]
        begin_again(world, dict(world.database.items), kept)
        findings = await recover(world)
        assert findings.votes == len(kept)
        outcomes.update(mended=findings.mended, lost=len(sent) - len(kept))
        await expect_exactly(world, kept, sent, closed)

    for seed in range(16):
        run(election, seed, script)
    assert min(outcomes["mended"], outcomes["lost"]) > 5


@every_election
@pytest.mark.parametrize("closed", [False, True])
def test_a_recover_that_is_cut_short_at_any_write_loses_nothing_more(election, closed):
    async def script(world):
        sent = await hold_election(world, 6, closed)
        first = world.ledger.stored[0]
        for key in copies_of(first, world.database.items).values():  # This leaves its voter a gap.
            world.database.overwrite(key, None)
        lose_items(world, 0.25)
        damaged = dict(world.database.items)
        kept = [paper for paper in sent if can_be_kept(paper, damaged, election)]
        for writes in itertools.count():
            begin_again(world, damaged, kept)
            with contextlib.suppress(CutShort):
                await recover(world, writes)
                break
            await asyncio.sleep(1)  # For writes that were under way.
            begin_again(world, dict(world.database.items), kept)
            await recover(world)
            await expect_exactly(world, kept, sent, closed)
        assert writes > 15

    run(election, int(closed), script)


def test_a_resend_that_a_gap_let_in_again_is_removed():
    async def script(world):
        first, second, third = papers = [world.paper("fan") for _ in range(3)]
        await Gateway(world).send(*papers)
        for key in copies_of(first, world.database.items).values():
            world.database.overwrite(key, None if kind_of(key) != "entry" else "0000000000001 lost-0")
        assert await Gateway(world).send(second) == ["accepted"]
        begin_again(world, dict(world.database.items), [second, third])
        assert (await recover(world)).seconds == 1
        await expect_exactly(world, [second, third], papers, closed=False)

    run(SEVERAL, 0, script)


@every_election
def test_ballots_are_kept_whose_lost_entrys_slot_was_used_again(election):
    async def script(world):
        await Gateway(world).send(first := world.paper(request_id="only"))
        world.database.overwrite(slot := copies_of(first, world.database.items)["entry"], None)
        await asyncio.sleep(60)
        await Gateway(world).send(second := world.paper(request_id="only"))
        assert copies_of(second, world.database.items)["entry"] == slot
        await recover(world)
        await expect_exactly(world, [first, second], [first, second], closed=False)

    run(election, 0, script)


@pytest.mark.parametrize("stage", ["folded", "unfolded", "half folded", "closed"])
@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("marks", None),
        ("marks", "garbled 1"),
        ("marks", "[[0],[1]] 1"),
        ("marks", "[[77],[1]] 1"),
        ("marks", "[[0],[0,0,0,9,9]] 1"),
        ("marks", "[[],[]] 99"),
        ("totals", None),
        ("totals", "garbled"),
    ],
)
def test_a_rebuild_mends_marks_counters_and_totals(kind, value, stage):
    async def script(world):
        gateway = Gateway(world)
        await gateway.send(world.paper(), world.paper(city="Troy"))
        await world.folder().fold()
        if stage != "folded":
            await gateway.send(world.paper(), world.paper(city="Utica"))
        if stage == "half folded":
            with pytest.raises(CutShort):
                await world.folder(Recovering(world, writes=3)).fold()
        if stage == "closed":
            await world.close()
        damaged = [key for key in world.database.items if kind_of(key) == kind]
        for key in damaged:
            world.database.overwrite(key, value)
        with pytest.raises(TallyroomError):
            await tally(world.store(), LONG)
        expected = set(map(keys.partition_of, damaged))
        if value is None:  # Only the unfinished epoch had written this one, and so writes it again.
            expected -= {"*#NY#utica"} if stage == "half folded" else set()
        assert await rebuild_counters(world.store(), LONG) == sorted(expected)
        await world.finish()

    run(LONG, 0, script)
