"""Keeps a database safe while its host serves it: from its own disk, and from what is done to its files.

The database is open only for reading until the first write comes. So a command that reads, or that is
refused, changes none of its files, and works on a full or read-only disk.

The host's working directory is the database's own, and every file is written by a relative path. If the
store is deleted or moved, nothing can reach another store that is then made at its old path.
"""

import os
import shutil
from pathlib import Path

import rocksdict

from ballotbox.engines.embedded.database import count_votes, first_needed_log, open_to_write
from ballotbox.engines.embedded.files import DATABASE_NAME, log_name, log_sizes
from ballotbox.engines.embedded.inspection import damaged, is_damage, open_inspected
from ballotbox.engines.embedded.rocks import Rocks
from ballotbox.engines.embedded.watermark import Watermark, open_watermark, read_watermark, write_watermark
from ballotbox.engines.identity import Identity, gone
from tallyroom_kit.errors import TallyroomError, Unavailable

_HERE, _STORE = Path(), Path("..")
_READS = frozenset({"get", "query", "scan"})
_ROOM_TO_WRITE_BYTES = 32 << 20


class Keeper:
    def __init__(self, directory: Path, create: bool) -> None:
        self._directory = directory
        self._path = directory / DATABASE_NAME
        self._watermark_file: int | None = None  # Open while the database is open for writing.
        self._damage_seen = False
        self.must_restart = False  # After a failed write RocksDB refuses all others, until it is reopened.
        try:
            if create and not self._path.exists() and not read_watermark(directory):
                write_watermark(directory, Watermark(Identity.new()))
            found = read_watermark(directory)
            if create and found and not found.sequence:
                open_to_write(self._path, create=True).close()
            os.chdir(self._path)
            self._place, self._inspected_files = _HERE.stat(), _file_sizes()
            self._database = open_inspected(_HERE, found)
        except Exception as error:  # rocksdict raises nothing narrower.
            raise self._named(error, TallyroomError) from None
        self._rocks = Rocks(self._database)
        self._had_watermark = found is not None
        self._votes_at_opening = count_votes(self._database)
        identity = found.identity if found else Identity.new()
        self.watermark = Watermark(identity, self._database.latest_sequence_number(), self._votes_at_opening)

    def call(self, method: str, arguments: list[object]) -> object:
        """One of `Rocks`' operations. When a write returns, it is on the disk, in the store's own place."""
        self._require_in_place()
        if writes := method not in _READS:
            self.prepare()
        try:
            result = getattr(self._rocks, method)(*arguments)
            if writes:
                self._raise_watermark()
        except Exception as error:
            self.must_restart = writes and not is_damage(error)
            raise self._named(error, Unavailable) from None
        return result

    def prepare(self) -> None:
        """Opens the database for writing, unless it already is."""
        if self._watermark_file is not None:
            return
        if not os.access(_HERE, os.W_OK):
            raise TallyroomError(f"the store at {self._directory} is read-only")
        if shutil.disk_usage(_HERE).free < _ROOM_TO_WRITE_BYTES:
            raise Unavailable(f"the disk of the store at {self._directory} is full")
        try:
            if _file_sizes() != self._inspected_files:
                raise OSError("its files have changed since they were inspected")
            self._database = open_to_write(_HERE, create=False)
            self._rocks = Rocks(self._database)
            self.watermark.logs = log_sizes(_HERE)
            write_watermark(_STORE, self.watermark)
            self._watermark_file = open_watermark(_STORE)
        except Exception as error:
            self.must_restart = True
            raise self._named(error, Unavailable) from None

    def snapshot(self, name: str) -> None:
        """Makes a database that no longer changes, in the store. Being hard links, it takes no time."""
        self._require_in_place()
        try:
            if self._watermark_file is None:
                shutil.copytree(_HERE, _STORE / name, copy_function=os.link)
            else:
                rocksdict.Checkpoint(self._database).create_checkpoint(str(_STORE / name))
        except Exception as error:
            raise self._named(error, TallyroomError) from None

    def is_in_place(self) -> bool:
        try:
            return os.path.samestat(self._path.stat(), self._place)
        except OSError:
            return False

    def close(self) -> None:
        self._rocks.close()  # If it was writing, this moves what the logs hold into table files.
        worth_writing = self._watermark_file is not None or not (self._had_watermark or self._damage_seen)
        if worth_writing and self.is_in_place():
            write_watermark(_STORE, self.watermark)

    def _require_in_place(self) -> None:
        if not self.is_in_place():
            raise gone(self._directory)

    def _raise_watermark(self) -> None:
        """Also proves that the write went into a log that is still part of the store.

        A deleted file takes writes and syncs as if nothing had happened. So the write counts only if the
        newest log has grown, or RocksDB has begun a newer one.
        """
        watermark, sequence = self.watermark, self._database.latest_sequence_number()
        if sequence == watermark.sequence or self._watermark_file is None:
            return
        newest = max(watermark.logs)
        size = _size(log_name(newest))
        self._require_in_place()
        if size > watermark.logs[newest]:
            watermark.logs[newest] = size
        elif max(logs := log_sizes(_HERE), default=0) > newest:
            # An older log that somebody has deleted stays listed, or its loss would be forgotten.
            first = first_needed_log(self._database)
            watermark.logs = {n: size for n, size in (logs | watermark.logs).items() if n >= first}
        else:
            raise OSError(f"something cut or deleted its write-ahead log, {log_name(newest)}")
        watermark.sequence, watermark.votes = sequence, self._votes_at_opening + self._rocks.votes_committed
        os.pwrite(self._watermark_file, watermark.encode(), 0)

    def _named(self, error: Exception, otherwise: type[TallyroomError]) -> TallyroomError:
        if isinstance(error, TallyroomError):
            return error
        if is_damage(error):
            self._damage_seen = True
            return damaged(self._directory, error)
        return otherwise(f"the store at {self._directory} failed: {error}")


def _size(name: str) -> int:
    try:
        return os.stat(name).st_size  # noqa: PTH116 (a Path would cost more than the call)
    except FileNotFoundError:
        return 0


def _file_sizes() -> dict[str, int]:
    return {file.name: file.stat().st_size for file in _HERE.iterdir()}
