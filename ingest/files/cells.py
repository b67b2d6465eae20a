"""What spreadsheets do to voter ids and ZIP codes."""

import re

from ballotbox.election.us import state_code
from tallyroom_kit.blocks import Block
from tallyroom_kit.errors import Invalid

_ZIP_AS_NUMBER = re.compile(r"([0-9]{3,5}|[0-9]{7,9})(?:[.,]0+)?|([0-9]{3,4})(-[0-9]{4})")
# How the ZIPs start in each state that has any with a leading zero. New York has three.
_ZIPS_WITH_ZEROS = {
    **dict.fromkeys(["CT", "MA", "ME", "NH", "NJ", "RI", "VT", "AE"], tuple(f"0{n}" for n in range(1, 10))),
    **dict.fromkeys(["PR", "VI"], ("006", "007", "008", "009")),
    "NY": ("00501", "00544", "06390"),
}
_ROUNDED_NUMBER = re.compile(r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+")
_NO_VALUE = frozenset(["NULL", "null", "NaN", "N/A", "n/a", "<NA>", "\\N"])
_RESPELLED_NUMBER = re.compile(
    r"[0-9]{1,20}[.,]0{1,9}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,6}(?:\.0{1,9})?|[0-9]{4}-[0-9-]{5} 00:00:00"
)
_STARTS_AS_RESPELLED = re.compile(r"\n(?:[0-9]+[.,]|[0-9-]+ )")


def zip_from_cell(cell: str, state: str) -> str:
    """Puts back the leading zeros that a spreadsheet drops, where the state has such ZIPs."""
    if (len(cell) == 5 and cell.isdigit()) or not state or not (match := _ZIP_AS_NUMBER.fullmatch(cell)):
        return cell
    digits, plus_four = match[1] or match[2], match[3] or ""
    padded = digits.zfill(5 if len(digits) <= 5 else 9)
    if padded != digits:
        code = state_code(state)
        if digits.startswith("0") or not padded.startswith(_ZIPS_WITH_ZEROS.get(code, ())):
            detail = f"zip {cell} is too short, and {code} has no ZIP {padded[:5]}: is it cut off?"
            raise Invalid("invalid_field", detail)
    return padded + plus_four


def refuse_lost_id(cell: str) -> None:
    """For a cell from which nobody can tell the id any more."""
    if "+" in cell and _ROUNDED_NUMBER.fullmatch(cell):
        raise Invalid("invalid_field", "voter_id was rounded by a spreadsheet: save that column as text")
    if cell in _NO_VALUE:
        raise Invalid("invalid_field", f"voter_id is missing: the cell holds {cell}")


def respelled_number(cell: str) -> str:
    """What is wrong with an id such as `1001.0` or `1,001`. Empty for any other."""
    if _RESPELLED_NUMBER.fullmatch(cell):
        return "voter_id was written by a spreadsheet as a decimal, a grouped number or a date, not as text"
    return ""


def read_ids(block: Block, position: int) -> list[str]:
    """The voter ids as they are spelled."""
    ids = block.values(position)
    if "+" in "".join(ids) or not _NO_VALUE.isdisjoint(ids):
        block.each(refuse_lost_id, ids, None)
    return ids


def may_be_respelled(ids: list[str]) -> bool:
    """False if `respelled_number` has nothing against any of these, which is quicker to see for them all."""
    text = "\n" + "\n".join(ids)
    return ("." in text or "," in text or ":" in text) and bool(_STARTS_AS_RESPELLED.search(text))


def districts_from_cell(cell: str) -> list[str] | None:
    return [name for part in cell.split(";") if (name := part.strip())] or None
