"""Shortcuts that work in the test's own process, since each command takes a second to start."""

import asyncio
import contextlib

import msgspec

from ballotbox.api.messages import Vote
from ballotbox.election.election_file import read_definition
from ballotbox.location import Location
from ingest.credentials.stations import create_key
from ingest.pipeline.intake import Intake
from ingest.pipeline.senders import Station
from tests.helpers import LIVE, call


def location(rig):
    return Location(rig.env["TALLYROOM_STORE"])


async def create(rig, text=LIVE):
    (path := rig.folder / "election.toml").write_text(text, encoding="utf-8")
    return await location(rig).create(read_definition(path, "utf-8"), rehearsal=True)


def prepared(rig):
    """Creates the election, and returns a station key named `station`."""

    async def prepare():
        await create(rig)
        async with location(rig).open() as (store, election):
            return await create_key(store, location(rig).keyring(election), "station", [])

    return asyncio.run(prepare())


@contextlib.asynccontextmanager
async def gateways(rig, count=1):
    """Each has lanes, batches and shards of its own, as a process would."""
    async with location(rig).open() as (store, election):
        intakes = [Intake(store, election, location(rig).keyring(election)) for _ in range(count)]
        try:
            yield intakes
        finally:
            for intake in intakes:
                await intake.stop()


async def cast(intake, votes):
    results = await intake.cast(msgspec.convert(votes, list[Vote]), Station("station"), may_write=True)
    return [result.status for result in results]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


def metric(url, name, **labels):
    lines = call(url, "/metrics").body.decode().splitlines()
    parts = [f'{label}="{value}"' for label, value in labels.items()]
    [line] = [line for line in lines if line.startswith(f"{name}{{") and all(p in line for p in parts)]
    return float(line.split()[-1])
