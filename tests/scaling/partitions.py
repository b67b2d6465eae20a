"""A `Table` that takes DynamoDB's time and throttles as its physical partitions do.

It is harsher than the service in two ways: a partition never splits, and an item of a cancelled
transaction uses up its partition's allowance. It keeps no voter or vote items, so nobody may vote twice.
"""

import asyncio
import hashlib
import math
import random
import time
from collections import Counter, defaultdict

from ballotbox.engines.dynamodb.table import DynamoTable
from ballotbox.engines.table import Page, Refusal, stamped
from ballotbox.records import journal, keys
from ballotbox.records.counters import lead_counter_key, votes_and_epoch
from loadtest import plan
from tallyroom_kit.errors import Unavailable

_BURST_S = 1  # A partition that was idle takes this many seconds' allowance at once.
_LIGHT_CALL = 0.25  # A call for one item, as a part of the time that a transaction takes.
_PAGE_BYTES = 1 << 20
_ITEM_UNITS = plan.UNITS_PER_TRANSACTED_KB
_ITEM_NAMES_BYTES = len("PKSKpayload")


class Partitions(dict):
    """Maps each partition key to one of `count` physical partitions, and keeps their accounts."""

    def __init__(self, count, seed):
        self.count, self._seed = count, seed
        self._paid_until = [0.0] * count
        self.writes = defaultdict(lambda: [0] * count)  # By second: units asked for, granted or not.
        self.reads = Counter()  # By second and partition.

    def __missing__(self, partition_key):
        digest = hashlib.blake2s(f"{self._seed} {partition_key}".encode(), digest_size=8).digest()
        self[partition_key] = int.from_bytes(digest) % self.count
        return self[partition_key]

    def of(self, item_keys):
        return [self[key.partition(keys.SEPARATOR)[0]] for key in item_keys]

    def charge(self, partitions, units):
        """Returns the positions that are throttled."""
        now, cost_s = time.monotonic(), units / plan.PARTITION_WRITE_UNITS
        asked, paid_until, limit = self.writes[int(now)], self._paid_until, now + _BURST_S
        throttled = []
        for position, partition in enumerate(partitions):
            asked[partition] += units
            paid = paid_until[partition]
            if (paid := (paid if paid > now else now) + cost_s) > limit:
                throttled.append(position)
            else:
                paid_until[partition] = paid
        return throttled

    def charge_read(self, partition_key, size):
        units = max(1, math.ceil(size / plan.BYTES_PER_READ_UNIT))
        self.reads[int(time.monotonic()), self[partition_key]] += units


def _kilobytes(key, value):
    return math.ceil((len(key) + len(value) + _ITEM_NAMES_BYTES) / 1024)


class PartitionedTable:
    traits = DynamoTable.traits

    def __init__(self, partitions, call_s, names_throttled_items):
        self._partitions, self._call_s = partitions, call_s
        self._names_throttled_items = names_throttled_items
        self.items = defaultdict(dict)  # By partition key, then by key.
        self.commits = Counter()  # By second and outcome.
        self.votes = 0

    async def _travel(self, light=False):
        await asyncio.sleep(self._call_s * (_LIGHT_CALL if light else 1) * random.uniform(0.5, 1.5))

    def _find(self, key):
        return self.items[keys.partition_of(key)].get(key)

    def _put(self, key, value):
        self.items[keys.partition_of(key)][key] = value

    async def get(self, wanted, kind):
        await self._travel(light=len(wanted) == 1)
        found = {key: value for key in wanted if (value := self._find(key)) is not None}
        for key in wanted:
            self._partitions.charge_read(keys.partition_of(key), len(found.get(key, "")))
        return found, []

    async def query(self, query, cursor):
        await self._travel(light=bool(query.limit))
        stored = self.items[query.partition]
        first, last = (keys.key(query.partition, end) for end in query.span or ("", "~"))
        matches = sorted((key for key in stored if first <= key <= last), reverse=query.descending)
        matches = matches[matches.index(cursor) + 1 :] if cursor else matches
        page, size = [], 0
        for key in matches[: query.limit]:
            if size < _PAGE_BYTES:
                page.append(key)
                size += len(key) + len(stored[key])
        self._partitions.charge_read(query.partition, size)
        return Page(page, [stored[key] for key in page], page[-1] if len(page) < len(matches) else None)

    async def swap(self, key, old, new, kind):
        await self._travel(light=True)
        if self._partitions.charge(self._partitions.of([key]), _kilobytes(key, new)):
            raise Unavailable("throttled")
        if unchanged := self._find(key) == old:
            self._put(key, new)
        return unchanged

    async def commit(self, commit):
        await self._travel()
        partitions, entry_key = self._partitions, commit.entry_key
        # A voter's key is a hash already, and comes only once.
        voters = random.choices(range(partitions.count), k=len(commit.voter_keys))
        item_keys = commit.voter_keys + commit.vote_keys
        refused = partitions.charge(voters + partitions.of(commit.vote_keys), _ITEM_UNITS)
        throttled = [item_keys[position] for position in refused]
        entry_units = _ITEM_UNITS * _kilobytes(entry_key, commit.entry_value)
        throttled += [entry_key] * len(partitions.charge(partitions.of([entry_key]), entry_units))
        self.commits[int(time.monotonic()), "throttled" if throttled else "passed"] += 1
        if throttled:
            # An error for the whole call names no item, and `DynamoTable` then suspects every vote.
            return Refusal(
                {}, throttled=frozenset(throttled if self._names_throttled_items else commit.vote_keys)
            )
        if (taken := self._find(entry_key)) is not None:
            return Refusal({entry_key: taken})
        self._put(entry_key, commit.entry_value)
        self.votes += len(commit.vote_keys)
        return None

    async def add(self, sums, epoch):
        await self._travel()
        if self._partitions.charge(self._partitions.of(sums), _ITEM_UNITS):
            return sums
        stored = {key: votes_and_epoch(self._find(key)) for key in sums}
        if len(behind := {key: sums[key] for key in sums if stored[key][1] < epoch}) < len(sums):
            return behind
        for key, votes in sums.items():
            self._put(key, stamped(stored[key][0] + votes, epoch))
        return {}

    def counted(self):
        counters = (items.get(lead_counter_key(name)) for name, items in self.items.items())
        return sum(votes_and_epoch(value)[0] for value in counters)


class OneCore:
    """The table as the folder sees it: what it reads and writes also waits for its one processor."""

    def __init__(self, table):
        self._table, self._busy_until = table, 0.0
        self.traits, self.get, self.swap = table.traits, table.get, table.swap

    async def _compute(self, microseconds):
        now = time.monotonic()
        self._busy_until = max(self._busy_until, now) + microseconds / 1e6
        await asyncio.sleep(self._busy_until - now)

    async def query(self, query, cursor):
        page = await self._table.query(query, cursor)
        if query.partition.startswith(keys.JOURNAL_PREFIX):
            votes = sum(len(journal.Entry(value).labels) for value in page.values)
            await self._compute(votes * plan.FOLD_US_PER_VOTE)
        return page

    async def add(self, sums, epoch):
        await self._compute(len(sums) * plan.FOLD_US_PER_COUNTER)
        return await self._table.add(sums, epoch)

    async def advance(self, values, epoch):
        raise AssertionError("ballots with one mark leave nothing for a marks counter")
