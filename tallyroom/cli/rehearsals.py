"""replay and loadtest: made-up votes, for rehearsals only."""

import asyncio
import contextlib
import os
import signal
import tempfile
import time
from argparse import Namespace
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

from ballotbox.api.client import GatewayClient, open_gateway
from ballotbox.election.definition import Definition
from loadtest import night
from loadtest.geography import ELECTORS
from loadtest.replay import as_votes, differences, keyed, send, shuffled, tallied
from loadtest.results import RESULT_FIELDS, election_file, read_results
from loadtest.rig import Rig, scratch_rig
from loadtest.swarm import Ledger, swarm
from tallyroom.cli.settings import location
from tallyroom_kit.columns import Columns
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.sheets import Source
from tallyroom_kit.terminal import print_table, progress_bar, say

_FOLD_WAIT_S = 60


class Target(NamedTuple):
    rig: Rig
    url: str
    key: str
    gateway: GatewayClient


def clean_up_on_signals() -> None:
    """Servers that a command started are stopped by its `with` blocks, so a signal must unwind them."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


@contextlib.asynccontextmanager
async def target(args: Namespace, scratch_election: str) -> AsyncIterator[Target]:
    """A gateway and the store behind it: the ones given, or else scratch ones."""
    if args.engine and args.url:
        raise TallyroomError("--engine makes a scratch store, so it cannot go with --url")
    clean_up_on_signals()
    async with contextlib.AsyncExitStack() as stack:
        if args.url:
            async with open_gateway(args.url, None) as gateway:
                served = await gateway.election()
            _require_rehearsal(served.rehearsal)
        if args.engine or not (args.url or args.store):
            rig = stack.enter_context(scratch_rig(args.engine))
            rig.init(scratch_election)
        else:
            place = location(args)
            async with place.open() as (_, election):
                _require_rehearsal(election.rehearsal)
            if args.url and served.id != election.id:
                raise TallyroomError(
                    f"{args.url} does not serve the election in {place.setting}: give its --store"
                )
            setting = str(place.directory.absolute()) if place.directory else place.setting
            rig = Rig(
                Path(stack.enter_context(tempfile.TemporaryDirectory())),
                os.environ | {"TALLYROOM_STORE": setting},
            )
        key = args.key if args.url and args.key else rig.key()
        url = args.url.rstrip("/") if args.url else stack.enter_context(rig.serve()).url
        yield Target(rig, url, key, await stack.enter_async_context(open_gateway(url, key)))


def _require_rehearsal(rehearsal: bool) -> None:
    if not rehearsal:
        raise TallyroomError("this sends made-up votes, so it needs an election made with `init --rehearsal`")


async def replay(args: Namespace) -> int:
    columns = Columns(RESULT_FIELDS, args.column, args.ignore)
    results, notes = read_results(Source(args.file, args.encoding, columns), args.scale)
    national = {cell.state for cell in results} >= ELECTORS.keys()
    candidates = dict.fromkeys((cell.candidate for cell in results), "")
    election = election_file("Replayed results", candidates, ELECTORS if national else {})
    if args.write_election:
        with Path(args.write_election).open("x", encoding="utf-8") as file:
            file.write(election)
        say(*notes, f"Wrote {args.write_election}, with {len(candidates)} candidates.")
        return 0
    async with target(args, election) as (rig, _, _, gateway):
        info = await gateway.election()
        expected = keyed(results, Definition(info.name, info.candidates))
        before, began = tallied(rig.tally("--by", "city")), time.monotonic()
        with progress_bar("Replaying", results.total()) as update:
            async for accepted in send(gateway.cast, as_votes(shuffled(results))):
                update(advance=accepted)
        seconds = time.monotonic() - began
        (counted := tallied(rig.tally("--by", "city"))).subtract(before)
        say(*rig.run("tally").splitlines())
    found, towns = differences(expected, counted), len({cell[:2] for cell in expected})
    say(
        "",
        *notes,
        *found,
        f"Sent {results.total():,} votes in {seconds:.1f} s ({results.total() / seconds:,.0f} a second).",
    )
    say(f"Compared {towns:,} towns: {f'{len(found):,} DIFFERENCES' if found else 'no difference'}.")
    return bool(found)


async def loadtest(args: Namespace) -> int:
    def load(url: str, key: str) -> Ledger:
        say(f"Running {args.users} users against {url} for {args.seconds} s.")
        return swarm(url, key, args.scenario, args.seconds, args.users, args.processes)

    if args.url and args.key and not (args.store or args.engine):
        # The store may be on another machine, so the gateway's own board stands in for a tally.
        clean_up_on_signals()
        async with open_gateway(args.url, None) as gateway:
            _require_rehearsal((await gateway.election()).rehearsal)
            before = await gateway.turnout()
            ledger = load(args.url.rstrip("/"), args.key)
            counted = await _settled_turnout(gateway, before + ledger.answers.get("accepted", 0)) - before
    else:
        async with target(args, night.ELECTION) as (rig, url, key, _):
            before = rig.tally()["total"]
            ledger = load(url, key)
            counted = rig.tally()["total"] - before
    _print_ledger(ledger)
    accepted = ledger.answers.get("accepted", 0)
    say(f"Acknowledged {accepted:,} votes; the tally has {counted:,}.")
    if counted != accepted:
        raise TallyroomError("the tally is not the acknowledged votes")
    for word, meaning in (("wrong", "got a wrong answer"), ("unanswered", "never got an answer")):
        if ledger.answers.get(word):
            raise TallyroomError(f"{ledger.answers[word]:,} votes {meaning}")
    if not (ledger.requests if args.scenario == "readers" else accepted):
        raise TallyroomError("nothing was sent")
    return 0


def _print_ledger(ledger: Ledger) -> None:
    seconds, answers = max(ledger.seconds, 1e-3), Counter(ledger.answers)
    rows = [
        [route, sent.number, round(sent.number / seconds), *map(round, sent[1:])]
        for route, sent in sorted(ledger.requests.items())
    ]
    print_table([["Route", "Requests", "A second", "p50 ms", "p95 ms", "p99 ms"], *rows])
    say(
        f"{answers['accepted'] / seconds:,.0f} votes a second. Also {answers['resent']:,} resent, "
        f"{answers['already_voted']:,} second votes refused, {answers['unavailable']:,} retried after 503."
    )


async def _settled_turnout(gateway: GatewayClient, expected: int) -> int:
    deadline = time.monotonic() + _FOLD_WAIT_S
    while (turnout := await gateway.turnout()) < expected and time.monotonic() < deadline:
        await asyncio.sleep(0.5)
    return turnout
