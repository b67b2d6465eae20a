"""Opens a table, and refuses one that a restore has made until `recover` has been through it."""

import contextlib
from collections.abc import AsyncIterator
from datetime import timedelta

from ballotbox.election.definition import Definition
from ballotbox.engines.dynamodb.binding import Binding, Description, GuardedClient, decode_binding, describe
from ballotbox.engines.dynamodb.client import Client, open_client
from ballotbox.engines.dynamodb.keyspace import KeySpace
from ballotbox.engines.dynamodb.table import DynamoTable
from ballotbox.engines.identity import Identity
from ballotbox.errors import Damaged
from ballotbox.records import keys
from ballotbox.records.adminlog import read_acts
from ballotbox.store import Store, encoded
from ballotbox.survey import survey

_LOG_PRECISION = timedelta(seconds=1)


class OpenTable:
    def __init__(self, client: Client, space: KeySpace) -> None:
        self.client = client
        self.guarded = GuardedClient(client, space)
        self.store = Store(DynamoTable(self.guarded, space))

    async def binding(self) -> Binding | None:
        return decode_binding(await self.store.get_one(keys.BINDING))

    async def description(self) -> Description:
        return await self.store.persist(lambda: describe(self.client))

    async def check(self, definition: Definition, bind: bool) -> Identity | None:
        """The table's identity. One that format 1 wrote has none until it is first opened to write."""
        binding = await self.binding()
        if binding is None and not bind:
            return None
        description = await self.description()
        binding = binding or await self._bind(description, definition)
        if not binding.table_id:
            raise Damaged(
                f"the recovery of table {self.client.table} has not finished: run `tallyroom recover`"
            )
        if binding.table_id != description.table_id:
            raise self._restored()
        self.guarded.watch(binding)
        return binding.identity

    async def _bind(self, description: Description, definition: Definition) -> Binding:
        # Without an id to compare, a table that is younger than its election must be a restore or a copy.
        acts = await read_acts(self.store)
        is_younger = acts and description.created_at > acts[0].at + _LOG_PRECISION
        if is_younger and (await survey(self.store, definition)).changes:
            raise self._restored()
        binding = Binding(Identity.new(), description.table_id)
        return decode_binding(await self.store.swap(keys.BINDING, None, encoded(binding))) or binding

    def _restored(self) -> Damaged:
        return Damaged(
            f"table {self.client.table} was restored or copied, so it may lack votes or hold part of a "
            "commit: run `tallyroom recover`"
        )


@contextlib.asynccontextmanager
async def open_table(address: str) -> AsyncIterator[OpenTable]:
    """The address is `TABLE`, or `TABLE/NAME` for a named election."""
    table_name, _, election_name = address.partition("/")
    async with open_client(table_name) as client:
        table = OpenTable(client, KeySpace(election_name))
        try:
            yield table
        finally:
            await table.guarded.close()
