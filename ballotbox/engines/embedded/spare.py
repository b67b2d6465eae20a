"""A second copy of the election item, for `recover`: without that item no vote can be counted."""

from pathlib import Path

from ballotbox.engines.embedded.files import SPARE_NAME, read_checked, with_checksum
from ballotbox.secret import sync_path


def read_spare(directory: Path) -> str | None:
    return content.decode() if (content := read_checked(directory / SPARE_NAME)) else None


def keep_spare(directory: Path, item: str) -> None:
    if read_spare(directory) != item:
        (path := directory / SPARE_NAME).touch(mode=0o600)
        path.write_bytes(with_checksum(item.encode()))
        sync_path(path)
