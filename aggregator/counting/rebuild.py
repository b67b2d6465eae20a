"""Rewrites damaged counters from the journal. Safe beside running folders and gateways."""

from collections import Counter

from aggregator.counting.fold import Folder
from ballotbox.engines.table import counter_value, votes_and_epoch
from ballotbox.records import keys
from ballotbox.records.election import Election
from ballotbox.records.journal import sum_between
from ballotbox.records.keys import Destination, Key
from ballotbox.store import Store
from tallyroom_kit.errors import TallyroomError

_ROUNDS_MAX = 10


async def rebuild_counters(store: Store, election: Election) -> list[str]:
    """Returns the partitions whose counter was wrong."""
    folder, right, repaired = Folder(store, election), Counter[Key](), set[str]()
    ends: list[int] = []
    checked: set[Key] = set()
    for _ in range(_ROUNDS_MAX):
        done = await folder.fold()
        for label, votes in (await sum_between(store, ends, done.ends)).labels.items():
            right[keys.counter(Destination.from_label(label).partition)] += votes
        ends, unchecked = done.ends, [key for key in right if key not in checked]
        stored = await store.get(unchecked)
        newest = int(keys.sort_key_of(last[0])) if (last := await store.last(keys.EPOCHS)) else 0
        for key in unchecked:
            found, epoch = votes_and_epoch(stored.get(key))
            if done.number < epoch <= newest:
                continue  # Another folder has moved it on, so it waits for the next round.
            if found == right[key] and epoch <= newest:
                checked.add(key)
            elif newest == done.number:  # Otherwise a folder may already have passed this counter by.
                # One may still do so before this write lands, so the next round checks it again.
                await store.swap(key, stored.get(key), counter_value(right[key], done.number))
                repaired.add(keys.partition_of(key))
        if len(checked) == len(right):
            return sorted(repaired)
    raise TallyroomError("other folders keep changing the counters: stop them, and run this again")
