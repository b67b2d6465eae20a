"""Copies a store while it takes votes, and checks the copy before calling it a backup."""

import shutil
from pathlib import Path

import msgspec

from ballotbox.engines.embedded.files import DATABASE_NAME, prepare_empty
from ballotbox.engines.embedded.inspection import damaged, open_inspected, read_through
from ballotbox.engines.embedded.link import Link
from ballotbox.engines.embedded.watermark import Watermark, write_watermark
from ballotbox.secret import sync_path
from tallyroom_kit.errors import TallyroomError

_UNFINISHED = "unfinished"


async def back_up(link: Link, directory: Path) -> None:
    """Makes `directory` a store of its own, with everything committed so far."""
    if directory.resolve().is_relative_to(link.directory):
        raise TallyroomError(f"{directory} is inside the store, and would be lost with it: name another")
    unfinished = directory / _UNFINISHED
    if directory.is_dir() and list(directory.iterdir()) == [unfinished]:  # From a backup that was killed.
        shutil.rmtree(unfinished)
    prepare_empty(directory)
    name, reached = await link.call("snapshot")
    source = msgspec.convert(reached, Watermark)
    watermark = Watermark(source.identity.of_a_copy(), source.sequence, source.votes)
    try:
        shutil.copytree(link.directory / name, unfinished)
        for file in (*unfinished.iterdir(), unfinished):
            sync_path(file)
        try:
            read_through(open_inspected(unfinished, watermark))
        except Exception as error:  # rocksdict raises nothing narrower.
            raise damaged(link.directory, error) from None
        unfinished.rename(directory / DATABASE_NAME)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
    write_watermark(directory, watermark)
