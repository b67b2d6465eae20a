"""Streams a file of ballots through the same commit path as votes over HTTP."""

import itertools
from collections import Counter
from collections.abc import AsyncIterator
from functools import partial
from typing import Protocol

from ballotbox.api.messages import Result, Vote
from ballotbox.api.sending import Parcel, send_all
from ballotbox.election.definition import Definition
from ingest.files.anonymous import Numbering, verified
from ingest.files.ballots import Ballots
from ingest.files.numeric_ids import NumbersInFile
from ingest.files.outlets import BatchRegister, Outlet
from ingest.files.roll_index import RollIndex
from ingest.pipeline.checker import sift
from tallyroom_kit.blocks import Remembered
from tallyroom_kit.errors import Invalid
from tallyroom_kit.grids import Row


class BallotFile(Protocol):
    name: str
    header: list[str]  # Of the rows that `read` gives.
    numbering: Numbering | None  # For ballots without voter ids.
    absent_contests: set[str]  # Those of which it says nothing, not even that they were left blank.
    ids_may_be_changed: bool  # By a spreadsheet.

    def read(self) -> AsyncIterator[Ballots]: ...


class Import:
    def __init__(self, file: BallotFile, definition: Definition, roll: RollIndex | None) -> None:
        self._file = file
        self._definition = definition
        self._roll = roll
        # A roll without any leading zero may have been through the same spreadsheet as the ballots.
        is_vouched_for = file.numbering or (roll and roll.has_padded_ids)
        self._numbers = NumbersInFile() if file.ids_may_be_changed and not is_vouched_for else None
        self._absent = Remembered(self._absent_contest)
        self.counts = Counter(accepted=0, already_voted=0, rejected=0, earlier_run=0)
        self.without_address = 0
        self.has_sent = False

    def summary(self) -> str:
        return "{accepted} accepted, {already_voted} already voted, {rejected} rejected".format_map(
            self.counts
        )

    async def run(self, outlet: Outlet, register: BatchRegister) -> AsyncIterator[list[tuple[Row, Result]]]:
        """Yields the rows that did not count, a batch at a time."""
        cast = partial(outlet.cast, doubt_numbers=bool(self._numbers))
        async for parcel, results in send_all(cast, self._parcels(register), outlet.stored_before):
            statuses = [result.status for result in results]
            earlier = [result.resent for result in results].count(True)
            accepted = statuses.count("accepted")
            uncounted = parcel.note.refused
            if accepted < len(results):
                answers = zip(parcel.note.rows, results, strict=True)
                uncounted += [(row, result) for row, result in answers if result.status != "accepted"]
            self.counts.update(result.status for _, result in uncounted)
            self.counts.update(accepted=accepted - earlier, already_voted=earlier, earlier_run=earlier)
            yield sorted(uncounted, key=lambda pair: pair[0][0])

    async def _parcels(self, register: BatchRegister) -> AsyncIterator[Parcel[Ballots]]:
        chunks = self._file.read()
        if self._file.numbering:
            chunks = verified(chunks, self._file.numbering, register)
        async for ballots in chunks:
            self.has_sent = True
            yield self._parcel(ballots)

    def _parcel(self, ballots: Ballots) -> Parcel[Ballots]:
        runs, errors = sift(self._definition.standard_ids, _ids(ballots)) if ballots.votes else ([], {})
        voters = list(itertools.chain.from_iterable(runs))
        ballots.refuse(errors)
        if self._roll:
            ballots.refuse(self._roll.place(ballots.votes, voters))
        if self._numbers:
            ballots.refuse(self._numbers.twins(_ids(ballots)))
        if self._file.absent_contests:
            ballots.refuse(self._incomplete(ballots.votes))
        if self._definition.places.default:
            self.without_address += sum(not (v.region or v.locality or v.zip) for v in ballots.votes)
        return Parcel(ballots.votes, set(voters), ballots)

    def _incomplete(self, votes: list[Vote]) -> dict[int, Invalid]:
        """A missing column must not become an undervote on every ballot."""
        errors = (self._absent[vote.region, *(vote.districts or ())] for vote in votes)
        return {position: error for position, error in enumerate(errors) if error}

    def _absent_contest(self, region_and_districts: tuple[str, ...]) -> Invalid | None:
        places, layout = self._definition.places, self._definition.layout
        region, *districts = region_and_districts
        try:
            region = places.default.region if places.default and not region else places.region(region)
            style = layout.style(region, layout.voter_districts(region, districts))
        except Invalid as error:
            return error.with_traceback(None)
        for position in style.spans:
            if (contest := layout.contests[position].id) in self._file.absent_contests:
                advice = f"if its header is another, give --column {contest}=HEADER"
                return Invalid(
                    "invalid_field", f"contest {contest} is on this ballot, and has no column: {advice}"
                )
        return None


def _ids(ballots: Ballots) -> list[str]:
    return [vote.voter_id for vote in ballots.votes]
