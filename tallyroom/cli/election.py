"""init, status, extend, close and release."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from aggregator.counting import phases
from aggregator.counting.sums import Sums
from aggregator.results.tally_views import status_text
from ballotbox.election.definition import with_offset
from ballotbox.election.election_file import read_definition
from ballotbox.records.adminlog import read_acts
from ballotbox.records.epochs import last_done_epoch
from ballotbox.records.journal import read_tail
from ballotbox.records.polls import read_polls
from tallyroom.cli.catalogue import command
from tallyroom.cli.options import (
    UTF_8,
    Encoding,
    StoreSetting,
    TableOrJson,
    Yes,
    location,
)
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.terminal import confirmed, print_json, print_table, say


@command("init", "Preparing")
async def init(
    file: Annotated[str, Parameter(name="ELECTION.toml")],
    /,
    *,
    rehearsal: bool = False,
    encoding: Encoding = UTF_8,
    store_setting: StoreSetting = None,
) -> None:
    """Create the store for an election.

    Args:
        file: The election file.
        rehearsal: Label every result, and allow made-up votes.
    """
    definition, place = read_definition(Path(file), encoding), location(store_setting)
    created = await place.create(definition, rehearsal)
    say(f"Created {'a rehearsal of ' * rehearsal}{definition.name} in {place.setting}.")
    if created.new_secret_file:
        say(f"Its secret is in {created.new_secret_file}. Back it up now: without it no vote can be taken.")
    if capacity := created.capacity:
        say(f"As it stands the table takes up to about {capacity.votes_per_s:,} votes a second: see `plan`.")
        if capacity.warming:
            say("It is still being warmed: open the polls only once its WarmThroughput.Status is ACTIVE.")


@command("status", "Running")
async def status(*, output_format: TableOrJson = "table", store_setting: StoreSetting = None) -> None:
    """Show the phase, the turnout and the log of acts."""
    async with location(store_setting).open() as (store, election):
        done, polls, acts = await last_done_epoch(store), await read_polls(store), await read_acts(store)
        await read_tail(store, done.ends, polls.lanes, (tail := Sums(election.definition.layout)).take)
        unfolded = tail.labels.total()
    definition, closes_at = election.definition, polls.closes_at(election)
    if output_format == "json":
        facts = {
            "id": election.id,
            "name": definition.name,
            "phase": polls.phase(election),
            "final": done.final,
        }
        facts |= {"rehearsal": election.rehearsal, "opens_at": definition.opens_at, "closes_at": closes_at}
        facts |= {
            "turnout": done.ballots + unfolded,
            "unfolded": unfolded,
            "epoch": done.number,
            "lanes": polls.lanes,
        }
        print_json(facts | {"log": [{"at": act.at, "act": act.act, "detail": act.detail} for act in acts]})
        return
    say(
        definition.name,
        f"Phase:    {polls.phase(election)}",
        f"Opens:    {definition.opens_at.isoformat() if definition.opens_at else 'at once'}",
        f"Closes:   {closes_at.isoformat() if closes_at else 'by `tallyroom close`'}",
        f"Results:  {status_text(election, done.final)}, public {definition.results.replace('_', ' ')}",
        f"Turnout:  {done.ballots + unfolded:,} ({unfolded:,} not yet on the board)",
        "",
    )
    print_table([["When", "Act", "Detail"], *([act.at.isoformat(), act.act, act.detail] for act in acts)])


@command("extend", "Running")
async def extend(
    time: Annotated[str, Parameter(name="TIME")], /, *, store_setting: StoreSetting = None
) -> None:
    """Move the closing time later.

    Args:
        time: With its offset, as in 2028-11-07T21:00:00-05:00.
    """
    try:
        until = with_offset("the time", datetime.fromisoformat(time.strip()))
    except ValueError:
        raise TallyroomError(f"{time!r} is not a time such as 2028-11-07T21:00:00-05:00") from None
    async with location(store_setting).open() as (store, election):
        await phases.extend(store, election, until)
    say(f"The polls now close at {until.isoformat()}.")


@command("close", "Running")
async def close(*, yes: Yes = False, store_setting: StoreSetting = None) -> None:
    """Stop all voting for good, and make the results final."""
    async with location(store_setting).open("count") as (store, election):
        asks = sys.stdin and sys.stdin.isatty() and not yes and (await read_polls(store)).stage == "open"
        if asks and not await confirmed(f"Close {election.definition.name} for good?"):
            raise TallyroomError("nothing was closed")
        epoch = await phases.close(store, election)
    say(f"Closed. Votes counted: {epoch.ballots:,} ({status_text(election, final=True)}).")


@command("release", "Running")
async def release(*, store_setting: StoreSetting = None) -> None:
    """Publish the final results on every route."""
    async with location(store_setting).open() as (store, _):
        await phases.release(store)
    say("The results are public.")
