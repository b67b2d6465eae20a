"""The file of rows that did not count. It pairs voters with their choices, so it is private."""

import itertools
import os
from pathlib import Path
from typing import TextIO

from ballotbox.api.messages import Result
from tallyroom_kit.blocks import plain_cell
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.grids import Row
from tallyroom_kit.sheets import write_rows
from tallyroom_kit.terminal import refuse_to_overwrite


class Rejects:
    def __init__(self, name: str | None, file: str, roll_file: str | None) -> None:
        stem = "ballots" if file == "-" else Path(file.removesuffix(".gz")).stem
        # An earlier one may be the only record of rows that still need putting right.
        names = (f"{stem}{f'.{n}' if n > 1 else ''}.not-counted.csv" for n in itertools.count(1))
        self.name: str = name or next(free for free in names if not Path(free).exists())
        self.file: TextIO | None = None
        refuse_to_overwrite(self.name, file, roll_file)
        if not os.access(path if (path := Path(self.name)).exists() else path.parent, os.W_OK):
            raise TallyroomError(f"{self.name} cannot be written: name another place with --rejects")

    def write(self, header: list[str], uncounted: list[tuple[Row, Result]]) -> None:
        if not uncounted:
            return
        if not self.file:
            self.file = Path(self.name).open("w", encoding="utf-8", newline="")  # noqa: SIM115
            if Path(self.name).is_file():
                Path(self.name).chmod(0o600)
            write_rows(self.file, [["line", "reason", *header]])
        write_rows(self.file, ([n, why.detail, *map(plain_cell, cells)] for (n, cells), why in uncounted))
        self.file.flush()  # A stream may go on for hours.

    def close(self) -> None:
        if self.file:
            self.file.close()
