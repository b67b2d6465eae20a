"""The limits on a call to the table and on the check of a key, checked without timing anything."""

import asyncio
import types

import pytest

from ballotbox.engines.table import Commit, Kind, Query
from ballotbox.records import journal, keys
from ingest.credentials import stations
from ingest.credentials.stations import Stations, create_key, revoke_key
from tallyroom_kit.errors import Invalid, Unavailable
from tests.helpers import open_store
from tests.hostile.local import create, location, until
from tests.hostile.proxy import Faults


async def test_a_call_that_a_vote_waits_on_gives_up_in_time_to_try_again(hostile, proxy):
    await create(hostile)
    async with open_store(hostile) as (store, _):
        proxy.faults = Faults(silence=1)
        calls = [
            store.table.get([keys.POLLS], Kind.RECORD),
            store.table.query(
                Query(journal.lane_partition(0), descending=True, limit=1, kind=Kind.ENTRY), None
            ),
            store.table.commit(Commit([], [], [], [], journal.entry_key(journal.Slot(0, 0)), "entry")),
        ]
        # Timers of one loop fire in order, however busy the machine is.
        limited = [asyncio.wait_for(call, 3) for call in calls]
        errors = await asyncio.gather(*limited, return_exceptions=True)
    assert [type(error) for error in errors] == [Unavailable] * 3


async def test_in_an_outage_a_key_runs_out_and_only_the_first_request_waits_long(hostile, proxy, monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(stations, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    await create(hostile)
    async with open_store(hostile) as (store, election):
        keyring = location(hostile).keyring(election)
        key, known = await create_key(store, keyring, "station", []), Stations(store, keyring)
        assert await known.check(key) == known.recent(key)
        await revoke_key(store, "station")
        proxy.faults = Faults(stalled=frozenset({"get"}))
        now[0] += 5
        assert known.recent(key) is None
        for wait_s in (0.01, 1000):
            monkeypatch.setattr(stations, "_WAIT_S", wait_s)
            with pytest.raises(Invalid, match="cannot be checked"):
                await asyncio.wait_for(known.check(key), 10)

        proxy.faults = Faults()
        await until(lambda: not known._checking)
        with pytest.raises(Invalid, match="revoked"):
            await known.check(key)
