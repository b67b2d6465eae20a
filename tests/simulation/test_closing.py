"""A resend that reaches a second gateway as the polls close, while its first copy is still landing."""

import asyncio
from datetime import UTC, datetime

import msgspec
import pytest

from ingest.pipeline import closing
from tests.simulation.clock import now
from tests.simulation.elections import ELECTION
from tests.simulation.scenarios import gateway_with, meanwhile, play, stalled_at
from tests.simulation.weather import Fate
from tests.simulation.world import Gateway


def gateway_past_the_closing_time(world):
    closes_at = datetime.fromtimestamp(closing.time.time() - 0.01, UTC)
    definition = msgspec.structs.replace(ELECTION.definition, closes_at=closes_at)
    gateway = Gateway(world, election=msgspec.structs.replace(ELECTION, definition=definition))
    gateway.may_write = False
    return gateway


@pytest.mark.parametrize("lands_after_s", [1, 7])
def test_after_the_closing_time_a_resend_waits_for_its_first_copy(lands_after_s):
    async def script(world):
        paper = world.paper(request_id="once")
        async with meanwhile(gateway_with(world, Fate(send_s=lands_after_s)).send(paper)):
            answers = await gateway_past_the_closing_time(world).send(paper, world.paper())
        assert answers == ["resent", "closed"]

    play(script)


def test_during_the_close_a_resend_waits_for_the_seals():
    async def script(world):
        paper = world.paper(request_id="once")
        async with (
            meanwhile(gateway_with(world, Fate(send_s=1.5)).send(paper)),
            meanwhile(world.close(stalled_at(world, "swap entry"))),
        ):
            assert await Gateway(world).send(paper, world.paper()) == ["resent", "closed"]
            assert now() < closing.SETTLED_S

    play(script)


def test_once_the_polls_have_settled_a_late_voter_does_not_wait():
    async def script(world):
        gateway = gateway_past_the_closing_time(world)
        await asyncio.sleep(closing.SETTLED_S)
        assert await gateway.send(world.paper()) == ["closed"]
        assert now() < closing.SETTLED_S + 0.1

    play(script)
