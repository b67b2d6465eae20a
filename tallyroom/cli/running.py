"""serve, fold and backup."""

import asyncio
import contextlib
from argparse import Namespace
from pathlib import Path

from aggregator.counting.fold import Folder
from aggregator.counting.rebuild import rebuild_counters
from ballotbox.engines.embedded.table import EmbeddedTable
from ballotbox.records.adminlog import record_act
from ballotbox.secret import VARIABLE
from tallyroom.cli.settings import location
from tallyroom.server.processes import Child, Role, begin_service, folding, log, serving, until_stopped
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.tasks import cancel, together
from tallyroom_kit.terminal import say


async def serve(args: Namespace) -> None:
    from tallyroom.server.gateway import bound_socket

    place = location(args)
    # Workers share their port, and so would share it silently with another server if this did not check.
    with bound_socket(args.host, args.port, shared=False) as probe:
        port = probe.getsockname()[1]
    async with place.open("vote") as (store, election), contextlib.AsyncExitStack() as stack:
        place.keyring(election)
        # A child that is started again later must find this very store, wherever its working directory is.
        folder = Role(str(place.directory.resolve()) if place.directory else place.setting, place.identity)
        roles = [
            Role(folder.store, folder.identity, n, args.host, port, args.metrics_port, args.workers > 1)
            for n in range(args.workers)
        ]
        stop = begin_service()
        children = [Child(role) for role in roles[1:] + ([] if args.no_fold else [folder])]
        stack.push_async_callback(lambda: together(*(child.stop() for child in children)))
        if not all(await together(*(child.start() for child in children))):
            raise TallyroomError("a worker or the folder did not start")
        async with serving(store, election, roles[0]):
            keepers = [asyncio.create_task(child.keep_running()) for child in children]
            url = f"http://{f'[{args.host}]' if ':' in args.host else args.host}:{port}"
            say(f"Serving {election.definition.name} at {url}")
            log.info("serving", extra={"url": url, "workers": args.workers, "folding": not args.no_fold})
            try:
                await until_stopped(stop, store)
            finally:
                log.info("draining")
                await cancel(keepers)
                for child in children:
                    child.ask_to_stop()


async def fold(args: Namespace) -> None:
    async with location(args).open("count") as (store, election):
        if args.rebuild:
            repaired = await rebuild_counters(store, election)
            await record_act(store, "rebuild", f"{len(repaired)} counters")
            say(*(f"Rebuilt {partition}" for partition in repaired), f"Counters rebuilt: {len(repaired)}.")
        elif args.once:
            epoch = await Folder(store, election).catch_up()
            say(f"Folded {epoch.total:,} votes, up to epoch {epoch.number}.")
        else:
            stop = begin_service()
            async with folding(store, election):
                log.info("folding")
                await until_stopped(stop, store)


async def backup(args: Namespace) -> None:
    from ballotbox.engines.embedded.backup import back_up

    async with location(args).open() as (store, _):
        if not isinstance(store.table, EmbeddedTable):
            raise TallyroomError("backup is for an embedded store: DynamoDB has point-in-time recovery")
        await back_up(store.table.link, Path(args.directory))
        say(f"Copied the store to {args.directory}. The secret is not in it: to serve it, set {VARIABLE}.")
        await record_act(store, "backup")
