"""The voter roll, kept on disk: checking it, and making its tokens."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator

import msgspec

from ballotbox.election.definition import Definition
from ballotbox.election.ids import look_alike
from ballotbox.election.places import Place
from ballotbox.records.voters import who_has_voted
from ballotbox.records.votes import locality_key
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.credentials.signing import issue_token
from ingest.files.cells import refuse_lost_id, respelled_number, zip_from_cell
from ingest.files.headers import PLACE_FIELDS
from ingest.files.issued import IssuedIds, is_number, is_padded, who_voted
from ingest.files.scratch import scratch_database
from ingest.pipeline.cities import CITIES_PER_STATE_MAX
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.sheets import Sheet, plain_cell

_PROBLEMS_SHOWN_MAX = 50
_ROWS_AT_ONCE = 2000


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
    """A roll that is read to its end and verified first, so that tokens go to all or none."""

    def __init__(self, sheet: Sheet, definition: Definition, advance: Callable[[], None]) -> None:
        # A file of tokens can serve as a roll: its old tokens and links are left out.
        stale = ("token", "link") if "token" in sheet.header else ()
        self._kept = [position for position, title in enumerate(sheet.header) if title not in stale]
        self.header = [plain_cell(sheet.header[position]) for position in self._kept]
        self._definition = definition
        self._problems: list[str] = []
        self._name = sheet.name
        self._cities: defaultdict[str, set[str]] = defaultdict(set)
        self._shortest_number: tuple[int, int] | None = None  # Its digits, and its line.
        self.padded_digits = 0
        self.without_address = 0
        self.doubtful_ids_kept = 0
        self._database = scratch_database()
        self._database.execute(
            "CREATE TABLE roll (line INTEGER PRIMARY KEY, id TEXT, doubt TEXT, voter BLOB)"
        )
        self._database.executemany("INSERT INTO roll VALUES (?, ?, ?, ?)", self._checked_rows(sheet, advance))
        self._find_repeats()
        self.size: int = self._database.execute("SELECT count(*) FROM roll").fetchone()[0]

    async def verify(self, store: Store, keyring: Keyring, issued: IssuedIds) -> None:
        """Raises `RollProblems`, unless there are none.

        A doubtful id stays if it may have a token already, or has voted. Correcting it would make a second
        voter of the same person.
        """
        doubtful = self._database.execute("SELECT line, id, doubt FROM roll WHERE doubt != '' ORDER BY line")
        while len(self._problems) <= _PROBLEMS_SHOWN_MAX and (chunk := doubtful.fetchmany(_ROWS_AT_ONCE)):
            ids = [voter_id for _, voter_id, _ in chunk]
            kept = set(ids) if issued.unchecked else await who_voted(store, keyring, ids)
            self.doubtful_ids_kept += len(kept)
            self._problems += [f"line {line}: {doubt}" for line, voter, doubt in chunk if voter not in kept]
        if self._shortest_number and not self.padded_digits:
            digits, line = self._shortest_number
            if digits < issued.padded_digits:
                self._problems.append(
                    f"line {line}: voter_id may have lost its leading zeros: an earlier roll had ids of "
                    f"{issued.padded_digits} digits with zeros, and this one has none. "
                    "Save that column as text, or give the whole roll"
                )
        if self._problems:
            raise RollProblems(self._name, self._problems)

    def _checked_rows(
        self, sheet: Sheet, advance: Callable[[], None]
    ) -> Iterator[tuple[int, str, str, bytes]]:
        read, zip_position = sheet.reader("voter_id", *PLACE_FIELDS), sheet.positions.get("zip")
        for line, cells in sheet.rows():
            try:
                spelled_id, state, city, zip_cell = read(cells)
                refuse_lost_id(spelled_id)
                voter_id = self._definition.voter_id(spelled_id)
                place = self._definition.places.place(state, city, zip_cell := zip_from_cell(zip_cell, state))
                self._count_city(place)
            except Invalid as error:
                self._problems.append(f"line {line}: {error}")
                if len(self._problems) > _PROBLEMS_SHOWN_MAX:
                    return
                continue
            self.without_address += not state
            if zip_position is not None:
                cells[zip_position] = zip_cell
            voter = _Voter(spelled_id, place, [plain_cell(cells[position]) for position in self._kept])
            if is_number(voter_id):
                self._measure_number(voter_id, line)
            odd = look_alike(spelled_id)
            yield (
                line,
                voter_id,
                odd.cause if odd else respelled_number(spelled_id),
                msgspec.msgpack.encode(voter),
            )
            if not line % _ROWS_AT_ONCE:
                advance()

    def _count_city(self, place: Place) -> None:
        (cities := self._cities[place.region]).add(locality_key(place.locality))
        if len(cities) > CITIES_PER_STATE_MAX:
            detail = (
                f"{place.region} has over {CITIES_PER_STATE_MAX:,} cities: does that column hold streets?"
            )
            raise Invalid("too_many_cities", detail)

    def _measure_number(self, voter_id: str, line: int) -> None:
        if is_padded(voter_id):
            self.padded_digits = max(self.padded_digits, len(voter_id))
        elif not self._shortest_number or len(voter_id) < self._shortest_number[0]:
            self._shortest_number = len(voter_id), line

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
                    voted = await who_has_voted(not_voted_in, items := keyring.pseudonyms(receipts))
                    wanted = [row for row, item in zip(wanted, items, strict=True) if item not in voted]
                rows = []
                for receipt, packed in wanted:
                    voter = decode(packed)
                    token = issue_token(keyring, receipt, voter.place)
                    # After the `#`, which a browser never sends, so no server or proxy can log it.
                    rows.append([*voter.cells, token, *([f"{base_url}/vote#{token}"] if base_url else [])])
                yield rows
