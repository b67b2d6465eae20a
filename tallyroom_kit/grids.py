"""Rows of cells, before anything is known of their meaning, and how CSV text gives them."""

import contextlib
import csv
import gzip
import io
import itertools
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Protocol, TextIO

from tallyroom_kit.errors import TallyroomError

LINE_CHARACTERS_MAX = 100_000
HEADER_WITHIN_LINES = 100
_BLOCK_CHARACTERS = 1 << 15
_DELIMITERS = ",;\t|"

Row = tuple[int, list[str]]  # The line that it starts on, and its cells.


class Grid(Protocol):
    name: str
    shows_empty_titles: bool  # False if a header ends with its last title, however long the rows are.
    unended_row: list[str] | None  # The last row, once read, if the file stops without ending it.

    def possible_headers(self) -> Iterator[Row]:
        """The caller stops at the one that is the header."""

    def blocks(self, width: int, cells_needed: int) -> Iterator[list[Row]]:
        """The rows, some at a time, under a header of this width, of which the first `cells_needed` hold
        every field.
        """


class CsvGrid:
    shows_empty_titles = True

    def __init__(self, name: str, text: TextIO) -> None:
        self.name = name
        self.unended_row: list[str] | None = None
        self._text = text
        self._line = 0
        self._line_is_ended = True
        self._read_ahead: deque[str] = deque()
        self._lines = self._read_lines()
        self._delimiter = ","

    def _read(self, characters: int = 0) -> str:
        """So many characters, and then the rest of the line."""
        try:
            return self._text.read(characters) + self._text.readline(LINE_CHARACTERS_MAX + 1)
        except UnicodeError:
            where = f" somewhere after line {self._line}" if self._line else ""
            raise TallyroomError(
                f"{self.name} is not {self._text.encoding.removesuffix('-sig')} text{where}: "
                "save it as CSV UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise TallyroomError(f"{self.name} is a damaged gzip file: {error}") from None

    def _read_lines(self) -> Iterator[str]:
        while line := self._read_ahead.popleft() if self._read_ahead else self._read():
            self._line += 1
            if len(line) > LINE_CHARACTERS_MAX:
                raise TallyroomError(
                    f"{self.name}, line {self._line}: over {LINE_CHARACTERS_MAX:,} characters"
                )
            self._line_is_ended = line[-1] in "\r\n"
            yield line

    def possible_headers(self) -> Iterator[Row]:
        for line in itertools.islice(self._lines, HEADER_WITHIN_LINES):
            if "\0" in line:
                raise TallyroomError(f"{self.name} is not CSV text: if it is UTF-16, give --encoding")
            splits = {
                d: next(csv.reader([line], delimiter=d, skipinitialspace=True), []) for d in _DELIMITERS
            }
            for delimiter, cells in sorted(splits.items(), key=lambda split: -len(split[1])):
                self._delimiter = delimiter
                yield self._line, cells

    def blocks(self, width: int, cells_needed: int) -> Iterator[list[Row]]:
        while text := self._read(_BLOCK_CHARACTERS):
            lines, cells = io.StringIO(text, newline="").readlines(), []
            if len(lines[-1]) <= LINE_CHARACTERS_MAX and text[-1] in "\r\n":
                with contextlib.suppress(csv.Error):  # The slower way below finds its line.
                    cells = list(self._reader(lines))
            if len(cells) == len(lines):
                first, self._line = self._line + 1, self._line + len(lines)
                yield list(enumerate(cells, first))
            else:
                self._read_ahead.extend(lines)
                yield list(self._rows_read_ahead(cells_needed))

    def _reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)

    def _rows_read_ahead(self, cells_needed: int) -> Iterator[Row]:
        """One by one, for where a row may not be one whole line."""
        start, reader = self._line + 1, self._reader(self._lines)
        try:
            for cells in reader:
                if self._line > start and self._holds_other_rows(cells, cells_needed):
                    raise TallyroomError(
                        f"{self.name}, line {start}: a quote, such as a ditto mark, makes one cell of the "
                        f"rows from here to line {self._line}: remove it"
                    )
                if not self._line_is_ended:
                    self.unended_row = cells
                yield start, cells
                if not self._read_ahead:
                    return
                start = self._line + 1
        except csv.Error as error:
            problem = f"a quote is stray or unclosed ({error})"
            raise TallyroomError(f"{self.name}, line {start}: {problem}") from None

    def _holds_other_rows(self, cells: list[str], cells_needed: int) -> bool:
        """A note may run over several lines, but two of them are not each wide enough to be a row."""
        broken = next((at for at, cell in enumerate(cells) if "\n" in cell or "\r" in cell), 0)
        lines = self._delimiter.join(cells).splitlines()
        return sum(line.count(self._delimiter) + 1 >= max(cells_needed, broken + 1) for line in lines) > 1
