"""Whether the store still holds what a checkpoint committed to.

Every digest is worked out again from the journal and the log. The stored cuts only say how far to read: a
false one gives another digest. That the vote items and voters match the journal is the rest of the audit.
"""

from typing import NamedTuple

from ballotbox.engines.table import Kind, Query
from ballotbox.records import checkpoints, keys
from ballotbox.records.adminlog import read_log
from ballotbox.records.checkpoints import Checkpoint
from ballotbox.records.election import Election
from ballotbox.records.journal import Entry, lane_partition
from ballotbox.store import Store
from tallyroom_kit.errors import TallyroomError


class Covered(NamedTuple):
    """What a checkpoint that holds has proved."""

    final: bool
    acts: int
    later_acts: int
    unnamed: int  # Ballots of format 1, whose entries say neither who voted nor in which ZIP.


class _Stretch:
    """The journal from its start to a cut."""

    def __init__(self) -> None:
        self.lane_digests: list[str] = []
        self.ballots = 0
        self.unnamed = 0

    async def read_lane(self, store: Store, lane: int, end: int) -> None:
        """Unlike the journal's readers it waits for no missing entry, which just changes the digest."""
        digest = ""
        if end > 0:
            span = keys.numbered(0), keys.numbered(end - 1)
            async for page in store.pages(Query(lane_partition(lane), span, kind=Kind.ENTRY)):
                digest = checkpoints.extended(digest, page.values)
                for entry in map(Entry, page.values):
                    self.ballots += entry.size
                    self.unnamed += 0 if entry.names_voters else entry.size
        self.lane_digests.append(digest)


async def find_covered(store: Store, election: Election, checkpoint: Checkpoint, votes_now: int) -> Covered:
    """Raises the cause, if the checkpoint does not hold."""
    if not election.salt:
        raise TallyroomError(
            "this store has format 1, which has no checkpoints: is it a copy from before the upgrade?"
        )
    if votes_now < checkpoint.ballots:
        raise TallyroomError(
            f"it covers {checkpoint.ballots:,} ballots, and the store holds only {votes_now:,}"
        )
    log = await read_log(store)
    for ends in set(map(tuple, await checkpoints.cuts_with(store, checkpoint.ballots))):
        stretch = _Stretch()
        for lane, end in enumerate(ends):
            await stretch.read_lane(store, lane, end)
        for final in (False, True):
            digest = checkpoints.ballots_digest(election, stretch.lane_digests, final)
            then = [Checkpoint.of(stretch.ballots, digest, log_digest) for log_digest in log.digests]
            if checkpoint in then:
                if final and votes_now > checkpoint.ballots:
                    raise TallyroomError(
                        f"it is final with {checkpoint.ballots:,} ballots, but the store holds {votes_now:,}"
                    )
                acts = then.index(checkpoint)
                return Covered(final, acts, len(log.acts) - acts, stretch.unnamed)
    cause = "the ballots, the definition or the log are not as they were, or it is another election's"
    if any(act.act == "recover" for act in log.acts):
        cause += ". A journal entry that `recover` had to rebuild also counts as changed"
    raise TallyroomError(cause)
