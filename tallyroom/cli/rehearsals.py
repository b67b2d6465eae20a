"""replay and loadtest: made-up votes, for rehearsals only."""

import asyncio
import contextlib
import os
import signal
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from cyclopts import Parameter

from ballotbox.api.client import Client
from ballotbox.api.messages import ElectionInfo
from loadtest import night
from loadtest.ballots import tallied_figures
from loadtest.geography import ELECTORS
from loadtest.replay import as_votes, differences, keyed, send, shuffled, tallied
from loadtest.results import RESULT_FIELDS, election_file, read_results
from loadtest.rig import Rig, require_extra, scratch_rig
from loadtest.swarm import Audience, Ledger, swarm
from tallyroom.cli.catalogue import command
from tallyroom.cli.options import (
    UTF_8,
    Encoding,
    Engine,
    FileName,
    GatewayUrl,
    IgnoredColumns,
    NamedColumns,
    StationKey,
    StoreSetting,
    between,
    location,
    named_store,
)
from tallyroom_kit.columns import Columns
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.sheets import Source
from tallyroom_kit.terminal import print_table, progress_bar, say

_FOLD_WAIT_S = 60


class Target(NamedTuple):
    rig: Rig
    url: str
    key: str
    gateway: Client


def clean_up_on_signals() -> None:
    """Servers that a command started are stopped by its `with` blocks, so a signal must unwind them."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


@contextlib.asynccontextmanager
async def target(
    store_setting: str | None, url: str | None, key: str | None, engine: str | None, scratch_election: str
) -> AsyncIterator[Target]:
    """A gateway and the store behind it: the ones given, or else scratch ones."""
    if engine and url:
        raise TallyroomError("--engine makes a scratch store, so it cannot go with --url")
    clean_up_on_signals()
    async with contextlib.AsyncExitStack() as stack:
        if url:
            async with Client(url, None) as gateway:
                served = await gateway.election()
            _require_rehearsal(served.rehearsal)
        if engine or not (url or named_store(store_setting)):
            rig = stack.enter_context(scratch_rig(engine))
            rig.init(scratch_election)
        else:
            place = location(store_setting)
            async with place.open() as (_, election):
                _require_rehearsal(election.rehearsal)
            if url and served.id != election.id:
                raise TallyroomError(
                    f"{url} does not serve the election in {place.setting}: give its --store"
                )
            setting = str(place.directory.absolute()) if place.directory else place.setting
            rig = Rig(
                Path(stack.enter_context(tempfile.TemporaryDirectory())),
                os.environ | {"TALLYROOM_STORE": setting},
            )
        key = key if url and key else rig.key()
        url = url.rstrip("/") if url else stack.enter_context(rig.serve()).url
        yield Target(rig, url, key, await stack.enter_async_context(Client(url, key)))


def _require_rehearsal(rehearsal: bool) -> None:
    if not rehearsal:
        raise TallyroomError("this sends made-up votes, so it needs an election made with `init --rehearsal`")


@command("replay", "Rehearsing")
async def replay(
    file: Annotated[str, Parameter(name="RESULTS.csv")],
    /,
    *,
    scale: Annotated[float, between(1e-9, 1)] = 1.0,
    write_election: FileName = None,
    url: GatewayUrl = None,
    key: StationKey = None,
    engine: Engine = None,
    column: NamedColumns = (),
    ignore: IgnoredColumns = (),
    encoding: Encoding = UTF_8,
    store_setting: StoreSetting = None,
) -> int:
    """Send published results as single votes, and compare.

    Args:
        file: With state, candidate, votes and optionally city.
        scale: Send this part of the votes, such as 0.001.
        write_election: Only write an election file for these results.
    """
    columns = Columns(RESULT_FIELDS, column, ignore)
    results, notes = read_results(Source(file, encoding, columns), scale)
    national = {cell.state for cell in results} >= ELECTORS.keys()
    candidates = dict.fromkeys((cell.candidate for cell in results), "")
    election = election_file("Replayed results", candidates, ELECTORS if national else {})
    if write_election:
        with Path(write_election).open("x", encoding="utf-8") as written:
            written.write(election)
        say(*notes, f"Wrote {write_election}, with {len(candidates)} candidates.")
        return 0
    async with target(store_setting, url, key, engine, election) as (rig, _, _, gateway):
        info = await gateway.election()
        expected = keyed(results, info.definition())
        before, began = tallied(rig.tally("--by", "city")), time.monotonic()
        with progress_bar("Replaying", results.total()) as update:
            async for accepted in send(gateway.send_batch, as_votes(shuffled(results))):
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


@command("loadtest", "Rehearsing")
async def loadtest(
    *,
    seconds: Annotated[int, between(1, 86_400)] = 20,
    users: Annotated[int, between(1, 100_000)] = 50,
    processes: Annotated[int, between(1, 256)] = 1,
    scenario: Literal["mixed", "single", "batch", "readers", "audience"] = "mixed",
    login_key: FileName = None,
    url: GatewayUrl = None,
    key: StationKey = None,
    engine: Engine = None,
    store_setting: StoreSetting = None,
) -> int:
    """Load a gateway with locust, and check the count.

    Args:
        seconds: How long to run.
        users: How many simulated users send at once.
        processes: How many locust processes share the users.
        scenario: Single votes, batches, readers of the results, all three, or viewers with a log-in.
        login_key: For audience on your own rehearsal: its issuer's private key, as a JWK.
    """
    require_extra("locust", "a load test")

    def load(url: str, key: str, audience: Audience | None = None) -> Ledger:
        say(f"Running {users} users against {url} for {seconds} s.")
        return swarm(url, key, scenario, seconds, users, processes, audience)

    def require_open(served: ElectionInfo) -> None:
        if served.phase != "open" and scenario != "readers":
            raise TallyroomError(f"the election is {served.phase}, and a load test needs open polls")

    differing: list[str] = []
    is_scratch = engine or not (url or named_store(store_setting))
    if bool(login_key) != (scenario == "audience" and not is_scratch):
        raise TallyroomError("--login-key goes with --scenario audience on your own store, which needs it")
    if url and key and not (named_store(store_setting) or engine or login_key):
        # The store may be on another machine, so the gateway's own board stands in for a tally.
        clean_up_on_signals()
        async with Client(url, None) as gateway:
            _require_rehearsal((served := await gateway.election()).rehearsal)
            require_open(served)
            before = await gateway.turnout()
            ledger = load(url.rstrip("/"), key)
            counted = await _settled_turnout(gateway, before + ledger.answers.get("accepted", 0)) - before
    else:
        async with contextlib.AsyncExitStack() as stack:
            election, audience = night.ELECTION, None
            if login_key:
                audience = await _own_audience(store_setting, Path(login_key))
            elif scenario == "audience":
                election, audience = stack.enter_context(_scratch_audience())
            aim = await stack.enter_async_context(target(store_setting, url, key, engine, election))
            require_open(await aim.gateway.election())
            earlier = aim.rig.tally()
            ledger = load(aim.url, aim.key, audience)
            later = aim.rig.tally()
        counted, figures = later["total"] - earlier["total"], tallied_figures(later)
        figures.subtract(tallied_figures(earlier) + Counter(ledger.figures))
        differing = [f"{name} is off by {off:+,}" for name, off in figures.items() if off]
    _print_ledger(ledger)
    accepted = ledger.answers.get("accepted", 0)
    say(f"Acknowledged {accepted:,} votes; the tally has {counted:,}.")
    if counted != accepted:
        raise TallyroomError("the tally is not the acknowledged votes")
    if differing:
        raise TallyroomError(f"the tally is not the acknowledged votes: {differing[0]}")
    for word, meaning in (("wrong", "got a wrong answer"), ("unanswered", "never got an answer")):
        if ledger.answers.get(word):
            raise TallyroomError(f"{ledger.answers[word]:,} votes {meaning}")
    if not (ledger.requests if scenario == "readers" else accepted):
        raise TallyroomError("nothing was sent")
    return 0


async def _own_audience(store_setting: str | None, key_file: Path) -> Audience:
    from loadtest.issuer import SigningKey  # It imports PyJWT, which is slow to import.

    SigningKey.read(key_file)  # Here a mistake gets a clear message, and inside locust it would not.
    async with location(store_setting).open() as (_, election):
        if not election.definition.login:
            raise TallyroomError("--scenario audience needs an election with [login]")
        return Audience(election.definition.login, key_file)


@contextlib.contextmanager
def _scratch_audience() -> Iterator[tuple[str, Audience]]:
    """The election file of a show, with a stand-in for its issuer."""
    from loadtest.issuer import stand_in_issuer

    with stand_in_issuer() as issuer, tempfile.TemporaryDirectory() as folder:
        issuer.keys[0].write(key_file := Path(folder, "key.json"))
        show = election_file("A made-up show", {"Ana Example": "", "Bo Sample": "", "Cy Specimen": ""}, {})
        yield (
            f"votes_per_voter = 20\n{show}\n[places]\n{issuer.login_table}",
            Audience(issuer.login, key_file),
        )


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


async def _settled_turnout(gateway: Client, expected: int) -> int:
    deadline = time.monotonic() + _FOLD_WAIT_S
    while (turnout := await gateway.turnout()) < expected and time.monotonic() < deadline:
        await asyncio.sleep(0.5)
    return turnout
