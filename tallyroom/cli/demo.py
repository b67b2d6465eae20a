"""demo: a made-up election night on a scratch store."""

import asyncio
import contextlib
import sys
import time
from collections import Counter
from typing import Literal

import msgspec

from ballotbox.api.client import Client
from ballotbox.api.messages import Vote
from loadtest import night
from loadtest.replay import as_votes, differences, keyed, send, tallied
from loadtest.rig import scratch_rig
from tallyroom.cli.catalogue import command
from tallyroom.cli.rehearsals import clean_up_on_signals
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.terminal import progress_bar, say

_VOTES = {"embedded": 200_000, "dynamodb": 20_000}
_WATCHED_S = 45
_UNWATCHED_S = 5
_BATCHES = 200
_REPEATS = 500
_VISITOR_TOWN = "visitorville"
_VISITOR_ROLL = f"voter_id,state,city,zip\nvisitor,CA,{_VISITOR_TOWN.title()},90001\n"


@command("demo", "Rehearsing")
async def demo(*, engine: Literal["embedded", "dynamodb"] = "embedded") -> None:
    """Play a made-up election on a scratch store.

    Args:
        engine: dynamodb starts an emulator.
    """
    clean_up_on_signals()
    watched = sys.stdout.isatty()
    cells = night.night(_VOTES[engine])
    with scratch_rig(engine) as rig:
        rig.init(night.ELECTION)
        with rig.serve() as server:
            link = (
                rig.run("tokens", "-", "--base-url", server.url, input=_VISITOR_ROLL).split(",")[-1].strip()
            )
            say(f"Results page:  {server.url}/", f"Voting link:   {link}", "")
            async with Client(server.url, rig.key()) as gateway:
                info = await gateway.election()
                await _play(gateway, list(as_votes(cells)), _WATCHED_S if watched else _UNWATCHED_S)
            say(*rig.run("tally").splitlines(), "")
            counted = tallied(rig.tally("--by", "city"))
            sent = keyed(Counter(cells), info.definition())
            if found := [line for line in differences(sent, counted) if not line.startswith(_VISITOR_TOWN)]:
                raise TallyroomError(f"the tally is not what was sent: {found[0]}")
            say(
                f"Checked: the tally equals the {len(cells):,} votes sent, in every town.",
                f"{_REPEATS} resends and {_REPEATS} second votes changed nothing.",
            )
            if watched:
                say("", f"Still serving {server.url}/ and taking your vote. Ctrl-C stops it.")
                with contextlib.suppress(KeyboardInterrupt):
                    server.process.wait()


async def _play(gateway: Client, votes: list[Vote], seconds: float) -> None:
    began, sent = time.monotonic(), 0
    with progress_bar("Voting", len(votes)) as update:
        async for accepted in send(gateway.send_batch, iter(votes), len(votes) // _BATCHES):
            sent += accepted
            update(completed=sent)
            await asyncio.sleep(began + seconds * sent / len(votes) - time.monotonic())
    resends = await gateway.send_batch(votes[:_REPEATS])
    second_votes = await gateway.send_batch(
        [msgspec.structs.replace(v, request_id=None) for v in votes[:_REPEATS]]
    )
    if not all(result.resent for result in resends) or any(r.status != "already_voted" for r in second_votes):
        raise TallyroomError("a resend or a second vote got the wrong answer")
