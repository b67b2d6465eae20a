"""Signs a roll's tokens, on a second core if the roll is long, while its next rows are being checked."""

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Iterator
from multiprocessing.connection import Connection
from typing import NamedTuple, cast

from ballotbox.records.links import Editions
from ingest.credentials.signing import Home, issue_tokens
from ingest.files.scratch import Spool
from tallyroom_kit.errors import TallyroomError

_ROWS_BEFORE_A_HELPER = 20_000  # A shorter roll is done before a process could start.


class _Job(NamedTuple):
    """Each column is one text with a line for each voter, which is far quicker to send than a list."""

    voter_ids: str
    homes: str


def _tokens(editions: Editions, job: _Job) -> str:
    receipts, homes = (
        editions.keyring.receipts(job.voter_ids.split("\n")),
        cast(list[Home], job.homes.split("\n")),
    )
    return "\n".join(issue_tokens(editions.keyring, receipts, homes, editions.of(receipts)))


def _help(parent: Connection) -> None:
    """It ends when the parent's end of the pipe closes, so it cannot outlive the command."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with contextlib.suppress(EOFError, OSError):
        parent.send("ready")
        editions = parent.recv()
        while True:
            parent.send(_tokens(editions, parent.recv()))


class Signer:
    """Takes voters some at a time, and later gives their tokens back in the same portions."""

    def __init__(self, editions: Editions) -> None:
        self._editions = editions
        self._signed = Spool(str)
        self._rows = 0
        self._helper: Connection | None = None
        self._helper_is_busy = False

    def add(self, voter_ids: list[str], homes: list[Home]) -> None:
        job = _Job("\n".join(voter_ids), "\n".join(homes))
        self._rows += len(voter_ids)
        with self._helper_at_work():
            if not self._helper and self._rows > _ROWS_BEFORE_A_HELPER and (os.cpu_count() or 1) > 1:
                self._helper, theirs = multiprocessing.Pipe()
                with theirs:
                    multiprocessing.get_context("spawn").Process(
                        target=_help, args=[theirs], daemon=True
                    ).start()
            if self._helper and self._helper_is_busy:
                self._signed.add(self._helper.recv())
            elif self._helper and self._helper.poll():
                self._helper.recv()
                self._helper.send(self._editions)
                self._helper_is_busy = True
            if self._helper and self._helper_is_busy:
                self._helper.send(job)
                return
        self._signed.add(_tokens(self._editions, job))

    def finish(self) -> None:
        if self._helper:
            with self._helper, self._helper_at_work():
                if self._helper_is_busy:
                    self._signed.add(self._helper.recv())
            self._helper, self._helper_is_busy = None, False

    def tokens(self) -> Iterator[list[str]]:
        return (text.split("\n") for text in self._signed)

    @contextlib.contextmanager
    def _helper_at_work(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, ConnectionError):
            raise TallyroomError("the process that signs tokens has died, so none were written") from None
