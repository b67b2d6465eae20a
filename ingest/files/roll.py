"""Checks a roll, and makes its tokens."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ballotbox.election.definition import Definition
from ballotbox.election.ids import look_alike
from ballotbox.election.places import Place
from ballotbox.records.links import Editions
from ballotbox.records.voters import who_has_voted
from ballotbox.records.votes import locality_key
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.credentials.signing import Home, encoded_home, issue_tokens, read_token
from ingest.files.cells import districts_from_cell, may_be_respelled, respelled_number, zip_from_cell
from ingest.files.issued import IssuedIds, numbers_among, padded_digits, who_voted
from ingest.files.roll_rows import ROWS_AT_ONCE, Address, address_parts, hashes, read_roll_rows
from ingest.files.scratch import Spool
from ingest.files.signer import Signer
from ingest.pipeline.cities import CITIES_PER_STATE_MAX
from tallyroom_kit.blocks import Block, Remembered, plain_cell
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.sheets import Sheet, csv_lines

_PROBLEMS_SHOWN_MAX = 50
_LINES_SHOWN_MAX = 20
_UNUSED_DISTRICTS_KEPT_MAX = 1000


class RollProblems(TallyroomError):
    def __init__(self, name: str, problems: list[str]) -> None:
        shown = f" (the first {_PROBLEMS_SHOWN_MAX} problems)" if len(problems) > _PROBLEMS_SHOWN_MAX else ""
        super().__init__(f"no tokens were written, because {name} must be put right first{shown}")
        self.problems = problems[:_PROBLEMS_SHOWN_MAX]


class _Voters(NamedTuple):
    """Some checked rows, by column."""

    lines: list[int]
    spelled_ids: list[str]
    voter_ids: list[str]
    homes: list[Home]
    texts: list[str]  # Each row as CSV.


class _Kept(msgspec.Struct, array_like=True):
    """The same on disk. Texts are joined by NUL, which none has, since that is far quicker than a list."""

    lines: list[int]
    spelled_ids: str
    voter_ids: str
    texts: str


class Roll:
    """A roll that is read to its end and verified first, so that tokens go to all or none."""

    def __init__(
        self, sheet: Sheet, definition: Definition, editions: Editions, advance: Callable[[], None]
    ) -> None:
        # A file of tokens can serve as a roll: its old tokens and links are left out.
        stale = ("token", "link") if "token" in sheet.header else ()
        self._kept = [position for position, title in enumerate(sheet.header) if title not in stale]
        self.name = sheet.name
        self._sheet = sheet
        self._definition = definition
        self._problems: list[str] = []
        self._cities: defaultdict[str, set[str]] = defaultdict(set)
        self._homes = Remembered(self._home)
        self._shortest_number: tuple[int, int] | None = None  # Its digits, and its line.
        self._voters = Spool(_Kept)
        self._editions = editions
        self._signer = Signer(editions)
        self._doubts = Spool(list[tuple[int, str, str]])  # Line, id and cause.
        self._used_districts: set[str] = set()
        self.unused_districts: set[str] = set()  # On the roll, and in no contest.
        self.padded_digits = 0
        self.without_address = 0
        self.doubtful_ids_kept = 0
        id_hashes = array("q")
        for block in sheet.blocks(ROWS_AT_ONCE):
            if (voters := self._checked(block)).lines:
                self._signer.add(voters.voter_ids, voters.homes)
                self._voters.add(
                    _Kept(voters.lines, *map("\0".join, (voters.spelled_ids, voters.voter_ids, voters.texts)))
                )
            id_hashes.frombytes(hashes(voters.voter_ids).tobytes())
            if len(self._problems) > _PROBLEMS_SHOWN_MAX:
                break
            advance()
        self._signer.finish()
        self.size = len(id_hashes)
        (ordered := np.asarray(id_hashes)).sort()
        if repeated := ordered[1:][ordered[1:] == ordered[:-1]][: _PROBLEMS_SHOWN_MAX * 100].tolist():
            self._name_repeats(set(repeated))

    @property
    def districts_without_voters(self) -> list[str]:
        return [name for name in self._definition.layout.districts if name not in self._used_districts]

    async def verify(self, store: Store, keyring: Keyring, issued: IssuedIds) -> None:
        """Raises `RollProblems`, unless there are none.

        A doubtful id stays if it may have a token already, or has voted. Correcting it would make a second
        voter of the same person.
        """
        for chunk in self._doubts:
            if len(self._problems) > _PROBLEMS_SHOWN_MAX:
                break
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
            raise RollProblems(self._sheet.name, self._problems)

    def _checked(self, block: Block) -> _Voters:
        rows = read_roll_rows(self._sheet, block, self._definition)
        homes = block.each(self._homes.__getitem__, rows.addresses, Home(""))
        lines = [row[0] for row in block.rows]
        voters = _Voters(lines, rows.spelled_ids, rows.voter_ids, homes, self._texts(block))
        if block.errors:
            self._problems += [f"line {lines[at]}: {block.errors[at]}" for at in sorted(block.errors)]
            good = [at not in block.errors for at in range(len(lines))]
            columns: Iterable[list[Any]] = voters
            voters = _Voters._make(list(itertools.compress(column, good)) for column in columns)
        if self._definition.places.default:
            self.without_address += sum(address.startswith("\0\0\0") for address in rows.addresses)
        self._measure_numbers(voters)
        if not "".join(voters.spelled_ids).isascii() or may_be_respelled(voters.spelled_ids):
            causes = (
                odd.cause if (odd := look_alike(text)) else respelled_number(text)
                for text in voters.spelled_ids
            )
            self._doubts.add(
                [doubt for doubt in zip(voters.lines, voters.voter_ids, causes, strict=True) if doubt[2]]
            )
        return voters

    def _texts(self, block: Block) -> list[str]:
        columns = {position: block.plain(position) for position in self._kept}
        zip_at = self._sheet.positions.get("zip") if self._definition.places.is_us else None
        if zip_at is not None and set(map(len, columns[zip_at])) != {5}:
            pairs = list(zip(columns[zip_at], block.values(self._sheet.positions.get("state")), strict=True))
            columns[zip_at] = block.each(lambda pair: zip_from_cell(*pair), pairs, "")
        return csv_lines(list(columns.values()))

    def _home(self, address: Address) -> Home:
        region, locality, zip_cell, districts_cell = address_parts(address)
        layout, names = self._definition.layout, districts_from_cell(districts_cell) or []
        place = self._definition.places.place(region, locality, zip_from_cell(zip_cell, region))
        self._count_city(place)
        layout.style(place.region, districts := layout.voter_districts(place.region, names))  # It may refuse.
        self._used_districts.update(layout.district_names(districts))
        if len(self.unused_districts) < _UNUSED_DISTRICTS_KEPT_MAX:
            self.unused_districts.update(name for name in names if not layout.knows_district(name))
        return encoded_home(place, districts)

    def _count_city(self, place: Place) -> None:
        (cities := self._cities[place.region]).add(locality_key(place.locality))
        if len(cities) > CITIES_PER_STATE_MAX:
            places = self._definition.places
            what = "cities" if places.is_us else f"values of {places.locality_field}"
            detail = f"{place.region or 'the roll'} has over {CITIES_PER_STATE_MAX:,} {what}"
            raise Invalid("too_many_cities", f"{detail}: does that column hold streets?")

    def _measure_numbers(self, voters: _Voters) -> None:
        if numbers := numbers_among(voters.voter_ids):
            self.padded_digits = max(self.padded_digits, padded_digits(numbers))
            shortest = min(numbers, key=len)
            if not self._shortest_number or len(shortest) < self._shortest_number[0]:
                self._shortest_number = len(shortest), voters.lines[voters.voter_ids.index(shortest)]

    def _name_repeats(self, repeated_hashes: set[int]) -> None:
        """Ids with one hash are compared in full, so a chance match is no repeat."""
        found: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        for kept in self._voters:
            ids = kept.spelled_ids.split("\0"), kept.voter_ids.split("\0")
            for line, spelled, voter_id in zip(kept.lines, *ids, strict=True):
                if hash(voter_id) in repeated_hashes and len(found[voter_id]) < _LINES_SHOWN_MAX:
                    found[voter_id].append((line, spelled))
        for rows in (rows for rows in found.values() if len(rows) > 1):
            spellings = dict.fromkeys(spelled for _, spelled in rows)
            problem = f"lines {', '.join(str(line) for line, _ in rows)}: voter_id {' and '.join(spellings)}"
            if len(spellings) > 1 and self._definition.voter_ids != "exact":
                self._problems.append(f'{problem} differ only in case (see voter_ids = "exact")')
            else:
                self._problems.append(f"{problem} is repeated")

    def row_of(self, voter_id: str) -> tuple[str, str]:
        """The voter's row as CSV, and the token that the voter had when the roll was read."""
        for kept, tokens in zip(self._voters, self._signer.tokens(), strict=True):
            if voter_id in (ids := kept.voter_ids.split("\0")):
                return kept.texts.split("\0")[at := ids.index(voter_id)], tokens[at]
        raise TallyroomError(f"that voter is not on {self.name}, so no link was replaced")

    def with_newest_token(self, text: str, token: str, base_url: str | None) -> str:
        """A line of CSV for what `row_of` gave, once that token has been replaced."""
        voter, _ = read_token(keyring := self._editions.keyring, token)
        home, receipts = encoded_home(voter.place or Place(), voter.districts), [voter.receipt]
        return _lines([text], issue_tokens(keyring, receipts, [home], self._editions.of(receipts)), base_url)[
            0
        ]

    def header(self, base_url: str | None) -> list[str]:
        titles = [plain_cell(self._sheet.header[position]) for position in self._kept]
        return [*titles, "token", *(["link"] if base_url else [])]

    async def with_tokens(self, base_url: str | None, not_voted_in: Store | None) -> AsyncIterator[list[str]]:
        """Lines of CSV, some at a time, each with its token and perhaps its link."""
        keyring = self._editions.keyring
        for kept, tokens in zip(self._voters, self._signer.tokens(), strict=True):
            lines = _lines(kept.texts.split("\0"), tokens, base_url)
            if not_voted_in:
                pseudonyms = keyring.pseudonyms(keyring.receipts(kept.voter_ids.split("\0")))
                voted = await who_has_voted(not_voted_in, pseudonyms)
                lines = [line for line, voter in zip(lines, pseudonyms, strict=True) if voter not in voted]
            yield lines


def _lines(texts: list[str], tokens: list[str], base_url: str | None) -> list[str]:
    rows = zip(texts, tokens, strict=True)
    if not base_url:
        return [f"{text},{token}\n" for text, token in rows]
    # After the `#`, which a browser never sends, so no server or proxy can log it.
    [start] = csv_lines([[f"{base_url}/vote#"]])
    start, end = (start[:-1], '"') if start.endswith('"') else (start, "")
    return [f"{text},{token},{start}{token}{end}\n" for text, token in rows]
