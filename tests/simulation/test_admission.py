"""Who is turned away, and how soon. All times are virtual."""

import asyncio
import contextlib
import functools

import msgspec
import pytest

from ingest.credentials.stations import Stations, create_key
from ingest.pipeline.admission import ANSWER_S, WAITING_VOTES_MAX, Admission
from ingest.pipeline.batch import ACCEPTED, UNKNOWN, CheckedBatch
from ingest.pipeline.pipeline import Pipeline
from tallyroom_kit.errors import Invalid, Unavailable
from tests.simulation.clock import now, simulate
from tests.simulation.scenarios import play
from tests.simulation.weather import Fate
from tests.simulation.world import KEYRING, LIKE_DYNAMODB, Gateway


def in_virtual_time(test):
    @functools.wraps(test, assigned=("__name__", "__module__"))
    def run(**parameters):
        simulate(test(**parameters), 0)

    return run


async def burst(sizes, votes_per_s):
    """Serves the requests in order. Returns when each was answered, and whether it was whole by then."""
    admission, answers = Admission(batch_size=10), {}
    requests = [admission.admit(size) for size in sizes]
    stored = [0] * len(sizes)
    for n, request in enumerate(requests):
        request.answered.add_done_callback(lambda _, n=n: answers.update({n: (now(), stored[n] == sizes[n])}))
    for n, request in enumerate(requests):
        while request.wanted:
            await asyncio.sleep(1 / votes_per_s)
            stored[n] += 1
            admission.table_answered(1, 0.03)
            admission.release(request, 1)
    await asyncio.sleep(0)
    return [answers[n] for n in range(len(sizes))], stored


@pytest.mark.parametrize("sizes", [[1] * 2000, [100] * 20, [1000] * 5])
@in_virtual_time
async def test_the_first_burst_hears_of_overload_within_two_seconds(sizes):
    answers, stored = await burst(sizes, votes_per_s=100)
    refused_at = sorted(at for at, whole in answers if not whole)
    assert refused_at[len(refused_at) * 9 // 10] < 2 and refused_at[-1] < 6
    assert sum(stored) >= 400


@in_virtual_time
async def test_a_burst_that_the_table_can_take_is_not_refused():
    answers, _ = await burst([100] * 4, votes_per_s=100)
    assert all(whole for _, whole in answers)


@in_virtual_time
async def test_a_batch_that_cannot_finish_in_time_is_told_early_and_still_goes_on():
    [(answered_at, whole)], [stored] = await burst([10_000], votes_per_s=100)
    assert answered_at < 4 and not whole
    assert stored == pytest.approx(100 * ANSWER_S, rel=0.05)


@in_virtual_time
async def test_a_backlog_turns_new_votes_away_until_it_is_gone():
    admission = Admission(batch_size=10)
    request = admission.admit(1000)
    admission.table_answered(100, 0.03)
    admission.release(request, 100)
    await asyncio.sleep(1.3)
    with pytest.raises(Invalid, match="overloaded"):
        admission.admit(1)
    admission.release(request, 900)
    await asyncio.sleep(0.3)
    assert admission.admit(1).wanted == 1


@pytest.mark.parametrize(("failures", "told_within_s"), [(0, 3.3), (3, 1.3)])
@in_virtual_time
async def test_an_outage_is_told_soon_and_then_only_one_request_waits(failures, told_within_s):
    admission = Admission(batch_size=10)
    request = admission.admit(1)
    for _ in range(failures):
        admission.table_failed()
    await request.answered
    assert 1 < now() < told_within_s
    admission.admit(1)
    with pytest.raises(Invalid, match="not answering"):
        admission.admit(1)
    admission.table_answered(1, 0.03)
    assert admission.admit(1).wanted == 1


@pytest.mark.parametrize("voters", [1, WAITING_VOTES_MAX])
@in_virtual_time
async def test_waiting_votes_are_capped_and_an_outage_leaves_none_behind(voters):
    async def decide(attempt):
        await asyncio.sleep(0.01)
        if now() < 10:
            raise Unavailable("down")
        attempt.verdicts = [ACCEPTED] * len(attempt.batch)

    def ballots(count):
        columns = [[""] * count] * len(CheckedBatch.__struct_fields__)
        return msgspec.structs.replace(
            CheckedBatch(*columns), pseudonyms=[f"v-{n % voters}" for n in range(count)]
        )

    pipeline = Pipeline(decide, LIKE_DYNAMODB._replace(votes_per_commit=1000), ballots_allowed=1)
    first = pipeline.submit(ballots(WAITING_VOTES_MAX))
    with pytest.raises(Invalid, match="overloaded"):
        pipeline.submit(ballots(1))
    await first.request.answered
    await asyncio.sleep(10)
    assert set(first.verdicts) == {UNKNOWN} and not pipeline.has_voter_of(first.batch)
    await (again := pipeline.submit(ballots(WAITING_VOTES_MAX))).request.answered
    assert again.verdicts.count(ACCEPTED) == voters


@pytest.mark.parametrize("call_s", [3, 6])
def test_a_table_that_is_always_slow_checks_keys_and_answers_new_votes_and_resends(call_s):
    class AlwaysSlow:
        def of_read(self, _):
            return Fate(send_s=call_s)

        of_write = of_read

    async def script(world):
        key, stations = await create_key(world.store(), KEYRING, "one", []), Stations(world.store(), KEYRING)
        world.weather = AlwaysSlow()
        with contextlib.suppress(Invalid):  # The first request shows how slow the table is.
            await stations.check(key)
        await asyncio.sleep(call_s)
        for _ in range(3):
            assert (await stations.check(key)).credential == key
            await asyncio.sleep(2)
        began = now()
        gateway, first = Gateway(world), world.paper(request_id="once")
        while await gateway.send(first) == ["unknown"]:
            await asyncio.sleep(1)
            assert now() - began < 10 * call_s
        assert await gateway.send(world.paper()) == ["accepted"]
        assert await gateway.send(first) == ["resent"]

    play(script)
