"""What commands print: notes, tables, JSON, progress bars and output files."""

import asyncio
import contextlib
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

import msgspec

from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.text import printable

# rich takes a third of a millisecond to draw a row, which would be 19 seconds for a nation's cities.
_DRAWN_ROWS_MAX = 500


def note(text: str) -> None:
    """For the person, not for a pipe."""
    print(printable(text), file=sys.stderr, flush=True)


def say(*lines: str) -> None:
    print("\n".join(map(printable, lines)), flush=True)


async def typed_line() -> str:
    """Waits on the event loop, where Ctrl-C works."""
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin.fileno(), typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin.fileno())
        os.set_blocking(sys.stdin.fileno(), True)
    return sys.stdin.readline().strip().lower()


async def confirmed(question: str) -> bool:
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return await typed_line() in ("y", "yes")


def print_json(content: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(content)).decode())


class _Column(NamedTuple):
    cells: list[str]  # The header comes first.
    holds_figures: bool


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """The first row is the header. Empty columns are left out, and figures are set to the right.

    A short table is fitted to the terminal. In a pipe, and in a long table, each row is one whole line.
    """
    columns = []
    for column in zip(*rows, strict=True):
        if filled := [cell for cell in column[1:] if cell != ""]:
            cells = [f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in column]
            columns.append(_Column(cells, isinstance(filled[0], int) or str(filled[0]).endswith("%")))
    if sys.stdout.isatty() and len(rows) <= _DRAWN_ROWS_MAX:
        _draw(columns)
    else:
        print("\n".join("  ".join(row).rstrip() for row in zip(*map(_padded, columns), strict=True)))


def _draw(columns: list[_Column]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text  # Unlike a str, it is never searched for markup or emoji codes.

    table = Table(box=None, pad_edge=False)
    for cells, holds_figures in columns:
        if holds_figures:  # A figure on two lines would read as two figures.
            table.add_column(Text(cells[0]), justify="right", width=max(map(len, cells)), no_wrap=True)
        else:
            table.add_column(Text(cells[0]), overflow="fold")
    for row in zip(*(column.cells[1:] for column in columns), strict=True):
        table.add_row(*map(Text, row))
    # A terminal too narrow for every column gets long lines, where rich would leave cells out.
    console = Console()
    console.width = max(
        console.width, console.measure(table, options=console.options.update_width(10_000)).minimum
    )
    console.print(table)


def _padded(column: _Column) -> list[str]:
    from rich.cells import cell_len

    widths = [len(cell) if cell.isascii() else cell_len(cell) for cell in column.cells]
    widest = max(widths)
    return [
        " " * (widest - width) + cell if column.holds_figures else cell + " " * (widest - width)
        for cell, width in zip(column.cells, widths, strict=True)
    ]


@contextlib.contextmanager
def progress_bar(title: str, total: int | None, hidden: bool = False) -> Iterator[Callable[..., None]]:
    """Yields a function that takes `advance`, `completed` or `total`. Silent off a terminal."""
    if hidden or not sys.stderr.isatty():
        yield lambda **_: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda **change: bar.update(task, **change)


def refuse_to_overwrite(output: str | None, *inputs: str | None) -> None:
    for path in filter(None, inputs):
        if output and Path(output).exists() and Path(path).exists() and Path(output).samefile(path):
            raise TallyroomError(f"{output} is also an input: name another file to write")


@contextlib.contextmanager
def output_file(name: str | None) -> Iterator[TextIO]:
    """Standard output, or a file for its owner alone that appears only when it is whole."""
    if name is None or name == "-":
        yield sys.stdout
        return
    path = Path(name).resolve()
    if Path(name).exists() and not Path(name).is_file():  # A pipe or a device.
        with Path(name).open("w", encoding="utf-8") as stream:
            yield stream
        return
    if not os.access(path.parent, os.W_OK):
        raise TallyroomError(f"{name} cannot be written: its directory is missing or read-only")
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8", newline="") as file:
            yield file
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
