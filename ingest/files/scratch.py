"""Room on disk for what a command must remember of a file, however long the file is."""

import sqlite3
from collections.abc import Iterable

import msgspec


def scratch_database() -> sqlite3.Connection:
    """In a temporary file that has no name, so nothing of it outlives the process."""
    database = sqlite3.connect("")
    database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536")
    return database


def as_json(texts: Iterable[str]) -> str:
    """For `json_each`, which takes any number of values in one parameter."""
    return msgspec.json.encode(list(texts)).decode()


class IdSet:
    def __init__(self) -> None:
        self._database = scratch_database()
        self._database.execute("CREATE TABLE ids (id TEXT PRIMARY KEY) WITHOUT ROWID")

    def add(self, ids: Iterable[str]) -> None:
        self._database.execute("INSERT OR IGNORE INTO ids SELECT value FROM json_each(?)", [as_json(ids)])

    def among(self, ids: Iterable[str]) -> set[str]:
        query = "SELECT id FROM ids WHERE id IN (SELECT value FROM json_each(?))"
        return {row[0] for row in self._database.execute(query, [as_json(ids)])}
