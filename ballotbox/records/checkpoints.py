"""Checkpoints: one line that commits to the definition, the log and every ballot up to a cut.

docs/format.md specifies the digests. The election's salt, which is never published, goes into each one, so
that nobody can find out a choice by trying the few that are possible.
"""

import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.records.adminlog import read_log
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch
from ballotbox.records.totals import Totals, last_totals
from ballotbox.store import Store, encoded
from tallyroom_kit.errors import TallyroomError

VERSION = "tallyroom-1"
_LINE = re.compile(VERSION + ":([0-9]{1,12}):([0-9a-f]{64}):[0-9a-f]{6}")
# Spaces, line breaks, invisible hints for breaking a line, quotes, and the `>` of a quoted mail.
_ADDED_BY_PASTING = re.compile("[\\s\u00ad\u200b\u2060\ufeff\"'`\u2018\u2019\u201c\u201d>]")


def _sha256(*lines: str) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def extended(lane_digest: str, entry_values: Iterable[str]) -> str:
    """A lane's digest after some more entries. That of an empty lane is empty."""
    for value in entry_values:
        lane_digest = _sha256(lane_digest, value)
    return lane_digest


def ballots_digest(election: Election, lane_digests: list[str], final: bool) -> str:
    """`final` is part of it, so that no ballot can be added behind a checkpoint from after the close."""
    words = "rehearsal" if election.rehearsal else "real", "final" if final else "provisional"
    lanes = [f"{lane} {digest}" for lane, digest in enumerate(lane_digests) if digest]
    definition = _sha256(election.definition_text)
    return _sha256(election.salt, election.id, election.secret_fingerprint, definition, *words, *lanes)


def folded_digest(election: Election, epoch: Epoch, totals: Totals) -> str | None:
    """None for a store of format 1, until this release has folded it."""
    if not election.salt or totals.lane_digests is None:
        return None
    return ballots_digest(election, totals.lane_digests, epoch.final)


class Checkpoint(NamedTuple):
    ballots: int
    digest: str

    @classmethod
    def of(cls, ballots: int, digest_of_ballots: str, log_digest: str) -> "Checkpoint":
        return cls(ballots, _sha256(digest_of_ballots, log_digest))

    @property
    def line(self) -> str:
        """It ends in check digits, so that a slip in copying it is not taken for a forged store."""
        text = f"{VERSION}:{self.ballots}:{self.digest}"
        return f"{text}:{_sha256(text)[:6]}"

    @classmethod
    def parse(cls, pasted: str) -> "Checkpoint":
        line = _ADDED_BY_PASTING.sub("", pasted).lower()
        if not (match := _LINE.fullmatch(line)):
            raise TallyroomError(
                f"this is not a whole checkpoint, which is {VERSION}, the number of ballots, 64 hex digits "
                "and 6 more, joined by ':'. Nothing was checked"
            )
        if (checkpoint := cls(int(match[1]), match[2])).line != line:
            raise TallyroomError(
                "this checkpoint is mistyped: its last 6 digits do not fit the rest. Nothing was checked"
            )
        return checkpoint


async def latest_checkpoint(store: Store, election: Election) -> str | None:
    """The line that the board shows."""
    log, (done, totals) = await read_log(store), await last_totals(store)
    digest = folded_digest(election, done, totals)
    return digest and Checkpoint.of(done.ballots, digest, log.digests[-1]).line


async def remember_cut(store: Store, epoch: Epoch, digest_of_ballots: str) -> None:
    """An audit needs to know which entries a checkpoint covered, also after `recover` has cut new epochs."""
    key = keys.key(keys.CHECKPOINTS, f"{keys.numbered(epoch.ballots)}#{digest_of_ballots[:16]}")
    await store.swap(key, None, encoded(epoch.ends))


async def cuts_with(store: Store, ballots: int) -> list[list[int]]:
    """The lanes' ends of each cut that had this many ballots. A close or a recovery can add another."""
    if not ballots:
        return [[]]  # No epoch is cut before the first vote.
    span = f"{keys.numbered(ballots)}#", f"{keys.numbered(ballots)}#~"
    found = await store.items(Query(keys.CHECKPOINTS, span))
    return [msgspec.json.decode(value, type=list[int]) for value in found.values()]
