"""Reads a table of ballots, one a row."""

import contextlib
import hashlib
from collections.abc import AsyncIterator, Iterator
from itertools import repeat

from ballotbox.api.messages import Vote
from ballotbox.api.sending import VOTES_PER_BATCH
from ballotbox.election.definition import Definition
from ingest.files import headers
from ingest.files.anonymous import NUMBER_COLUMNS, Numbering
from ingest.files.ballots import Ballots
from ingest.files.cells import districts_from_cell, read_ids, zip_from_cell
from ingest.files.marks import ContestColumns, mark_word
from ingest.files.roll_index import RollIndex
from tallyroom_kit.blocks import Block, Remembered
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.sheets import Sheet, Source

_EMPTY_ROW = "the row is empty: if it is a blank ballot, write undervote in it"


@contextlib.contextmanager
def open_ballot_sheet(
    source: Source, definition: Definition, roll: RollIndex | None, batch: str | None
) -> Iterator["BallotSheet"]:
    """Refuses a file whose columns could give a wrong count. `batch` names one without voter ids."""
    places, roll_has_places = definition.places, bool(roll and roll.has_places)
    always = [] if batch else ["voter_id", *["request_id"] * (definition.votes_per_voter > 1)]
    required, optional = headers.with_places(places, always, not (places.default or roll_has_places))
    one_column = "candidate" if headers.takes_one_mark(definition) else ""
    optional += [one_column] * bool(one_column) + ["voter_id", *NUMBER_COLUMNS] * bool(batch)
    with source.sheet(required, optional, series_or=one_column) as sheet:
        if batch and "voter_id" in sheet.positions:
            title = sheet.header[sheet.positions["voter_id"]]
            raise TallyroomError(
                f"{sheet.name} has voter ids, so with --anonymous a voter could vote twice: leave that "
                f"option out or, if they are no voters' ids, give --ignore {title!r}"
            )
        # Where a row has nothing but marks, a blank ballot looks like an empty row.
        marks = {at for positions in sheet.series.values() for at in positions} or {
            sheet.positions[one_column]
        }
        sheet.keeps_empty_rows = bool(batch) and len(marks) == len(sheet.header)
        source.columns.require_named(sheet.header, roll.header if roll else [])
        headers.refuse_other_kinds_of_row(sheet)
        headers.refuse_unread_marks(sheet, definition)
        if not roll_has_places:
            headers.refuse_unread_address(sheet, places)
        if not (roll and roll.has_districts):
            headers.refuse_unread_districts(sheet, definition)
        yield BallotSheet(sheet, definition, source.stamp, batch)


class BallotSheet:
    ids_may_be_changed = True

    def __init__(self, sheet: Sheet, definition: Definition, file_stamp: str, batch: str | None) -> None:
        self._sheet = sheet
        self._definition = definition
        self._contests = ContestColumns(definition, sheet.series) if sheet.series else None
        self._districts = Remembered(districts_from_cell)
        self._file_stamp = file_stamp
        self._run = ""
        self.name = sheet.name
        self.numbering = Numbering(batch, sheet.positions, sheet.other_columns()) if batch else None
        self.header = self.numbering.header(sheet.header) if self.numbering else sheet.header
        self.absent_contests = {
            c.id for c in definition.contests if sheet.series and c.id not in sheet.series
        }

    async def read(self) -> AsyncIterator[Ballots]:
        for block in self._sheet.blocks(VOTES_PER_BATCH):
            ballots = Ballots(block.rows, self._votes(block))
            if self.numbering:
                self.numbering.number(ballots, block.errors)
            ballots.refuse(block.errors)
            yield ballots

    def _votes(self, block: Block) -> list[Vote]:
        positions, count = self._sheet.positions, len(block.rows)
        if self._sheet.keeps_empty_rows:
            empty = (at for at, (_, cells) in enumerate(block.rows) if not "".join(cells).strip())
            block.errors |= dict.fromkeys(empty, Invalid("invalid_field", _EMPTY_ROW))
        ids = [""] * count if self.numbering else read_ids(block, positions["voter_id"])
        regions, localities, zips = (
            block.values(positions.get(f or "")) for f in self._definition.places.levels
        )
        if self._definition.places.is_us and set(map(len, zips)) != {5}:
            zips = block.each(lambda pair: zip_from_cell(*pair), list(zip(zips, regions, strict=True)), "")
        choices = self._contests.choices(block) if self._contests else repeat(None)
        has_districts = headers.DISTRICTS in positions and self._definition.layout.districts
        cells = block.values(positions[headers.DISTRICTS]) if has_districts else None
        districts = map(self._districts.__getitem__, cells) if cells else repeat(None)
        requests, candidates = self._request_ids(block), self._candidates(block)
        return list(map(Vote, ids, candidates, regions, localities, zips, requests, choices, districts))

    def _candidates(self, block: Block) -> list[str]:
        cells = block.values(None if self._contests else self._sheet.positions["candidate"])
        reader = self._definition.layout.reader(0)
        changed = {cell: word for cell in set(cells) if (word := mark_word(reader, cell)) != cell}
        return list(map(changed.get, cells, cells)) if changed else cells

    def _request_ids(self, block: Block) -> list[str]:
        if self.numbering or self._definition.votes_per_voter > 1:
            return block.values(self._sheet.positions.get("request_id"))
        # The same for the same file, so that a second run knows its own votes from second votes.
        # Whoever could guess it could confirm a choice by resending, so it rests on the file's content.
        if not self._run:
            self._run = hashlib.blake2s(
                f"{self._file_stamp} {block.rows}".encode(), digest_size=12
            ).hexdigest()
        run = self._run
        return [f"{run}-{line}" for line, _ in block.rows]
