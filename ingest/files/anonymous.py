"""Ballots without voter ids. Each is known by the name of its batch and its number there."""

import hashlib
from collections.abc import AsyncIterator, Iterable, Mapping

import msgspec

from ballotbox.api.messages import BatchName, Vote
from ballotbox.api.sending import until_answered
from ingest.files.ballots import Ballots
from ingest.files.outlets import BatchRegister
from ingest.files.scratch import Spool
from tallyroom_kit.blocks import plain_cell
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.text import name_key

NUMBER_COLUMNS = ("anonymous_batch", "anonymous_row")  # The file of rejected rows gets them.
_DIGITS_MAX = 12


class Numbering:
    """Counts rows and not lines, so a title, a blank line or a wrapped cell does not change a number."""

    def __init__(self, batch: str, positions: Mapping[str, int], unread: Iterable[int] = ()) -> None:
        self.batch = batch
        self._kept_at = [positions[title] for title in NUMBER_COLUMNS if title in positions]
        if len(self._kept_at) == 1:
            raise TallyroomError(f"a file of rejected rows needs both {' and '.join(NUMBER_COLUMNS)}")
        self.is_whole_batch = not self._kept_at
        self._unread = [len(NUMBER_COLUMNS) + position for position in unread]
        self._rows = 0

    def header(self, header: list[str]) -> list[str]:
        return [*NUMBER_COLUMNS, *header] if self.is_whole_batch else header

    def number(self, ballots: Ballots, errors: dict[int, Invalid]) -> None:
        """Names each vote, also a bad one, and puts its name in its row unless that has it."""
        for position, (vote, (line, cells)) in enumerate(zip(ballots.votes, ballots.rows, strict=True)):
            vote.anonymous, vote.request_id = self.batch, None
            if self.is_whole_batch:
                self._rows += 1
                vote.voter_id = str(self._rows)
                ballots.rows[position] = line, [self.batch, vote.voter_id, *cells]
            elif position not in errors:
                vote.voter_id = self._kept_number(line, cells)

    def content(self, vote: Vote, numbered_cells: list[str]) -> object:
        """The same however the file was saved, and whatever the order of its columns.

        Other columns, such as a serial number, tell apart two boxes whose ballots happen to be alike.
        """
        others = sorted(filter(None, (plain_cell(numbered_cells[at]) for at in self._unread)))
        words = name_key(f"{vote.candidate}\0{vote.region}\0{vote.locality}")
        return words, vote.zip, vote.districts, vote.choices, others

    def _kept_number(self, line: int, cells: list[str]) -> str:
        batch, number = (plain_cell(cells[at]) for at in self._kept_at)
        if _as_a_spreadsheet_keeps(batch) != _as_a_spreadsheet_keeps(self.batch):
            raise TallyroomError(f"line {line} is of the batch {batch!r}: give that name to --anonymous")
        number = number.removesuffix(".0").lstrip("0")
        if not (number.isascii() and number.isdigit() and len(number) <= _DIGITS_MAX):
            raise TallyroomError(f"line {line}: {NUMBER_COLUMNS[1]} must stay the number that it was")
        return number


def _as_a_spreadsheet_keeps(name: str) -> str:
    return name_key(name).lstrip("0")


async def verified(
    chunks: AsyncIterator[Ballots], numbering: Numbering, register: BatchRegister
) -> AsyncIterator[Ballots]:
    """The same ballots, once all are read and none is at odds with what is stored."""
    spool, content, batch, has_votes = Spool(Ballots), hashlib.sha256(), numbering.batch, False
    async for ballots in chunks:
        spool.add(ballots)
        if not (votes := ballots.votes):
            continue
        has_votes = True
        if numbering.is_whole_batch:
            rows = map(numbering.content, votes, (cells for _, cells in ballots.rows))
            content.update(msgspec.json.Encoder().encode_lines(rows))
        if differing := await until_answered(register.differing, votes):
            line, number = ballots.rows[differing[0]][0], votes[differing[0]].voter_id
            raise TallyroomError(
                f"line {line} differs from row {number} of the stored batch {batch!r}, so nothing was "
                "stored. Other ballots need another name. The same ballots must come as they first did: "
                "with the same station key, or without --url"
            )
    if has_votes and numbering.is_whole_batch:
        first = await until_answered(register.first_name, BatchName(batch, content.hexdigest()))
        if name_key(first) != name_key(batch):
            raise TallyroomError(
                f"the same ballots were imported as the batch {first!r}, so nothing was stored. "
                "To finish that import, give that name. If these are other ballots that happen to be alike, "
                "add a column that names their box"
            )
    for ballots in spool:
        yield ballots
