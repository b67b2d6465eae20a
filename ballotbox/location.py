"""From a `--store` setting to an open election."""

import contextlib
import os
import re
import secrets
import sys
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from ballotbox.election.definition import Definition
from ballotbox.engines.capacity import Capacity
from ballotbox.engines.embedded.spare import keep_spare
from ballotbox.engines.embedded.table import open_embedded
from ballotbox.engines.identity import Identity
from ballotbox.records import keys
from ballotbox.records.adminlog import record_act
from ballotbox.records.election import (
    FORMAT,
    Election,
    election_items,
    find_election,
    in_current_format,
    put_election,
    raise_format,
)
from ballotbox.records.polls import read_polls
from ballotbox.secret import VARIABLE, Keyring, create_secret, find_secret, secret_file
from ballotbox.store import Store
from tallyroom_kit.errors import TallyroomError

_DYNAMODB = "dynamodb://"
# To manage is to read, or to write only what every format has. Counting and voting raise the store's format.
Purpose = Literal["manage", "count", "vote"]


class Created(NamedTuple):
    new_secret_file: Path | None
    capacity: Capacity | None  # Only a DynamoDB table has one.


class Location:
    def __init__(self, setting: str, identity: Identity | None = None) -> None:
        self.setting = setting
        self.identity = identity  # Once it is known, no other store is opened here.
        self.directory: Path | None = None
        if setting.startswith(_DYNAMODB):
            if not re.fullmatch(r"[\w.-]{3,255}(/[\w.-]{1,64})?", self.table_address, re.ASCII):
                raise TallyroomError(
                    f"{setting}: a table name is 3 to 255 of A-Z, a-z, 0-9, '_', '-' and '.', "
                    "and an election's name after '/' is 1 to 64 of the same"
                )
        elif not setting or re.match(r"dynamodb:|\w+://", setting, re.IGNORECASE):
            raise TallyroomError(f"the store must be a directory or dynamodb://TABLE[/NAME], not {setting!r}")
        else:
            self.directory = Path(os.path.expanduser(setting))  # noqa: PTH111 (Path.expanduser raises on an unknown user)

    @property
    def table_address(self) -> str:
        """`TABLE`, or `TABLE/NAME`."""
        return self.setting.removeprefix(_DYNAMODB)

    @contextlib.asynccontextmanager
    async def open(self, purpose: Purpose = "manage") -> AsyncIterator[tuple[Store, Election]]:
        async with self._open_store(writes=purpose != "manage") as (store, election):
            if purpose == "vote" and (await read_polls(store)).stage == "open":
                self._require_durable(election.rehearsal)
            if purpose != "manage":
                election = await raise_format(store, election)
                if self.directory:
                    keep_spare(self.directory, election_items(election))
            yield store, election

    @contextlib.asynccontextmanager
    async def _open_store(self, writes: bool) -> AsyncIterator[tuple[Store, Election]]:
        if self.directory:
            async with open_embedded(self.directory, False, self.identity) as table:
                election = await self._election(store := Store(table))
                if writes:
                    await store.persist(partial(table.link.call, "prepare"))
                self.identity = table.link.identity
                yield store, election
            return
        # Importing aioboto3 takes half a second, which an embedded store should not pay.
        from ballotbox.engines.dynamodb.opening import open_table

        async with open_table(self.table_address) as opened:
            election = await self._election(opened.store)
            found = await opened.check(election.definition, bind=writes)
            if self.identity:
                self.identity.require(found, self.setting)
            self.identity = found
            yield opened.store, election

    async def _election(self, store: Store) -> Election:
        if (election := await find_election(store)) is None:
            raise TallyroomError(f"{self.setting} holds no election: run `tallyroom init`")
        return election

    def _require_durable(self, rehearsal: bool) -> None:
        # There only F_FULLFSYNC empties the drive's cache, and the RocksDB in rocksdict does not use it.
        if self.directory and sys.platform == "darwin" and not rehearsal:
            raise TallyroomError(
                "on macOS a power cut can lose votes from an embedded store, so it takes only rehearsals: "
                "use Linux, or DynamoDB"
            )

    @contextlib.asynccontextmanager
    async def _new_store(self, definition: Definition) -> AsyncIterator[tuple[Store, Capacity | None]]:
        if self.directory:
            async with open_embedded(self.directory, create=True) as table:
                yield Store(table), None
            return
        from ballotbox.engines.dynamodb.opening import open_table
        from ballotbox.engines.dynamodb.provision import provision

        async with open_table(self.table_address) as opened:
            yield opened.store, await provision(opened.client)
            await opened.check(definition, bind=True)

    def keyring(self, election: Election) -> Keyring:
        if (secret := find_secret(self.directory)) is None:
            elsewhere = f", or restore {secret_file(self.directory)}" if self.directory else ""
            raise TallyroomError(f"this needs the election's secret: set {VARIABLE}{elsewhere}")
        keyring = Keyring(secret, election.id)
        if keyring.fingerprint != election.secret_fingerprint:
            raise TallyroomError("this is not the election's secret: with it, every voter would look new")
        return keyring

    async def create(self, definition: Definition, rehearsal: bool) -> Created:
        self._require_durable(rehearsal)
        secret = find_secret(self.directory)
        if secret is None and self.directory is None:
            raise TallyroomError(
                f"DynamoDB needs {VARIABLE}: make one with `openssl rand -hex 32`, and keep it"
            )
        taken = TallyroomError(f"{self.setting} already holds an election, which init never overwrites")
        async with self._new_store(definition) as (store, capacity):
            if await store.get_one(keys.ELECTION):
                raise taken
            for segment in range(store.traits.scan_segments):
                async for page in store.scan(segment):
                    # An `init` that was cut short may have left the pages of its definition.
                    if any(keys.partition_of(key) != keys.ELECTION_PARTITION for key in page.keys):
                        raise TallyroomError(f"{self.setting} holds other data: an election needs it empty")
            new_secret_file = None
            if self.directory and secret is None:
                secret, new_secret_file = create_secret(self.directory), secret_file(self.directory)
            election_id = secrets.token_hex(16)
            fingerprint = Keyring(secret or b"", election_id).fingerprint
            election = in_current_format(Election(FORMAT, election_id, fingerprint, rehearsal, definition))
            if not await put_election(store, election):
                raise taken
            if self.directory:
                keep_spare(self.directory, election_items(election))
            await record_act(store, "init", "rehearsal" if rehearsal else "")
        return Created(new_secret_file, capacity)
