"""The fields of rolls and ballot files, and the other columns that must not pass unnoticed."""

import re
from collections.abc import Callable, Iterable, Sequence

from ballotbox.election.contests import kind_of
from ballotbox.election.definition import Definition
from ballotbox.election.places import Places
from ingest.files.cells import districts_from_cell
from tallyroom_kit.columns import Columns, Series, squashed, title_key
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.sheets import Sheet

DISTRICTS = "districts"
_CHANGES_A_ROW = re.compile(
    r"(?:vote|voter|voting|ballot|candidate|choice|election|total|num|numberof)?"
    r"(?:contest|office|race|question|rank|ranking|preference|count|votes|ballots|weight|weighting)s?"
    r"(?:id|name|title|no|num|number|code|order|sought|desc|description|[0-9]+)?"
    r"|(?:candidate|choice)[2-9]|(?:2nd|second|3rd|third|[4-9]th)(?:candidate|choice)"
)
_PART_OF_AN_ADDRESS = re.compile(
    r"(?<![ia])city|town|municipal|locality|zip|post(?:al)?code|province|street|^(?:res|home|mail)?st$"
    r"|^(?!estate|realestate).*state(?!ment|.*id$)|^(?!.*(?:email|^ip|web|wallet)).*addr"
)
_ROWS_SAMPLED = 50
_NUMBERED = re.compile(r"(.+?)\W*(?:(?:rank|choice|seat|mark|vote)\W*)?[0-9]+\W*")


def roll_columns(definition: Definition, named: Iterable[tuple[str, str]], ignored: Iterable[str]) -> Columns:
    return Columns(
        ["voter_id", *definition.places.fields, DISTRICTS],
        named,
        ignored,
        sharing=[DISTRICTS],
        us_addresses=definition.places.is_us,
    )


def takes_one_mark(definition: Definition) -> bool:
    """Then the field `candidate` can be a whole ballot."""
    contest = definition.only_contest
    return contest is not None and kind_of(contest).slots(contest) == 1


def ballot_columns(
    definition: Definition, named: Iterable[tuple[str, str]], ignored: Iterable[str]
) -> Columns:
    fields = ["voter_id", *["candidate"] * takes_one_mark(definition), *definition.places.fields, DISTRICTS]
    fields += ["request_id"] * (definition.votes_per_voter > 1)
    also = ["candidate"] if definition.only_contest and not takes_one_mark(definition) else []
    series = [Series(c.id, [c.name, *also], c.ranks or c.seats) for c in definition.contests]
    return Columns(fields, named, ignored, series, sharing=[DISTRICTS], us_addresses=definition.places.is_us)


def with_places(places: Places, always: Sequence[str], address_needed: bool) -> tuple[list[str], list[str]]:
    """The required fields and the optional ones."""
    if address_needed:
        return [*always, *places.fields], [DISTRICTS]
    return [*always], [*places.fields, DISTRICTS]


def refuse_other_kinds_of_row(sheet: Sheet) -> None:
    """Each row is taken as one voter's whole ballot, which it is not beside a contest, rank or weight."""
    if titles := [t for t in sheet.other_columns().values() if _CHANGES_A_ROW.fullmatch(squashed(t))]:
        raise TallyroomError(
            f"{sheet.name} has {_listed(titles)}, so a row may not be one whole ballot, and nothing was "
            f"stored. If every row is one ballot, give {_ignoring(titles)}"
        )


def refuse_unread_marks(sheet: Sheet, definition: Definition) -> None:
    """A column such as `Council 2` would otherwise lose every ballot's second mark."""
    contests = {
        title_key(title): contest.id
        for contest in definition.contests
        if contest.id in sheet.series and (contest.ranks or contest.seats) > len(sheet.series[contest.id])
        for title in (contest.id, contest.name)
    }
    for title in sheet.other_columns().values():
        if (match := _NUMBERED.fullmatch(title_key(title))) and (contest := contests.get(match[1])):
            raise TallyroomError(
                f"{sheet.name} has {_listed([title])}, which may hold more marks of {contest}: name each of "
                f"its columns in order, as in --column {contest}=HEADER, or give {_ignoring([title])}"
            )


def refuse_unread_address(sheet: Sheet, places: Places) -> None:
    """Addresses under other headers would put every voter in the default place."""
    if not (missing := [field for field in places.fields if field not in sheet.positions]):
        return

    def is_region(cell: str) -> bool:
        try:
            return bool(places.region(cell))
        except Invalid:
            return False

    def names_a_part(title: str) -> bool:
        if places.is_us:
            return bool(_PART_OF_AN_ADDRESS.search(squashed(title)))
        return any(title_key(field) in title_key(title) for field in missing)

    of_regions = _titles_of_columns(sheet, lambda cells: all(map(is_region, cells)))
    if titles := [
        title for title in sheet.other_columns().values() if names_a_part(title) or title in of_regions
    ]:
        raise TallyroomError(
            f"{sheet.name} has no column for {', '.join(missing)}, but {_listed(titles)} may hold addresses: "
            f"name each as in --column {missing[0]}=HEADER or, to leave them unread, give {_ignoring(titles)}"
        )


def refuse_unread_districts(sheet: Sheet, definition: Definition) -> None:
    """Districts under another header would take their contests off every ballot."""
    if DISTRICTS in sheet.positions or not (layout := definition.layout).districts:
        return

    def are_districts(cells: list[str]) -> bool:
        names = {name for cell in cells for name in districts_from_cell(cell) or ()}
        # Row numbers and the like also hold some of the names, where districts are called 1 and 2.
        return 2 * sum(map(layout.knows_district, names)) > len(names)

    titles = _titles_of_columns(sheet, are_districts)
    titles += [t for t in sheet.other_columns().values() if squashed(t) == "district" and t not in titles]
    if titles:
        raise TallyroomError(
            f"{sheet.name} has no column for districts, but {_listed(titles)} may hold them: "
            f"give --column {'districts=' + titles[0]!r} or, to leave them unread, {_ignoring(titles)}"
        )


def _titles_of_columns(sheet: Sheet, wanted: Callable[[list[str]], bool]) -> list[str]:
    """Of the unread ones, judged by their first cells that are not empty."""
    sample, titles = [cells for _, cells in sheet.first_rows(_ROWS_SAMPLED)], []
    for at, title in sheet.other_columns().items():
        if (filled := [cells[at] for cells in sample if at < len(cells) and cells[at].strip()]) and wanted(
            filled
        ):
            titles.append(title)
    return titles


def _listed(titles: list[str]) -> str:
    return f"the column{'s' * (len(titles) > 1)} {', '.join(map(repr, titles))}"


def _ignoring(titles: list[str]) -> str:
    return " ".join(f"--ignore {title!r}" for title in titles)
