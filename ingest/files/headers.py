"""The fields of rolls and ballot files, and the other columns that must not pass unnoticed."""

import re
from collections.abc import Sequence

from ballotbox.election.us import state_code
from tallyroom_kit.columns import squashed
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.sheets import Sheet

PLACE_FIELDS = ("state", "city", "zip")
ROLL_FIELDS = ("voter_id", *PLACE_FIELDS)
BALLOT_FIELDS = ("voter_id", "candidate", *PLACE_FIELDS)
_CHANGES_A_ROW = re.compile(
    r"(?:vote|voter|voting|ballot|candidate|choice|election|total|num|numberof)?"
    r"(?:contest|office|race|question|rank|ranking|preference|count|votes|ballots|weight|weighting)s?"
    r"(?:id|name|title|no|num|number|code|order|sought|desc|description|[0-9]+)?"
    r"|(?:candidate|choice)[2-9]|(?:2nd|second)(?:candidate|choice)"
)
_PART_OF_AN_ADDRESS = re.compile(
    r"(?<![ia])city|town|municipal|locality|zip|post(?:al)?code|province|street|^(?:res|home|mail)?st$"
    r"|^(?!estate|realestate).*state(?!ment|.*id$)|^(?!.*(?:email|^ip|web|wallet)).*addr"
)
_ROWS_SAMPLED = 50


def fields(always: Sequence[str], address_needed: bool) -> tuple[Sequence[str], Sequence[str]]:
    """The required and the optional ones."""
    return ((*always, *PLACE_FIELDS), ()) if address_needed else (always, PLACE_FIELDS)


def refuse_other_kinds_of_row(sheet: Sheet) -> None:
    """Each row is taken as one voter's whole ballot, which it is not beside a contest, rank or weight."""
    if titles := [t for t in sheet.other_columns().values() if _CHANGES_A_ROW.fullmatch(squashed(t))]:
        raise TallyroomError(
            f"{sheet.name} has {_listed(titles)}, so a row may not be one whole ballot, and nothing was "
            f"stored. If every row is one vote in this contest, give {_ignoring(titles)}"
        )


def refuse_unread_address(sheet: Sheet) -> None:
    """Addresses under other headers would put every voter in the default place."""
    if not (missing := [field for field in PLACE_FIELDS if field not in sheet.positions]):
        return
    sample = [cells for _, cells in sheet.first_rows(_ROWS_SAMPLED)]
    titles = [
        title
        for at, title in sheet.other_columns().items()
        if _PART_OF_AN_ADDRESS.search(squashed(title))
        or _are_states([cells[at] for cells in sample if at < len(cells) and cells[at].strip()])
    ]
    if titles:
        raise TallyroomError(
            f"{sheet.name} has no column for {', '.join(missing)}, but {_listed(titles)} may hold addresses: "
            f"name each as in --column {missing[0]}=HEADER or, to leave them unread, give {_ignoring(titles)}"
        )


def _are_states(cells: list[str]) -> bool:
    try:
        return bool([state_code(cell) for cell in cells])
    except Invalid:
        return False


def _listed(titles: list[str]) -> str:
    return f"the column{'s' * (len(titles) > 1)} {', '.join(map(repr, titles))}"


def _ignoring(titles: list[str]) -> str:
    return " ".join(f"--ignore {title!r}" for title in titles)
