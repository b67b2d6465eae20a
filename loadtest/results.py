"""Published results: reading them, and writing an election file that fits them."""

import json
import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from ballotbox.election.places import US_PLACES
from ballotbox.election.us import state_code
from loadtest.geography import made_up_towns, town_weights
from loadtest.totals import OneContest, is_no_candidate, refuse_unnamed_totals
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.sheets import Source
from tallyroom_kit.text import clean_text, name_key

RESULT_FIELDS = ("state", "city", "candidate", "votes")
_TOWNS_PER_STATE = 40
_WHOLE_NUMBER = re.compile(
    r"([0-9]{1,12})(?:[.,]0{1,2})?|([0-9]{1,3}(?:[,' \u00a0\u202f][0-9]{3}){1,3})(?:\.00?)?"
)


class Cell(NamedTuple):
    state: str
    city: str
    candidate: str


Results = Counter[Cell]


def _whole_number(text: str) -> int:
    if not (match := _WHOLE_NUMBER.fullmatch(text)):
        raise Invalid("invalid_field", f"votes must be a whole number such as 1234 or 1,234, not {text!r}")
    return int(re.sub("[^0-9]", "", match[1] or match[2]))


class Published(NamedTuple):
    results: Results
    notes: list[str]  # Where the results are not simply the file's rows.


def read_results(source: Source, scale: float) -> Published:
    """Rows for one town and candidate add up, as precincts do. A file without towns gets made-up ones."""
    published: Results = Counter()
    left_out: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    with source.sheet(["state", "candidate", "votes"], ["city"]) as sheet:
        source.columns.require_named(sheet.header)
        read, one_contest = sheet.reader(*RESULT_FIELDS), OneContest(sheet)
        for line, cells in sheet.rows():
            try:
                state, city, candidate, votes = read(cells)
                state, candidate = state_code(state), clean_text("candidate", candidate)
                if is_no_candidate(candidate):
                    left_out[candidate] += 1
                    continue
                city = US_PLACES.locality(city) if "city" in sheet.positions else ""
                city = spellings.setdefault(f"{state}#{name_key(city)}", city)
                cell = Cell(state, city, spellings.setdefault(name_key(candidate), candidate))
                one_contest.check(cell, cells)
                published[cell] += _whole_number(votes)
            except Invalid as error:
                raise TallyroomError(f"{sheet.name}, line {line}: {error}") from None
    if not published:
        raise TallyroomError(f"{sheet.name} has no results under its header")
    refuse_unnamed_totals(sheet.name, published.items())
    results: Results = Counter()
    for cell, count in published.items():
        results.update({cell: round(count * scale)} if cell.city else _over_towns(cell, round(count * scale)))
    notes = [f"Rows left out, since {name!r} is no candidate: {rows:,}." for name, rows in left_out.items()]
    if "city" not in sheet.positions:
        notes.append(
            f"{sheet.name} has no city column, so each state gets {_TOWNS_PER_STATE} made-up towns. "
            "If it has one under another name, give --column city=HEADER."
        )
    return Published(results, notes)


def _over_towns(cell: Cell, votes: int) -> dict[Cell, int]:
    shares = [int(votes * weight) for weight in town_weights(_TOWNS_PER_STATE)]
    shares[0] += votes - sum(shares)
    towns = made_up_towns(cell.state, _TOWNS_PER_STATE)
    return {cell._replace(city=town): share for town, share in zip(towns, shares, strict=True)}


def election_file(name: str, candidates: dict[str, str], electors: dict[str, int]) -> str:
    """`candidates` maps each name to its party, if any."""
    lines = [f"name = {_quoted(name)}", 'results = "live"']
    taken = {name_key(candidate) for candidate in candidates}
    for number, (candidate, party) in enumerate(candidates.items(), 1):
        letters = unicodedata.normalize("NFKD", candidate).encode("ascii", "ignore").decode().lower()
        slug = "-".join(re.findall("[a-z0-9]+", letters))[:27].rstrip("-") or "candidate"
        if slug in taken and slug != name_key(candidate):
            slug = f"{slug}-{number}"
        taken.add(slug)
        lines += ["", "[[candidates]]", f'id = "{slug}"', f"name = {_quoted(candidate)}"]
        lines += [f"party = {_quoted(party)}"] if party else []
    if electors:
        lines += ["", "[electors]", *(f"{state} = {number}" for state, number in sorted(electors.items()))]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
