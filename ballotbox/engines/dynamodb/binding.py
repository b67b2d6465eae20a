"""Ties an election to the one table that has had all its writes.

A restore makes a new table, which lacks later votes and may hold part of a transaction. Its items cannot
show that, but its `TableId` is new. So one item records the id, and a table with another is refused.
"""

import asyncio
import contextlib
import time
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from ballotbox.engines.dynamodb import wire
from ballotbox.engines.dynamodb.client import Client, NoSuchTable
from ballotbox.engines.dynamodb.keyspace import KeySpace
from ballotbox.engines.identity import Identity, gone, replaced
from ballotbox.errors import WrongStore
from ballotbox.records import keys
from tallyroom_kit.errors import TallyroomError, Unavailable

_PAUSE_S = 0.25
_RECHECK_S = 2
_CHECK_TIMEOUT_S = 1
_DOUBT_TIMEOUT_S = 10
# How long a process may go on after its binding changes.
NOTICED_WITHIN_S = _RECHECK_S + 2 * _CHECK_TIMEOUT_S


class Binding(msgspec.Struct, frozen=True):
    identity: Identity
    table_id: str  # Empty while `recover` is at work.


class Description(NamedTuple):
    table_id: str
    created_at: datetime


async def describe(client: Client, timeout_s: float = 10) -> Description:
    body = await client.call("describe_table", {"TableName": client.table}, timeout_s=timeout_s)
    table = msgspec.json.decode(body)["Table"]
    created_at = datetime.fromtimestamp(table["CreationDateTime"], UTC)
    return Description(
        table.get("TableId") or created_at.isoformat(), created_at
    )  # Some emulators have no id.


def decode_binding(value: str | None) -> Binding | None:
    return msgspec.json.decode(value, type=Binding) if value else None


class GuardedClient:
    """A client that stops at once if its table is no longer the one that it opened.

    Deleting a table and making another takes AWS seconds, and every call meanwhile fails. So while answers
    follow each other closely, the table is the same. After a pause, or such a failure, the next call waits
    for a check. A check that cannot be made stops calls only once there is a cause for doubt, so that an
    outage of DescribeTable alone does not stop an election. A check also runs now and then beside the
    calls, which is how a process learns that `recover` has begun.
    """

    def __init__(self, client: Client, space: KeySpace) -> None:
        self.table = client.table
        self._client = client
        self._binding_key = space.item(keys.BINDING)
        self._binding: Binding | None = None
        self._answered_at = self._checked_at = 0.0
        self._checking: asyncio.Task[None] | None = None
        self._doubt: WrongStore | None = None

    def watch(self, binding: Binding) -> None:
        """Call it with a binding that was just found right."""
        self._binding = binding
        self._answered_at = self._checked_at = time.monotonic()

    async def call(
        self, operation: str, request: object, expected: frozenset[str] = frozenset(), timeout_s: float = 10
    ) -> bytes:
        if self._binding:
            await self._confirm(self._binding)
        try:
            reply = await self._client.call(operation, request, expected, timeout_s)
        except NoSuchTable:
            if self._binding is None:
                raise
            self._doubt = gone(f"table {self.table}")
            raise self._doubt from None
        self._answered_at = time.monotonic()
        return reply

    async def close(self) -> None:
        if self._checking:
            self._checking.cancel()
            await asyncio.wait([self._checking])

    async def _confirm(self, binding: Binding) -> None:
        now = time.monotonic()
        must_wait = self._doubt or now - self._answered_at > _PAUSE_S
        if must_wait or now - self._checked_at > _RECHECK_S:
            if self._checking is None or self._checking.done():
                self._checking = asyncio.create_task(self._check(binding))
            if must_wait:
                await asyncio.shield(self._checking)
        if self._doubt:
            raise type(self._doubt)(*self._doubt.args)

    async def _check(self, binding: Binding) -> None:
        place, timeout_s = f"table {self.table}", _DOUBT_TIMEOUT_S if self._doubt else _CHECK_TIMEOUT_S
        try:
            found, table_id = await asyncio.gather(self._stored_binding(timeout_s), self._table_id(timeout_s))
            binding.identity.require(found.identity if found else None, place)
            if found != binding or table_id not in (binding.table_id, None):
                raise replaced(place)
            self._doubt = None if table_id else self._doubt
        except NoSuchTable:
            self._doubt = gone(place)
        except WrongStore as error:
            self._doubt = error
        except TallyroomError:
            pass  # The call that follows meets the same trouble, and reports it.
        self._answered_at = self._checked_at = time.monotonic()

    async def _stored_binding(self, timeout_s: float) -> Binding | None:
        request = {"RequestItems": {self.table: {"Keys": [self._binding_key], "ConsistentRead": True}}}
        body = await self._client.call("batch_get_item", request, timeout_s=timeout_s)
        if (reply := wire.decoded(body, wire.BatchReply)).UnprocessedKeys:
            raise Unavailable("the table left a key unread")
        return decode_binding(next((item.value() for item in reply.Responses.get(self.table, [])), None))

    async def _table_id(self, timeout_s: float) -> str | None:
        with contextlib.suppress(Unavailable):
            return (await describe(self._client, timeout_s)).table_id
        return None
