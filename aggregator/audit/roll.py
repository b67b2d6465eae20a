"""Compares every ballot with the roll, whose voters are kept on disk so that memory stays flat."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from aggregator.audit.scanning import UNREADABLE, Difference
from ballotbox.election.layout import Districts
from ballotbox.election.places import Places
from ballotbox.election.towns import town_key
from ballotbox.engines.table import Kind
from ballotbox.records import votes
from ballotbox.records.keys import Key
from ballotbox.records.votes import Destination, Shard, VoteKey
from ballotbox.secret import Pseudonym, is_anonymous
from tallyroom_kit.blocks import Remembered
from tallyroom_kit.text import name_key

_EXAMPLES_MAX = 10


# Region, locality, ZIP and districts. A part that the roll does not give is None, and is not compared.
ListedAddress = tuple[str | None, str | None, str | None, Districts | None]
_Row = tuple[int, int]  # Its line, and the number of its address.


class Listed(NamedTuple):
    """Some rows of the roll, in columns."""

    pseudonyms: list[Pseudonym]
    lines: list[int]
    addresses: Sequence[ListedAddress]


class _Whereabouts(NamedTuple):
    """Where a ballot was counted."""

    region: str
    town: str
    zip: str
    districts: Districts


class _Finding:
    def __init__(self) -> None:
        self.ballots = 0
        self._examples: dict[str, None] = {}

    def add(self, example: object) -> None:
        self.ballots += 1
        if len(self._examples) < _EXAMPLES_MAX:
            self._examples[str(example)] = None

    def described(self, examples_are: str) -> str:
        more = ", ..." * (len(self._examples) == _EXAMPLES_MAX < self.ballots)
        examples = ", ".join(self._examples) + more
        return f"{self.ballots:,} ballot{'s' * (self.ballots > 1)} ({examples_are}: {examples})"


class RollCheck:
    """Give `take` to the audit. A voter who is listed twice may have voted as either row has it."""

    def __init__(self, roll: Iterable[Listed], places: Places) -> None:
        # Towns are compared as `import --roll` does.
        self._town: Callable[[str], str] = town_key if places.is_us else name_key
        self._whereabouts = Remembered(self._find_whereabouts)
        self._database = sqlite3.connect("")  # A temporary file without a name.
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536;"
            "CREATE TABLE roll (pseudonym, line, address)"
        )
        numbers: dict[ListedAddress, int] = {}
        for pseudonyms, lines, addresses in roll:
            numbered = [numbers.setdefault(address, len(numbers)) for address in addresses]
            rows = zip(pseudonyms, lines, numbered, strict=True)
            self._database.executemany("INSERT INTO roll VALUES (?, ?, ?)", rows)
        self._addresses = [
            (region, locality and self._town(locality), zip_code, districts)
            for region, locality, zip_code, districts in numbers
        ]
        self._database.execute("CREATE INDEX by_pseudonym ON roll (pseudonym, line, address)")
        voters = "SELECT count(*) FROM (SELECT 1 FROM roll GROUP BY pseudonym)"  # DISTINCT would sort again.
        self.listed: int = self._database.execute(voters).fetchone()[0]
        self.voted = 0  # Voters on the roll.
        self.matching = 0  # This and the rest count ballots.
        self.anonymous = 0
        self.strangers, self.other_place, self.other_districts = _Finding(), _Finding(), _Finding()

    def close(self) -> None:
        self._database.close()

    async def take(self, kind: Kind, keys: list[Key], values: list[str]) -> None:
        if kind != Kind.VOTE:
            return
        ballots = list(self._readable(keys, values))
        wanted = msgspec.json.encode([pseudonym for pseudonym, _, _ in ballots]).decode()
        listed: defaultdict[Pseudonym, list[_Row]] = defaultdict(list)
        query = "SELECT * FROM roll WHERE pseudonym IN (SELECT value FROM json_each(?)) ORDER BY 1, 2"
        for pseudonym, line, address in self._database.execute(query, [wanted]):
            listed[pseudonym].append((line, address))
        for pseudonym, number, where in ballots:
            rows = listed[pseudonym]
            self.voted += bool(rows) and number == 1
            self._judge(pseudonym, where, rows)

    def _readable(self, keys: list[Key], values: list[str]) -> Iterator[tuple[Pseudonym, int, _Whereabouts]]:
        for key, value in zip(keys, values, strict=True):
            try:
                shard, zip_code, ballot = VoteKey.parse(key)
                where = self._whereabouts[shard, zip_code, votes.districts_of(value)]
                yield *votes.pseudonym_and_number(ballot), where
            except UNREADABLE:
                continue  # The recount names it.

    def _find_whereabouts(self, stored: tuple[Shard, str, Districts]) -> _Whereabouts:
        shard, zip_code, districts = stored
        where = Destination.parse(shard)
        return _Whereabouts(where.region, self._town(where.locality), zip_code, districts)

    def _judge(self, pseudonym: Pseudonym, where: _Whereabouts, rows: list[_Row]) -> None:
        if is_anonymous(pseudonym):
            self.anonymous += 1
            return
        if not rows:
            self.strangers.add(pseudonym)
            return
        lines_at_home = []
        for line, address in rows:
            region, town, zip_code, districts = self._addresses[address]
            if (
                region in (None, where.region)
                and town in (None, where.town)
                and zip_code in (None, where.zip)
            ):
                if districts in (None, where.districts):
                    self.matching += 1
                    return
                lines_at_home.append(line)
        if lines_at_home:
            self.other_districts.add(lines_at_home[0])
        else:
            self.other_place.add(rows[0][0])

    def differences(self) -> Iterator[Difference]:
        for name, finding, examples_are in (
            ("not on the roll", self.strangers, "pseudonyms"),
            ("in another place than on the roll", self.other_place, "lines"),
            ("in other districts than on the roll", self.other_districts, "lines"),
        ):
            if finding.ballots:
                yield name, finding.described(examples_are)
