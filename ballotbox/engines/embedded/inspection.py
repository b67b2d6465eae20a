"""Decides whether a database still has all its writes, without changing a file.

This comes before any opening to write, because that discards whatever RocksDB cannot place: the rest of a
damaged log, and every table file that a cut manifest does not list.
"""

import contextlib
import tempfile
from pathlib import Path

import rocksdict

from ballotbox.engines.embedded.database import (
    FAMILIES,
    BadRecord,
    count_votes,
    first_needed_log,
    open_tables,
    open_to_read,
    unlisted_tables,
)
from ballotbox.engines.embedded.files import log_name, log_sizes
from ballotbox.engines.embedded.watermark import Watermark
from ballotbox.errors import Damaged

# RocksDB's errors have no types, so these words tell a damaged store from a disk that fails for a while.
_SIGNS_OF_DAMAGE = ("Corruption", "No such file or directory", "does not exist", "Column famil")


class Loss(Exception):
    """Says what is missing from a database."""


def is_damage(error: Exception) -> bool:
    return isinstance(error, Loss) or any(sign in str(error) for sign in _SIGNS_OF_DAMAGE)


def damaged(directory: Path, cause: Exception) -> Damaged:
    said = str(cause).rstrip(". ")
    return Damaged(f"the store at {directory} is damaged: {said}. Serve a backup, or run `tallyroom recover`")


def open_inspected(path: Path, watermark: Watermark | None) -> rocksdict.Rdict:
    """The database, open for reading. Raises `Loss`, or RocksDB's own error."""
    database, logs = _open_past_a_torn_write(path), log_sizes(path)
    if watermark:
        _compare_with_watermark(database, logs, watermark)
    elif not logs:
        raise Loss("its write-ahead log (*.log) is gone, so votes may be missing")
    elif unlisted := unlisted_tables(database, path):
        # A crash can leave such files too, but only with writes that the database has elsewhere.
        with tempfile.TemporaryDirectory() as scratch:
            if open_tables(unlisted, Path(scratch)).latest_sequence_number() > _sequence(database):
                raise Loss("its manifest has lost track of some table files, so votes are missing")
    return database


def read_through(database: rocksdict.Rdict) -> None:
    """Reads every block, which makes RocksDB verify its checksum."""
    for name in FAMILIES:
        items = database.get_column_family(name).iter()
        items.seek_to_first()
        while items.valid():
            items.next()
        items.status()


def _sequence(database: rocksdict.Rdict) -> int:
    return database.latest_sequence_number()


def _open_past_a_torn_write(path: Path) -> rocksdict.Rdict:
    """A bad record is a torn write, which was never acknowledged, only if no good one follows it."""
    with contextlib.suppress(Exception):  # Any other cause is raised again by the next attempt.
        return open_to_read(path, BadRecord.FAIL)
    furthest = _sequence(open_to_read(path, BadRecord.SKIP))
    database = open_to_read(path, BadRecord.STOP)
    if _sequence(database) < furthest:
        raise Loss("a write-ahead log (*.log) is damaged in the middle, so votes are missing")
    return database


def _compare_with_watermark(database: rocksdict.Rdict, logs: dict[int, int], watermark: Watermark) -> None:
    first_needed = first_needed_log(database)
    cut = [n for n, size in watermark.logs.items() if n >= first_needed and logs.get(n, 0) < size]
    if not cut and _sequence(database) >= watermark.sequence:
        return
    cause = f"{log_name(cut[0])} was cut or deleted" if cut else "its files end before its last write"
    if (missing := watermark.votes - count_votes(database)) > 0:
        raise Loss(f"{missing:,} of its {watermark.votes:,} acknowledged votes are missing: {cause}")
    raise Loss(f"acknowledged writes are missing, which may be votes: {cause}")
