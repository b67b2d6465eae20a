"""The columns of a roll, for making tokens and for checking ballots against it."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ballotbox.election.definition import Definition
from ingest.files.cells import read_ids
from ingest.files.headers import DISTRICTS
from ingest.pipeline.checker import sift
from tallyroom_kit.blocks import Block
from tallyroom_kit.errors import Invalid
from tallyroom_kit.sheets import Sheet

ROWS_AT_ONCE = 2000
# Region, locality, ZIP and districts as typed, joined by NUL: one text is quicker to look up than four.
Address = str


def address_parts(address: Address) -> list[str]:
    """Any of the four may be empty or wrong."""
    if len(parts := address.split("\0")) != 4:
        raise Invalid("invalid_field", "the place or the districts contain a control character")
    return parts


class RollRows(NamedTuple):
    spelled_ids: list[str]
    voter_ids: list[str]  # Empty where the row has an error.
    addresses: list[Address]


def read_roll_rows(sheet: Sheet, block: Block, definition: Definition) -> RollRows:
    spelled = read_ids(block, sheet.positions["voter_id"])
    runs, errors = sift(definition.standard_ids, spelled)
    voter_ids = list(itertools.chain.from_iterable(runs))
    for position in sorted(errors):
        block.errors.setdefault(position, errors[position])
        voter_ids.insert(position, "")
    fields = (*definition.places.levels, DISTRICTS)
    regions, localities, zips, districts = (
        block.values(sheet.positions.get(field or "")) for field in fields
    )
    return RollRows(
        spelled, voter_ids, list(map("\0".join, zip(regions, localities, zips, districts, strict=True)))
    )


def hashes(texts: list[str]) -> NDArray[np.int64]:
    """Python's own, which is SipHash of 64 bits. They hold only within this process."""
    return np.fromiter(map(hash, texts), np.int64, len(texts))
