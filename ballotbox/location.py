"""From a `--store` setting to an open election."""

import contextlib
import os
import re
import secrets
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

from ballotbox import keys
from ballotbox.adminlog import record_act
from ballotbox.capacity import Capacity
from ballotbox.definition import Definition
from ballotbox.election import FORMAT, Election, find_election
from ballotbox.embedded.table import open_embedded
from ballotbox.errors import TallyroomError
from ballotbox.secret import VARIABLE, Keyring, create_secret, find_secret, secret_file
from ballotbox.store import Store, encoded

_DYNAMODB = "dynamodb://"


class Created(NamedTuple):
    new_secret_file: Path | None
    capacity: Capacity | None  # Only a DynamoDB table has one.


class Location:
    def __init__(self, setting: str) -> None:
        self.setting = setting
        self.directory: Path | None = None
        if setting.startswith(_DYNAMODB):
            if not re.fullmatch(r"[\w.-]{3,255}", setting.removeprefix(_DYNAMODB), re.ASCII):
                raise TallyroomError(
                    f"{setting}: a table name is 3 to 255 of A-Z, a-z, 0-9, '_', '-' and '.'"
                )
        elif not setting or re.match(r"dynamodb:|\w+://", setting, re.IGNORECASE):
            raise TallyroomError(f"the store must be a directory or dynamodb://TABLE, not {setting!r}")
        else:
            self.directory = Path(os.path.expanduser(setting))  # noqa: PTH111 (Path.expanduser raises on an unknown user)

    @contextlib.asynccontextmanager
    async def _store(self, create: bool) -> AsyncIterator[tuple[Store, Capacity | None]]:
        if self.directory:
            async with open_embedded(self.directory, create) as table:
                yield Store(table), None
            return
        # Importing aioboto3 takes half a second, which an embedded store should not pay.
        from ballotbox.dynamodb.client import open_client
        from ballotbox.dynamodb.provision import provision
        from ballotbox.dynamodb.table import DynamoTable

        async with open_client(self.setting.removeprefix(_DYNAMODB)) as client:
            yield Store(DynamoTable(client)), await provision(client) if create else None

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[tuple[Store, Election]]:
        async with self._store(create=False) as (store, _):
            if (election := await find_election(store)) is None:
                raise TallyroomError(f"{self.setting} holds no election: run `tallyroom init`")
            yield store, election

    def keyring(self, election: Election) -> Keyring:
        if (secret := find_secret(self.directory)) is None:
            elsewhere = f", or restore {secret_file(self.directory)}" if self.directory else ""
            raise TallyroomError(f"this needs the election's secret: set {VARIABLE}{elsewhere}")
        keyring = Keyring(secret, election.id)
        if keyring.fingerprint != election.secret_fingerprint:
            raise TallyroomError("this is not the election's secret: with it, every voter would look new")
        return keyring

    async def create(self, definition: Definition, rehearsal: bool) -> Created:
        secret = find_secret(self.directory)
        if secret is None and self.directory is None:
            raise TallyroomError(
                f"DynamoDB needs {VARIABLE}: make one with `openssl rand -hex 32`, and keep it"
            )
        taken = TallyroomError(f"{self.setting} already holds an election, which init never overwrites")
        async with self._store(create=True) as (store, capacity):
            if await store.get_one(keys.ELECTION):
                raise taken
            for segment in range(store.traits.scan_segments):
                async for page in store.scan(segment):
                    if page.keys:
                        raise TallyroomError(f"{self.setting} holds other data: an election needs it empty")
            new_secret_file = None
            if self.directory and secret is None:
                secret, new_secret_file = create_secret(self.directory), secret_file(self.directory)
            election_id = secrets.token_hex(16)
            fingerprint = Keyring(secret or b"", election_id).fingerprint
            item = encoded(Election(FORMAT, election_id, fingerprint, rehearsal, definition))
            if await store.swap(keys.ELECTION, None, item) != item:
                raise taken
            await record_act(store, "init", "rehearsal" if rehearsal else "")
        return Created(new_secret_file, capacity)
