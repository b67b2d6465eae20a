"""Streams a file of ballots through the same commit path as votes over HTTP."""

import hashlib
import itertools
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import NamedTuple

from ballotbox import keys
from ballotbox.api.messages import Result, Vote
from ballotbox.api.sending import VOTES_PER_BATCH, Cast, Parcel, send_all
from ballotbox.definition import Definition
from ballotbox.errors import Invalid, Unavailable
from ballotbox.polls import PollsWatch
from ballotbox.secret import Keyring
from ballotbox.sheets import Row, Sheet, voter_id_from_cell, zip_from_cell
from ballotbox.store import Store
from ingest.checker import Checker, sift
from ingest.intake import ALREADY_VOTED, Intake, rejection, with_rejections
from ingest.roll import PLACE_COLUMNS, IdSet
from ingest.stations import Station

_NOT_ON_ROLL = Invalid("not_on_roll", "voter_id is not on the roll")
_OPERATOR = Station("local import")  # No Authorization header can claim to be this.


class _Rows(NamedTuple):
    sent: list[Row]
    refused: list[tuple[Row, Result]]


class Import:
    def __init__(self, sheet: Sheet, definition: Definition, roll: IdSet | None, file_stamp: str) -> None:
        self._sheet = sheet
        self._read = sheet.reader("voter_id", "candidate", *PLACE_COLUMNS)
        self._definition = definition
        self._roll = roll
        self._file_stamp = file_stamp
        self.counts = Counter(accepted=0, already_voted=0, rejected=0, earlier_run=0)
        self.without_address = 0
        self.has_sent = False

    async def run(self, cast: Cast) -> AsyncIterator[list[tuple[Row, Result]]]:
        """Yields the rows that did not count, a batch at a time."""
        async for parcel, results in send_all(cast, self._parcels()):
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
                voter_id, zip_text = voter_id_from_cell(voter_id), zip_from_cell(zip_cell)
                votes.append(Vote(voter_id, candidate, state, city, zip_text, f"{run}-{row[0]}"))
                rows.sent.append(row)
            except Invalid as error:
                rows.refused.append((row, rejection(error)))
        self.without_address += [vote.state for vote in votes].count("")
        voters, errors = sift(self._definition.standard_ids, [vote.voter_id for vote in votes])
        if self._roll and (strangers := set(voters) - self._roll.among(voters)):
            positions = (position for position in range(len(votes)) if position not in errors)
            errors |= {
                at: _NOT_ON_ROLL for at, voter in zip(positions, voters, strict=True) if voter in strangers
            }
        if errors:
            rows.refused.extend((rows.sent[position], rejection(error)) for position, error in errors.items())
            rows.sent[:] = [row for position, row in enumerate(rows.sent) if position not in errors]
            votes = [vote for position, vote in enumerate(votes) if position not in errors]
        return Parcel(votes, set(voters), rows)


def into_store(intake: Intake, watch: PollsWatch) -> Cast:
    """Ignores the opening and closing times: postal ballots count until `close`."""

    async def cast(votes: list[Vote]) -> list[Result]:
        try:
            return await intake.cast(votes, _OPERATOR, may_write=watch.polls.stage == "open")
        except Invalid as error:
            raise Unavailable(str(error)) from None

    return cast


def into_nothing(definition: Definition, keyring: Keyring, store: Store | None) -> Cast:
    """Answers as a gateway would, and writes nothing. Without a store it knows only this file's voters."""
    checker, seen = Checker(definition, keyring), IdSet()

    async def cast(votes: list[Vote]) -> list[Result]:
        ballots, errors = sift(partial(checker.from_station, station=_OPERATOR), votes)
        voters = [ballot.pseudonym for ballot in ballots]
        taken = seen.among(voters)
        if store:
            taken.update(map(keys.pseudonym_of, await store.get(list({b.voter_key for b in ballots}))))
        results = []
        for voter in voters:
            results.append(ALREADY_VOTED if voter in taken else Result("accepted"))
            taken.add(voter)
        seen.add(sorted(voters))
        return with_rejections(results, errors)

    return cast
