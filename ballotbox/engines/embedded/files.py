"""What an embedded store's directory holds."""

import zlib
from pathlib import Path

from ballotbox.secret import sync_path
from tallyroom_kit.errors import TallyroomError

DATABASE_NAME = "rocksdb"
WATERMARK_NAME = "watermark"
SPARE_NAME = "election"
SOCKET_NAME = "host.sock"
SNAPSHOT_PREFIX = "backup-"


def is_store(directory: Path) -> bool:
    return (directory / DATABASE_NAME).is_dir() or (directory / WATERMARK_NAME).exists()


def prepare_empty(directory: Path) -> None:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(entry.name != "lost+found" for entry in directory.iterdir()):
        raise TallyroomError(f"{directory} is not empty: name a new or empty directory")
    sync_path(directory.absolute().parent)


def with_checksum(line: bytes) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(line), line)


def read_checked(path: Path) -> bytes | None:
    """The line that `with_checksum` wrote, or None if the file is absent or torn."""
    try:
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    line = content.partition(b"\n")[0].partition(b" ")[2]
    return line if line and content.startswith(with_checksum(line)) else None


def log_sizes(database: Path) -> dict[int, int]:
    """The size of each of RocksDB's write-ahead logs, by its number."""
    sizes = {}
    for path in database.glob("[0-9]*.log"):
        try:
            sizes[int(path.stem)] = path.stat().st_size
        except (FileNotFoundError, ValueError):
            continue  # RocksDB has just finished with it, or it is somebody's stray copy.
    return sizes


def log_name(number: int) -> str:
    return f"{number:06}.log"
