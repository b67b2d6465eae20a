"""key create, list and revoke."""

from argparse import Namespace

from ingest.credentials.stations import create_key, list_keys, revoke_key
from tallyroom.cli.settings import location
from tallyroom_kit.terminal import print_table, say


async def create(args: Namespace) -> None:
    place, states = location(args), [] if args.states is None else args.states.split(",")
    async with place.open() as (store, election):
        say(await create_key(store, place.keyring(election), args.name, states))


async def show(args: Namespace) -> None:
    async with location(args).open() as (store, _):
        records = await list_keys(store)
    if not records:
        return say("There are no station keys.")
    rows = [
        [
            r.name,
            ",".join(r.states) or "all",
            r.created_at.isoformat(),
            f"revoked {r.revoked_at.isoformat()}" if r.revoked_at else "active",
        ]
        for r in records
    ]
    return print_table([["Name", "States", "Created", "Status"], *rows])


async def revoke(args: Namespace) -> None:
    async with location(args).open() as (store, _):
        await revoke_key(store, args.name)
    say(f"Revoked {args.name}. Every gateway refuses it within 5 seconds.")
