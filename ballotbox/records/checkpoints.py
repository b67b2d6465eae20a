"""Checkpoints: one line that commits to the definition, the log and every ballot up to a cut.

docs/format.md specifies the digests. The election's salt, which is never published, goes into each one, so
that nobody can find out a choice by trying the few that are possible.
"""

import hashlib
from collections.abc import Iterable

import msgspec

from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch
from ballotbox.store import Store, encoded

VERSION = "tallyroom-1"


def _sha256(*lines: str) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def extended(lane_digest: str, entry_values: Iterable[str]) -> str:
    """A lane's digest after some more entries. That of an empty lane is empty."""
    for value in entry_values:
        lane_digest = _sha256(lane_digest, value)
    return lane_digest


def ballots_digest(election: Election, lane_digests: list[str]) -> str:
    lanes = [f"{lane} {digest}" for lane, digest in enumerate(lane_digests) if digest]
    return _sha256(election.salt, election.id, _sha256(election.definition_text), *lanes)


def checkpoint_line(ballots: int, digest_of_ballots: str, log_values: Iterable[str]) -> str:
    return f"{VERSION}:{ballots}:{_sha256(digest_of_ballots, *log_values)}"


async def remember_cut(store: Store, epoch: Epoch, digest_of_ballots: str) -> None:
    """An audit needs to know which entries a checkpoint covered, also after `recover` has cut new epochs."""
    key = keys.key(keys.CHECKPOINTS, f"{keys.numbered(epoch.ballots)}#{digest_of_ballots[:16]}")
    await store.swap(key, None, encoded(epoch.ends))


async def cuts_with(store: Store, ballots: int) -> list[list[int]]:
    """The lanes' ends of each cut that had this many ballots. Only a recovery can make more than one."""
    span = f"{keys.numbered(ballots)}#", f"{keys.numbered(ballots)}#~"
    found = await store.items(Query(keys.CHECKPOINTS, span))
    return [msgspec.json.decode(value, type=list[int]) for value in found.values()]
