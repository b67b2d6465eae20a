"""key create, list and revoke."""

from typing import Annotated

from cyclopts import Parameter

from ingest.credentials.stations import create_key, list_keys, revoke_key
from tallyroom.cli.catalogue import command
from tallyroom.cli.options import (
    StoreSetting,
    location,
)
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.terminal import print_table, say


@command("key create", "Preparing")
async def create(
    name: str,
    /,
    *,
    states: Annotated[str | None, Parameter(alias="--regions", metavar="NY,NJ")] = None,
    reader: bool = False,
    store_setting: StoreSetting = None,
) -> None:
    """Print a new station key or reader key. It is shown only once.

    Args:
        name: Of the station.
        states: Accept votes only for these states, or regions.
        reader: Make a key that reads the exact tally over HTTP, also before release, and cannot vote.
    """
    if reader and states is not None:
        raise TallyroomError("a reader key reads the whole tally, so it cannot go with --states")
    place, only = location(store_setting), [] if states is None else states.split(",")
    # An older release would list a reader key as one that votes, so making one raises the store's format.
    async with place.open("count" if reader else "manage") as (store, election):
        regions = list(map(election.definition.places.region, only))
        say(await create_key(store, place.keyring(election), name, regions, reader))


@command("key list", "Preparing")
async def show(*, store_setting: StoreSetting = None) -> None:
    """List the station keys."""
    async with location(store_setting).open() as (store, election):
        records = await list_keys(store)
    if not records:
        return say("There are no station keys.")
    rows = [
        [
            r.name,
            "none: a reader" if r.reader else ",".join(r.states) or "all",
            r.created_at.isoformat(),
            f"revoked {r.revoked_at.isoformat()}" if r.revoked_at else "active",
        ]
        for r in records
    ]
    heading = "States" if election.definition.places.is_us else "Votes"
    return print_table([["Name", heading, "Created", "Status"], *rows])


@command("key revoke", "Preparing")
async def revoke(name: str, /, *, store_setting: StoreSetting = None) -> None:
    """Stop a key on every gateway.

    Args:
        name: Of the station.
    """
    async with location(store_setting).open() as (store, _):
        await revoke_key(store, name)
    say(f"Revoked {name}. Every gateway refuses it within 5 seconds.")
