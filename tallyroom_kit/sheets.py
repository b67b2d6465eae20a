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
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import IO, TextIO

from tallyroom_kit.blocks import Block, field_value
from tallyroom_kit.columns import Columns, squashed
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.grids import CsvGrid, Grid, Row

_FORMULA_STARTS = ("=", "+", "-", "@")
_FOOTER = re.compile(r"\s*(?:(?:grand |sub)?totals?|sum|count|end of)(?:[\s:]|$)", re.IGNORECASE)
_TITLES_WATCHED_MAX = 8
_CELLS_A_BLOCK_MAX = 200_000
_ROWS_A_WRITE = 1000
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_GZIP, _ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
_UNREAD_KINDS: dict[bytes | tuple[bytes, ...], str] = {
    b"\xd0\xcf\x11\xe0": "an .xls workbook, or one with a password: save it as .xlsx or CSV",
    b"%PDF-": "a PDF: ask for the table as .xlsx or CSV",
    (b"7z\xbc\xaf", b"Rar!\x1a", b"\xfd7zXZ", b"BZh9", b"\x28\xb5\x2f\xfd"): "an archive: unpack it first",
}


class _NoHeader(TallyroomError):
    def __init__(self, name: str, required: Sequence[str], missing: Sequence[str]) -> None:
        super().__init__(
            f"{name} needs a header with {', '.join(required)}, and lacks {', '.join(missing)}: "
            f"if a column has another name, give it as in --column {missing[0]}=HEADER"
        )
        self.missing = missing


class Sheet:
    """The rows under the first line that has all the required fields.

    With `series_or`, that line must also have some series, or else the optional field of that name, if any.
    """

    def __init__(
        self,
        grid: Grid,
        columns: Columns,
        required: Sequence[str],
        optional: Sequence[str],
        series_or: str | None = None,
    ) -> None:
        self.name = grid.name
        self._grid = grid
        self._columns = columns
        self._fields = (*required, *optional)
        self._series_or = series_or
        line, cells = self._find_header(required)
        self.positions: dict[str, int] = {}
        for field, (position, *others) in columns.find(cells, self._fields).items():
            if others:
                raise TallyroomError(f"{self.name}, line {line}: more than one column could be {field}")
            self.positions[field] = position
        self.header = _titles(cells)
        self.series = self._find_series(cells)
        for name, positions in self.series.items():
            if positions[-1] == len(cells) - 1 and not grid.shows_empty_titles:
                absent = columns.series[name].usual_length - len(positions)
                positions += range(len(cells), len(cells) + absent)
        self.read_positions = {*self.positions.values(), *itertools.chain(*self.series.values())}
        self._cells_needed = max(self.read_positions) + 1
        self.header += [""] * (self._cells_needed - len(self.header))
        self.keeps_empty_rows = False
        self._rows = itertools.chain.from_iterable(self._read_rows())

    def _find_header(self, required: Sequence[str]) -> Row:
        wanted = [*required, *[self._series_or or next(iter(self._columns.series), "")] * self._has_series]
        missing = wanted
        for line, cells in self._grid.possible_headers():
            found = set(self._columns.find(cells, self._fields))
            if self._find_series(cells):
                found.add(wanted[-1])
            if not (absent := [field for field in wanted if field not in found]):
                return line, cells
            missing = min(missing, absent, key=len)
        raise _NoHeader(self.name, wanted, missing)

    @property
    def _has_series(self) -> bool:
        return self._series_or is not None

    def _find_series(self, cells: list[str]) -> dict[str, list[int]]:
        if not self._has_series:
            return {}
        found = self._columns.find(cells, self._fields)
        if self._series_or in found and not any(map(self._columns.series_titles, self._columns.series)):
            return {}
        return self._columns.find_series(cells, itertools.chain(*found.values()))

    def other_columns(self) -> dict[int, str]:
        """By position, the titles of the columns that hold no field and that were not said to be harmless."""
        return {
            position: title
            for position, title in enumerate(self.header)
            if position not in self.read_positions and not self._columns.is_ignored(title)
        }

    def rows(self) -> Iterator[Row]:
        """Skips empty rows, and the header where files were joined."""
        return self._rows

    def first_rows(self, count: int) -> list[Row]:
        """A look ahead: `rows` still gives them."""
        first = list(itertools.islice(self._rows, count))
        self._rows = itertools.chain(first, self._rows)
        return first

    def _read_rows(self) -> Iterator[Iterable[Row]]:
        # Nearly every block has no cell that is one of these words, which is quick to see.
        gap = r"[^a-z0-9\0]*"
        words = [gap.join(field.split("_")) for field in self._fields]
        titled = [at for field, at in self.positions.items() if self._columns.titles(field)]
        titled += [positions[0] for positions in self.series.values()][:_TITLES_WATCHED_MAX]
        words += [re.escape(self.header[at].lower()) for at in titled]
        title = re.compile(rf"\0{gap}(?:{'|'.join(words)})(?:{gap}code)?{gap}(?![^\0])")

        def may_have_header(text: str) -> bool:
            return bool(title.search("\0" + text.lower()))

        def is_kept(row: Row) -> bool:
            if not "".join(cells := row[1]).strip():
                return self.keeps_empty_rows and max(len(cells), 1) >= self._cells_needed
            return not (may_have_header("\0".join(cells)) and self._repeats_header(*row))

        for block in self._grid.blocks(len(self.header), self._cells_needed):
            rows = list(map(itemgetter(1), block))
            none_is_empty = all(rows) and all(map(str.strip, map(itemgetter(0), rows)))
            is_usual = none_is_empty and not may_have_header("\0".join(filter(None, itertools.chain(*rows))))
            yield block if is_usual else filter(is_kept, block)

    def _repeats_header(self, line: int, cells: list[str]) -> bool:
        found, series = self._columns.find(cells, self._fields), self._find_series(cells)
        same_places = found == {field: [position] for field, position in self.positions.items()}
        same_titles = set(map(squashed, _titles(cells))) <= set(map(squashed, self.header))
        if same_places and same_titles and self._titled(series) == self._titled(self.series):
            return True
        # One word, such as "state", can be a value.
        if len(found) + len(series) < 2 and "voter_id" not in found:
            return False
        raise TallyroomError(
            f"{self.name}, line {line}: a second header, whose columns are not those of the first: "
            "make it a file of its own from here"
        )

    def _titled(self, series: dict[str, list[int]]) -> dict[str, list[int]]:
        """Without the columns after the header's last title, which may be padding."""
        width = len(_titles(self.header))
        return {name: [at for at in positions if at < width] for name, positions in series.items()}

    def _fit(self, cells: list[str]) -> list[str]:
        """The row's cells, one for each column. It pads a short row in place."""
        if len(cells) != (width := len(self.header)):
            if "".join(cells[width:]).strip():
                raise Invalid("invalid_field", "the row has more cells than the header: quote its names")
            if len(cells) == 1:  # Such as a footer, which a default place would make a voter.
                raise Invalid("invalid_field", f"the row has one cell, and the header has {width}")
            if cells is self._grid.unended_row and len(cells) < self._cells_needed:
                raise Invalid("invalid_field", "the file ends in the middle of this row: is it cut off?")
            cells += [""] * (width - len(cells))
        if not cells[-1] and _FOOTER.match(cells[0]) and not any(cells[1:]):
            raise Invalid("invalid_field", "the row looks like a total: remove it")
        return cells[:width]

    def reader(self, *fields: str) -> Callable[[list[str]], Iterable[str]]:
        """A function from a row's cells to these fields' plain values, empty for an absent column."""
        positions = [self.positions.get(field, -1) for field in fields]

        def read(cells: list[str]) -> Iterable[str]:
            return map(field_value, map([*self._fit(cells), ""].__getitem__, positions))

        return read

    def blocks(self, rows_max: int) -> Iterator[Block]:
        """The same as `rows`, to be read by column."""
        width = len(self.header)
        while rows := list(itertools.islice(self._rows, min(rows_max, _CELLS_A_BLOCK_MAX // width + 1))):
            cells = list(map(itemgetter(1), rows))
            errors: dict[int, Invalid] = {}
            if set(map(len, cells)) != {width} or not all(map(itemgetter(-1), cells)):
                for position, row in enumerate(cells):
                    try:
                        cells[position] = self._fit(row)
                    except Invalid as error:
                        cells[position], errors[position] = [""] * width, error.with_traceback(None)
            yield Block(rows, cells, errors)


def _titles(cells: list[str]) -> list[str]:
    titles = [cell.strip() for cell in cells]
    while titles and not titles[-1]:
        titles.pop()
    return titles


class Source:
    """A CSV file, a gzip of one, an .xlsx workbook, or standard input for `-`."""

    def __init__(self, path: str, encoding: str, columns: Columns | None = None) -> None:
        self.path = path
        self.columns = columns or Columns()
        self.name = "standard input" if path == "-" else path
        self._encoding = encoding
        self._raw: io.BufferedReader | None = None
        stat = Path(path).stat() if path != "-" and Path(path).is_file() else None
        self.size = stat.st_size if stat else None
        self.stamp = str(stat.st_mtime_ns) if stat else ""

    def bytes_read(self) -> int:
        return self._raw.tell() if self._raw and self._raw.seekable() else 0

    @contextlib.contextmanager
    def sheet(
        self, required: Sequence[str], optional: Sequence[str] = (), series_or: str | None = None
    ) -> Iterator[Sheet]:
        sheets, failures = [], []
        with contextlib.ExitStack() as stack:
            for grid in self._grids(stack):
                try:
                    sheets.append(Sheet(grid, self.columns, required, optional, series_or))
                except _NoHeader as failure:
                    failures.append(failure)
            if not sheets:
                if not failures:
                    raise TallyroomError(f"{self.name} has no worksheet")
                raise min(failures, key=lambda failure: len(failure.missing))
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

            return worksheets(self.name, _seekable(raw, stack))
        for signature, kind in _UNREAD_KINDS.items():
            if start.startswith(signature):
                raise TallyroomError(f"{self.name} is {kind}")
        if start[257:262] == b"ustar" or self.path.endswith((".tar.gz", ".tgz")):
            raise TallyroomError(f"{self.name} is a tar archive: unpack it first")
        data = gzip.open(raw) if start.startswith(_GZIP) else raw  # noqa: SIM115
        return [CsvGrid(self.name, stack.enter_context(io.TextIOWrapper(data, self._encoding, newline="")))]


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


_remembered_text_cell = lru_cache(maxsize=1 << 14, typed=True)(_text_cell)


def write_rows(out: TextIO, rows: Iterable[Iterable[object]]) -> None:
    """No cell can run as a formula or command a terminal. `plain_cell` undoes the mark."""
    safe_rows = (map(_remembered_text_cell, row) for row in rows)
    # Many rows to a write, since `out` may be unbuffered.
    while some := list(itertools.islice(safe_rows, _ROWS_A_WRITE)):
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(some)
        out.write(text.getvalue())


def csv_lines(columns: Sequence[Sequence[str]]) -> list[str]:
    """The rows of these columns as `write_rows` writes them, without line ends. The cells are stripped."""
    return list(map(",".join, zip(*map(_csv_cells, columns), strict=True)))


def _csv_cells(column: Sequence[str]) -> Sequence[str]:
    text = " " + " ".join(column)
    if not text.isprintable() or any(start in text and f" {start}" in text for start in _FORMULA_STARTS):
        column = [str(_text_cell(cell)) for cell in column]
    if '"' in text or "," in text or "\n" in text:
        return ['"' + c.replace('"', '""') + '"' if '"' in c or "," in c or "\n" in c else c for c in column]
    return column
