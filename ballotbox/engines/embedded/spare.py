"""A second copy of the election's items, for `recover`: without them no vote can be counted."""

from pathlib import Path

import msgspec

from ballotbox.engines.embedded.files import SPARE_NAME, read_checked, with_checksum
from ballotbox.records.keys import Key
from ballotbox.secret import sync_path


def read_spare(directory: Path) -> dict[Key, str]:
    return msgspec.json.decode(read_checked(directory / SPARE_NAME) or b"{}", type=dict[Key, str])


def keep_spare(directory: Path, items: dict[Key, str]) -> None:
    if read_spare(directory) != items:
        (path := directory / SPARE_NAME).touch(mode=0o600)
        path.write_bytes(with_checksum(msgspec.json.encode(items)))
        sync_path(path)
