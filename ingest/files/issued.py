"""What the store knows about the ids that are in use, though it holds none of them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ballotbox.engines.table import Kind
from ballotbox.records.adminlog import read_acts, record_act
from ballotbox.records.voters import first_voter_keys
from ballotbox.secret import Keyring
from ballotbox.store import Store

_ACT = "tokens"
_CHECKED = ", ids checked"
_PADDED = re.compile(r"leading zeros to ([0-9]+) digits")


class IssuedIds(NamedTuple):
    unchecked: bool = False  # A release that took look-alike ids has made tokens.
    padded_digits: int = 0  # The length of the longest id with leading zeros on any roll.


def is_number(voter_id: str) -> bool:
    return voter_id.isdigit() and voter_id.isascii()


def is_padded(voter_id: str) -> bool:
    return voter_id.startswith("0") and len(voter_id) > 1 and is_number(voter_id)


def numbers_among(voter_ids: list[str]) -> list[str]:
    return list(filter(str.isascii, filter(str.isdigit, voter_ids)))


def padded_digits(numbers: list[str]) -> int:
    """The length of the longest with leading zeros, or 0."""
    if min(numbers, default="1") >= "1":
        return 0
    return max([len(number) for number in numbers if number < "1" and number != "0"], default=0)


async def record_tokens(store: Store, voters: int, digits: int) -> None:
    zeros = f", with leading zeros to {digits} digits" if digits else ""
    await record_act(store, _ACT, f"a roll of {voters} voters{_CHECKED}{zeros}")


async def read_issued_ids(store: Store) -> IssuedIds:
    details = [act.detail for act in await read_acts(store) if act.act == _ACT]
    lengths = [int(match[1]) for match in map(_PADDED.search, details) if match]
    return IssuedIds(any(_CHECKED not in detail for detail in details), max(lengths, default=0))


async def who_voted(store: Store, keyring: Keyring, voter_ids: Iterable[str]) -> set[str]:
    ids = list(set(voter_ids))
    keys = first_voter_keys(keyring.pseudonyms(keyring.receipts(ids)))
    found = await store.get(keys, Kind.VOTER)
    return {voter_id for voter_id, key in zip(ids, keys, strict=True) if key in found} if found else set()
