"""serve, fold and backup."""

import asyncio
import contextlib
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators

from aggregator.counting.fold import Folder
from aggregator.counting.rebuild import rebuild_counters
from ballotbox.engines.embedded.table import EmbeddedTable
from ballotbox.records.adminlog import record_act
from ballotbox.secret import VARIABLE
from tallyroom.cli.catalogue import command
from tallyroom.cli.options import (
    StoreSetting,
    between,
    location,
)
from tallyroom.server.listening import bound_socket
from tallyroom.server.processes import (
    Child,
    Role,
    begin_service,
    folding,
    log,
    serving,
    sharing_metrics,
    until_stopped,
)
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.tasks import cancel, together
from tallyroom_kit.terminal import say

_FOLD_MODE = Parameter(group=Group("Modes", validator=validators.mutually_exclusive))
_FoldMode = Annotated[bool, _FOLD_MODE]


@command("serve", "Running")
async def serve(
    *,
    host: Annotated[str, Parameter(metavar="HOST")] = "127.0.0.1",
    port: Annotated[int, between(0, 65535)] = 8080,
    workers: Annotated[int, between(1, 256)] = 1,
    no_fold: bool = False,
    metrics_port: Annotated[int | None, between(1, 65535)] = None,
    store_setting: StoreSetting = None,
) -> None:
    """Run the gateway, the fold and the results board.

    Args:
        host: The address to listen on.
        port: 0 picks a free one.
        workers: Gateway processes.
        no_fold: Leave folding to other processes.
        metrics_port: Serve /metrics only on this port, for all the processes.
    """
    place = location(store_setting)
    # Workers share their port, and so would share it silently with another server if this did not check.
    with bound_socket(host, port, shared=False) as probe:
        port = probe.getsockname()[1]
    async with contextlib.AsyncExitStack() as stack:
        # Held from now on, or the system could give the port to somebody else while the children start.
        public = stack.enter_context(bound_socket(host, port, shared=workers > 1))
        store, election = await stack.enter_async_context(place.open("vote"))
        place.keyring(election)
        # A child that is started again later must find this very store, wherever its working directory is.
        folder = Role(str(place.directory.resolve()) if place.directory else place.setting, place.identity)
        roles = [Role(folder.store, folder.identity, n, host, port, metrics_port) for n in range(workers)]
        roles += [] if no_fold else [folder]
        stop = begin_service()
        stack.enter_context(sharing_metrics(roles))
        children = [Child(role) for role in roles[1:]]
        stack.push_async_callback(lambda: together(*(child.stop() for child in children)))
        if not all(await together(*(child.start() for child in children))):
            raise TallyroomError("a worker or the folder did not start")
        async with serving(store, election, roles[0], public):
            keepers = [asyncio.create_task(child.keep_running()) for child in children]
            url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
            say(f"Serving {election.definition.name} at {url}")
            log.info("serving", extra={"url": url, "workers": workers, "folding": not no_fold})
            try:
                await until_stopped(stop, store)
            finally:
                log.info("draining")
                await cancel(keepers)
                for child in children:
                    child.ask_to_stop()


@command("fold", "Running")
async def fold(
    *,
    once: _FoldMode = False,
    rebuild: _FoldMode = False,
    metrics_port: Annotated[int | None, between(1, 65535), _FOLD_MODE] = None,
    host: Annotated[str, Parameter(metavar="HOST")] = "127.0.0.1",
    store_setting: StoreSetting = None,
) -> None:
    """Fold votes into counters and the board, until stopped.

    Args:
        once: Catch up, then exit.
        rebuild: Rewrite wrong counters from the journal, then exit.
        metrics_port: Keep folding, and serve /metrics on this port.
        host: The address for --metrics-port.
    """
    place = location(store_setting)
    async with place.open("count") as (store, election):
        if rebuild:
            repaired = await rebuild_counters(store, election)
            await record_act(store, "rebuild", f"{len(repaired)} counters")
            say(*(f"Rebuilt {partition}" for partition in repaired), f"Counters rebuilt: {len(repaired)}.")
        elif once:
            epoch = await Folder(store, election).catch_up()
            say(f"Folded {epoch.ballots:,} votes, up to epoch {epoch.number}.")
        else:
            stop = begin_service()
            async with folding(
                store, election, Role(place.setting, place.identity, host=host, metrics_port=metrics_port)
            ):
                log.info("folding")
                await until_stopped(stop, store)


@command("backup", "Running")
async def backup(directory: str, /, *, store_setting: StoreSetting = None) -> None:
    """Copy an embedded store, also while it takes votes.

    Args:
        directory: New or empty.
    """
    from ballotbox.engines.embedded.backup import back_up

    async with location(store_setting).open() as (store, _):
        if not isinstance(store.table, EmbeddedTable):
            raise TallyroomError("backup is for an embedded store: DynamoDB has point-in-time recovery")
        await back_up(store.table.link, Path(directory))
        say(f"Copied the store to {directory}. The secret is not in it: to serve it, set {VARIABLE}.")
        await record_act(store, "backup")
