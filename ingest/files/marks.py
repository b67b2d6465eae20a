"""The marks in a ballot file's contest columns, as the choices of a vote."""

from functools import partial
from itertools import compress

from ballotbox.election.contests import kind_of
from ballotbox.election.contests.contest import Contest
from ballotbox.election.contests.marks import NO_MARK, OVERVOTED, WRITE_IN_WORD, Mark, MarkReader, word_for
from ballotbox.election.definition import Definition
from tallyroom_kit.blocks import Block, Remembered, field_value
from tallyroom_kit.errors import Invalid

_UNDECLARED_WRITE_IN = "uwi"
_REMEMBERED_IN_ALL = 200_000

Choice = str | list[str]


def mark_word(reader: MarkReader, cell: str) -> str:
    """A candidate comes first, also one who is called Uwi."""
    return WRITE_IN_WORD if cell.lower() == _UNDECLARED_WRITE_IN and not reader.candidate(cell) else cell


def _choice(contest: Contest, reader: MarkReader, cells: tuple[str, ...]) -> Choice | None:
    """None if all cells are empty, as they are where the contest is not on the ballot."""
    if not any(texts := list(map(field_value, cells))):
        return None
    marks = [reader.read(mark_word(reader, text), on_paper=True) if text else NO_MARK for text in texts]
    while marks and marks[-1] == NO_MARK:
        marks.pop()
    try:
        marks = kind_of(contest).pack(contest, marks, on_paper=True)
    except Invalid:  # On paper, only too many marks cannot be packed.
        marks = [OVERVOTED]
    words = [_word(contest, reader, mark) for mark in marks if mark != NO_MARK]
    return words[0] if len(words) == 1 else words


def _word(contest: Contest, reader: MarkReader, mark: Mark) -> str:
    if reader.read(word := word_for(contest, mark), on_paper=True) != mark:
        raise Invalid(
            "invalid_choice", f"{word} in contest {contest.id} would count for the candidate of that name"
        )
    return word


class ContestColumns:
    def __init__(self, definition: Definition, positions: dict[str, list[int]]) -> None:
        self._positions = positions
        self._choices = {
            contest.id: Remembered(
                partial(_choice, contest, definition.layout.reader(number)),
                _REMEMBERED_IN_ALL // len(positions),
            )
            for number, contest in enumerate(definition.contests)
            if contest.id in positions
        }

    def choices(self, block: Block) -> list[dict[str, Choice]]:
        ballots: list[dict[str, Choice]] = [{} for _ in block.rows]
        for contest_id, known in self._choices.items():
            columns = [block.columns[position] for position in self._positions[contest_id]]
            # In a county's file, most contests are on few of the ballots.
            filled = columns[0] if len(columns) == 1 else list(map(any, zip(*columns, strict=True)))
            rows = list(compress(range(len(ballots)), filled))
            cells = zip(*(map(column.__getitem__, rows) for column in columns), strict=True)
            for row, typed in zip(rows, cells, strict=True):
                try:
                    if (choice := known[typed]) is not None:
                        ballots[row][contest_id] = choice
                except Invalid as error:
                    block.errors.setdefault(row, error.with_traceback(None))
        return ballots
