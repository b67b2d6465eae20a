"""The voter roll, kept on disk: checking it, making its tokens, and asking who is on it."""

import contextlib
import itertools
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterable, Iterator

import msgspec

from ballotbox import keys
from ballotbox.definition import Definition
from ballotbox.errors import Invalid, TallyroomError
from ballotbox.places import Place, checked_place
from ballotbox.secret import Keyring
from ballotbox.sheets import Sheet, plain_cell, voter_id_from_cell, zip_from_cell
from ballotbox.store import Store
from ingest.credentials import issue_token

PLACE_COLUMNS = ("state", "city", "zip")
_PROBLEMS_SHOWN_MAX = 50
_ROWS_AT_ONCE = 2000


def scratch_database() -> sqlite3.Connection:
    """In a temporary file that has no name, so nothing of it outlives the process."""
    database = sqlite3.connect("")
    database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536")
    return database


def columns(definition: Definition, *always: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Required and optional columns. With a default place, a file need not give addresses."""
    return (always, PLACE_COLUMNS) if definition.default_place else ((*always, *PLACE_COLUMNS), ())


class IdSet:
    def __init__(self, voter_ids: Iterable[str] = ()) -> None:
        self._database = scratch_database()
        self._database.execute("CREATE TABLE ids (id TEXT)")
        self.add(voter_ids)
        self._database.execute("CREATE INDEX by_id ON ids (id)")

    def add(self, voter_ids: Iterable[str]) -> None:
        self._database.executemany("INSERT INTO ids VALUES (?)", zip(voter_ids))

    def among(self, voter_ids: Iterable[str]) -> set[str]:
        query = "SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM ids WHERE id = value)"
        return {
            row[0] for row in self._database.execute(query, [msgspec.json.encode(sorted(voter_ids)).decode()])
        }


def roll_ids(sheet: Sheet, definition: Definition) -> Iterator[str]:
    read = sheet.reader("voter_id")
    for line, cells in sheet.rows():
        try:
            yield definition.voter_id(voter_id_from_cell(*read(cells)))
        except Invalid as error:
            raise TallyroomError(f"{sheet.name}, line {line}: {error}") from None


class RollProblems(TallyroomError):
    def __init__(self, name: str, problems: list[str]) -> None:
        shown = f" (the first {_PROBLEMS_SHOWN_MAX} problems)" if len(problems) > _PROBLEMS_SHOWN_MAX else ""
        super().__init__(f"no tokens were written, because {name} must be put right first{shown}")
        self.problems = problems[:_PROBLEMS_SHOWN_MAX]


class _Voter(msgspec.Struct, array_like=True):
    spelled_id: str
    place: Place
    cells: list[str]


class Roll:
    """A roll that was read to its end and found free of mistakes, so that tokens go to all or none."""

    def __init__(self, sheet: Sheet, definition: Definition, advance: Callable[[], None]) -> None:
        # A file of tokens can serve as a roll: its old tokens and links are left out.
        stale = ("token", "link") if "token" in sheet.header else ()
        self._kept = [position for position, title in enumerate(sheet.header) if title not in stale]
        self.header = [plain_cell(sheet.header[position]) for position in self._kept]
        self._definition = definition
        self._problems: list[str] = []
        self.without_address = 0
        self._database = scratch_database()
        self._database.execute("CREATE TABLE roll (line INTEGER PRIMARY KEY, id TEXT, voter BLOB)")
        self._database.executemany("INSERT INTO roll VALUES (?, ?, ?)", self._checked_rows(sheet, advance))
        self._find_repeats()
        if self._problems:
            raise RollProblems(sheet.name, self._problems)
        self.size: int = self._database.execute("SELECT count(*) FROM roll").fetchone()[0]

    def _checked_rows(self, sheet: Sheet, advance: Callable[[], None]) -> Iterator[tuple[int, str, bytes]]:
        read, zip_position = sheet.reader("voter_id", *PLACE_COLUMNS), sheet.positions.get("zip")
        for line, cells in sheet.rows():
            try:
                spelled_id, state, city, zip_cell = read(cells)
                voter_id = self._definition.voter_id(voter_id_from_cell(spelled_id))
                place = checked_place(
                    state, city, zip_cell := zip_from_cell(zip_cell), self._definition.default_place
                )
            except Invalid as error:
                self._problems.append(f"line {line}: {error}")
                if len(self._problems) > _PROBLEMS_SHOWN_MAX:
                    return
                continue
            self.without_address += not state
            if zip_position is not None:
                cells[zip_position] = zip_cell
            voter = _Voter(spelled_id, place, [plain_cell(cells[position]) for position in self._kept])
            yield line, voter_id, msgspec.msgpack.encode(voter)
            if not line % _ROWS_AT_ONCE:
                advance()

    def _find_repeats(self) -> None:
        self._database.execute("CREATE INDEX by_id ON roll (id)")
        repeated = "SELECT id FROM roll GROUP BY id HAVING count(*) > 1 LIMIT ?"
        for (voter_id,) in self._database.execute(repeated, [_PROBLEMS_SHOWN_MAX + 1]).fetchall():
            rows = self._database.execute(
                "SELECT line, voter FROM roll WHERE id = ? LIMIT 20", [voter_id]
            ).fetchall()
            spellings = dict.fromkeys(
                msgspec.msgpack.decode(voter, type=_Voter).spelled_id for _, voter in rows
            )
            problem = f"lines {', '.join(str(line) for line, _ in rows)}: voter_id {' and '.join(spellings)}"
            if len(spellings) > 1 and self._definition.voter_ids != "exact":
                self._problems.append(f'{problem} differ only in case (see voter_ids = "exact")')
            else:
                self._problems.append(f"{problem} is repeated")

    async def with_tokens(
        self, keyring: Keyring, base_url: str | None, not_voted_in: Store | None
    ) -> AsyncIterator[list[list[str]]]:
        """The header and then the rows, some at a time, each with its token and perhaps its link."""
        yield [[*self.header, "token", *(["link"] if base_url else [])]]
        decode = msgspec.msgpack.Decoder(_Voter).decode
        with contextlib.closing(self._database):
            stored = self._database.execute("SELECT id, voter FROM roll ORDER BY line")
            while chunk := list(itertools.islice(stored, _ROWS_AT_ONCE)):
                receipts = keyring.receipts([voter_id for voter_id, _ in chunk])
                wanted = list(zip(receipts, (packed for _, packed in chunk), strict=True))
                if not_voted_in:
                    voted = await not_voted_in.get(
                        items := list(map(keys.voter, keyring.pseudonyms(receipts)))
                    )
                    wanted = [row for row, item in zip(wanted, items, strict=True) if item not in voted]
                rows = []
                for receipt, packed in wanted:
                    voter = decode(packed)
                    token = issue_token(keyring, receipt, voter.place)
                    # After the `#`, which a browser never sends, so no server or proxy can log it.
                    rows.append([*voter.cells, token, *([f"{base_url}/vote#{token}"] if base_url else [])])
                yield rows
