"""tokens and import."""

import asyncio
import contextlib
import itertools
import os
import secrets
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, TextIO

from cyclopts import Parameter

from aggregator.counting.fold import Folder
from ballotbox.api.messages import Result
from ballotbox.election.definition import Definition
from ballotbox.location import Location
from ballotbox.records.adminlog import record_act
from ballotbox.records.polls import PollsWatch
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.files.headers import (
    BALLOT_FIELDS,
    PLACE_FIELDS,
    ROLL_FIELDS,
    fields,
    refuse_other_kinds_of_row,
    refuse_unread_address,
)
from ingest.files.importer import Import
from ingest.files.issued import read_issued_ids, record_tokens
from ingest.files.numeric_ids import NumericIds
from ingest.files.outlets import DryRun, Outlet, ToGateway, ToStore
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
from tallyroom_kit.columns import Columns
from tallyroom_kit.errors import TallyroomError, Unavailable
from tallyroom_kit.grids import Row
from tallyroom_kit.logs import start_logging
from tallyroom_kit.sheets import Source, plain_cell, write_rows
from tallyroom_kit.tasks import cancel, every
from tallyroom_kit.terminal import note, output_file, progress_bar, refuse_to_overwrite, say
from tallyroom_kit.urls import checked_url


@command("tokens", "Preparing")
async def tokens(
    file: Annotated[str, Parameter(name="ROLL.csv")],
    /,
    *,
    base_url: Annotated[str | None, Parameter(metavar="URL")] = None,
    not_voted: bool = False,
    out: OutputFile = None,
    column: NamedColumns = (),
    ignore: IgnoredColumns = (),
    encoding: Encoding = UTF_8,
    store_setting: StoreSetting = None,
) -> None:
    """Give each voter on a roll a token and a voting link.

    Args:
        file: With voter_id, state, city and zip. May be gzip, .xlsx, or - for standard input.
        base_url: The gateway's public address, for voting links.
        not_voted: Only voters who have not voted yet.
    """
    if base_url is not None:
        base_url = checked_url("--base-url", base_url)
    refuse_to_overwrite(out, file)
    source = Source(file, encoding, Columns(ROLL_FIELDS, column, ignore))
    place, written = location(store_setting), -1
    async with place.open() as (store, election):
        keyring, definition = place.keyring(election), election.definition
        with (
            source.sheet(*fields(["voter_id"], address_needed=not definition.default_place)) as sheet,
            progress_bar("Checking", source.size) as update,
        ):
            source.columns.require_named(sheet.header)
            refuse_unread_address(sheet)
            roll = Roll(sheet, definition, lambda: update(completed=source.bytes_read()))
        try:
            await roll.verify(store, keyring, await read_issued_ids(store))
        except RollProblems as error:
            for problem in error.problems:
                note(f"{sheet.name}, {problem}")
            raise
        await record_tokens(store, roll.size, roll.padded_digits)
        with output_file(out) as stream, progress_bar("Signing", roll.size, hidden=stream.isatty()) as update:
            async for rows in roll.with_tokens(keyring, base_url, store if not_voted else None):
                write_rows(stream, rows)
                written += len(rows)
                update(completed=written)
    _note_default_place(definition, roll.without_address)
    if roll.doubtful_ids_kept:
        note(
            f"Ids that look like others, but may be in use already: {roll.doubtful_ids_kept:,}. "
            "Leave them as they are, since a corrected id is a second voter."
        )
    note(f"Tokens written: {written:,}. Whoever holds one can cast that voter's vote.")


@contextlib.asynccontextmanager
async def _gateway(
    url: str, key: str | None, dry_run: bool
) -> AsyncIterator[tuple[Definition, Outlet, Store | None]]:
    from ballotbox.api.client import Client

    if not (key or dry_run):
        raise TallyroomError("--url needs a station key: set TALLYROOM_KEY, or give --key")
    async with Client(url, key) as gateway:
        info = await gateway.election()
        definition = info.definition()
        if dry_run:
            yield definition, DryRun(definition, Keyring(secrets.token_bytes(32), info.id), None), None
        else:
            yield definition, ToGateway(gateway), None


@contextlib.asynccontextmanager
async def _store(
    place: Location, has_roll: bool, dry_run: bool
) -> AsyncIterator[tuple[Definition, Outlet, Store | None]]:
    async with place.open("manage" if dry_run else "vote") as (store, election):
        keyring, definition = place.keyring(election), election.definition
        await (watch := PollsWatch(store, election)).refresh()
        if watch.polls.stage != "open":
            raise TallyroomError("the election is closed, so no more ballots can be counted")
        # Ids on a roll that an earlier release made tokens for must count as they are, however they look.
        any_id = has_roll and (await read_issued_ids(store)).unchecked
        if dry_run:
            yield definition, DryRun(definition, keyring, store, any_id), None
            return
        start_logging()  # It has the cause when commits fail.
        intake = Intake(store, election, keyring)
        numeric_ids = NumericIds(keyring, store, store_has_votes=bool(watch.polls.lanes))
        watching = asyncio.create_task(every(store.traits.refresh_interval_s, watch.refresh))
        try:
            yield definition, ToStore(intake, watch, numeric_ids, any_id), store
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
        file: With voter_id, candidate, state, city and zip. May be gzip, .xlsx, or - for standard input.
        roll_file: Take places from this roll, and reject ids that are not on it.
        rejects_file: For rows that did not count. The default is ./VOTES.not-counted.csv.
        dry_run: Check the file, and store nothing.
    """
    columns = Columns(BALLOT_FIELDS, column, ignore)
    source, rejects = Source(file, encoding, columns), _Rejects(rejects_file, file, roll_file)
    opening = (
        _gateway(url, key, dry_run) if url else _store(location(store_setting), bool(roll_file), dry_run)
    )
    async with opening as (definition, outlet, store):
        roll = None
        if roll_file:
            with Source(roll_file, encoding, columns).sheet(["voter_id"], PLACE_FIELDS) as sheet:
                roll = RollIndex(sheet, definition)
        roll_has_places = bool(roll and roll.has_places)
        address_needed = not (definition.default_place or roll_has_places)
        with (
            source.sheet(*fields(["voter_id", "candidate"], address_needed)) as sheet,
            progress_bar("Checking" if dry_run else "Importing", source.size) as update,
            contextlib.closing(rejects),
        ):
            columns.require_named(sheet.header, roll.header if roll else [])
            refuse_other_kinds_of_row(sheet)
            if not roll_has_places:
                refuse_unread_address(sheet)
            job = Import(sheet, definition, roll, source.stamp)
            try:
                async for uncounted in job.run(outlet):
                    update(completed=source.bytes_read())
                    rejects.write(sheet.header, uncounted)
            except TallyroomError as error:
                if dry_run or not job.has_sent:
                    raise
                if store and not isinstance(error, Unavailable):
                    await record_act(store, "import", "stopped part of the way")
                advice = "Earlier rows may have been counted; running it again counts nothing twice"
                raise TallyroomError(f"{error}. {advice}") from None
        counts = job.counts
        summary = "{accepted} accepted, {already_voted} already voted, {rejected} rejected".format_map(counts)
        if store:
            await record_act(store, "import", summary)
    say(f"Dry run, nothing was stored: {summary}." if dry_run else f"{summary}.")
    _note_default_place(definition, job.without_address)
    if counts["earlier_run"]:
        say(f"Of those who had voted, {counts['earlier_run']} were counted by an earlier run of this file.")
    if rejects.file:
        say(f"The rows that did not count are in {rejects.name}.")
    return bool(counts["rejected"])


def _note_default_place(definition: Definition, rows: int) -> None:
    """Columns with the wrong names would otherwise move every voter there unnoticed."""
    if rows and (place := definition.places.default):
        note(f"Rows with no address, which go to {place.locality}, {place.region}: {rows:,}.")


class _Rejects:
    """The file of rows that did not count. It pairs voters with their choices, so it is private."""

    def __init__(self, name: str | None, file: str, roll_file: str | None) -> None:
        stem = "ballots" if file == "-" else Path(file.removesuffix(".gz")).stem
        # An earlier one may be the only record of rows that still need putting right.
        names = (f"{stem}{f'.{n}' if n > 1 else ''}.not-counted.csv" for n in itertools.count(1))
        self.name: str = name or next(free for free in names if not Path(free).exists())
        self.file: TextIO | None = None
        refuse_to_overwrite(self.name, file, roll_file)
        if not os.access(path if (path := Path(self.name)).exists() else path.parent, os.W_OK):
            raise TallyroomError(f"{self.name} cannot be written: name another place with --rejects")

    def write(self, header: list[str], uncounted: list[tuple[Row, Result]]) -> None:
        if uncounted and not self.file:
            self.file = Path(self.name).open("w", encoding="utf-8", newline="")  # noqa: SIM115
            if Path(self.name).is_file():
                Path(self.name).chmod(0o600)
            write_rows(self.file, [["line", "reason", *header]])
        if self.file:
            write_rows(self.file, ([n, why.detail, *map(plain_cell, cells)] for (n, cells), why in uncounted))

    def close(self) -> None:
        if self.file:
            self.file.close()
