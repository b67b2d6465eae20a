"""Some rows of a sheet, worked on a column at a time, which is several times faster than a row at a time."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from tallyroom_kit.errors import Invalid
from tallyroom_kit.grids import Row

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
_KEPT_AS_TEXT = re.compile(r"""'([=+\-@].*|[0-9-]+)|="([^"]*)\"""", re.DOTALL)
_SPREADSHEET_ERROR = re.compile(r"#+|#N/A|#NV|#[A-Z/0_]+[!?]")
_REMEMBERED_MAX = 100_000


def plain_cell(cell: str) -> str:
    """Without outer space, or the marks that keep a cell as text in a spreadsheet."""
    cell = cell.strip()
    if cell[:1] in "'=" and (match := _KEPT_AS_TEXT.fullmatch(cell)):
        return match[1] or match[2]
    return cell


def field_value(cell: str) -> str:
    if _SPREADSHEET_ERROR.fullmatch(cell := plain_cell(cell)):
        raise Invalid("invalid_field", f"a cell holds {cell}, which a spreadsheet shows in place of a value")
    return cell


class Remembered(dict[K, V], Generic[K, V]):
    """A function's recent results. Looking one up runs no Python code."""

    def __init__(self, function: Callable[[K], V], most: int = _REMEMBERED_MAX) -> None:
        self._function = function
        self._most = most

    def __missing__(self, key: K) -> V:
        if len(self) >= self._most:
            self.clear()
        value = self[key] = self._function(key)
        return value


class Block:
    def __init__(self, rows: list[Row], cells: Iterable[Sequence[str]], errors: dict[int, Invalid]) -> None:
        """`cells` are those of `rows`, all of one length."""
        self.rows = rows
        self.errors = errors  # By position: the first thing that was found wrong with a row.
        self.columns: list[Sequence[str]] = list(zip(*cells, strict=True))
        self._stripped: dict[int, tuple[list[str], bool]] = {}

    def each(self, function: Callable[[K], V], values: Sequence[K], otherwise: V) -> list[V]:
        """The function of each row's value. A row for which it fails gets an error, and `otherwise`."""
        try:
            return list(map(function, values))
        except Invalid:
            results = []
        for position, value in enumerate(values):
            try:
                results.append(function(value))
            except Invalid as error:
                self.errors.setdefault(position, error.with_traceback(None))
                results.append(otherwise)
        return results

    def plain(self, position: int, unmarked: Callable[[str], str] = plain_cell) -> list[str]:
        if position not in self._stripped:
            text = "\0" + "\0".join(cells := list(map(str.strip, self.columns[position])))
            self._stripped[position] = cells, any(mark in text and f"\0{mark}" in text for mark in "'=#")
        cells, has_marks = self._stripped[position]
        return self.each(unmarked, cells, "") if has_marks else cells

    def values(self, position: int | None) -> list[str]:
        """Those of a field, which are empty if it has no column."""
        return [""] * len(self.rows) if position is None else self.plain(position, field_value)
