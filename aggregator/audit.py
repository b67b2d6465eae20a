"""The audit: recounts the vote items, and compares them with voters, journal, epochs, counters and board."""

import asyncio
from collections.abc import Callable, Iterator
from typing import NamedTuple

from aggregator.board import board_differences
from aggregator.recount import Recount, Sums
from aggregator.tally import Tally, tally
from ballotbox import keys
from ballotbox.election import Election
from ballotbox.epochs import Epoch, last_done_epoch
from ballotbox.store import Store

_SETTLE_S = 1

Progress = Callable[[int], Callable[[int], None]]  # Given the items expected, returns the way to report some.


class Audit(NamedTuple):
    final: bool
    votes: int
    partitions: int
    differences: dict[str, str]  # By partition, or other thing that differs.


async def audit(store: Store, election: Election, progress: Progress) -> Audit:
    """Exact after `close`. Before it, each recount must lie between a tally before and one after."""
    first = await _compare(store, election, progress, margin_s=0)
    if not first.differences or store.traits.commits_show_whole:
        return first
    # A scan can see part of a commit. That passes, and damage does not.
    second = await _compare(store, election, progress, margin_s=_SETTLE_S)
    return second._replace(
        differences={k: v for k, v in second.differences.items() if k in first.differences}
    )


async def _compare(store: Store, election: Election, progress: Progress, margin_s: float) -> Audit:
    """The margin lets the commits that one reading saw in part become whole before the next."""
    done = await last_done_epoch(store)
    before = await tally(store, election, verify=False)
    low = _flat(before)
    recount = Recount(election, done)
    await asyncio.sleep(margin_s)
    await recount.run(store, progress(2 * sum(low.values()) + len(low) + sum(done.ends)))
    after = before
    if not before.final:
        await asyncio.sleep(margin_s)
        after = await tally(store, election, verify=False)
    newest_epoch = (await last_done_epoch(store)).number + (not before.final)
    differences = dict(_partition_differences(recount, low, after, newest_epoch))
    differences |= _bookkeeping_differences(recount, done)
    differences |= await board_differences(store, election, done)
    votes = [sums.votes for sums in recount.partitions.values() if sums.votes]
    return Audit(before.final, sum(votes), len(votes), differences)


def _flat(result: Tally) -> dict[str, int]:
    return {partition: votes for counts in result.counts.values() for partition, votes in counts.items()}


def _partition_differences(
    recount: Recount, lows: dict[str, int], after: Tally, newest_epoch: int
) -> Iterator[tuple[str, str]]:
    highs = _flat(after)
    shards = {partition: n for listing in after.listings.values() for partition, n in listing.shards.items()}
    for partition in sorted({*highs, *recount.partitions}):
        low, high = lows.get(partition, 0), highs.get(partition, 0)
        sums = recount.partitions.get(partition) or Sums()
        counts = sums.votes, sums.voters, sums.journal
        if min(counts) < low or max(*counts, sums.counter) > high:
            found = "{} vote items, {} voters, {} in the journal".format(*counts)
            tallied = low if low == high else f"{low} to {high}"
            yield partition, f"{found}, counter {sums.counter}, tally {tallied}"
        elif sums.counter_epoch > newest_epoch:
            yield partition, f"its counter is at epoch {sums.counter_epoch}, which does not exist"
        elif sums.shards > shards.get(partition, 0):
            yield partition, "it has votes in a shard that the directory does not list"
        elif low == high and sums.votes_against_voters:
            yield partition, "its vote items are not the ones that its voters point to"
        elif low == high and sums.voters_against_journal:
            yield partition, "its voters are not the ones that the journal recorded"


def _bookkeeping_differences(recount: Recount, done: Epoch) -> Iterator[tuple[str, str]]:
    for lane, end in enumerate(done.ends):
        if recount.folded_entries[lane] != end:
            yield keys.lane(lane), f"it has {recount.folded_entries[lane]} of its first {end} entries"
    if recount.epochs_read != done.number:
        yield keys.EPOCHS, f"{recount.epochs_read} of {done.number} epochs exist"
    for number, checksum in recount.epochs_against_journal.items():
        if checksum:
            yield f"epoch {number}", "its totals are not the journal's"
    for key in recount.unreadable:
        yield key.replace(keys.SEPARATOR, " "), "this is no item that Tallyroom writes"
