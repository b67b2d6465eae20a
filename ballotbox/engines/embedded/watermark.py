"""A small file beside the database that says how far the database had come.

RocksDB cannot tell a log that was cut from one that ends there, so on its own it would open with fewer
votes and say nothing. The host rewrites this file after each synced write, and before it acknowledges
that write. It does not sync the file, which would double the cost of a commit. That is safe, because
the file can then only lag: a store that is behind its watermark has certainly lost writes, and a write
that a power cut tore was never entered here.
"""

import os
from pathlib import Path

import msgspec

from ballotbox.engines.embedded.files import WATERMARK_NAME, read_checked, with_checksum
from ballotbox.engines.identity import Identity
from ballotbox.secret import sync_path

_SECTOR_BYTES = 512


class Watermark(msgspec.Struct):
    identity: Identity
    sequence: int = 0  # RocksDB's number of the last write.
    votes: int = 0  # Only to tell the operator how many are missing.
    logs: dict[int, int] = {}  # The size of each write-ahead log. A lost older log leaves `sequence` right.

    def encode(self) -> bytes:
        """Padded, so that each version overwrites the last in place and needs no new room on the disk."""
        return with_checksum(msgspec.json.encode(self)).ljust(_SECTOR_BYTES)


def read_watermark(directory: Path) -> Watermark | None:
    line = read_checked(directory / WATERMARK_NAME)
    return msgspec.json.decode(line, type=Watermark) if line else None


def open_watermark(directory: Path) -> int:
    return os.open(directory / WATERMARK_NAME, os.O_WRONLY | os.O_CREAT, 0o600)


def write_watermark(directory: Path, watermark: Watermark) -> None:
    """Synced, for the moments when that costs nothing."""
    with open(open_watermark(directory), "wb") as file:
        file.write(watermark.encode())
    sync_path(directory / WATERMARK_NAME)
    sync_path(directory)
