"""Finds the rows of published results that would count votes twice, or mix two contests."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from tallyroom_kit.columns import squashed
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.sheets import Sheet
from tallyroom_kit.text import name_key

StateCityCandidate = tuple[str, str, str]
_TOTAL = re.compile(r"\b(?:sub)?totals?\b|^(?:statewide|all|all (?:towns|cities|precincts|counties)|sum)$")
_NO_CANDIDATE = re.compile(
    r"(?:times)?(?:blanks?|(?:over|under)(?:vote[sd]?)?|spoile[dt]|void(?:ed|s)?|invalid|rejected|exhausted"
    r"|nopreference|ballots|votescast|registered(?:voters)?|eligiblevoters|turnout|and)+"
    r"(?:votes?|ballots?)?(?:cast|counted)?"
)
_NAMES_A_CONTEST = re.compile(r"(?:contest|office|race|election|year|round|rank)(?:id|name|title|date|type)?")
_EQUAL_SUMS_MIN = 2  # One figure can equal the sum of the others by chance.
_SUM_VOTES_MIN = 100  # So can small ones.


def is_no_candidate(name: str) -> bool:
    """Such as `Total Votes Cast`, `Blanks` and `OVERVOTES`."""
    if "write" in name.lower():  # `Write-in totals` are votes.
        return False
    return bool(_TOTAL.search(name_key(name)) or _NO_CANDIDATE.fullmatch(squashed(name)))


class OneContest:
    """Looks at the columns that are not read, since they can say that a row is not like the others."""

    def __init__(self, sheet: Sheet) -> None:
        self._others = sheet.other_columns()
        self._contests = {
            at: "" for at, title in self._others.items() if _NAMES_A_CONTEST.fullmatch(squashed(title))
        }
        self._totals: dict[StateCityCandidate, list[int]] = {}

    def check(self, cell: StateCityCandidate, cells: list[str]) -> None:
        if _TOTAL.search(name_key(cell[1])):
            raise Invalid("invalid_field", f"{cell[1]!r} is a total and not a town: remove its rows")
        for at, first in self._contests.items():
            if (value := name_key(cells[at])) and first and value != first:
                raise Invalid(
                    "invalid_field",
                    f"the column {self._others[at]!r} has both {first!r} and {value!r}: keep the rows of one "
                    "contest, or give --ignore for that column",
                )
            self._contests[at] = first or value
        # A total is fine where it is all that the file has for a town and candidate.
        totals = [at for at in self._others if _TOTAL.search(name_key(cells[at]))]
        if differing := set(totals) ^ set(self._totals.setdefault(cell, totals)):
            title = self._others[min(differing)]
            raise Invalid("invalid_field", f"the column {title!r} has totals beside their parts: remove them")


def refuse_unnamed_totals(name: str, published: Iterable[tuple[StateCityCandidate, int]]) -> None:
    """A total can go by any name, such as its state's. Its figures give it away."""
    towns: defaultdict[str, defaultdict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    candidates: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (state, city, candidate), votes in published:
        towns[state][city][candidate] = candidates[candidate][f"{state} {city}"] = votes
    for parts in (*towns.values(), candidates):
        whole: Counter[str] = Counter()
        for figures in parts.values():
            whole.update(figures)
        largest = max(parts, key=lambda part: parts[part].total())
        figures = +parts[largest]
        is_telling = len(parts) > 2 and len(figures) >= _EQUAL_SUMS_MIN and figures.total() >= _SUM_VOTES_MIN
        if is_telling and figures + figures == +whole:
            raise TallyroomError(f"{name}: {largest!r} has the sums of the other rows: remove that total")
