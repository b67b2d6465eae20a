"""The audit: recounts the vote items, and compares them with voters, journal, epochs, counters and board."""

import asyncio
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from aggregator.audit.bookkeeping import board_differences, journal_differences
from aggregator.audit.recount import PartitionSums, Recount
from aggregator.counting.tally import Tally, tally
from ballotbox.records import counters, journal, keys
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch, last_done_epoch
from ballotbox.records.journal import Channel
from ballotbox.records.votes import Partition
from ballotbox.store import Store

# How long a commit may show in part. DynamoDB sets no limit, but finishes a stalled one within seconds.
PARTIAL_COMMIT_MAX_S = 30
_CLOCK_ERROR_S = 300

Progress = Callable[[int], Callable[[int], None]]  # Given the items expected, returns the way to report some.


class Audit(NamedTuple):
    final: bool
    votes: int
    partitions: int
    differences: dict[str, str]  # By partition, or other thing that differs.
    channels: dict[Channel, int]


class _Bounds(NamedTuple):
    """What a recount must lie between: a tally from before its scan, and one from after."""

    lows: dict[Partition, int]
    highs: dict[Partition, int]
    shards: dict[Partition, int]
    newest_epoch: int


async def audit(store: Store, election: Election, progress: Progress) -> Audit:
    """Exact after `close`. Before it, each recount must lie between a tally before and one after.

    Votes and folds that arrive meanwhile only move a partition between those two tallies. But DynamoDB shows
    a commit item by item, so a scan can lack an item that the first tally counted, or have one that the
    second did not. A later scan cures the former and a later tally the latter, while damage stays. So a
    partition is in doubt until any of its scans lies between the first tally and the newest one, and is
    reported only if none does once every commit has had time to become whole.
    """
    before = await tally(store, election, verify=False)
    done, lows = before.done, _flat(before)

    async def scan() -> tuple[Recount, _Bounds]:
        recount = Recount(done)
        await recount.run(store, progress(2 * sum(lows.values()) + len(lows) + sum(done.ends)))
        after = before if before.final else await tally(store, election, verify=False)
        shards = {name: n for region in after.regions.values() for name, n in region.listing.shards.items()}
        newest_epoch = (await last_done_epoch(store)).number + (not before.final)
        return recount, _Bounds(lows, _flat(after), shards, newest_epoch)

    recount, bounds = await scan()
    differences = dict(_bookkeeping_differences(recount, done, bounds))
    if all(recount.folded_entries[lane] == end for lane, end in enumerate(done.ends)):
        differences |= {name: how async for name, how in journal_differences(store, before)}
        differences |= {name: how async for name, how in board_differences(store, election, done)}
    doubts: dict[Partition, list[PartitionSums]] = {}
    for partition in sorted({*bounds.highs, *recount.partitions}):
        sums = recount.partitions.get(partition) or PartitionSums()
        if difference := _lasting_difference(partition, sums, bounds):
            differences[partition] = difference
        elif _difference(partition, sums, bounds):
            doubts[partition] = [sums]

    long_closed = done.final and time.time() - done.at > PARTIAL_COMMIT_MAX_S + _CLOCK_ERROR_S
    waited_out = store.traits.commits_show_whole or long_closed
    pause_s, deadline = 0.5, time.monotonic() + PARTIAL_COMMIT_MAX_S
    while doubts and not waited_out:
        left_s = deadline - time.monotonic()
        await asyncio.sleep(max(0, min(pause_s, left_s)))
        waited_out, pause_s = left_s <= pause_s, 2 * pause_s
        recount, bounds = await scan()
        for partition, scans in list(doubts.items()):
            scans.append(recount.partitions.get(partition) or PartitionSums())
            if not all(_difference(partition, sums, bounds) for sums in scans):
                del doubts[partition]
    for partition, scans in doubts.items():
        differences[partition] = _difference(partition, scans[-1], bounds)
    votes = [sums.votes for sums in recount.partitions.values() if sums.votes]
    return Audit(before.final, sum(votes), len(votes), dict(sorted(differences.items())), before.channels)


def _flat(result: Tally) -> dict[Partition, int]:
    return {partition: n for region in result.regions.values() for partition, n in region.leads.items()}


def _lasting_difference(partition: Partition, sums: PartitionSums, bounds: _Bounds) -> str:
    """One that no commit in part can explain, since a tally is itself made of the journal and counters."""
    low, high = bounds.lows.get(partition, 0), bounds.highs.get(partition, 0)
    if not low <= sums.journal <= high or sums.counter > high or sums.counter_epoch > bounds.newest_epoch:
        return _difference(partition, sums, bounds)
    return ""


def _difference(partition: Partition, sums: PartitionSums, bounds: _Bounds) -> str:
    """Empty if there is none."""
    low, high = bounds.lows.get(partition, 0), bounds.highs.get(partition, 0)
    counts = sums.votes, sums.voters, sums.journal
    if min(counts) < low or max(*counts, sums.counter) > high:
        found = "{} vote items, {} voters, {} in the journal".format(*counts)
        return f"{found}, counter {sums.counter}, tally {low if low == high else f'{low} to {high}'}"
    if sums.counter_epoch > bounds.newest_epoch:
        return f"its counter is at epoch {sums.counter_epoch}, which does not exist"
    if sums.shards > bounds.shards.get(partition, 0):
        return "it has votes in a shard that the directory does not list"
    if low == high and sums.votes_against_voters:
        return "its vote items are not the ones that its voters point to"
    if low == high and sums.voters_against_journal:
        return "its voters are not the ones that the journal recorded"
    if low == high and sums.marks_against_journal:
        return "the marks in its vote items are not the ones that the journal recorded"
    return ""


def _bookkeeping_differences(recount: Recount, done: Epoch, bounds: _Bounds) -> Iterator[tuple[str, str]]:
    for lane, end in enumerate(done.ends):
        if recount.folded_entries[lane] != end:
            yield (
                journal.lane_partition(lane),
                f"it has {recount.folded_entries[lane]} of its first {end} entries",
            )
    if recount.epochs != done.number:
        yield keys.EPOCHS, f"{recount.epochs} of {done.number} epochs exist"
    for place, epoch in recount.marks_counter_epochs.items():
        if epoch > bounds.newest_epoch:
            name = keys.partition_of(counters.marks_counter_key(place))
            yield name, f"its counter is at epoch {epoch}, which does not exist"
    for key in recount.unreadable:
        yield key.replace(keys.SEPARATOR, " "), "this is no item that Tallyroom writes"
