"""Who is on a roll and where they live, for checking a file of ballots against it."""

import re
from array import array

import numpy as np
from numpy.typing import NDArray

from ballotbox.api.messages import Vote
from ballotbox.election.definition import Definition
from ballotbox.election.ids import look_alike
from ballotbox.election.towns import town_key
from ingest.files.cells import districts_from_cell, respelled_number, zip_from_cell
from ingest.files.headers import DISTRICTS, refuse_unread_address, refuse_unread_districts
from ingest.files.issued import is_number, is_padded, numbers_among, padded_digits
from ingest.files.roll_rows import ROWS_AT_ONCE, Address, address_parts, hashes, read_roll_rows
from tallyroom_kit.blocks import Remembered
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.sheets import Sheet
from tallyroom_kit.text import name_key

_ZIP_PLUS_FOUR = re.compile(r"(?<=\0[0-9]{5})-?[0-9]{4}(?=\0[^\0]*$)")
_Home = tuple[str, str, str, list[str] | None]  # The fields of a vote that say where it counts.
_Claim = tuple[int, str, str, str, tuple[str, ...] | None]  # A roll's address by number, and a vote's own.


def _second_hashes(voter_ids: list[str]) -> NDArray[np.int32]:
    return hashes([voter_id + "\0" for voter_id in voter_ids]).astype(np.int32)


class RollIndex:
    """It keeps 20 bytes a voter, of which 12 are hashes of the id.

    Among 100 million voters, the chance that a stranger has the hashes of any of them is 1 in 10^21.
    """

    def __init__(self, sheet: Sheet, definition: Definition) -> None:
        if definition.places.default:
            refuse_unread_address(sheet, definition.places)
        refuse_unread_districts(sheet, definition)
        self.header = sheet.header
        self.has_places = all(field in sheet.positions for field in definition.places.fields)
        self.has_districts = DISTRICTS in sheet.positions and bool(definition.layout.districts)
        self.has_padded_ids = False
        self._definition = definition
        self._homes = Remembered(self._home)
        numbers: dict[Address, int] = {}
        number_of = Remembered[Address, int](
            lambda typed: numbers.setdefault(_shortened(typed), len(numbers))
        )
        first, second, addresses, lines = array("q"), array("i"), array("i"), array("i")
        for block in sheet.blocks(ROWS_AT_ONCE):
            rows = read_roll_rows(sheet, block, definition)
            if block.errors:
                position = min(block.errors)
                raise TallyroomError(
                    f"{sheet.name}, line {block.rows[position][0]}: {block.errors[position]}"
                )
            self.has_padded_ids = self.has_padded_ids or bool(padded_digits(numbers_among(rows.voter_ids)))
            first.frombytes(hashes(rows.voter_ids).tobytes())
            second.frombytes(_second_hashes(rows.voter_ids).tobytes())
            addresses.fromlist(list(map(number_of.__getitem__, rows.addresses)))
            lines.fromlist([row[0] for row in block.rows])
        self._addresses = list(numbers)
        # One entry for each row, in the order of the first hash.
        self._first, self._second, self._numbers, self._lines = map(
            np.asarray, (first, second, addresses, lines)
        )
        order = np.argsort(self._first)
        self._first.sort()
        for column in (self._second, self._numbers, self._lines):
            column[:] = column[order]

    def place(self, votes: list[Vote], voter_ids: list[str]) -> dict[int, Invalid]:
        """Gives each vote its voter's address. Returns, by position, why the roll does not allow a vote."""
        entries, errors = self._find(votes, voter_ids)
        if len(errors) == len(votes):
            return errors
        homes, addresses = self._homes, self._addresses
        for position, (vote, number) in enumerate(zip(votes, self._numbers[entries].tolist(), strict=True)):
            is_as_listed = f"{vote.region}\0{vote.locality}\0{vote.zip}\0" == addresses[number]
            if (vote.districts or not is_as_listed) and position not in errors:
                districts = None if vote.districts is None else tuple(vote.districts)
                try:
                    home = homes[number, vote.region, vote.locality, vote.zip, districts]
                    vote.region, vote.locality, vote.zip, vote.districts = home
                except _AtLine as error:
                    errors[position] = error.at(self._lines[entries[position]])
                except Invalid as error:
                    errors[position] = error.with_traceback(None)
        return errors

    def _find(self, votes: list[Vote], voter_ids: list[str]) -> tuple[NDArray[np.intp], dict[int, Invalid]]:
        """Each voter's entry, and by position why a voter has none."""
        first, second, last = hashes(voter_ids), _second_hashes(voter_ids), len(self._first) - 1
        entries = np.searchsorted(self._first, first).clip(max=last)
        if last < 0:
            return entries, {at: self._stranger(vote.voter_id) for at, vote in enumerate(votes)}
        is_found = (self._first[entries] == first) & (self._second[entries] == second)
        is_alone = self._first[(entries + 1).clip(max=last)] != first
        errors = {}
        for position in np.flatnonzero(~(is_found & is_alone)).tolist():
            alike = range(entries[position], np.searchsorted(self._first, first[position], "right"))
            own = [entry for entry in alike if self._second[entry] == second[position]]
            lines = sorted({self._numbers[entry]: self._lines[entry] for entry in own}.values())
            if not own:
                errors[position] = self._stranger(votes[position].voter_id)
            elif len(lines) > 1:
                detail = f"the roll has two places for this voter, on lines {lines[0]} and {lines[1]}"
                errors[position] = Invalid("invalid_field", detail)
            else:
                entries[position] = own[0]
        return entries, errors

    def _stranger(self, spelled_id: str) -> Invalid:
        cause = odd.cause if (odd := look_alike(spelled_id)) else respelled_number(spelled_id)
        if self.has_padded_ids and is_number(spelled_id) and not is_padded(spelled_id):
            cause = "it may have lost its leading zeros"
        return Invalid("not_on_roll", "voter_id is not on the roll" + (f": {cause}" if cause else ""))

    def _home(self, claim: _Claim) -> _Home:
        """As with a token, whatever the ballot says of its place must agree with the roll."""
        places, layout = self._definition.places, self._definition.layout
        number, own_region, own_locality, own_zip, own_districts = claim
        try:
            region, locality, zip_text, cell = address_parts(self._addresses[number])
            region, locality = region and places.region(region), locality and places.locality(locality)
            zip_text = zip_text and places.zips([zip_from_cell(zip_text, region or own_region)])[0]
        except Invalid as error:
            raise _AtLine(error.status, "on ", f", {error}") from None
        same_locality = town_key if places.is_us else name_key
        if region and own_region and places.region(own_region) != region:
            raise _contradiction(places.region_field, region)
        if (
            locality
            and own_locality
            and same_locality(places.locality(own_locality)) != same_locality(locality)
        ):
            raise _contradiction(places.locality_field, locality)
        if zip_text and own_zip and places.zips([zip_from_cell(own_zip, region)]) != [zip_text]:
            raise _contradiction(places.zip_field, zip_text)
        districts = list(own_districts) if own_districts else None
        if self.has_districts:
            districts = districts_from_cell(cell)
            own, listed = (
                {name_key(n) for n in names or () if layout.knows_district(n)}
                for names in (own_districts, districts)
            )
            if own_districts and own != listed:
                raise _contradiction(DISTRICTS, cell or "none")
        return region or own_region, locality or own_locality, zip_text or own_zip, districts


def _shortened(address: Address) -> Address:
    """With ZIP+4, nearly every voter would have an address of their own."""
    return _ZIP_PLUS_FOUR.sub("", address)


class _AtLine(Invalid):
    """About an address, which many lines of the roll share. The message names the voter's own."""

    def __init__(self, status: str, before: str, after: str) -> None:
        super().__init__(status, before + after)
        self._parts = before, after

    def at(self, line: int) -> Invalid:
        return Invalid(self.status, f"line {line} of the roll".join(self._parts))


def _contradiction(field: str | None, value: str) -> _AtLine:
    return _AtLine("invalid_field", f"{field} is not the voter's: ", f" has {value}")
