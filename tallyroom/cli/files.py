"""tokens and import."""

import asyncio
import contextlib
import io
import secrets
import signal
import sys
from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Literal, NamedTuple

from cyclopts import Parameter

from aggregator.counting.fold import Folder
from ballotbox.election.definition import Definition
from ballotbox.location import Location
from ballotbox.records.adminlog import record_act
from ballotbox.records.election import raise_format
from ballotbox.records.links import Editions, ReplacedLinks
from ballotbox.records.polls import PollsWatch
from ballotbox.records.voters import who_has_voted
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.files import headers
from ingest.files.ballot_sheet import open_ballot_sheet
from ingest.files.importer import BallotFile, Import
from ingest.files.issued import read_issued_ids, record_tokens
from ingest.files.numeric_ids import NumericIds
from ingest.files.outlets import (
    BatchRegister,
    DryRun,
    Outlet,
    RegisterAtGateway,
    RegisterInStore,
    ToGateway,
    ToStore,
)
from ingest.files.rejects import Rejects
from ingest.files.roll import Roll, RollProblems
from ingest.files.roll_index import RollIndex
from ingest.pipeline.intake import Intake
from tallyroom.cli.catalogue import command
from tallyroom.cli.options import (
    UTF_8,
    Encoding,
    FileName,
    GatewayUrl,
    IgnoredColumns,
    NamedColumns,
    OutputFile,
    StationKey,
    StoreSetting,
    location,
)
from tallyroom_kit.blocks import plain_cell
from tallyroom_kit.errors import TallyroomError, Unavailable
from tallyroom_kit.logs import start_logging
from tallyroom_kit.sheets import Source, write_rows
from tallyroom_kit.tasks import cancel, every
from tallyroom_kit.terminal import note, output_file, progress_bar, refuse_to_overwrite, say
from tallyroom_kit.text import clean_text
from tallyroom_kit.urls import checked_url

_DISTRICTS_LISTED_MAX = 20
_LAST_ENTRY_WAIT_S = 15


@command("tokens", "Preparing")
async def tokens(
    file: Annotated[str, Parameter(name="ROLL.csv")],
    /,
    *,
    base_url: Annotated[str | None, Parameter(metavar="URL")] = None,
    not_voted: bool = False,
    reissue: Annotated[str | None, Parameter(metavar="ID")] = None,
    out: OutputFile = None,
    column: NamedColumns = (),
    ignore: IgnoredColumns = (),
    encoding: Encoding = UTF_8,
    store_setting: StoreSetting = None,
) -> None:
    """Give each voter on a roll a token and a voting link.

    Args:
        file: With voter_id, the place and any districts. May be gzip, .xlsx, or - for standard input.
        base_url: The gateway's public address, for voting links.
        not_voted: Only voters who have not voted yet.
        reissue: Stop this voter's link, and write only a new one.
    """
    if base_url is not None:
        base_url = checked_url("--base-url", base_url)
    if reissue is not None and not_voted:
        raise TallyroomError("--reissue writes one voter's row, so it cannot go with --not-voted")
    refuse_to_overwrite(out, file)
    place, written = location(store_setting), 0
    async with place.open() as (store, election):
        keyring, definition = place.keyring(election), election.definition
        replaced = await ReplacedLinks(store, keyring).catch_up()
        source = Source(file, encoding, headers.roll_columns(definition, column, ignore))
        roll = _checked_roll(source, definition, replaced.editions)
        try:
            await roll.verify(store, keyring, await read_issued_ids(store))
        except RollProblems as error:
            for problem in error.problems:
                note(f"{roll.name}, {problem}")
            raise
        if reissue is not None:
            text, old_token = roll.row_of(voter_id := definition.voter_id(plain_cell(reissue)))
            with output_file(out) as stream:
                await raise_format(store, election)  # An older release would go on taking the old link.
                await _replace_link(store, keyring, replaced, voter_id)
                write_rows(stream, [roll.header(base_url)])
                stream.write(roll.with_newest_token(text, old_token, base_url))
            return
        await record_tokens(store, roll.size, roll.padded_digits)
        with output_file(out) as stream, progress_bar("Writing", roll.size, hidden=stream.isatty()) as update:
            write_rows(stream, [roll.header(base_url)])
            async for lines in roll.with_tokens(base_url, store if not_voted else None):
                stream.write("".join(lines))
                written += len(lines)
                update(completed=written)
    _note_doubts(definition, roll)
    note(f"Tokens written: {written:,}. Whoever holds one can cast that voter's vote.")


def _checked_roll(source: Source, definition: Definition, editions: Editions) -> Roll:
    places = definition.places
    with (
        source.sheet(*headers.with_places(places, ["voter_id"], address_needed=not places.default)) as sheet,
        progress_bar("Checking", source.size) as update,
    ):
        source.columns.require_named(sheet.header)
        headers.refuse_unread_address(sheet, places)
        headers.refuse_unread_districts(sheet, definition)
        return Roll(sheet, definition, editions, lambda: update(completed=source.bytes_read()))


async def _replace_link(store: Store, keyring: Keyring, replaced: ReplacedLinks, voter_id: str) -> None:
    receipts = keyring.receipts([voter_id])
    await record_act(store, "reissue", "one voter's link")  # First, so that no replacement goes unlogged.
    await replaced.replace(receipts[0])
    note("The old link stops within 5 seconds. Whoever holds the new one can cast that voter's vote.")
    if await who_has_voted(store, keyring.pseudonyms(receipts)):
        note("This voter has already voted, and that ballot stands.")


def _note_doubts(definition: Definition, roll: Roll) -> None:
    _note_default_place(definition, roll.without_address)
    if roll.unused_districts:
        note(f"Districts on the roll that no contest uses: {_some(sorted(roll.unused_districts))}.")
    if roll.districts_without_voters:
        note(f"Districts of the election with nobody on this roll: {_some(roll.districts_without_voters)}.")
    if roll.doubtful_ids_kept:
        note(
            f"Ids that look like others, but may be in use already: {roll.doubtful_ids_kept:,}. "
            "Leave them as they are, since a corrected id is a second voter."
        )


def _some(names: list[str]) -> str:
    return ", ".join(names[:_DISTRICTS_LISTED_MAX]) + " and more" * (len(names) > _DISTRICTS_LISTED_MAX)


class _Target(NamedTuple):
    """Where an import goes."""

    definition: Definition
    outlet: Outlet
    register: BatchRegister
    logged_in: Store | None = None


@contextlib.asynccontextmanager
async def _gateway(url: str, key: str | None, dry_run: bool) -> AsyncIterator[_Target]:
    from ballotbox.api.client import Client

    if not (key or dry_run):
        raise TallyroomError("--url needs a station key: set TALLYROOM_KEY, or give --key")
    async with Client(checked_url("--url", url), key) as gateway:
        info = await gateway.election()
        definition, register = info.definition(), RegisterAtGateway(gateway if key else None, dry_run)
        if dry_run:
            yield _Target(
                definition, DryRun(definition, Keyring(secrets.token_bytes(32), info.id), None), register
            )
        else:
            yield _Target(definition, ToGateway(gateway), register)


@contextlib.asynccontextmanager
async def _store(place: Location, has_roll: bool, dry_run: bool) -> AsyncIterator[_Target]:
    async with place.open("manage" if dry_run else "vote") as (store, election):
        keyring, definition = place.keyring(election), election.definition
        await (watch := PollsWatch(store, election)).refresh()
        if watch.polls.stage != "open":
            raise TallyroomError("the election is closed, so no more ballots can be counted")
        # Ids on a roll that an earlier release made tokens for must count as they are, however they look.
        any_id = has_roll and (await read_issued_ids(store)).unchecked
        start_logging()  # It has the cause when commits fail.
        intake = Intake(store, election, keyring)
        register = RegisterInStore(store, keyring, intake, dry_run)
        numeric_ids = NumericIds(keyring, store, store_has_votes=bool(watch.polls.lanes))
        watching = asyncio.create_task(every(store.traits.refresh_interval_s, watch.refresh))
        try:
            if dry_run:
                yield _Target(definition, DryRun(definition, keyring, store, any_id), register)
                return
            yield _Target(definition, ToStore(intake, watch, numeric_ids, any_id), register, store)
        finally:
            await cancel([watching])
            await intake.stop()
        await Folder(store, election).catch_up()  # With no server running, nothing else would.


@command("import", "Running")
async def import_ballots(
    file: Annotated[str, Parameter(name="VOTES.csv")],
    /,
    *,
    roll_file: Annotated[str | None, Parameter(name="--roll", metavar="ROLL.csv")] = None,
    rejects_file: Annotated[FileName, Parameter(name="--rejects")] = None,
    anonymous: Annotated[str | None, Parameter(metavar="BATCH")] = None,
    file_format: Annotated[Literal["csv", "jsonl"] | None, Parameter(name="--format")] = None,
    dry_run: bool = False,
    url: GatewayUrl = None,
    key: StationKey = None,
    column: NamedColumns = (),
    ignore: IgnoredColumns = (),
    encoding: Encoding = UTF_8,
    store_setting: StoreSetting = None,
) -> int:
    """Count a file of ballots.

    Args:
        file: With voter_id, the place and each contest's marks. May be gzip, .xlsx, or - for standard input.
        roll_file: Take places and districts from this roll, and reject ids that are not on it.
        rejects_file: For rows that did not count. The default is ./VOTES.not-counted.csv.
        anonymous: The rows have no voter ids. Each is known by this name and its number.
        file_format: jsonl is one JSON ballot a line, stored as it arrives. A .jsonl file needs no option.
        dry_run: Check the file, and store nothing.
    """
    batch = None if anonymous is None else clean_text("the name after --anonymous", anonymous)
    if batch and roll_file:
        raise TallyroomError("--anonymous ballots have no voter ids to look up with --roll")
    is_stream = file_format == "jsonl" or (not file_format and file.endswith(".jsonl"))
    if is_stream and not roll_file and (column or ignore or encoding != UTF_8):
        raise TallyroomError(
            "JSON lines are UTF-8 and have no columns: leave out --encoding, --column and --ignore"
        )
    rejects = Rejects(rejects_file, file, roll_file)
    opening = (
        _gateway(url, key, dry_run) if url else _store(location(store_setting), bool(roll_file), dry_run)
    )
    async with opening as target:
        definition = target.definition
        source = Source(file, encoding, headers.ballot_columns(definition, column, ignore))
        roll = _roll_index(Source(roll_file, encoding, source.columns), definition) if roll_file else None
        with (
            (_open_stream if is_stream else open_ballot_sheet)(source, definition, roll, batch) as ballots,
            progress_bar(
                "Checking" if dry_run else "Importing", None if is_stream else source.size
            ) as update,
            contextlib.closing(rejects),
        ):
            job = Import(ballots, definition, roll)
            # While a CSV pipe is silent the event loop stands still, and could not act on a signal.
            accounting = _accounted_for(job, target.logged_in, on_sigterm=is_stream or bool(source.size))
            async with contextlib.nullcontext() if dry_run else accounting:
                async for uncounted in job.run(target.outlet, target.register):
                    update(completed=source.bytes_read())
                    rejects.write(ballots.header, uncounted)
    counts, summary = job.counts, job.summary()
    say(f"Dry run, nothing was stored: {summary}." if dry_run else f"{summary}.")
    _note_default_place(definition, job.without_address)
    if counts["earlier_run"]:
        say(f"Of those who had voted, {counts['earlier_run']} were counted by an earlier run of this file.")
    if rejects.file:
        say(f"The rows that did not count are in {rejects.name}.")
    return bool(counts["rejected"])


def _roll_index(source: Source, definition: Definition) -> RollIndex:
    with source.sheet(*headers.with_places(definition.places, ["voter_id"], address_needed=False)) as sheet:
        return RollIndex(sheet, definition)


@contextlib.contextmanager
def _open_stream(
    source: Source, definition: Definition, roll: RollIndex | None, batch: str | None
) -> Iterator[BallotFile]:
    from ingest.files.ballot_stream import BallotStream

    source.columns.require_named(roll.header if roll else [])
    is_stdin = source.path == "-"
    with io.FileIO(sys.stdin.fileno() if is_stdin else source.path, closefd=not is_stdin) as file:
        yield BallotStream(source.name, file, definition, source.stamp, batch)


@contextlib.asynccontextmanager
async def _accounted_for(job: Import, store: Store | None, on_sigterm: bool) -> AsyncIterator[None]:
    """Logs what the import stored, also if it is cut short."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    was_terminated = False

    def terminate() -> None:
        nonlocal was_terminated
        was_terminated = bool(task and task.cancel())

    if on_sigterm:
        loop.add_signal_handler(signal.SIGTERM, terminate)
    try:
        yield
    except (Exception, asyncio.CancelledError) as error:
        if store and job.has_sent and not isinstance(error, Unavailable):
            with contextlib.suppress(TallyroomError, TimeoutError):  # The first error is the one to report.
                async with asyncio.timeout(_LAST_ENTRY_WAIT_S):
                    await record_act(store, "import", f"stopped part of the way: {job.summary()}")
        if was_terminated or (job.has_sent and isinstance(error, TallyroomError)):
            advice = "Earlier rows may have been counted; running it again counts nothing twice"
            raise TallyroomError(f"{'stopped by SIGTERM' if was_terminated else error}. {advice}") from None
        raise
    finally:
        loop.remove_signal_handler(signal.SIGTERM)
    if store:
        await record_act(store, "import", job.summary())


def _note_default_place(definition: Definition, rows: int) -> None:
    """Columns with the wrong names would otherwise move every voter there unnoticed."""
    if rows and (place := definition.places.default):
        where = ", ".join(filter(None, [place.locality, place.region]))
        note(f"Rows with no address, which go to {where}: {rows:,}.")
