"""Reads and writes tables as spreadsheets save and open them."""

import contextlib
import csv
import gzip
import io
import itertools
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import IO, TextIO

from tallyroom_kit.columns import Columns, squashed
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.grids import CsvGrid, Grid, Row

_FORMULA_STARTS = ("=", "+", "-", "@")
_KEPT_AS_TEXT = re.compile(r"""'([=+\-@].*|[0-9-]+)|="([^"]*)\"""", re.DOTALL)
_FOOTER = re.compile(r"\s*(?:(?:grand |sub)?totals?|sum|count|end of)(?:[\s:]|$)", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#+|#N/A|#NV|#[A-Z/0_]+[!?]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_GZIP, _ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
_UNREAD_KINDS: dict[bytes | tuple[bytes, ...], str] = {
    b"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password: save it as .xlsx or CSV",
    b"%PDF-": "a PDF: ask for the table as .xlsx or CSV",
    (b"7z\xbc\xaf", b"Rar!\x1a", b"\xfd7zXZ", b"BZh9", b"\x28\xb5\x2f\xfd"): "an archive: unpack it first",
}


def plain_cell(cell: str) -> str:
    """Without outer space, or the marks that keep a cell as text in a spreadsheet."""
    cell = cell.strip()
    if cell[:1] in "'=" and (match := _KEPT_AS_TEXT.fullmatch(cell)):
        return match[1] or match[2]
    return cell


def _field_value(cell: str) -> str:
    if _SPREADSHEET_ERROR.fullmatch(cell := plain_cell(cell)):
        raise Invalid("invalid_field", f"a cell holds {cell}, which a spreadsheet shows in place of a value")
    return cell


class _NoHeader(TallyroomError):
    def __init__(self, name: str, required: Sequence[str], missing: Sequence[str]) -> None:
        super().__init__(
            f"{name} needs a header with {', '.join(required)}, and lacks {', '.join(missing)}: "
            f"if a column has another name, give it as in --column {missing[0]}=HEADER"
        )
        self.missing = missing


class Sheet:
    """The rows under the first line that has all the required fields."""

    def __init__(
        self, grid: Grid, columns: Columns, required: Sequence[str], optional: Sequence[str]
    ) -> None:
        self.name = grid.name
        self._grid = grid
        self._columns = columns
        self._fields = (*required, *optional)
        line, self.header = self._find_header(required)
        self.positions: dict[str, int] = {}
        for field, (position, *others) in columns.find(self.header, self._fields).items():
            if others:
                raise TallyroomError(f"{self.name}, line {line}: more than one column could be {field}")
            self.positions[field] = position
        self._cells_needed = max(self.positions.values()) + 1
        self._rows = self._read_rows()

    def _find_header(self, required: Sequence[str]) -> Row:
        missing = list(required)
        for line, cells in self._grid.possible_headers():
            found = self._columns.find(cells, required)
            if not (absent := [field for field in required if field not in found]):
                return line, _titles(cells)
            missing = min(missing, absent, key=len)
        raise _NoHeader(self.name, required, missing)

    def other_columns(self) -> dict[int, str]:
        """By position, the titles of the columns that hold no field and that were not said to be harmless."""
        return {
            position: title
            for position, title in enumerate(self.header)
            if position not in self.positions.values() and not self._columns.is_ignored(title)
        }

    def rows(self) -> Iterator[Row]:
        """Skips empty rows, and the header where files were joined."""
        return self._rows

    def first_rows(self, count: int) -> list[Row]:
        """A look ahead: `rows` still gives them."""
        first = list(itertools.islice(self._rows, count))
        self._rows = itertools.chain(first, self._rows)
        return first

    def _read_rows(self) -> Iterator[Row]:
        # Nearly every row has none of these words, which is quick to see. Many a town has "city" in it.
        words = [field for field in self._fields if field not in ("city", "voter_id")]
        words += ["voter.?id", *(re.escape(self.header[at].lower()) for at in self._named_positions())]
        may_be_header = re.compile("|".join(words)).search
        for row in self._grid.rows(len(self.header), self._cells_needed):
            text = "".join(row[1])
            if text.strip() and not (may_be_header(text.lower()) and self._repeats_header(*row)):
                yield row

    def _named_positions(self) -> list[int]:
        return [position for field, position in self.positions.items() if self._columns.titles(field)]

    def _repeats_header(self, line: int, cells: list[str]) -> bool:
        found = self._columns.find(cells, self._fields)
        if len(found) < 2 and "voter_id" not in found:  # One word, such as "state", can be a value.
            return False
        same_places = found == {field: [position] for field, position in self.positions.items()}
        if same_places and set(map(squashed, _titles(cells))) <= set(map(squashed, self.header)):
            return True
        raise TallyroomError(
            f"{self.name}, line {line}: a second header, whose columns are not those of the first: "
            "make it a file of its own from here"
        )

    def reader(self, *fields: str) -> Callable[[list[str]], Iterable[str]]:
        """A function from a row's cells to these fields' plain values, empty for an absent column.

        It pads a short row in place.
        """
        width = len(self.header)
        pick = itemgetter(*(self.positions.get(field, width) for field in fields), width)

        def read(cells: list[str]) -> Iterable[str]:
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise Invalid("invalid_field", "the row has more cells than the header: quote its names")
                if len(cells) == 1:  # Such as a footer, which a default place would make a voter.
                    raise Invalid("invalid_field", f"the row has one cell, and the header has {width}")
                if cells is self._grid.unended_row and len(cells) < self._cells_needed:
                    raise Invalid("invalid_field", "the file ends in the middle of this row: is it cut off?")
                cells += [""] * (width - len(cells))
            if not cells[-1] and _FOOTER.match(cells[0]) and not any(cells[1:]):
                raise Invalid("invalid_field", "the row looks like a total: remove it")
            values = pick([*cells[:width], ""])[:-1]
            text = "".join(values)
            return map(_field_value if "'" in text or "=" in text or "#" in text else str.strip, values)

        return read


def _titles(cells: list[str]) -> list[str]:
    titles = [cell.strip() for cell in cells]
    while not titles[-1]:
        titles.pop()
    return titles


class Source:
    """A CSV file, a gzip of one, an .xlsx workbook, or standard input for `-`."""

    def __init__(self, path: str, encoding: str, columns: Columns | None = None) -> None:
        self.path = path
        self.columns = columns or Columns()
        self._name = "standard input" if path == "-" else path
        self._encoding = encoding
        self._raw: io.BufferedReader | None = None
        stat = Path(path).stat() if path != "-" and Path(path).is_file() else None
        self.size = stat.st_size if stat else None
        self.stamp = str(stat.st_mtime_ns) if stat else ""

    def bytes_read(self) -> int:
        return self._raw.tell() if self._raw and self._raw.seekable() else 0

    @contextlib.contextmanager
    def sheet(self, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Sheet]:
        sheets, failures = [], []
        with contextlib.ExitStack() as stack:
            for grid in self._grids(stack):
                try:
                    sheets.append(Sheet(grid, self.columns, required, optional))
                except _NoHeader as failure:
                    failures.append(failure)
            if not sheets:
                nothing = _NoHeader(self._name, required, required)
                raise min([*failures, nothing], key=lambda failure: len(failure.missing))
            if len(sheets) > 1:
                both = f"{sheets[0].name} and {sheets[1].name}"
                raise TallyroomError(f"{both} both have the columns: save each as a file of its own")
            yield sheets[0]

    def _grids(self, stack: contextlib.ExitStack) -> list[Grid]:
        stdin = self.path == "-"
        raw = stack.enter_context(open(sys.stdin.fileno() if stdin else self.path, "rb", closefd=not stdin))  # noqa: SIM115
        self._raw, start = raw, raw.peek(8)
        if start.startswith(_ZIP):
            from tallyroom_kit.workbooks import worksheets

            return worksheets(self._name, _seekable(raw, stack))
        for signature, kind in _UNREAD_KINDS.items():
            if start.startswith(signature):
                raise TallyroomError(f"{self._name} is {kind}")
        if start[257:262] == b"ustar" or self.path.endswith((".tar.gz", ".tgz")):
            raise TallyroomError(f"{self._name} is a tar archive: unpack it first")
        data = gzip.open(raw) if start.startswith(_GZIP) else raw  # noqa: SIM115
        return [CsvGrid(self._name, stack.enter_context(io.TextIOWrapper(data, self._encoding, newline="")))]


def _seekable(file: IO[bytes], stack: contextlib.ExitStack) -> IO[bytes]:
    if file.seekable():
        return file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(file, copy)
    return copy


def _text_cell(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    if not cell.isprintable():
        cell = _CONTROLS.sub("\ufffd", cell.replace("\r\n", "\n"))
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell


def write_rows(out: TextIO, rows: Iterable[Iterable[object]]) -> None:
    """No cell can run as a formula or command a terminal. `plain_cell` undoes the mark."""
    csv.writer(out, lineterminator="\n").writerows(map(_text_cell, row) for row in rows)
