"""Copies all that can still be read of a damaged store into a new one, which can then take its place."""

import contextlib
import fcntl
import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import rocksdict

from ballotbox.engines.embedded.database import (
    FAMILIES,
    BadRecord,
    open_tables,
    open_to_read,
    open_to_write,
    unlisted_tables,
)
from ballotbox.engines.embedded.files import DATABASE_NAME, WATERMARK_NAME, log_name, log_sizes
from ballotbox.engines.embedded.rocks import Rocks
from ballotbox.engines.embedded.watermark import Watermark, read_watermark, write_watermark
from ballotbox.engines.identity import Identity
from ballotbox.engines.table import Kind
from ballotbox.records.keys import Key
from ballotbox.records.kinds import kind_of_key
from ballotbox.secret import sync_path
from tallyroom_kit.errors import TallyroomError

_DRAFT_NAME = "recovering"
_ITEMS_A_WRITE = 50_000
_KEY_BYTES_PROBED = 96
_FIRST_LOG_NUMBER = 1_000_000  # Above that of any file in a new database.


class Salvage:
    """The damaged files are only read, until `install` moves them aside."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.draft = directory / _DRAFT_NAME
        self.watermark = read_watermark(directory)

    def copy_what_can_be_read(self) -> None:
        shutil.rmtree(self.draft, ignore_errors=True)
        self.draft.mkdir(mode=0o700)
        identity = self.watermark.identity.of_a_copy() if self.watermark else Identity.new()
        write_watermark(self.draft, Watermark(identity))
        target = Rocks(open_to_write(self.draft / DATABASE_NAME, create=True))
        with tempfile.TemporaryDirectory(dir=self.draft) as scratch, contextlib.closing(target):
            for source, families in _sources(self._directory / DATABASE_NAME, Path(scratch)):
                for family in families:
                    items = _readable_items(source.get_column_family(family))
                    for kind, run in itertools.groupby(items, _kind_of_item):
                        while some := dict[bytes, bytes | None](itertools.islice(run, _ITEMS_A_WRITE)):
                            target.overwrite(kind, some)

    def install(self) -> Path:
        """Returns where the damaged files now are.

        If this is cut short, the store is refused as damaged, and the next `recover` finds the files again.
        """
        database = open_to_write(self.draft / DATABASE_NAME, create=False)
        database.get_column_family("voters").compact_range(None, None)  # Drops overwritten items.
        database.close()
        kept = Path(tempfile.mkdtemp(dir=self._directory, prefix=time.strftime("damaged-%Y%m%d-")))
        (self._directory / DATABASE_NAME).rename(kept / DATABASE_NAME)
        (self.draft / DATABASE_NAME).rename(self._directory / DATABASE_NAME)
        with contextlib.suppress(FileNotFoundError):
            (self._directory / WATERMARK_NAME).rename(kept / WATERMARK_NAME)
        (self.draft / WATERMARK_NAME).rename(self._directory / WATERMARK_NAME)
        for folder in (kept, self._directory):
            sync_path(folder)
        return kept


@contextlib.contextmanager
def salvaging(directory: Path) -> Iterator[Salvage]:
    """Holds the lock that a host would, so that nothing else uses the store meanwhile."""
    lock = os.open(directory, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TallyroomError(f"{directory} is in use: stop `serve` and other commands first") from None
        salvage = Salvage(directory)
        if not (directory / DATABASE_NAME).is_dir():
            if not (salvage.draft / DATABASE_NAME).is_dir():
                raise TallyroomError(f"{directory / DATABASE_NAME} is gone, so only a backup can help")
            (salvage.draft / DATABASE_NAME).rename(directory / DATABASE_NAME)  # `install` was cut short.
        try:
            salvage.copy_what_can_be_read()
            yield salvage
        finally:
            if (directory / DATABASE_NAME).is_dir():
                shutil.rmtree(salvage.draft, ignore_errors=True)
    finally:
        os.close(lock)


def _kind_of_item(item: tuple[bytes, bytes]) -> Kind:
    """The kinds that share a family are all one here, which keeps the runs long."""
    kind = kind_of_key(Key(item[0].decode()))
    return kind if kind in (Kind.VOTE, Kind.VOTER, Kind.ENTRY) else Kind.RECORD


def _sources(path: Path, scratch: Path) -> list[tuple[rocksdict.Rdict, list[str]]]:
    """Views of the files, with their families. Where two have the same item, the later one's is newer.

    The manifest's view may not open or may lack files, and one bad block hides its range of keys in every
    file. So the sound table files, and the logs, are also read without the manifest.
    """
    (tables := scratch / "tables").mkdir()
    open_to_write(logs := scratch / "logs", create=True).close()
    for position, number in enumerate(sorted(log_sizes(path))):
        (logs / log_name(_FIRST_LOG_NUMBER + position)).symlink_to((path / log_name(number)).absolute())
    loose = [
        (open_tables(path.glob("*.sst"), tables), rocksdict.Rdict.list_cf(str(tables))),
        # A log knows families only by number, which may differ here. Each key says where it belongs.
        (open_to_read(logs, BadRecord.SKIP), list(FAMILIES)),
    ]
    try:
        whole = open_to_read(path, BadRecord.SKIP), list(FAMILIES)
    except OSError:
        return loose
    return [whole, *loose] if unlisted_tables(whole[0], path) else [*loose, whole]


def _readable_items(family: rocksdict.Rdict) -> Iterator[tuple[bytes, bytes]]:
    """Every item outside the blocks that fail their checksum."""
    items, last = family.iter(), b""
    items.seek_to_first()
    while True:
        while items.valid():
            yield (last := items.key()), items.value()
            items.next()
        if not _has_failed(items):
            return
        beyond = _key_beyond_damage(family, last)
        items = family.iter()
        items.seek_for_prev(beyond) if beyond else items.seek_to_last()
        while items.valid() and items.key() > last:  # Back to the far edge of the damage.
            yield items.key(), items.value()
            items.prev()
        if beyond is None:
            return
        items = family.iter()
        items.seek(beyond)


def _key_beyond_damage(family: rocksdict.Rdict, last: bytes) -> bytes | None:
    """Leaps further and further from the last good key, until a leap lands on an item that can be read."""
    start = int.from_bytes(last[:_KEY_BYTES_PROBED].ljust(_KEY_BYTES_PROBED, b"\0"))
    for bit in range(8 * _KEY_BYTES_PROBED - 1):
        items = family.iter()
        items.seek(min(start + (1 << bit), 256**_KEY_BYTES_PROBED - 1).to_bytes(_KEY_BYTES_PROBED))
        if items.valid() and (key := items.key()) > last:
            return bytes(key)
    return None


def _has_failed(items: rocksdict.RdictIter) -> bool:
    try:
        items.status()
    except Exception:
        return True
    return False
