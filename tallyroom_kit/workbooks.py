"""The worksheets of an .xlsx file as rows of text, each cell as a spreadsheet shows it."""

import contextlib
import itertools
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import IO, Any

import openpyxl
from openpyxl.utils import column_index_from_string

from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.grids import HEADER_WITHIN_LINES, Grid, Row

_ROWS_MAX = 1 << 20  # Excel's own limit.
_BLOCK_ROWS = 200
_WORKSHEET_BYTES_MAX = 4 << 30
_OTHER_BYTES_MAX = 512 << 20  # All but the worksheets is held in memory.
_EXACT_BELOW = 10**15  # A spreadsheet keeps 15 digits of a number.
# Zeros stand for digits, and the rest is shown as it is: `00000`, `00000\-0000`, `"V-"0000`.
_FORMAT_PART = re.compile(r'(0)|"([^"]*)"|\\(.)|([- ])')
_MERGED_RANGE = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})([0-9]{1,7}):[A-Z]{1,3}([0-9]{1,7})["']""")
_NEVER_CALCULATED = "#FORMULA!"


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except TallyroomError:
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML parsers raise.
        raise TallyroomError(
            f"{name} is a damaged workbook or ZIP archive ({type(error).__name__})"
        ) from None


def _check_package(name: str, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file) as package:
        sizes = {part.filename: part.file_size for part in package.infolist()}
    if "content.xml" in sizes or "xl/workbook.bin" in sizes:
        raise TallyroomError(f"{name} is an .ods or .xlsb workbook: save it as .xlsx or CSV")
    if not any(part.startswith("xl/") for part in sizes):
        raise TallyroomError(f"{name} is a ZIP archive: unpack it, and give the file that is inside")
    in_worksheets = sum(size for part, size in sizes.items() if re.fullmatch("xl/worksheets/[^/]*", part))
    if in_worksheets > _WORKSHEET_BYTES_MAX or sum(sizes.values()) - in_worksheets > _OTHER_BYTES_MAX:
        raise TallyroomError(f"{name} unpacks to more than a workbook may: save it as CSV")


def worksheets(name: str, file: IO[bytes]) -> list[Grid]:
    warnings.filterwarnings("ignore", module="openpyxl")  # About styles and the like, which are not read.

    @cache
    def book(calculated: bool) -> openpyxl.Workbook:
        return openpyxl.load_workbook(file, read_only=True, data_only=calculated, keep_links=False)

    with _reading(name):
        _check_package(name, file)
        titles = [worksheet.title for worksheet in book(False).worksheets]
    return [_Worksheet(f"{name}, sheet {title!r}", title, book) for title in titles]


class _Worksheet:
    shows_empty_titles = False

    def __init__(self, name: str, title: str, book: Callable[[bool], Any]) -> None:
        self.name = name
        self.unended_row: list[str] | None = None
        self._title = title
        self._book = book
        self._rows = self._with_merged_cells(self._read_rows())

    def _cells(self, calculated: bool) -> Iterator[tuple[int, Any]]:
        worksheet = self._book(calculated)[self._title]
        worksheet.reset_dimensions()  # Some programs state too few rows, and the rest would be left out.
        yield from enumerate(worksheet.iter_rows(), 1)

    def _read_rows(self) -> Iterator[Row]:
        # Among the calculated values, a formula that has none looks like an empty cell. So formulas are
        # read, and the values are opened only if there is one.
        calculated = self._cells(calculated=True)
        with _reading(self.name):
            for line, cells in self._cells(calculated=False):
                if line > _ROWS_MAX:
                    raise TallyroomError(f"{self.name} has over {_ROWS_MAX:,} rows")
                if any(cell.data_type == "f" for cell in cells):
                    values = next(row for number, row in calculated if number == line)
                    yield line, list(map(_shown_result, cells, values))
                else:
                    yield line, list(map(_shown, cells))

    def _merged_ranges(self) -> dict[int, dict[int, int]]:
        """By first line and column, the last line. openpyxl lists them only with every cell in memory."""
        ranges: defaultdict[int, dict[int, int]] = defaultdict(dict)
        with _reading(self.name), self._book(False)[self._title]._get_source() as xml:
            block = b""
            while more := xml.read(1 << 20):
                block = block[-100:] + more  # A range may lie across two reads.
                for column, first, last in _MERGED_RANGE.findall(block):
                    ranges[int(first)][column_index_from_string(column.decode()) - 1] = int(last)
        return ranges

    def _with_merged_cells(self, rows: Iterator[Row]) -> Iterator[Row]:
        """A cell that is merged over several rows is stored in the first, and meant for them all."""
        ranges, reaching = self._merged_ranges(), dict[int, tuple[int, str]]()
        for line, cells in rows:
            if reaching and any(cells):
                reaching = {column: cell for column, cell in reaching.items() if cell[0] >= line}
                for column, (_, text) in reaching.items():
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = text
            for column, last in ranges.get(line, {}).items():
                if column < len(cells):
                    reaching[column] = last, cells[column]
            yield line, cells

    def possible_headers(self) -> Iterator[Row]:
        return itertools.islice(self._rows, HEADER_WITHIN_LINES)

    def blocks(self, width: int, cells_needed: int) -> Iterator[list[Row]]:
        rows = ((line, cells + [""] * (width - len(cells))) for line, cells in self._rows if cells)
        while block := list(itertools.islice(rows, _BLOCK_ROWS)):
            yield block


def _shown_result(cell: Any, calculated: Any) -> str:
    if cell.data_type == "f" and calculated.value is None and calculated.data_type == "n":
        return _NEVER_CALCULATED
    return _shown(calculated)


def _shown(cell: Any) -> str:
    if (value := cell.value) is None:
        return ""
    if type(value) not in (int, float) or value % 1:
        return str(value)
    if abs(value) >= _EXACT_BELOW:
        return f"{value:.14E}"
    digits = str(int(value))
    if value < 0 or not (pattern := _digit_pattern(cell.number_format)):
        return digits
    template, places = pattern
    digits = digits.zfill(places)
    in_first_place = len(digits) - places + 1
    return template.format(digits[:in_first_place], *digits[in_first_place:])


@lru_cache(maxsize=256)
def _digit_pattern(number_format: str) -> tuple[str, int] | None:
    """For a format that pads a number or adds text to it: a template, and how many digits it takes."""
    if _FORMAT_PART.sub("", number_format):
        return None
    parts = _FORMAT_PART.findall(number_format)
    places = sum(bool(zero) for zero, *_ in parts)
    pieces = ("{}" if zero else re.sub("([{}])", r"\1\1", "".join(text)) for zero, *text in parts)
    return ("".join(pieces), places) if places else None
