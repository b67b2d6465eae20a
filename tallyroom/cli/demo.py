"""demo: a made-up election night on a scratch store."""

import asyncio
import contextlib
import sys
import time
from typing import Literal

import msgspec

from ballotbox.api.client import Client
from ballotbox.api.messages import Vote
from loadtest import night
from loadtest.replay import send
from loadtest.rig import scratch_rig
from tallyroom.cli.catalogue import command
from tallyroom.cli.rehearsals import clean_up_on_signals
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.terminal import progress_bar, say

_VOTES = {"embedded": 100_000, "dynamodb": 10_000}
_WATCHED_S = 45
_UNWATCHED_S = 5
_BATCHES = 200
_REPEATS = 500
_VISITOR_TOWN = "Visitorville"
_VISITOR_ROLL = f"voter_id,state,city,zip\nvisitor,CA,{_VISITOR_TOWN},90001\n"


@command("demo", "Rehearsing")
async def demo(*, engine: Literal["embedded", "dynamodb"] = "embedded") -> None:
    """Play a made-up election on a scratch store.

    Args:
        engine: dynamodb starts an emulator.
    """
    clean_up_on_signals()
    watched = sys.stdout.isatty()
    votes = night.night(_VOTES[engine])
    with scratch_rig(engine) as rig:
        rig.init(night.ELECTION)
        with rig.serve() as server:
            link = (
                rig.run("tokens", "-", "--base-url", server.url, input=_VISITOR_ROLL).split(",")[-1].strip()
            )
            say(f"Results page:  {server.url}/", f"Voting link:   {link}", "")
            async with Client(server.url, rig.key()) as gateway:
                await _play(gateway, votes, _WATCHED_S if watched else _UNWATCHED_S)
            say(*rig.run("tally").splitlines(), "")
            counted, sent = night.tallied(rig.tally("--by", "city")), night.counted_by_hand(votes)
            for cell in sorted({*counted, *sent}):
                if counted[cell] != sent[cell] and _VISITOR_TOWN not in cell:
                    raise TallyroomError(
                        f"the tally has {counted[cell]} for {cell}, and {sent[cell]} were sent"
                    )
            say(
                f"Checked: the tally equals the {len(votes):,} ballots sent, in every contest and town.",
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
