"""One process's `Table`: the way to the database and back, where calls are delayed, cut short and lost."""

import asyncio
from functools import partial

from ballotbox.engines.table import Page
from ballotbox.records import keys
from ballotbox.records.kinds import kind_of_key
from tallyroom_kit.errors import Unavailable
from tests.simulation.database import kind_of

_TIMEOUT_S = 0.05  # When the caller gives up on a write that lands late.
_AFTER_EVERY_KEY = "\U0010ffff"


class Connection:
    def __init__(self, world):
        self.traits = world.database.traits
        self.dead = False
        self._world = world
        self._database = world.database
        self._happened = world.database.happened
        self._loop = asyncio.get_running_loop()
        self._script = []

    def plan(self, call, *fates):
        """Sets the fates of the next such calls. `call` is a method and a kind of item: "swap epochs"."""
        self._script += [(call, fate) for fate in fates]
        self._world.scripts.append(self._script)
        return self

    def _fate(self, method, key, by_weather):
        self._happened["call"] += 1
        for index, (call, fate) in enumerate(self._script):
            if call == f"{method} {kind_of(key)}":
                del self._script[index]
                return fate
        fate = by_weather(self._world.dice)
        if fate.error:
            self._happened[f"error {fate.error}"] += 1
        elif fate.send_s > 1:
            self._happened["long pause"] += 1
        return fate

    async def _read(self, method, key, look):
        """No snapshot: the first items are as they were at the call's start, the rest as at its end."""
        fate, early = self._fate(method, key, self._world.weather.of_read), look()
        await asyncio.sleep(fate.send_s)
        if self.dead:
            await self._loop.create_future()
        if fate.error:
            raise Unavailable("the read failed")
        return fate, early, early if fate.early_items is None else look()

    async def get(self, wanted, kind):
        assert {kind} == set(map(kind_of_key, wanted)), "an engine is told the wrong kind"
        assert len(set(wanted)) == len(wanted) <= self.traits.keys_per_call, "DynamoDB refuses these keys"
        items = self._database.items
        fate, early, late = await self._read("get", wanted[0], lambda: [items.get(key) for key in wanted])
        values = early[: fate.early_items] + late[fate.early_items or 0 :] if early != late else early
        served = len(wanted)
        if fate.cut:
            self._happened["unprocessed keys"] += 1
            served = served // 2 if fate.cut == "short" else 0
        found = {key: value for key, value in zip(wanted[:served], values, strict=False) if value is not None}
        return found, wanted[served:]

    async def query(self, query, cursor):
        first, last = (keys.key(query.partition, end) for end in query.span or ("", _AFTER_EVERY_KEY))
        partition = self._database.partition(query.partition)

        def look():
            return {key: value for key, value in partition.items() if first <= key <= last}

        return self._page(*await self._read("query", first, look), cursor, query.descending, query.limit)

    async def scan(self, segment, cursor):
        look = self._database.segment(segment).copy
        return self._page(*await self._read("scan", "!table", look), cursor, False, None)

    def _page(self, fate, early, late, cursor, descending, limit):
        cursor = cursor or (_AFTER_EVERY_KEY if descending else keys.SEPARATOR)
        ahead = sorted((k for k in late if (k < cursor if descending else k > cursor)), reverse=descending)
        split = fate.early_items or 0
        rows = [(key, early[key]) for key in ahead[:split] if key in early]
        if len(rows) < split < len(ahead):
            self._happened["query passed an item by"] += 1
        rows += [(key, late[key]) for key in ahead[split:]]
        if fate.cut:
            self._happened[f"{fate.cut} page"] += 1
            limit = min(limit or len(rows), (len(rows) + 1) // 2) if fate.cut == "short" else 0
        if limit is None or len(rows) < limit:
            return Page([key for key, _ in rows], [value for _, value in rows], None)
        found = [key for key, _ in rows[:limit]]
        return Page(found, [value for _, value in rows[:limit]], found[-1] if found else cursor)

    async def _write(self, method, key, apply):
        """Once sent, a write goes on whatever becomes of its caller."""
        fate, answer = self._fate(method, key, self._world.weather.of_write), self._loop.create_future()
        if self.dead:
            await answer

        def deliver(result):
            if not (answer.done() or self.dead):
                answer.set_result(result)

        if fate.error:
            self._loop.call_later(_TIMEOUT_S + fate.send_s * (fate.error != "late"), deliver, Unavailable())
        if fate.error != "before":
            reply = (lambda _: None) if fate.error else partial(self._loop.call_later, fate.reply_s, deliver)
            self._loop.call_later(fate.send_s, apply, fate, reply)
        if isinstance(result := await answer, Unavailable):
            raise Unavailable(f"{method} failed, or its reply was lost")
        return result

    async def swap(self, key, old, new, kind):
        assert kind == kind_of_key(key), "an engine is told the wrong kind"
        return await self._write("swap", key, partial(self._database.swap, key, old, new))

    async def commit(self, commit):
        return await self._write("commit", commit.entry_key, partial(self._database.commit, commit))

    async def add(self, sums, epoch):
        assert len(sums) <= self.traits.keys_per_call, "a transaction is too large"
        return await self._write("add", next(iter(sums)), partial(self._database.add, dict(sums), epoch))

    async def advance(self, values, epoch):
        assert len(values) <= self.traits.keys_per_call, "a transaction is too large"
        apply = partial(self._database.advance, dict(values), epoch)
        return await self._write("advance", next(iter(values)), apply)
