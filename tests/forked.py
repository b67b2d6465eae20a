"""Runs a command in a fork of a process that has imported the product already.

Imports are most of what a small command costs, and the suite runs well over a thousand. Each is still a
process of its own, with its own environment, folder and streams. Servers, the commands in the docs and any
call with special options start a fresh interpreter, which covers what importing early could hide.
"""

import contextlib
import multiprocessing.connection
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from loadtest.rig import Rig
from tallyroom.cli.catalogue import find_commands
from tallyroom.cli.main import main

_FORKS = multiprocessing.get_context("forkserver")
_COMMAND_MODULES = sorted({entry.function.partition(":")[0] for entry in find_commands()})
_LAZY_MODULES = ["tallyroom.cli.parsing", "ballotbox.engines.dynamodb.opening", "aiohttp", "uvloop"]
_FORKS.set_forkserver_preload([__name__, *_COMMAND_MODULES, *_LAZY_MODULES])
_in_a_fresh_interpreter = Rig.attempt
# Starting a process also collects the status of any other that has ended. A status can be read only once, so
# if another thread is joining that process just then, one of the two finds nothing and records 255.
_READING_STATUS = threading.Lock()


def _run(words, env, folder, stdin, outputs):
    os.environ.clear()
    os.environ.update(env)
    os.chdir(folder)
    os.dup2(stdin.fileno(), 0)
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY), number)
    sys.argv, sys.stdin = ["tallyroom", *words], open(0, closefd=False)  # noqa: SIM115
    main()


def attempt(rig, *words, **options):
    """In place of `Rig.attempt`."""
    if options.keys() - {"input"}:
        return _in_a_fresh_interpreter(rig, *words, **options)
    words, (stdin, feed) = list(map(str, words)), _FORKS.Pipe(duplex=False)
    with tempfile.NamedTemporaryFile() as out, tempfile.NamedTemporaryFile() as errors:
        outputs = out.name, errors.name
        process = _FORKS.Process(target=_run, args=(words, rig.env, rig.folder, stdin, outputs))
        with stdin, _READING_STATUS:
            process.start()
        try:
            with contextlib.suppress(BrokenPipeError), feed, open(feed.fileno(), "wb", closefd=False) as pipe:
                pipe.write(options.get("input", "").encode())
            multiprocessing.connection.wait([process.sentinel])
            with _READING_STATUS:
                process.join()
        finally:
            process.kill()
        printed = (Path(path).read_text("utf-8") for path in outputs)
        return subprocess.CompletedProcess(words, process.exitcode, *printed)
