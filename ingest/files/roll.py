"""Checks a roll, and makes its tokens."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import AsyncIterator, Callable

import msgspec
import numpy as np

from ballotbox.election.definition import Definition
from ballotbox.election.ids import look_alike
from ballotbox.election.places import Place
from ballotbox.records.links import ReplacedLinks
from ballotbox.records.voters import who_has_voted
from ballotbox.records.votes import locality_key
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.credentials.signing import Home, encoded_home, issue_tokens
from ingest.files.cells import districts_from_cell, may_be_respelled, respelled_number, zip_from_cell
from ingest.files.issued import IssuedIds, numbers_among, padded_digits, who_voted
from ingest.files.roll_rows import ROWS_AT_ONCE, Address, RollRows, hashes, read_roll_rows
from ingest.files.scratch import Spool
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


class _Voters(msgspec.Struct, array_like=True):
    """Some checked rows, by column."""

    lines: list[int]
    spelled_ids: list[str]
    voter_ids: list[str]
    homes: list[Home]
    texts: list[str]  # Each row as CSV.

    def where(self, wanted: list[bool]) -> "_Voters":
        return _Voters(
            *(list(itertools.compress(column, wanted)) for column in msgspec.structs.astuple(self))
        )


class Roll:
    """A roll that is read to its end and verified first, so that tokens go to all or none."""

    def __init__(self, sheet: Sheet, definition: Definition, advance: Callable[[], None]) -> None:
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
        self._voters = Spool(_Voters)
        self._doubts = Spool(list[tuple[int, str, str]])  # Line, id and cause.
        self._used_districts: set[str] = set()
        self.unused_districts: set[str] = set()  # On the roll, and in no contest.
        self.padded_digits = 0
        self.without_address = 0
        self.doubtful_ids_kept = 0
        id_hashes = array("q")
        for block in sheet.blocks(ROWS_AT_ONCE):
            self._voters.add(voters := self._checked(block))
            id_hashes.frombytes(hashes(voters.voter_ids).tobytes())
            if len(self._problems) > _PROBLEMS_SHOWN_MAX:
                break
            advance()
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
        voters = _Voters(lines, rows.spelled_ids, rows.voter_ids, homes, self._texts(block, rows))
        if block.errors:
            self._problems += [f"line {lines[at]}: {block.errors[at]}" for at in sorted(block.errors)]
            voters = voters.where([at not in block.errors for at in range(len(lines))])
        if self._definition.places.default:
            self.without_address += sum(not any(address[:3]) for address in rows.addresses)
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

    def _texts(self, block: Block, rows: RollRows) -> list[str]:
        columns = {position: block.plain(position) for position in self._kept}
        zip_at = self._sheet.positions.get("zip") if self._definition.places.is_us else None
        if zip_at is not None and set(map(len, columns[zip_at])) != {5}:
            columns[zip_at] = block.each(lambda typed: zip_from_cell(typed[2], typed[0]), rows.addresses, "")
        return csv_lines(list(columns.values()))

    def _home(self, address: Address) -> Home:
        region, locality, zip_cell, districts_cell = address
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
        for voters in self._voters:
            for line, spelled, voter_id in zip(
                voters.lines, voters.spelled_ids, voters.voter_ids, strict=True
            ):
                if hash(voter_id) in repeated_hashes and len(found[voter_id]) < _LINES_SHOWN_MAX:
                    found[voter_id].append((line, spelled))
        for rows in (rows for rows in found.values() if len(rows) > 1):
            spellings = dict.fromkeys(spelled for _, spelled in rows)
            problem = f"lines {', '.join(str(line) for line, _ in rows)}: voter_id {' and '.join(spellings)}"
            if len(spellings) > 1 and self._definition.voter_ids != "exact":
                self._problems.append(f'{problem} differ only in case (see voter_ids = "exact")')
            else:
                self._problems.append(f"{problem} is repeated")

    def keep_only(self, voter_id: str) -> None:
        for voters in self._voters:
            if voter_id in voters.voter_ids:
                self._voters, self.size = Spool(_Voters), 1
                self._voters.add(voters.where([other == voter_id for other in voters.voter_ids]))
                return
        raise TallyroomError(f"that voter is not on {self._sheet.name}, so no link was replaced")

    def header(self, base_url: str | None) -> list[str]:
        titles = [plain_cell(self._sheet.header[position]) for position in self._kept]
        return [*titles, "token", *(["link"] if base_url else [])]

    async def with_tokens(
        self, keyring: Keyring, replaced: ReplacedLinks, base_url: str | None, not_voted_in: Store | None
    ) -> AsyncIterator[list[str]]:
        """Lines of CSV, some at a time, each with its token and perhaps its link."""
        for voters in self._voters:
            receipts = keyring.receipts(voters.voter_ids)
            if not_voted_in:
                voted = await who_has_voted(not_voted_in, pseudonyms := keyring.pseudonyms(receipts))
                wanted = [pseudonym not in voted for pseudonym in pseudonyms]
                voters, receipts = voters.where(wanted), list(itertools.compress(receipts, wanted))
            tokens = issue_tokens(keyring, receipts, voters.homes, replaced.editions(receipts))
            if base_url:
                # After the `#`, which a browser never sends, so no server or proxy can log it.
                [start] = csv_lines([[f"{base_url}/vote#"]])
                start, end = (start[:-1], '"') if start.endswith('"') else (start, "")
                yield [
                    f"{text},{token},{start}{token}{end}\n"
                    for text, token in zip(voters.texts, tokens, strict=True)
                ]
            else:
                yield [f"{text},{token}\n" for text, token in zip(voters.texts, tokens, strict=True)]
