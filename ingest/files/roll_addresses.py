"""A roll's rows as they are, for an audit.

Unlike `tokens`, it takes a roll that gives only a part of each place.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ballotbox.election.definition import Definition
from ballotbox.election.layout import Districts
from ingest.files.cells import districts_from_cell, zip_from_cell
from ingest.files.headers import DISTRICTS, refuse_unread_address, refuse_unread_districts
from ingest.files.roll_rows import ROWS_AT_ONCE, Address, address_parts, read_roll_rows
from tallyroom_kit.blocks import Remembered
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.sheets import Sheet


class KnownAddress(NamedTuple):
    """None is a part that the roll does not give."""

    region: str | None = None
    locality: str | None = None
    zip: str | None = None
    districts: Districts | None = None


def missing_fields(sheet: Sheet, definition: Definition) -> list[str]:
    fields = [*definition.places.fields, *[DISTRICTS] * bool(definition.layout.districts)]
    return [field for field in fields if field not in sheet.positions]


def read_addresses(
    sheet: Sheet, definition: Definition
) -> Iterator[tuple[list[str], list[int], list[KnownAddress]]]:
    """Voter ids, lines and addresses, some rows at a time."""
    places, layout = definition.places, definition.layout
    refuse_unread_address(sheet, places)
    refuse_unread_districts(sheet, definition)

    def known(address: Address) -> KnownAddress:
        region, locality, zip_cell, districts_cell = address_parts(address)
        region = region and places.region(region)
        zip_code = places.zips([zip_from_cell(zip_cell, region)])[0] if zip_cell else None
        names = districts_from_cell(districts_cell) or []
        # Without a region of its own, a row is taken to be in that of its elector district.
        home = region or next(filter(None, map(layout.region_of, names)), "")
        districts = layout.voter_districts(home, names) if DISTRICTS in sheet.positions else None
        return KnownAddress(
            region or None, places.locality(locality) if locality else None, zip_code, districts
        )

    remembered = Remembered(known)
    for block in sheet.blocks(ROWS_AT_ONCE):
        rows = read_roll_rows(sheet, block, definition)
        addresses = block.each(remembered.__getitem__, rows.addresses, KnownAddress())
        if block.errors:
            position = min(block.errors)
            raise TallyroomError(f"{sheet.name}, line {block.rows[position][0]}: {block.errors[position]}")
        yield rows.voter_ids, [row[0] for row in block.rows], addresses
