"""Which column of a file holds which field, by its usual titles or as the operator says."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.text import name_key

_OTHER_NAMES = {"zipcode": "zip", "postalcode": "zip", "postcode": "zip", "town": "city"}


def squashed(title: str) -> str:
    """Equal for `Voter ID`, `voter_id` and `VOTERID`."""
    name = re.sub("[^a-z0-9]", "", title.lower())
    return _OTHER_NAMES.get(name, name)


def _title_key(title: str) -> str:
    return name_key(title.replace("\ufeff", "").replace("_", " "))


class Columns:
    """The `--column` and `--ignore` options of one command, which hold for each file that it reads."""

    def __init__(
        self, fields: Sequence[str] = (), named: Iterable[tuple[str, str]] = (), ignored: Iterable[str] = ()
    ) -> None:
        self._named: defaultdict[str, list[str]] = defaultdict(list)
        self._ignored = set(map(_title_key, ignored))
        self._owners: dict[str, str] = {}
        known = {squashed(field): field for field in fields}
        for spelled, title in named:
            if not (field := known.get(squashed(spelled))):
                raise TallyroomError(f"--column {spelled}={title}: the fields are {', '.join(fields)}")
            if self._owners.setdefault(_title_key(title), field) != field:
                raise TallyroomError(f"--column gives the column {title!r} to two fields")
            if _title_key(title) in self._ignored:
                raise TallyroomError(f"the column {title!r} is given to both --column and --ignore")
            self._named[field].append(title)

    def titles(self, field: str) -> list[str]:
        """Those that the operator gave it."""
        return self._named.get(field, [])

    def is_ignored(self, title: str) -> bool:
        return _title_key(title) in self._ignored

    def find(self, header: Sequence[str], fields: Iterable[str]) -> dict[str, list[int]]:
        """Every position of each field that has any. A title from the operator comes before the usual one."""
        told: defaultdict[str, list[int]] = defaultdict(list)
        usual: defaultdict[str, list[int]] = defaultdict(list)
        for position, title in enumerate(header):
            if field := self._owners.get(_title_key(title)):
                told[field].append(position)
            elif not self.is_ignored(title):
                usual[squashed(title)].append(position)
        return {field: found for field in fields if (found := told[field] or usual[squashed(field)])}

    def require_named(self, *headers: Sequence[str]) -> None:
        """A mistyped title must not leave its field empty, or to another column."""
        present = {_title_key(title) for header in headers for title in header}
        for field, titles in self._named.items():
            for title in titles:
                if _title_key(title) not in present:
                    raise TallyroomError(f"--column {field}={title}: no column has that header")
