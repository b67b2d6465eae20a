"""The rules that each engine enforces itself, on the real engine: each holds, and is missed when left out."""

import itertools

import pytest

from aggregator.counting.fold import Folder
from aggregator.counting.phases import close
from aggregator.counting.tally import tally
from ballotbox.api.messages import Vote
from ballotbox.location import Location
from ballotbox.records import journal, voters
from ingest.pipeline.intake import Intake
from tallyroom_kit.errors import Unavailable
from tests.simulation.elections import ELECTION
from tests.simulation.ledger import Broken
from tests.simulation.world import KEYRING, STATION


async def a_voter_votes_twice(store, cast):
    await cast("voter", "alice")
    await cast("voter", "bob")


async def a_vote_follows_the_close(store, cast):
    await cast("voter", "alice")
    await close(store, ELECTION)
    await cast("latecomer", "bob")


async def a_fold_dies_after_adding_and_is_repeated(store, cast):
    async def add_and_die(*arguments):
        await add(*arguments)
        raise Unavailable("the folder died")

    await cast("voter", "alice")
    add = store.add
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Unavailable, match="died"):
        patch.setattr(store, "add", add_and_die)
        await Folder(store, ELECTION).fold()
    await Folder(store, ELECTION).fold()


# An engine's condition cannot be switched off from outside, so each of these steers the write around it.


def _voters_never_meet(table, patch):
    commit, attempts = table.commit, itertools.count()

    def under_new_keys(wanted):
        fresh = [voters.voter_key(f"{voters.pseudonym_of(key)}{next(attempts)}") for key in wanted.voter_keys]
        return commit(wanted._replace(voter_keys=fresh))

    patch.setattr(table, "commit", under_new_keys)


def _entries_pass_seals(table, patch):
    commit = table.commit

    async def past_the_seal(wanted):
        refusal = await commit(wanted)
        if refusal and refusal.existing.get(wanted.entry_key) == journal.SEAL:
            return await commit(wanted._replace(entry_key=journal.entry_key(journal.Slot(0, 99))))
        return refusal

    patch.setattr(table, "commit", past_the_seal)


def _every_addition_looks_new(table, patch):
    add, epochs = table.add, itertools.count(1)
    patch.setattr(table, "add", lambda sums, _: add(sums, next(epochs)))


RULES = {
    "a voter item is put only if absent": (a_voter_votes_twice, _voters_never_meet),
    "a journal entry is put only if absent": (a_vote_follows_the_close, _entries_pass_seals),
    "a counter takes each epoch once": (a_fold_dies_after_adding_and_is_repeated, _every_addition_looks_new),
}


@pytest.fixture
async def store(rig):
    location = Location(rig.env["TALLYROOM_STORE"])
    await location.create(ELECTION.definition, rehearsal=True)
    async with location.open() as (opened, _):
        yield opened


async def _expect_one_vote(store, script):
    intake, answers = Intake(store, ELECTION, KEYRING), []

    async def cast(voter, candidate):
        answers.extend(await intake.cast([Vote(voter, candidate, "NY", "Troy", "12180")], STATION, True))

    await script(store, cast)
    await intake.stop()
    accepted = [answer.status for answer in answers].count("accepted")
    regions = (await tally(store, ELECTION, verify=False)).by_region()
    counted = {state: some.sections[0][3:] for state, some in regions.items()}
    if (accepted, counted) != (1, {"NY": [1, 0]}):
        raise Broken(f"exact: {accepted} accepted, and the tally is {counted}")


@pytest.mark.parametrize("name", RULES)
async def test_one_vote_stays_one_because(store, name):
    await _expect_one_vote(store, RULES[name][0])


@pytest.mark.parametrize("name", RULES)
async def test_a_promise_breaks_without_the_rule_that(store, name, monkeypatch):
    script, evade = RULES[name]
    evade(store.table, monkeypatch)
    with pytest.raises(Broken):
        await _expect_one_vote(store, script)
