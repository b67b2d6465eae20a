"""tokens and import."""

import asyncio
import contextlib
import itertools
import os
import secrets
from argparse import Namespace
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TextIO

from aggregator.fold import Folder
from ballotbox.adminlog import record_act
from ballotbox.api.messages import Result
from ballotbox.api.sending import Cast
from ballotbox.definition import Definition
from ballotbox.errors import TallyroomError, Unavailable
from ballotbox.polls import PollsWatch
from ballotbox.secret import Keyring
from ballotbox.sheets import Row, Source, plain_cell, write_rows
from ballotbox.store import Store
from ballotbox.tasks import cancel, every
from ballotbox.urls import checked_url
from ingest.importer import Import, into_nothing, into_store
from ingest.intake import Intake
from ingest.roll import IdSet, Roll, RollProblems, columns, roll_ids
from tallyroom.commands.settings import location
from tallyroom.logs import start_logging
from tallyroom.terminal import note, output_file, progress_bar, refuse_to_overwrite, say


async def tokens(args: Namespace) -> None:
    base_url = None if args.base_url is None else checked_url("--base-url", args.base_url)
    refuse_to_overwrite(args.out, args.file)
    place, source, written = location(args), Source(args.file, args.encoding), -1
    async with place.open() as (store, election):
        keyring, definition = place.keyring(election), election.definition
        try:
            with (
                source.sheet(*columns(definition, "voter_id")) as sheet,
                progress_bar("Checking", source.size) as update,
            ):
                roll = Roll(sheet, definition, lambda: update(completed=source.bytes_read()))
        except RollProblems as error:
            for problem in error.problems:
                note(f"{sheet.name}, {problem}")
            raise
        await record_act(store, "tokens", f"a roll of {roll.size} voters")
        with output_file(args.out) as out, progress_bar("Signing", roll.size, hidden=out.isatty()) as update:
            async for rows in roll.with_tokens(keyring, base_url, store if args.not_voted else None):
                write_rows(out, rows)
                written += len(rows)
                update(completed=written)
    _note_default_place(definition, roll.without_address)
    note(f"Tokens written: {written:,}. Whoever holds one can cast that voter's vote.")


@contextlib.asynccontextmanager
async def _gateway(args: Namespace) -> AsyncIterator[tuple[Definition, Cast, Store | None]]:
    from ballotbox.api.client import open_gateway

    if not (args.key or args.dry_run):
        raise TallyroomError("--url needs a station key: set TALLYROOM_KEY, or give --key")
    async with open_gateway(args.url, args.key) as gateway:
        info = await gateway.election()
        definition = Definition(
            info.name, info.candidates, voter_ids=info.voter_ids, default_place=info.default_place
        )
        checking = into_nothing(definition, Keyring(secrets.token_bytes(32), info.id), None)
        yield definition, checking if args.dry_run else gateway.cast, None


@contextlib.asynccontextmanager
async def _store(args: Namespace) -> AsyncIterator[tuple[Definition, Cast, Store | None]]:
    place = location(args)
    async with place.open() as (store, election):
        keyring = place.keyring(election)
        await (watch := PollsWatch(store, election)).refresh()
        if watch.polls.stage != "open":
            raise TallyroomError("the election is closed, so no more ballots can be counted")
        if args.dry_run:
            yield election.definition, into_nothing(election.definition, keyring, store), None
            return
        start_logging()  # It has the cause when commits fail.
        intake = Intake(store, election, keyring)
        await intake.checker.learn_cities(store)
        watching = asyncio.create_task(every(store.traits.refresh_interval_s, watch.refresh))
        try:
            yield election.definition, into_store(intake, watch), store
        finally:
            await cancel([watching])
            await intake.stop()
        await Folder(store, election).catch_up()  # With no server running, nothing else would.


async def import_ballots(args: Namespace) -> int:
    source, rejects = Source(args.file, args.encoding), _Rejects(args)
    async with (_gateway if args.url else _store)(args) as (definition, cast, store):
        roll = None
        if args.roll:
            with Source(args.roll, args.encoding).sheet(["voter_id"]) as sheet:
                roll = IdSet(roll_ids(sheet, definition))
        with (
            source.sheet(*columns(definition, "voter_id", "candidate")) as sheet,
            progress_bar("Checking" if args.dry_run else "Importing", source.size) as update,
            contextlib.closing(rejects),
        ):
            job = Import(sheet, definition, roll, source.stamp)
            try:
                async for uncounted in job.run(cast):
                    update(completed=source.bytes_read())
                    rejects.write(sheet.header, uncounted)
            except TallyroomError as error:
                if args.dry_run or not job.has_sent:
                    raise
                if store and not isinstance(error, Unavailable):
                    await record_act(store, "import", "stopped part of the way")
                advice = "Earlier rows may have been counted; running it again counts nothing twice"
                raise TallyroomError(f"{error}. {advice}") from None
        counts = job.counts
        summary = "{accepted} accepted, {already_voted} already voted, {rejected} rejected".format_map(counts)
        if store:
            await record_act(store, "import", summary)
    say(f"Dry run, nothing was stored: {summary}." if args.dry_run else f"{summary}.")
    _note_default_place(definition, job.without_address)
    if counts["earlier_run"]:
        say(f"Of those who had voted, {counts['earlier_run']} were counted by an earlier run of this file.")
    if rejects.file:
        say(f"The rows that did not count are in {rejects.name}.")
    return bool(counts["rejected"])


def _note_default_place(definition: Definition, rows: int) -> None:
    """Columns with the wrong names would otherwise move every voter there unnoticed."""
    if rows and (place := definition.default_place):
        note(f"Rows with no address, which go to {place.city}, {place.state}: {rows:,}.")


class _Rejects:
    """The file of rows that did not count. It pairs voters with their choices, so it is private."""

    def __init__(self, args: Namespace) -> None:
        stem = "ballots" if args.file == "-" else Path(args.file.removesuffix(".gz")).stem
        # An earlier one may be the only record of rows that still need putting right.
        names = (f"{stem}{f'.{n}' if n > 1 else ''}.not-counted.csv" for n in itertools.count(1))
        self.name: str = args.rejects or next(name for name in names if not Path(name).exists())
        self.file: TextIO | None = None
        refuse_to_overwrite(self.name, args.file, args.roll)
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
