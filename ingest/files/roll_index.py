"""Who is on a roll and where they live, for checking a file of ballots against it."""

from collections.abc import Iterator

from ballotbox.api.messages import Vote
from ballotbox.election.definition import Definition
from ballotbox.election.ids import look_alike
from ballotbox.election.places import US_PLACES
from ballotbox.election.towns import town_key
from ballotbox.election.us import state_code, zip_code
from ingest.files.cells import refuse_lost_id, respelled_number, zip_from_cell
from ingest.files.headers import PLACE_FIELDS, ROLL_FIELDS, refuse_unread_address
from ingest.files.issued import is_number, is_padded
from ingest.files.scratch import as_json, scratch_database
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.sheets import Sheet

_Address = tuple[str, str, str]  # As the roll has it, so any part may be empty or wrong.


class RollIndex:
    def __init__(self, sheet: Sheet, definition: Definition) -> None:
        if definition.default_place:
            refuse_unread_address(sheet)
        self.header = sheet.header
        self.has_places = all(field in sheet.positions for field in PLACE_FIELDS)
        self.has_padded_ids = False
        self._database = scratch_database()
        self._database.execute("CREATE TABLE roll (id TEXT, line INTEGER, state TEXT, city TEXT, zip TEXT)")
        self._database.executemany("INSERT INTO roll VALUES (?, ?, ?, ?, ?)", self._rows(sheet, definition))
        self._database.execute("CREATE INDEX by_id ON roll (id)")

    def _rows(self, sheet: Sheet, definition: Definition) -> Iterator[tuple[str, int, str, str, str]]:
        read = sheet.reader(*ROLL_FIELDS)
        for line, cells in sheet.rows():
            try:
                spelled_id, state, city, zip_cell = read(cells)
                refuse_lost_id(spelled_id)
                voter_id = definition.voter_id(spelled_id)
            except Invalid as error:
                raise TallyroomError(f"{sheet.name}, line {line}: {error}") from None
            self.has_padded_ids = self.has_padded_ids or is_padded(voter_id)
            yield voter_id, line, state, city, zip_cell

    def place(self, votes: list[Vote], voter_ids: list[str]) -> dict[int, Invalid]:
        """Gives each vote its voter's address. Returns, by position, why the roll does not allow a vote."""
        query = "SELECT * FROM roll WHERE id IN (SELECT value FROM json_each(?))"
        entries: dict[str, dict[_Address, int]] = {}
        for voter_id, line, state, city, zip_cell in self._database.execute(query, [as_json(voter_ids)]):
            entries.setdefault(voter_id, {})[state, city, zip_cell] = line
        errors = {}
        for position, (vote, voter_id) in enumerate(zip(votes, voter_ids, strict=True)):
            try:
                if not (addresses := entries.get(voter_id)):
                    raise self._stranger(vote.voter_id)
                if len(addresses) > 1:
                    lines = " and ".join(map(str, sorted(addresses.values())[:2]))
                    raise Invalid(
                        "invalid_field", f"the roll has two places for this voter, on lines {lines}"
                    )
                [(address, line)] = addresses.items()
                if address != (vote.region, vote.locality, vote.zip):
                    _move(vote, address, line)
            except Invalid as error:
                errors[position] = error.with_traceback(None)
        return errors

    def _stranger(self, spelled_id: str) -> Invalid:
        cause = odd.cause if (odd := look_alike(spelled_id)) else respelled_number(spelled_id)
        if self.has_padded_ids and is_number(spelled_id) and not is_padded(spelled_id):
            cause = "it may have lost its leading zeros"
        return Invalid("not_on_roll", "voter_id is not on the roll" + (f": {cause}" if cause else ""))


def _move(vote: Vote, address: _Address, line: int) -> None:
    """As with a token, whatever the ballot says of its place must agree with the roll."""
    state, city, zip_cell = address
    try:
        state, city = state and state_code(state), city and US_PLACES.locality(city)
        zip_text = zip_cell and zip_code(zip_from_cell(zip_cell, state or vote.region))
    except Invalid as error:
        raise Invalid(error.status, f"on line {line} of the roll, {error}") from None
    if state and vote.region and state_code(vote.region) != state:
        raise _contradiction("state", state, line)
    if city and vote.locality and town_key(US_PLACES.locality(vote.locality)) != town_key(city):
        raise _contradiction("city", city, line)
    if zip_text and vote.zip and zip_code(zip_from_cell(vote.zip, state)) != zip_text:
        raise _contradiction("zip", zip_text, line)
    vote.region, vote.locality, vote.zip = state or vote.region, city or vote.locality, zip_text or vote.zip


def _contradiction(field: str, value: str, line: int) -> Invalid:
    return Invalid("invalid_field", f"{field} is not the voter's: line {line} of the roll has {value}")
