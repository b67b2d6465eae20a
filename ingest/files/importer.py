"""Streams a file of ballots through the same commit path as votes over HTTP."""

import hashlib
import itertools
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import NamedTuple

from ballotbox.api.messages import Result, Vote
from ballotbox.api.sending import VOTES_PER_BATCH, Parcel, send_all
from ballotbox.election.definition import Definition
from ingest.files.cells import refuse_lost_id, zip_from_cell
from ingest.files.headers import BALLOT_FIELDS
from ingest.files.numeric_ids import NumbersInFile
from ingest.files.outlets import Outlet
from ingest.files.roll_index import RollIndex
from ingest.pipeline.checker import sift
from ingest.pipeline.intake import rejection
from tallyroom_kit.errors import Invalid
from tallyroom_kit.grids import Row
from tallyroom_kit.sheets import Sheet


class _Rows(NamedTuple):
    sent: list[Row]
    refused: list[tuple[Row, Result]]

    def without(self, errors: dict[int, Invalid], votes: list[Vote]) -> list[Vote]:
        """Moves the rows at these positions from sent to refused, and returns the votes of the others."""
        if not errors:
            return votes
        self.refused.extend((self.sent[position], rejection(error)) for position, error in errors.items())
        self.sent[:] = [row for position, row in enumerate(self.sent) if position not in errors]
        return [vote for position, vote in enumerate(votes) if position not in errors]


class Import:
    def __init__(self, sheet: Sheet, definition: Definition, roll: RollIndex | None, file_stamp: str) -> None:
        self._sheet = sheet
        self._read = sheet.reader(*BALLOT_FIELDS)
        self._definition = definition
        self._roll = roll
        # A roll without any leading zero may have been through the same spreadsheet as the ballots.
        self._zeros_are_vouched_for = bool(roll and roll.has_padded_ids)
        self._numbers = NumbersInFile()
        self._file_stamp = file_stamp
        self.counts = Counter(accepted=0, already_voted=0, rejected=0, earlier_run=0)
        self.without_address = 0
        self.has_sent = False

    async def run(self, outlet: Outlet) -> AsyncIterator[list[tuple[Row, Result]]]:
        """Yields the rows that did not count, a batch at a time."""
        cast = partial(outlet.cast, doubt_numbers=not self._zeros_are_vouched_for)
        async for parcel, results in send_all(cast, self._parcels(), outlet.stored_before):
            statuses = [result.status for result in results]
            earlier = [result.resent for result in results].count(True)
            accepted = statuses.count("accepted")
            uncounted = parcel.note.refused
            if accepted < len(results):
                answers = zip(parcel.note.sent, results, strict=True)
                uncounted += [(row, result) for row, result in answers if result.status != "accepted"]
            self.counts.update(result.status for _, result in uncounted)
            self.counts.update(accepted=accepted - earlier, already_voted=earlier, earlier_run=earlier)
            yield sorted(uncounted, key=lambda pair: pair[0][0])

    def _parcels(self) -> Iterator[Parcel[_Rows]]:
        rows, run = self._sheet.rows(), ""
        while chunk := list(itertools.islice(rows, VOTES_PER_BATCH)):
            # The same for the same file, so that a second run knows its own votes from second votes.
            # Whoever could guess it could confirm a choice by resending, so it rests on the file's content.
            run = run or hashlib.blake2s(f"{self._file_stamp} {chunk}".encode(), digest_size=12).hexdigest()
            self.has_sent = True
            yield self._parcel(chunk, run)

    def _parcel(self, chunk: list[Row], run: str) -> Parcel[_Rows]:
        votes, rows = [], _Rows([], [])
        for row in chunk:
            try:
                voter_id, candidate, state, city, zip_cell = self._read(row[1])
                refuse_lost_id(voter_id)
                zip_text = zip_from_cell(zip_cell, state)
                votes.append(Vote(voter_id, candidate, state, city, zip_text, f"{run}-{row[0]}"))
                rows.sent.append(row)
            except Invalid as error:
                rows.refused.append((row, rejection(error)))
        runs, errors = sift(self._definition.standard_ids, [vote.voter_id for vote in votes])
        voters = list(itertools.chain.from_iterable(runs))
        votes = rows.without(errors, votes)
        if self._roll:
            errors = self._roll.place(votes, voters)
            votes = rows.without(errors, votes)
        if not self._zeros_are_vouched_for:
            votes = rows.without(self._numbers.twins([vote.voter_id for vote in votes]), votes)
        self.without_address += [vote.region for vote in votes].count("")
        return Parcel(votes, set(voters), rows)
