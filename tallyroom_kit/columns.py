"""Which column of a file holds which field, by its usual titles or as the operator says."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.text import name_key

_OTHER_NAMES = {"zipcode": "zip", "postalcode": "zip", "postcode": "zip", "town": "city"}
# pandas saves an empty title as `Unnamed: 7` and a repeated one as `Title.1`. An Excel table has `Column7`.
_NO_TITLE = re.compile(r"(?:unnamed: [0-9]+|column[0-9]+)?")
_REPEAT_NUMBER = re.compile(r"\.[0-9]+$")
_NAMES_LISTED_MAX = 20


def _letters(title: str) -> str:
    return re.sub("[^a-z0-9]", "", title.lower())


def squashed(title: str) -> str:
    """Equal for `Voter ID`, `voter_id` and `VOTERID`."""
    return _OTHER_NAMES.get(name := _letters(title), name)


def title_key(title: str) -> str:
    return name_key(title.replace("\ufeff", "").replace("_", " "))


class Series(NamedTuple):
    """A list of values, which goes on in columns with the same title or with none."""

    name: str
    other_titles: Sequence[str]
    usual_length: int


class Columns:
    """The `--column` and `--ignore` options of one command, which hold for each file that it reads."""

    def __init__(
        self,
        fields: Sequence[str] = (),
        named: Iterable[tuple[str, str]] = (),
        ignored: Iterable[str] = (),
        series: Sequence[Series] = (),
        sharing: Sequence[str] = (),
        us_addresses: bool = True,
    ) -> None:
        """The fields in `sharing` may be given a column that another field has too.

        Only with `us_addresses` is a `Town` a city, and a `Postcode` a ZIP.
        """
        self.series = {one.name: one for one in series}
        self._squash = squashed if us_addresses else _letters
        self._named: defaultdict[str, list[str]] = defaultdict(list)
        self._named_series: defaultdict[str, list[str]] = defaultdict(list)
        self._ignored = set(map(title_key, ignored))
        self._taken: dict[str, str] = {}  # By title, the field or series that the operator gave it to.
        self._series_by_title: dict[str, list[str]] = {}
        for one in series:
            for key in set(map(title_key, one.other_titles)):
                self._series_by_title.setdefault(key, []).append(one.name)
        self._series_by_title |= {title_key(name): [name] for name in self.series}
        known = {self._squash(field): field for field in fields}
        for spelled, title in named:
            owners, field = (
                self._series_by_title.get(title_key(spelled), []),
                known.get(self._squash(spelled)),
            )
            if len(owners) == 1 and spelled not in fields:
                self._named_series[owner := owners[0]].append(title)
            elif field:
                self._named[owner := field].append(title)
            else:
                names = [*fields, *self.series]
                listed = ", ".join(names[:_NAMES_LISTED_MAX]) + ", ..." * (len(names) > _NAMES_LISTED_MAX)
                raise TallyroomError(f"--column {spelled}={title}: the fields are {listed}")
            if owner not in sharing and self._taken.setdefault(title_key(title), owner) != owner:
                raise TallyroomError(f"--column gives the column {title!r} to two fields")
            if title_key(title) in self._ignored:
                raise TallyroomError(f"the column {title!r} is given to both --column and --ignore")

    def titles(self, field: str) -> list[str]:
        """Those that the operator gave it."""
        return self._named.get(field, [])

    def series_titles(self, name: str) -> list[str]:
        return self._named_series.get(name, [])

    def is_ignored(self, title: str) -> bool:
        return title_key(title) in self._ignored

    def find(self, header: Sequence[str], fields: Iterable[str]) -> dict[str, list[int]]:
        """Every position of each field that has any. A title from the operator comes before the usual one."""
        keys = list(map(title_key, header))
        usual: defaultdict[str, list[int]] = defaultdict(list)
        for position, key in enumerate(keys):
            if key not in self._taken and key not in self._ignored:
                usual[self._squash(key)].append(position)
        found = {}
        for field in fields:
            told = set(map(title_key, self.titles(field)))
            if positions := [at for at, key in enumerate(keys) if key in told] or usual[self._squash(field)]:
                found[field] = positions
        return found

    def find_series(self, header: Sequence[str], of_fields: Iterable[int]) -> dict[str, list[int]]:
        """The positions of each series that has any, in the order of its values."""
        runs: dict[str, list[int]] = {}  # By title: its columns, and those without a title that follow them.
        run: list[int] = []
        of_fields = set(of_fields)
        for position, key in enumerate(map(title_key, header)):
            is_known = key in self._taken or key in self._series_by_title
            if key in self._ignored or (position in of_fields and key not in self._taken):
                run = []
            elif is_known or not _NO_TITLE.fullmatch(key):
                first = _REPEAT_NUMBER.sub("", key)
                run = runs.setdefault(first if first in runs and not is_known else key, [])
            run.append(position)
        found: dict[str, list[int]] = {}
        for name, titles in self._named_series.items():
            found[name] = [at for key in dict.fromkeys(map(title_key, titles)) for at in runs.get(key, [])]
        for key, positions in runs.items():
            names = [name for name in self._series_by_title.get(key, []) if name not in self._named_series]
            if names and key not in self._taken:
                if len(names) > 1:
                    raise TallyroomError(
                        f"the column {header[positions[0]]!r} could be {names[0]} or {names[1]}: "
                        "head each column with the id"
                    )
                found[names[0]] = sorted(found.get(names[0], []) + positions)
        return {name: positions for name, positions in found.items() if positions}

    def require_named(self, *headers: Sequence[str]) -> None:
        """A mistyped title must not leave its field empty, or to another column."""
        present = {title_key(title) for header in headers for title in header}
        for field, titles in (*self._named.items(), *self._named_series.items()):
            for title in titles:
                if title_key(title) not in present:
                    raise TallyroomError(f"--column {field}={title}: no column has that header")
