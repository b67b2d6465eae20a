"""Station and reader keys: making, listing and revoking them, and a gateway's memory of the good ones."""

import asyncio
import contextlib
import hashlib
import logging
import secrets
import time
import zlib
from datetime import datetime

import msgspec

from ballotbox.election.definition import now
from ballotbox.engines.table import Query
from ballotbox.records import keys
from ballotbox.records.adminlog import record_act
from ballotbox.secret import Keyring
from ballotbox.store import Store, encoded
from ingest.credentials.signing import STATION, bad_credential, signed, verified
from ingest.pipeline.senders import Station
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.tasks import fan_out
from tallyroom_kit.text import clean_field, name_key

log = logging.getLogger(__name__)
READER = "rk"  # A key's kind is under its signature, so a reader key cannot be passed off as a station key.
# A revoked key must stop within five seconds, also on a gateway that cannot reach the table. So a request
# passes only on a read of its key that began no longer than this before it came, however long that read took.
_TRUST_S = 4.5
_RECHECK_S = 1.5
_WAIT_S = 3
_WAIT_MAX_S = 20
# Once a check has failed the table is probably down, and a request is better off with a quick 503.
_DOUBT_S = 5
_WAIT_IN_DOUBT_S = 0.25
_PARTITIONS = [f"{keys.STATIONS_PREFIX}{number}" for number in range(64)]


class StationRecord(msgspec.Struct, frozen=True):
    name: str
    key_hash: str
    states: list[str]  # The codes of its regions. Empty means all.
    created_at: datetime
    revoked_at: datetime | None = None
    reader: bool = False
    generation: int = 1  # A revoked key's name may be used again, and their ballots are counted apart.

    @property
    def counted_as(self) -> str:
        """No name has a `#` of its own."""
        return self.name if self.generation == 1 else f"{self.name} #{self.generation}"


def _item(name: str) -> keys.Key:
    """Every gateway keeps reading each key in use, which one partition could not take."""
    folded = name_key(clean_field("the key's name", name))
    return keys.key(_PARTITIONS[zlib.crc32(folded.encode()) % len(_PARTITIONS)], folded)


def _hash(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _decoded(value: str) -> StationRecord:
    return msgspec.json.decode(value, type=StationRecord)


async def create_key(
    store: Store, keyring: Keyring, name: str, regions: list[str], reader: bool = False
) -> str:
    """`regions` are codes. Without any, the key is for all. A reader key cannot vote."""
    name = clean_field("the key's name", name)
    key = signed(keyring, READER if reader else STATION, name, secrets.token_hex(16))
    record = StationRecord(name, _hash(key), sorted(set(regions)), now(), reader=reader)

    def claim(stored: str | None) -> str:
        if stored and not _decoded(stored).revoked_at:
            raise TallyroomError(f"a key named {name!r} is in use: revoke it first, or choose another name")
        generation = _decoded(stored).generation + 1 if stored else 1
        return encoded(msgspec.structs.replace(record, generation=generation))

    await store.update(_item(name), claim)
    purpose = "reading the tally" if reader else ", ".join(record.states) or "all voters"
    await record_act(store, "key create", f"{name} for {purpose}")
    return key


async def revoke_key(store: Store, name: str) -> None:
    def revoke(stored: str | None) -> str:
        if stored is None:
            raise TallyroomError(f"there is no key named {name!r}: see `tallyroom key list`")
        record = _decoded(stored)
        return encoded(msgspec.structs.replace(record, revoked_at=record.revoked_at or now()))

    await record_act(store, "key revoke", _decoded(await store.update(_item(name), revoke)).name)


async def list_keys(store: Store) -> list[StationRecord]:
    queries = [Query(partition) for partition in _PARTITIONS]
    found = await fan_out(store.items, queries, store.traits.calls_in_flight)
    return sorted((_decoded(value) for items in found for value in items.values()), key=lambda key: key.name)


class Stations:
    def __init__(self, store: Store, keyring: Keyring) -> None:
        self._store = store
        self._keyring = keyring
        self._checked: dict[str, tuple[float, Station | None]] = {}
        self._checking: dict[str, asyncio.Task[bool]] = {}
        self._doubt_until = 0.0
        self._read_s = 0.0  # How long the last read took.

    def recent(self, key: str) -> Station | None:
        """The station, if its key was found good a moment ago."""
        checked_at, station = self._checked.get(key, (0, None))
        if station and (age := time.monotonic() - checked_at) > _RECHECK_S:
            self._start_check(key)
            return station if age < _TRUST_S else None
        return station

    async def check(self, key: str) -> Station:
        since = time.monotonic() - _TRUST_S
        if not self._was_read(key, since):
            # On a slow table it may take a read that began too early, and then another.
            wait_s = min(max(_WAIT_S, 2.5 * self._read_s), _WAIT_MAX_S)
            in_doubt = time.monotonic() < self._doubt_until
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_IN_DOUBT_S if in_doubt else wait_s):
                    while not self._was_read(key, since) and await asyncio.shield(self._start_check(key)):
                        pass
            if not self._was_read(key, since):
                self._doubt_until = time.monotonic() + _DOUBT_S
                raise Invalid("unavailable", "the key cannot be checked just now: send it again")
        if station := self._checked[key][1]:
            return station
        raise bad_credential("this key has been revoked")

    def _was_read(self, key: str, since: float) -> bool:
        return key in self._checked and self._checked[key][0] > since

    def _start_check(self, key: str) -> asyncio.Task[bool]:
        if key not in self._checking:
            name, _ = verified(self._keyring, key)
            self._checking[key] = asyncio.create_task(self._read(key, name))
        return self._checking[key]

    async def _read(self, key: str, name: str) -> bool:
        """Whether the table answered. If not, the key's last check runs out, and its requests get 503."""
        began = time.monotonic()
        try:
            record = _decoded(stored) if (stored := await self._store.get_one(_item(name))) else None
        except TallyroomError as error:
            log.warning("station key not checked", extra={"cause": str(error)})
            return False
        finally:
            del self._checking[key]
        station, self._doubt_until, self._read_s = None, 0, time.monotonic() - began
        if record and not record.revoked_at and record.key_hash == _hash(key):
            station = Station(key, frozenset(record.states), record.counted_as)
        self._checked[key] = began, station
        return True
