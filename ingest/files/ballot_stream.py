"""Reads ballots as they arrive, one JSON object a line, in the form that the HTTP API takes."""

import asyncio
import codecs
import hashlib
import io
import secrets
import select
from collections.abc import AsyncIterator

from ballotbox.api.messages import Vote
from ballotbox.api.sending import VOTES_PER_BATCH
from ballotbox.election.definition import Definition
from ingest.files.anonymous import Numbering
from ingest.files.ballots import Ballots
from ingest.http.bodies import VoteDecoder
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.tasks import chunks

_READ_BYTES = 1 << 18
_WAIT_S = 0.2  # A thread cannot be cancelled, so it must come back often for Ctrl-C to work.
_SHOWN_OF_A_LONG_LINE = 1000


class BallotStream:
    ids_may_be_changed = False

    def __init__(
        self, name: str, file: io.FileIO, definition: Definition, file_stamp: str, batch: str | None
    ) -> None:
        self.name = name
        self.numbering = Numbering(batch, {}) if batch else None
        self.header = self.numbering.header(["ballot"]) if self.numbering else ["ballot"]
        self.absent_contests: set[str] = set()
        self._file = file
        self._decoder = VoteDecoder(definition)
        self._names_requests = definition.votes_per_voter == 1
        # A pipe's first lines may be too few to make request ids that nobody can guess.
        self._stamp = file_stamp or secrets.token_hex(16)
        self._run = ""

    async def read(self) -> AsyncIterator[Ballots]:
        count = 0
        async for lines in self._lines():
            numbered = [(number, line) for number, line in enumerate(lines, count + 1) if line.strip()]
            count += len(lines)
            for some in chunks(numbered, VOTES_PER_BATCH):
                yield self._ballots(list(some))

    async def _lines(self) -> AsyncIterator[list[bytes]]:
        """Those that have arrived whole. Of one that is too long, only enough is kept to tell that it is."""
        rest, is_first = b"", True
        while data := await self._next_bytes():
            if is_first and data.startswith((b"\x1f\x8b", b"PK", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise TallyroomError(f"{self.name} is not UTF-8 text: unpack or convert it, and pipe it in")
            *lines, rest = (rest + data).split(b"\n")
            rest, is_first = rest[: self._decoder.vote_bytes_max + 1], False
            yield lines
        yield [rest]

    async def _next_bytes(self) -> bytes:
        while not (await asyncio.to_thread(select.select, [self._file], [], [], _WAIT_S))[0]:
            pass
        return self._file.read(_READ_BYTES)

    def _ballots(self, lines: list[tuple[int, bytes]]) -> Ballots:
        if not self._run:
            self._run = hashlib.blake2s(f"{self._stamp} {lines}".encode(), digest_size=12).hexdigest()
        ballots, errors = Ballots([], []), {}
        for position, (number, line) in enumerate(lines):
            try:
                if len(line) > (most := self._decoder.vote_bytes_max):
                    line = line[:_SHOWN_OF_A_LONG_LINE]
                    raise Invalid("too_large", f"the line is longer than {most:,} bytes")
                vote = self._vote(line.removeprefix(codecs.BOM_UTF8), number)
            except Invalid as error:
                vote, errors[position] = Vote(), error.with_traceback(None)
            ballots.votes.append(vote)
            ballots.rows.append((number, [line.decode(errors="replace")]))
        if self.numbering:
            self.numbering.number(ballots, errors)
        ballots.refuse(errors)
        return ballots

    def _vote(self, line: bytes, number: int) -> Vote:
        sent = self._decoder.vote(line)
        if sent.anonymous or (self.numbering and sent.voter_id):
            raise Invalid("invalid_field", "give each ballot a voter_id, or none of them and --anonymous")
        request_id = (
            f"{self._run}-{number}" if sent.request_id is None and self._names_requests else sent.request_id
        )
        place = sent.region, sent.locality, sent.zip
        return Vote(sent.voter_id, sent.candidate, *place, request_id, sent.choices, sent.districts)
