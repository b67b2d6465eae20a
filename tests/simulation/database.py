"""The stored items, and DynamoDB's transactions: items are locked together, then show one by one."""

import asyncio
import zlib
from collections import Counter, defaultdict

from ballotbox.engines.table import Refusal, stamped
from ballotbox.records import keys
from ballotbox.records.counters import votes_and_epoch
from tallyroom_kit.errors import Unavailable


def kind_of(key):
    if key.startswith("@"):
        return "voter"
    if key.startswith(keys.JOURNAL_PREFIX):
        return "entry"
    if key.startswith("!"):
        return keys.partition_of(key)[1:].partition("#")[0]
    return "vote" if "\0zip#" in key else "marks" if key.startswith("*") else "counter"


class Database:
    """Each write calls `reply` once it has wholly shown, or has been refused."""

    def __init__(self, traits, dice, watcher):
        self.traits = traits
        self.items = {}
        self.happened = Counter()
        self._dice = dice
        self.watcher = watcher
        self._partitions = defaultdict(dict)
        self._segments = [{} for _ in range(traits.scan_segments)]
        self._locked = set()
        self._loop = asyncio.get_running_loop()

    def partition(self, name):
        return self._partitions[name]

    def segment(self, number):
        return self._segments[number]

    def put(self, key, value):
        self.watcher.item_written(key, value)
        self.overwrite(key, value)

    def overwrite(self, key, value):
        """Past the ledger, as damage and `recover` write. None deletes the item."""
        partition = keys.partition_of(key)
        segment = self._segments[zlib.crc32(partition.encode()) % len(self._segments)]
        for items in self.items, self._partitions[partition], segment:
            if value is None:
                items.pop(key, None)
            else:
                items[key] = value

    def swap(self, key, old, new, fate, reply):
        if key in self._locked or fate.refusal:
            return reply(Unavailable("the item is in a transaction, or throttled"))
        if holds_old := self.items.get(key) == old:
            self.put(key, new)
        elif old is None:
            self.happened[f"lost race for {kind_of(key)}"] += 1
        return reply(holds_old)

    def commit(self, commit, fate, reply):
        if refusal := self._refusal(commit, fate):
            return reply(refusal)
        writes = dict(zip(commit.voter_keys, commit.voter_values, strict=True))
        writes |= dict(zip(commit.vote_keys, commit.vote_values, strict=True)) | {
            commit.entry_key: commit.entry_value
        }
        assert len(writes) == 2 * len(commit.voter_keys) + 1, "a transaction names an item twice"
        assert len(commit.voter_keys) <= self.traits.votes_per_commit, "a transaction is too large"
        self.watcher.votes_committed(commit.vote_keys)
        if fate.error == "late":
            self.happened["commit landed late"] += 1
        if fate.twice:
            self.happened["commit sent twice"] += 1
        self._transact(writes, fate, lambda: reply(self._existing(commit) if fate.twice else None))
        return None

    def _existing(self, commit):
        """A refusal may name only some of its causes."""
        guarded = [*commit.voter_keys, commit.entry_key]
        found = [key for key in guarded if key in self.items and key not in self._locked]
        if found and self._dice.random() < 0.3:
            found = [self._dice.choice(found)]
        return Refusal({key: self.items[key] for key in found})

    def _refusal(self, commit, fate):
        if fate.refusal == "throttle":
            self.happened["throttle"] += 1
            return Refusal({}, throttled=frozenset(commit.vote_keys))
        refusal = self._existing(commit)
        conflicted = self._locked.intersection([*commit.voter_keys, *commit.vote_keys, commit.entry_key])
        if fate.refusal == "conflict":
            conflicted.add(self._dice.choice(commit.voter_keys))
        if conflicted:
            self.happened["conflict"] += 1
        if commit.entry_key in refusal.existing:
            self.happened["slot taken"] += 1
        return refusal._replace(conflicted=frozenset(conflicted)) if conflicted or refusal.existing else None

    def add(self, sums, epoch, fate, reply):
        stored = {key: votes_and_epoch(self.items.get(key)) for key in sums}
        left = {key: votes for key, votes in sums.items() if key in self._locked or stored[key][1] < epoch}
        if len(left) < len(sums):
            self.happened["addition repeated"] += 1
        if len(left) < len(sums) or fate.refusal or not self._locked.isdisjoint(sums):
            return reply(left)
        writes = {key: stamped(stored[key][0] + votes, epoch) for key, votes in sums.items()}
        self._transact(writes, fate, lambda: reply({}))
        return None

    def advance(self, values, epoch, fate, reply):
        def is_behind(key):
            return key not in self.items or int(self.items[key].split()[-1]) < epoch

        left = {key: value for key, value in values.items() if key in self._locked or is_behind(key)}
        if len(left) < len(values):
            self.happened["marks written again"] += 1
        if len(left) < len(values) or fate.refusal or not self._locked.isdisjoint(values):
            return reply(left)
        return self._transact(values, fate, lambda: reply({}))

    def _transact(self, writes, fate, done):
        if not fate.shows_s or self.traits.commits_show_whole:
            for key, value in writes.items():
                self.put(key, value)
            done()
            return
        self.happened["transaction shown in part"] += 1
        unseen = set(writes)
        self._locked |= unseen

        def show(key):
            self.put(key, writes[key])
            self._locked.remove(key)
            unseen.remove(key)
            if not unseen:
                done()

        delays = [fate.shows_s.get(kind_of(key), 0) * self._dice.uniform(0.8, 1) for key in writes]
        for key, delay_s in zip(writes, delays, strict=True):
            self._loop.call_later(delay_s, show, key)
