"""Names the partitions whose items differ, also while votes arrive."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from aggregator.audit.recount import PartitionSums, Recount
from aggregator.audit.scanning import Progress, items_expected, scan_items
from aggregator.counting.regions import in_groups
from aggregator.counting.tally import Tally, tally
from ballotbox.records.election import Election
from ballotbox.records.epochs import last_done_epoch
from ballotbox.records.votes import Partition
from ballotbox.store import Store

_CLOCK_ERROR_S = 300


class Recounted(NamedTuple):
    votes: int
    partitions: int
    differences: dict[str, str]


class _Bounds(NamedTuple):
    """What a recount must lie between: a tally from before its scan, and one from after."""

    lows: dict[Partition, int]
    highs: dict[Partition, int]
    shards: dict[Partition, int]
    newest_epoch: int


async def compare_partitions(
    store: Store, before: Tally, partial_commit_s: float, progress: Progress
) -> Recounted:
    """An election with very many partitions is scanned once for each group of its regions."""
    _, *others = in_groups((code, len(region.leads)) for code, region in before.regions.items())
    elsewhere = {code for group in others for code in group}
    # The first group also takes any region that the tally does not know.
    groups: list[Callable[[str], bool]] = [lambda code: code not in elsewhere]
    groups += [frozenset(group).__contains__ for group in others]
    parts = [await _compare_group(store, before, covers, partial_commit_s, progress) for covers in groups]
    differences = {name: how for part in parts for name, how in part.differences.items()}
    return Recounted(sum(part.votes for part in parts), sum(part.partitions for part in parts), differences)


async def _compare_group(
    store: Store, before: Tally, covers: Callable[[str], bool], partial_commit_s: float, progress: Progress
) -> Recounted:
    """Exact after `close`. Before it, each recount must lie between a tally before and one after.

    Votes and folds that arrive meanwhile only move a partition between those two tallies. But DynamoDB shows
    a commit item by item, so a scan can lack an item that the first tally counted, or have one that the
    second did not. A later scan cures the former and a later tally the latter, while damage stays. So a
    partition is in doubt until any of its scans lies between the first tally and the newest one, and is
    reported only if none does once every commit has had time to become whole.
    """
    election, done = before.election, before.done
    lows = {
        name: n for code in filter(covers, before.regions) for name, n in before.regions[code].leads.items()
    }

    async def scan() -> tuple[Recount, _Bounds]:
        recount = Recount(covers, election.definition.votes_per_voter)
        await scan_items(store, [recount.take], progress(items_expected(done)))
        after = before if before.final else await tally(store, election, verify=False)
        bounds = _Bounds(lows, {}, {}, (await last_done_epoch(store)).number + (not before.final))
        for region in map(after.regions.__getitem__, filter(covers, after.regions)):
            bounds.highs.update(region.leads)
            bounds.shards.update(region.listing.shards)
        return recount, bounds

    recount, bounds = await scan()
    differences = dict(recount.unreadable)
    doubts: dict[Partition, list[PartitionSums]] = {}
    for partition in sorted({*bounds.highs, *recount.partitions}):
        sums = recount.partitions.get(partition) or PartitionSums()
        if difference := _lasting_difference(partition, sums, bounds):
            differences[partition] = difference
        elif _difference(partition, sums, bounds):
            doubts[partition] = [sums]

    long_closed = done.final and time.time() - done.at > partial_commit_s + _CLOCK_ERROR_S
    waited_out = store.traits.commits_show_whole or long_closed
    pause_s, deadline = 0.5, time.monotonic() + partial_commit_s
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
    return _recounted(recount, differences)


async def compare_without_tally(store: Store, election: Election, progress: Progress) -> Recounted:
    """For a store that is too damaged to be tallied.

    The three copies of each ballot can still be compared.
    """
    recount = Recount(lambda _: True, election.definition.votes_per_voter)
    await scan_items(store, [recount.take], progress(0))
    differences = dict(recount.unreadable)
    for partition, sums in recount.partitions.items():
        count = {partition: sums.journal}
        if difference := _difference(
            partition, sums, _Bounds(count, count, {partition: sums.shards}, sums.counter_epoch)
        ):
            differences[partition] = difference
    return _recounted(recount, differences)


def _recounted(recount: Recount, differences: dict[str, str]) -> Recounted:
    votes = [sums.votes for sums in recount.partitions.values() if sums.votes]
    return Recounted(sum(votes), len(votes), differences)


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
