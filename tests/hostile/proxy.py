"""A DynamoDB that misbehaves as the real one may: a seeded HTTP proxy in front of the emulator.

    def test_something(hostile, proxy):       # `hostile` is a Rig whose commands go through `proxy`
        hostile.init(election())
        proxy.faults = Faults(latency_s=(0.02, 0.04), lost_reply=0.1)   # at any time; none at first
        proxy.once("error_after", "counters")                           # the next call of that kind
        proxy.meter = Meter()                                           # starts a new bill
        ...
        proxy.meter.write_units["commit"]     # or "fold", "other"; cancelled transactions included
        proxy.meter.cancelled_units["commit"]
        proxy.meter.read_units.total()        # or by "voters", "get", "query", "scan"
        proxy.meter.calls["commit"]
        proxy.injected["lost_reply"]          # how often each fault really happened

The seed fixes the sequence of dice, not the order in which concurrent calls arrive.
"""

import asyncio
import contextlib
import random
import threading
import time
import zlib
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import aiohttp
import msgspec
from aiohttp import web

from tests.hostile import wire
from tests.hostile.capacity import Meter, Partitions, write_units
from tests.hostile.wire import Call, ItemKey, Reply

_OTHER_DIGITS = bytes.maketrans(b"12", b"21")  # Still JSON, so only the checksum tells.
_THROTTLES = (
    ("AccountLimitExceeded", "RequestLimitExceeded"),
    ("ProvisionedThroughputExceeded", "ProvisionedThroughputExceededException"),
    ("MaxOnDemandThroughputExceeded", "ThrottlingException"),
)


@dataclass
class Faults:
    """A bare float is the chance that a call meets the fault."""

    latency_s: tuple[float, float] = (0, 0)  # A transaction holds its items meanwhile, so others conflict.
    partition_units_per_s: float | None = None  # DynamoDB's is 1,000.
    hot_key_as_error: float = 0.5  # Otherwise a transaction over that limit is cancelled.
    throttle: float = 0
    throttle_in_cancellation: float = 0
    error_before: float = 0
    error_after: float = 0
    lost_reply: float = 0
    silence: float = 0  # The call is served, and its connection stays open with no reply.
    damaged_reply: float = 0
    late_write: float = 0  # The connection breaks, and the write lands afterwards.
    late_by_s: tuple[float, float] = (0.05, 1)
    torn_commit: float = 0  # Until it is answered, readers see only some of its items.
    unprocessed_keys: float = 0  # For each key.
    unread_partition: str | None = None  # Its keys are always left unprocessed.
    short_page: float = 0
    empty_page: float = 0
    stale_read: float = 0  # Only without ConsistentRead: items as they were before their last write.
    outage: Literal["reset", "hang", "error"] | None = None
    stalled: frozenset[str] = frozenset()  # Calls of these kinds wait until that is lifted.
    reply_withheld: bool = False  # Transactions are applied, and stay in flight until this is lifted.
    only: frozenset[str] | None = None  # Limits chances, outage and withheld replies to these kinds.


class HostileDynamoDB:
    def __init__(self, upstream: str, seed: int = 0):
        self.faults = Faults()
        self.meter = Meter()
        self.injected: Counter[str] = Counter()
        self.weak_reads = 0  # Reads that came without ConsistentRead.
        self.stalled_calls = 0
        self.late_writes_pending = 0
        self.url = ""
        self._upstream = upstream
        self._dice = random.Random(seed)
        self._scripted: list[tuple[str, str]] = []
        self._partitions = Partitions()
        self._held: set[ItemKey] = set()
        self._unseen: set[ItemKey] = set()
        self._versions: dict[ItemKey, tuple[dict | None, dict | None]] = {}
        self._tasks: set[asyncio.Task] = set()
        self._crashes: list[Exception] = []

    def once(self, fault: str, kind: str):
        """The next call of this kind, or of this operation, that can meet the fault does."""
        self._scripted.append((fault, kind))

    @contextlib.contextmanager
    def running(self):
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            asyncio.run_coroutine_threadsafe(self._start(), loop).result()
            yield self
        finally:
            asyncio.run_coroutine_threadsafe(self._stop(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
        # A crash looks like one more 500 to the product, and so would pass unnoticed.
        if self._crashes:
            raise self._crashes[0]

    async def _start(self):
        self._turn = asyncio.Lock()
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=8, keepalive_timeout=2))
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _stop(self):
        await self._runner.cleanup()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._session.close()

    def _applies(self, call: Call):
        return self.faults.only is None or call.kind in self.faults.only

    def _strikes(self, fault: str, call: Call) -> bool:
        if due := [
            entry for entry in self._scripted if entry in ((fault, call.kind), (fault, call.operation))
        ]:
            self._scripted.remove(due[0])
        elif not (self._applies(call) and self._dice.random() < getattr(self.faults, fault)):
            return False
        self.injected[fault] += 1
        return True

    async def _handle(self, request: web.BaseRequest):
        try:
            body = await request.content.read()
        except ConnectionError:  # Its sender was killed.
            return web.Response(status=400)
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type", "X-Amz-Target")}
        try:
            call = Call(headers["X-Amz-Target"].partition(".")[2], body, headers)
            reply = await self._answer(call)
        except Exception as crash:
            self._crashes.append(crash)
            raise
        if reply is None:
            if request.transport:
                request.transport.abort()
            return web.Response()
        checksum = str(zlib.crc32(reply.body))
        body = (
            reply.body.translate(_OTHER_DIGITS) + b" " if self._strikes("damaged_reply", call) else reply.body
        )
        headers = {"Content-Type": "application/x-amz-json-1.0", "x-amz-crc32": checksum}
        headers["x-amzn-RequestId"] = f"REQUEST{self.meter.calls.total()}"
        return web.Response(status=reply.status, body=body, headers=headers)

    async def _answer(self, call: Call) -> Reply | None:
        """None breaks the connection."""
        self.meter.calls[call.kind] += 1
        if (outage := self.faults.outage) and self._applies(call):
            self.injected["outage"] += 1
            while outage == self.faults.outage == "hang":
                await asyncio.sleep(0.05)
            return wire.server_error() if outage == "error" else None
        await self._wait_while_stalled(call)
        if self._strikes("error_before", call):
            return wire.server_error()
        if self._strikes("throttle", call):
            return wire.throttling_error(call, *self._dice.choice(_THROTTLES))
        if call.written and self._strikes("late_write", call):
            self.late_writes_pending += 1
            self._tasks.add(asyncio.create_task(self._write_late(call)))
            return None
        reply = await (self._write(call) if call.written else self._read(call))
        if self._strikes("error_after", call):
            return wire.server_error()
        if self._strikes("silence", call):
            await asyncio.Event().wait()
        return None if self._strikes("lost_reply", call) else reply

    async def _wait_while_stalled(self, call: Call):
        if call.kind in self.faults.stalled:
            self.stalled_calls += 1
            while call.kind in self.faults.stalled:
                await asyncio.sleep(0.02)
            self.stalled_calls -= 1

    async def _half_of_latency(self):
        await asyncio.sleep(self._dice.uniform(*self.faults.latency_s) / 2)

    async def _forward(self, call: Call) -> Reply:
        body = msgspec.json.encode(call.request)
        async with self._session.post(self._upstream, data=body, headers=call.headers) as response:
            return Reply(response.status, await response.read())

    def _in_turn(self):
        """A read that saw all of a commit must not be followed by one that sees only part."""
        return self._turn if self.faults.torn_commit else contextlib.nullcontext()

    async def _write_late(self, call: Call):
        began, delay_s = time.monotonic(), self._dice.uniform(*self.faults.late_by_s)
        while time.monotonic() - began < min(delay_s, self.faults.late_by_s[1]):  # A test may cut it short.
            await asyncio.sleep(0.02)
        await self._write(call)
        self.late_writes_pending -= 1

    async def _write(self, call: Call) -> Reply:
        units = write_units(call)
        if refusal := self._throttled(call, units) or self._conflicted(call):
            if call.is_transaction and b"CancellationReasons" in refusal.body:
                self.meter.charge_write(call, sum(units), applied=False)
            await self._half_of_latency()
            return refusal
        held = set(call.written if call.is_transaction else ())
        self._held |= held
        try:
            await self._half_of_latency()
            async with self._in_turn():
                reply = await self._forward(call)
                if reply.status == 200:
                    self._note_applied(call)
            self.meter.charge_write(call, sum(units), applied=reply.status == 200)
            await self._half_of_latency()
            while held and self.faults.reply_withheld and self._applies(call):
                await asyncio.sleep(0.02)
            return reply
        finally:
            self._held -= held
            self._unseen -= held

    def _note_applied(self, call: Call):
        for key, action in zip(call.written, call.actions, strict=True):
            self._versions[key] = self._versions.get(key, (None, None))[1], action.get("Item")
        if call.kind == "commit" and self._strikes("torn_commit", call):
            self._unseen.update(self._dice.sample(call.written, (len(call.written) + 1) // 2))

    def _throttled(self, call: Call, units: list[int]) -> Reply | None:
        if call.is_transaction and self._strikes("throttle_in_cancellation", call):
            code = self._dice.choice(["ThrottlingError", "ProvisionedThroughputExceeded"])
            return wire.cancellation(call, code, {self._dice.choice(call.written)})
        if not (limit := self.faults.partition_units_per_s):
            return None
        wanted: Counter[str] = Counter()
        for (partition, _), cost in zip(call.written, units, strict=True):
            wanted[partition] += cost
        if not (hot := self._partitions.overdrawn(wanted, limit)):
            return None
        self.injected["hot_key"] += 1
        if not call.is_transaction or self._dice.random() < self.faults.hot_key_as_error:
            return wire.throttling_error(call, "KeyRangeThroughputExceeded")
        return wire.cancellation(call, "ThrottlingError", {key for key in call.written if key[0] in hot})

    def _conflicted(self, call: Call) -> Reply | None:
        if not (contested := self._held.intersection(call.written)):
            return None
        self.injected["conflict"] += 1
        if call.is_transaction:
            return wire.cancellation(call, "TransactionConflict", contested)
        return wire.error("TransactionConflictException")

    async def _read(self, call: Call) -> Reply:
        await self._half_of_latency()
        unprocessed = self._withhold_keys(call) if call.kind == "get" else {}
        if unprocessed and not call.read_options["Keys"]:
            return wire.throttling_error(call, *_THROTTLES[1])
        async with self._in_turn():
            reply, unseen = await self._forward(call), set(self._unseen)
        if call.is_read and reply.status == 200:
            content = reply.json
            items = call.items_in(content)
            if unseen:
                items[:] = [item for item in items if wire.key_of(item) not in unseen]
            if not call.read_options.get("ConsistentRead"):
                self.weak_reads += 1
                if self._strikes("stale_read", call):
                    items[:] = [old for i in items if (old := self._versions.get(wire.key_of(i), (i,))[0])]
            if call.kind == "get":
                content["UnprocessedKeys"] = unprocessed
            else:
                self._cut_page(call, content)
            self.meter.charge_read(call, items)
            reply = Reply.of(content)
        await self._half_of_latency()
        return reply

    def _withhold_keys(self, call: Call):
        options, served, withheld = call.read_options, [], []
        for key in options["Keys"]:
            unread = key["PK"]["S"] == self.faults.unread_partition or self._strikes("unprocessed_keys", call)
            (withheld if unread else served).append(key)
        options["Keys"] = served
        return {table: options | {"Keys": withheld} for table in call.request["RequestItems"] if withheld}

    def _cut_page(self, call: Call, page):
        items, start = page["Items"], call.request.get("ExclusiveStartKey")
        if start and self._strikes("empty_page", call):
            items.clear()
            page["LastEvaluatedKey"] = start
        elif items and self._strikes("short_page", call):
            # It may keep them all: only the next page, which is empty, then shows that this was the end.
            del items[self._dice.randint(1, len(items)) :]
            page["LastEvaluatedKey"] = wire.wire_key(wire.key_of(items[-1]))
        page["Count"] = len(items)
