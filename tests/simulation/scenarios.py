"""Races set up by hand: each stalls one call to the table at the worst moment, and lets others run."""

import asyncio
import contextlib

from tallyroom_kit.tasks import together
from tests.simulation.clock import CLOCK_ERROR_S, simulate
from tests.simulation.connection import Connection
from tests.simulation.elections import ELECTION, LONG, LONG_AND_SEVERAL, SEVERAL, small_limits
from tests.simulation.weather import Fate
from tests.simulation.world import Gateway, World

SCENARIOS = {}  # Each with its election.
STALLED = Fate(send_s=2)  # A write that is slow to arrive, or a read whose answer is old when it does.
_MOMENT_S = 0.3  # Long enough for a process to reach its stalled call.


def scenario_in(election):
    def register(script):
        SCENARIOS[script] = election
        return script

    return register


scenario = scenario_in(ELECTION)


def play(script, seed=0, table=Connection):
    """Raises `Broken` if the ledger finds a fault, during the script or in the close that follows it."""

    election = SCENARIOS.get(script, ELECTION)

    async def main():
        world = World(seed, table=table, election=election)
        with world.on_a_sound_store(script.__name__):
            await script(world)
        await world.finish()
        assert not any(world.scripts), f"these calls were never made, so there was no race: {world.scripts}"

    with small_limits(election):
        simulate(main(), seed)


@contextlib.asynccontextmanager
async def meanwhile(job):
    """Runs the block while `job` is stalled, then waits for `job`."""
    task = asyncio.create_task(job)
    await asyncio.sleep(_MOMENT_S)
    yield
    await task


def stalled_at(world, call, fate=STALLED):
    return world.connect().plan(call, fate)


def gateway_with(world, *commit_fates):
    gateway = Gateway(world)
    gateway.connection.plan("commit entry", *commit_fates)
    return gateway


async def gateway_after_one_vote(world):
    gateway = Gateway(world)
    await gateway.send(world.paper())
    return gateway


# Commit


@scenario
async def a_gateway_asks_for_a_lane_during_the_close(world):
    gateway = Gateway(world)
    gateway.connection.plan("get polls", STALLED)
    async with meanwhile(gateway.send(world.paper())):
        await world.close()


@scenario
async def the_reply_to_a_commit_is_lost(world):
    await gateway_with(world, Fate(error="after")).send(world.paper())


@scenario
async def commits_are_delivered_twice(world):
    gateway = gateway_with(world, *[Fate(twice=True)] * 20)
    for _ in range(20):  # Some of the refusals name only one of the items in their way.
        await gateway.send(world.paper(), world.paper())


async def _resend_while_unseen(world, kind):
    paper = world.paper(request_id="once")
    async with meanwhile(gateway_with(world, Fate(shows_s={kind: 2})).send(paper)):
        await Gateway(world).send(paper)
        await world.tally()
        await world.count_zips()


@scenario
async def a_resend_sees_the_voter_before_the_journal_entry(world):
    await _resend_while_unseen(world, "entry")


@scenario
async def a_resend_sees_the_voter_before_the_vote_item(world):
    await _resend_while_unseen(world, "vote")


@scenario
async def the_polls_close_on_a_commit_of_unknown_outcome(world):
    gateway = gateway_with(world, Fate(error="after", shows_s={"voter": 3}))
    gateway.connection.plan("commit entry", Fate(send_s=1))
    async with meanwhile(gateway.send(world.paper())):
        await world.close()
    await asyncio.sleep(3)


@scenario
async def a_voter_resends_after_the_close(world):
    paper, gateway = world.paper(request_id="once"), Gateway(world)
    await gateway.send(paper)
    await world.close()
    for each in gateway, Gateway(world):  # One meets the seal, and the other finds the polls closed.
        answers = await each.send(paper, world.paper(paper.voter, "bob"), world.paper())
        world.ledger.raise_first_fault()
        assert answers == ["resent", "already_voted", "closed"]


# Fold


@scenario
async def a_folder_finds_an_unfinished_epoch(world):
    gateway = await gateway_after_one_vote(world)
    async with meanwhile(world.folder(stalled_at(world, "add counter")).fold()):
        await gateway.send(world.paper())
        await world.folder().fold()
        await world.tally()


@scenario
async def a_lane_is_added_and_folded_behind_a_folders_back(world):
    gateway = await gateway_after_one_vote(world)
    async with meanwhile(world.folder(stalled_at(world, "get polls")).fold()):
        await gateway_after_one_vote(world)
        await world.folder().fold()
        await gateway.send(world.paper(city="Troy"))


async def _two_cuts_for_one_epoch(world, winner_stalls_at):
    gateway = await gateway_after_one_vote(world)
    async with meanwhile(world.folder(stalled_at(world, "swap epochs")).fold()):
        await gateway.send(world.paper())
        await world.folder(stalled_at(world, winner_stalls_at, Fate(send_s=5))).fold()


@scenario
async def the_loser_of_an_epoch_reaches_the_counters_first(world):
    await _two_cuts_for_one_epoch(world, "add counter")


@scenario
async def the_winner_of_an_epoch_reaches_the_counters_first(world):
    await _two_cuts_for_one_epoch(world, "swap board")


@scenario
async def a_query_passes_a_slot_and_sees_the_next(world):
    gateway = await gateway_after_one_vote(world)
    async with meanwhile(world.folder(stalled_at(world, "query entry", Fate(2, early_items=2))).fold()):
        await gateway.send(world.paper(city="Troy"))
        await gateway.send(world.paper())


async def _folder_overtaken(world, stalls_at):
    gateway = await gateway_after_one_vote(world)
    async with meanwhile(world.folder(stalled_at(world, stalls_at)).fold()):
        await gateway.send(world.paper(city="Troy"))
        await world.catch_up()


@scenario
async def an_overtaken_folder_writes_the_directory(world):
    await _folder_overtaken(world, "swap directory")


@scenario
async def an_overtaken_folder_writes_the_board(world):
    await _folder_overtaken(world, "swap board")


@scenario
async def a_vote_arrives_during_a_fold(world):
    gateway = await gateway_after_one_vote(world)
    async with meanwhile(world.folder(stalled_at(world, "add counter")).fold()):
        await gateway.send(world.paper())
    await world.audit()


@scenario
async def catching_up_meets_an_epoch_cut_by_a_fast_clock(world):
    async def fold_with_a_fast_clock():
        CLOCK_ERROR_S.set(60)
        await world.folder(stalled_at(world, "add counter")).fold()

    gateway = await gateway_after_one_vote(world)
    async with meanwhile(fold_with_a_fast_clock()):
        await gateway.send(world.paper())
        await world.catch_up()


@scenario
async def a_fold_passes_a_damaged_counter_that_is_being_rebuilt(world):
    gateway = await gateway_after_one_vote(world)
    await world.folder().fold()
    world.database.put("alice#NY#albany\0count", "7 99")
    async with meanwhile(world.rebuild(stalled_at(world, "swap counter"), damaged=["alice#NY#albany"])):
        await gateway.send(world.paper())
        await world.folder().fold()


# Tally


async def _fold_during_a_tally(world, read_of_counters, call="get counter"):
    gateway = await gateway_after_one_vote(world)
    await world.folder().fold()
    await gateway.send(world.paper())
    # A tally of one city has no second count to check itself against, so only the ledger can object.
    async with meanwhile(world.tally(stalled_at(world, call, read_of_counters), "NY", "albany")):
        await world.folder().fold()


@scenario
async def a_tally_reads_the_counters_just_before_a_fold(world):
    await _fold_during_a_tally(world, STALLED)


@scenario
async def a_tally_reads_the_counters_just_after_a_fold(world):
    await _fold_during_a_tally(world, Fate(2, early_items=0))


async def _read_a_city_that_has_just_spread(world, reading):
    gateway = await gateway_after_one_vote(world)
    await world.folder().fold()
    gateway.connection.plan("commit entry", *[Fate(refusal="throttle")] * 3)
    await gateway.send(*[world.paper() for _ in range(150)])
    assert world.ledger.seen["vote in a shard"]
    await reading()


@scenario
async def zips_are_counted_in_shards_that_no_fold_has_listed(world):
    await _read_a_city_that_has_just_spread(world, world.count_zips)


@scenario
async def an_audit_meets_shards_that_no_fold_has_listed(world):
    await _read_a_city_that_has_just_spread(world, world.audit)


async def _read_after_a_commit_beat_the_seal(world, reading, unseen_s=0.95):
    async with meanwhile(gateway_with(world, Fate(shows_s={"vote": unseen_s})).send(world.paper())):
        await world.close()
        await reading()


@scenario
async def zips_are_counted_before_the_last_vote_item_shows(world):
    await _read_after_a_commit_beat_the_seal(world, world.count_zips)


@scenario
async def the_final_audit_begins_before_the_last_vote_item_shows(world):
    await _read_after_a_commit_beat_the_seal(world, world.audit, unseen_s=25)


@scenario
async def audits_run_while_some_commit_always_shows_in_part(world):
    async def vote_slowly(unseen):
        gateway = gateway_with(world, *[Fate(shows_s={unseen: 10})] * 5)
        for _ in range(5):
            await gateway.send(paper := world.paper(city=unseen, request_id="once"))
            while "unknown" in await gateway.send(paper):
                pass

    async with meanwhile(together(vote_slowly("vote"), vote_slowly("entry"))):
        await world.audit()


# Close


@scenario
async def the_first_commit_of_a_lane_arrives_after_the_close(world):
    async with meanwhile(gateway_with(world, STALLED).send(world.paper())):
        await world.close()


@scenario
async def the_close_finds_an_unfinished_epoch(world):
    gateway = await gateway_after_one_vote(world)
    async with meanwhile(world.folder(stalled_at(world, "add counter")).fold()):
        await gateway.send(world.paper())
        await world.close()


@scenario
async def a_fold_and_a_vote_come_between_closing_and_sealing(world):
    gateway = await gateway_after_one_vote(world)
    async with meanwhile(world.close(stalled_at(world, "swap entry"))):
        await world.folder().fold()
        await gateway.send(world.paper())


@scenario
async def the_first_close_dies_before_it_seals(world):
    gateway = await gateway_after_one_vote(world)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(world.close(stalled_at(world, "query entry")), _MOMENT_S)
    await world.close()
    await gateway.send(world.paper())


@scenario
async def a_resend_joins_a_look_up_that_began_before_the_vote(world):
    paper, closed = world.paper(request_id="once"), Gateway(world)
    closed.may_write = False
    closed.connection.plan("get voter", STALLED)
    async with meanwhile(closed.send(paper)):
        await Gateway(world).send(paper)
        await closed.send(paper)


# Several ballots a voter


@scenario_in(SEVERAL)
async def a_resend_reaches_a_gateway_that_knows_nothing_of_the_voter(world):
    papers, gateway = [world.paper("fan") for _ in range(3)], Gateway(world)
    for paper in papers:
        await gateway.send(paper)
    await Gateway(world).send(papers[1])


@scenario_in(SEVERAL)
async def a_later_ballot_lands_late_after_its_resend(world):
    first, second = world.paper("fan"), world.paper("fan")
    slow = gateway_with(world, Fate(), Fate(send_s=3, error="late"), STALLED)
    await slow.send(first)
    async with meanwhile(slow.send(second)):
        await Gateway(world).send(second, world.paper("fan"))
    await asyncio.sleep(3)


@scenario_in(SEVERAL)
async def gateways_race_for_a_voters_last_ballot(world):
    gateways = [Gateway(world) for _ in range(3)]
    for gateway in gateways:
        await gateway.send(world.paper("fan"))
    answers = await together(*(gateway.send(world.paper("fan")) for gateway in gateways))
    world.ledger.raise_first_fault()
    assert sorted(answers) == [["accepted"], ["already_voted"], ["already_voted"]]


@scenario_in(SEVERAL)
async def a_gateway_has_forgotten_the_voter(world):
    gateway, first = Gateway(world), world.paper("fan")
    await gateway.send(first, world.paper("fan"))
    await gateway.send(*[world.paper() for _ in range(6)])
    answers = await gateway.send(first, world.paper("fan"))
    world.ledger.raise_first_fault()
    assert answers == ["resent", "accepted"]


@scenario_in(SEVERAL)
async def a_resend_of_a_later_ballot_sees_the_voter_before_the_journal_entry(world):
    await Gateway(world).send(world.paper("fan"))
    paper, gateway = world.paper("fan"), gateway_with(world, Fate(), Fate(shows_s={"entry": 2}))
    async with meanwhile(gateway.send(paper)):
        await Gateway(world).send(paper)
        await world.tally()


@scenario_in(SEVERAL)
async def a_resend_follows_a_new_ballot_of_its_voter_after_the_close(world):
    await Gateway(world).send(paper := world.paper("fan"))
    await world.close()
    answers = await Gateway(world).send(world.paper("fan"), paper, world.paper("fan"))
    world.ledger.raise_first_fault()
    assert answers == ["closed", "resent", "closed"]


@scenario_in(LONG_AND_SEVERAL)
async def a_resend_changes_only_the_last_contest(world):
    paper, gateway = world.paper("fan"), Gateway(world)
    *others, (contest, marks) = paper.filled.choices
    changed = paper.filled._replace(choices=(*others, (contest, () if marks else ("yes",))))
    await gateway.send(paper)
    for each in gateway, Gateway(world):  # One remembers the voter, and the other has to read.
        answers = await each.send(paper._replace(filled=changed), paper)
        world.ledger.raise_first_fault()
        assert answers == ["changed", "resent"]


# Long ballots


@scenario_in(LONG)
async def an_overtaken_folder_writes_a_marks_counter(world):
    gateway = await gateway_after_one_vote(world)
    async with meanwhile(world.folder(stalled_at(world, "advance marks")).fold()):
        await gateway.send(world.paper())
        await world.catch_up()


@scenario_in(LONG)
async def a_folder_finds_a_marks_counter_that_has_its_epoch(world):
    gateway = await gateway_after_one_vote(world)
    await world.folder().fold()
    await gateway.send(world.paper())
    async with meanwhile(world.folder(stalled_at(world, "swap totals")).fold()):
        await world.folder().fold()


@scenario_in(LONG)
async def a_tally_reads_a_marks_counter_just_after_a_fold(world):
    await _fold_during_a_tally(world, Fate(2, early_items=0), "get marks")


@scenario_in(LONG)
async def a_folder_that_is_two_epochs_behind_writes_the_totals(world):
    gateway = await gateway_after_one_vote(world)
    async with meanwhile(world.folder(stalled_at(world, "swap totals", Fate(send_s=5))).fold()):
        await world.folder().fold()
        for _ in range(2):
            await gateway.send(world.paper(city="Troy"))
            await world.folder().fold()


@scenario_in(LONG)
async def an_overtaken_folder_writes_a_page_of_the_board(world):
    await _folder_overtaken(world, "swap board")


@scenario_in(LONG)
async def the_totals_are_replaced_between_two_pages_of_a_reading(world):
    gateway = await gateway_after_one_vote(world)
    await world.folder().fold()
    async with meanwhile(world.tally(world.connect().plan("query totals", Fate(), Fate(5, early_items=0)))):
        for _ in range(2):
            await gateway.send(world.paper())
            await world.folder().fold()


@scenario_in(LONG)
async def a_fold_passes_a_damaged_marks_counter_that_is_being_rebuilt(world):
    gateway = await gateway_after_one_vote(world)
    await world.folder().fold()
    world.database.put("*#NY#albany\0marks", "[[],[]] 99")
    async with meanwhile(world.rebuild(stalled_at(world, "swap marks"), damaged=["*#NY#albany"])):
        await gateway.send(world.paper())
        await world.folder().fold()
