"""Compares every ballot with the roll, which is kept on disk so that memory stays flat."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import msgspec

from aggregator.audit.scanning import UNREADABLE, Difference
from ballotbox.election.layout import Districts
from ballotbox.election.places import Places
from ballotbox.election.towns import town_key
from ballotbox.engines.table import Kind
from ballotbox.records import votes
from ballotbox.records.keys import Key
from ballotbox.records.votes import Destination, VoteKey
from ballotbox.secret import Pseudonym, is_anonymous
from tallyroom_kit.text import name_key

_EXAMPLES_MAX = 10


class Listed(NamedTuple):
    """A row of the roll. A part that the roll does not give is None, and is not compared."""

    pseudonym: Pseudonym
    line: int
    region: str | None
    locality: str | None
    zip: str | None
    districts: Districts | None


class _Ballot(NamedTuple):
    pseudonym: Pseudonym
    number: int
    where: Destination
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

    def __init__(self, rows: Iterable[Listed], places: Places) -> None:
        self._town: Callable[[str], str] = (
            town_key if places.is_us else name_key
        )  # As `import --roll` compares.
        self._database = sqlite3.connect("")  # A temporary file without a name.
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536;"
            f"CREATE TABLE roll ({', '.join(Listed._fields)})"
        )
        self._database.executemany("INSERT INTO roll VALUES (?, ?, ?, ?, ?, ?)", rows)
        self._database.execute("CREATE INDEX by_pseudonym ON roll (pseudonym)")
        self.listed: int = self._database.execute("SELECT count(DISTINCT pseudonym) FROM roll").fetchone()[0]
        self.voted = 0  # Voters on the roll.
        self.matching = 0  # This and the rest count ballots.
        self.anonymous = 0
        self.strangers, self.other_place, self.other_districts = _Finding(), _Finding(), _Finding()

    def close(self) -> None:
        self._database.close()

    async def take(self, kind: Kind, keys: list[Key], values: list[str]) -> None:
        if kind != Kind.VOTE:
            return
        ballots = list(_readable(keys, values))
        wanted = msgspec.json.encode([ballot.pseudonym for ballot in ballots]).decode()
        listed: defaultdict[Pseudonym, list[Listed]] = defaultdict(list)
        query = "SELECT * FROM roll WHERE pseudonym IN (SELECT value FROM json_each(?))"
        for row in map(Listed._make, self._database.execute(query, [wanted])):
            listed[row.pseudonym].append(row)
        for ballot in ballots:
            self._judge(ballot, listed[ballot.pseudonym])

    def _judge(self, ballot: _Ballot, rows: list[Listed]) -> None:
        self.voted += bool(rows) and ballot.number == 1
        if is_anonymous(ballot.pseudonym):
            self.anonymous += 1
        elif not rows:
            self.strangers.add(ballot.pseudonym)
        elif not (at_home := [row for row in rows if self._is_home(row, ballot)]):
            self.other_place.add(rows[0].line)
        elif all(row.districts not in (None, ballot.districts) for row in at_home):
            self.other_districts.add(at_home[0].line)
        else:
            self.matching += 1

    def _is_home(self, row: Listed, ballot: _Ballot) -> bool:
        same_town = row.locality is None or self._town(row.locality) == self._town(ballot.where.locality)
        return same_town and row.region in (None, ballot.where.region) and row.zip in (None, ballot.zip)

    def differences(self) -> Iterator[Difference]:
        for name, finding, examples_are in (
            ("not on the roll", self.strangers, "pseudonyms"),
            ("in another place than on the roll", self.other_place, "lines"),
            ("in other districts than on the roll", self.other_districts, "lines"),
        ):
            if finding.ballots:
                yield name, finding.described(examples_are)


def _readable(keys: list[Key], values: list[str]) -> Iterator[_Ballot]:
    for key, value in zip(keys, values, strict=True):
        try:
            shard, zip_code, ballot = VoteKey.parse(key)
            where = Destination.parse(shard)
            yield _Ballot(
                *votes.pseudonym_and_number(ballot), where, zip_code, votes.decode_vote(where.lead, value)[0]
            )
        except UNREADABLE:
            continue  # The recount names it.
