"""Room on disk for what a command must remember of a file, however long the file is."""

import sqlite3
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

import msgspec

T = TypeVar("T")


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


class ListsById:
    def __init__(self) -> None:
        self._database = scratch_database()
        self._database.execute("CREATE TABLE lists (id TEXT PRIMARY KEY, list TEXT) WITHOUT ROWID")

    def put(self, lists: dict[str, list[str]]) -> None:
        statement = "INSERT OR REPLACE INTO lists SELECT key, value FROM json_each(?)"
        self._database.execute(statement, [msgspec.json.encode(lists).decode()])

    def of(self, ids: Iterable[str]) -> dict[str, list[str]]:
        query = "SELECT id, list FROM lists WHERE id IN (SELECT value FROM json_each(?))"
        return {key: msgspec.json.decode(text) for key, text in self._database.execute(query, [as_json(ids)])}


class Spool(Generic[T]):
    """Things that are all added first, and then read in the same order."""

    def __init__(self, kind: type[T]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._decode = msgspec.msgpack.Decoder(kind).decode
        self._sizes: list[int] = []

    def add(self, thing: T) -> None:
        self._sizes.append(self._file.write(msgspec.msgpack.encode(thing)))

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        return (self._decode(self._file.read(size)) for size in self._sizes)
