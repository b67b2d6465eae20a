"""The audit: recounts the vote items, and compares them with voters, journal, epochs, counters and board."""

import asyncio
import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aggregator.audit.balance import Balance
from aggregator.audit.bookkeeping import Books, board_differences
from aggregator.audit.inventory import Inventory
from aggregator.audit.partitions import Recounted, compare_partitions, compare_without_tally
from aggregator.audit.scanning import UNREADABLE, Progress, Taker, items_expected, scan_items
from aggregator.counting.tally import Tally, tally
from ballotbox.errors import Damaged, WrongStore
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch, last_done_epoch
from ballotbox.records.journal import Channel
from ballotbox.store import Store
from tallyroom_kit.errors import TallyroomError, Unavailable
from tallyroom_kit.tasks import cancel

# How long a commit may show in part. DynamoDB sets no limit, but finishes a stalled one within seconds.
PARTIAL_COMMIT_MAX_S = 30


class Audit(NamedTuple):
    final: bool
    votes: int
    partitions: int
    differences: dict[str, str]  # By partition, or other thing that differs.
    channels: dict[Channel, int]


@contextlib.contextmanager
def reported(differences: dict[str, str], name: str) -> Iterator[None]:
    """A damaged item that stops one part of the audit is a finding. A store that cannot be reached is not."""
    try:
        yield
    except (Unavailable, Damaged, WrongStore):
        raise
    except TallyroomError as error:
        differences[name] = str(error).removesuffix(": run `tallyroom audit`")
    except UNREADABLE:
        differences[name] = "an item that it needs is unreadable"


async def audit(store: Store, election: Election, progress: Progress, others: Sequence[Taker] = ()) -> Audit:
    """`others` are shown every item once, for checks of their own."""
    differences: dict[str, str] = {}
    counted, done = None, Epoch()
    with reported(differences, "tally"):
        done = await last_done_epoch(store)
        counted = await tally(store, election, verify=False)
        done = counted.done
    inventory = Inventory(store, done, election.definition.votes_per_voter)
    if counted:
        found = await _compare(store, counted, inventory, others, progress)
        newest_epoch = (await last_done_epoch(store)).number + (not done.final)
    else:
        await scan_items(store, [inventory.take, *others], progress(items_expected(done)))
        found, newest_epoch = await compare_without_tally(store, election, progress), sys.maxsize
    differences |= found.differences | dict(inventory.differences(newest_epoch))
    channels = counted.channels if counted else {}
    return Audit(done.final, found.votes, found.partitions, dict(sorted(differences.items())), channels)


async def _compare(
    store: Store, counted: Tally, inventory: Inventory, others: Sequence[Taker], progress: Progress
) -> Recounted:
    differences: dict[str, str] = {}
    balance, is_even = Balance(counted), False
    books = Books(counted, balance)
    # Beside the scan, so that this process has work to do while the store finds the next page.
    reading = asyncio.create_task(books.read(store))
    try:
        await scan_items(
            store, [inventory.take, balance.take, *others], progress(items_expected(counted.done))
        )
        if inventory.journal_is_complete:  # Otherwise the reading waits in vain for an entry.
            with reported(differences, "journal"):
                await reading
                is_even = balance.is_even()
                differences |= books.differences()
            with reported(differences, "board"):
                differences |= {
                    name: how async for name, how in board_differences(store, counted.election, counted.done)
                }
    finally:
        await cancel([reading])
    if is_even:
        return Recounted(balance.ballots, balance.partitions, differences)
    found = await compare_partitions(store, counted, PARTIAL_COMMIT_MAX_S, progress)
    return found._replace(differences=differences | found.differences)
