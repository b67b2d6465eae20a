"""Runs one command, and turns its failures into one line."""

import gc
import io
import os
import sys
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn

from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.text import printable

GC_THRESHOLD = 50_000  # Votes and rows make many short-lived objects, and few cycles.


def main() -> NoReturn:
    from tallyroom.cli.parsing import parse  # A server's child processes use only `run`.

    try:
        command = parse(sys.argv[1:])
    except KeyboardInterrupt:  # Parsing imports the command's module, which takes a moment.
        sys.exit(130)
    run(command)


def run(command: Callable[[], Coroutine[Any, Any, int | None]]) -> NoReturn:
    # After parsing, so that --help is quick.
    import sqlite3

    import uvloop

    gc.set_threshold(GC_THRESHOLD)
    # numpy would start a spinning thread for each core, for algebra that we never do. Children inherit this.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        status = uvloop.run(command())
        sys.stdout.flush()
    except TallyroomError as error:
        _fail(str(error))
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except sqlite3.OperationalError as error:
        _fail(f"a temporary file failed ({error}): set TMPDIR to a disk with room")
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(status)


def _fail(message: str) -> NoReturn:
    sys.exit(f"tallyroom: {printable(message)}")
