"""init, status, open, extend, close, lot and release."""

import sys
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from aggregator.counting import phases
from aggregator.counting.sums import Sums
from aggregator.results.channels import channel_lines
from aggregator.results.figures import turnout_share
from aggregator.results.sentences import turnout_text, verdict
from aggregator.results.specimen import opening_text, specimen
from aggregator.results.tally_views import status_text
from ballotbox.election.definition import with_offset
from ballotbox.election.election_file import read_definition
from ballotbox.records.adminlog import read_acts
from ballotbox.records.checkpoints import latest_checkpoint
from ballotbox.records.journal import read_tail
from ballotbox.records.polls import read_polls
from ballotbox.records.totals import last_totals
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
    dry_run: bool = False,
    encoding: Encoding = UTF_8,
    store_setting: StoreSetting = None,
) -> None:
    """Create the store for an election.

    Args:
        file: The election file.
        rehearsal: Label every result, and allow made-up votes.
        dry_run: Check the file and show the ballot as voters will see it. Nothing is created.
    """
    definition = read_definition(Path(file), encoding)
    if dry_run:
        say(*specimen(definition), "", "The file has no mistakes. Nothing was created.")
        return
    place = location(store_setting)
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
        (done, totals), polls, acts = (
            await last_totals(store),
            await read_polls(store),
            await read_acts(store),
        )
        await read_tail(store, done.ends, polls.lanes, (tail := Sums(election.definition.layout)).take)
        unfolded, checkpoint = tail.labels.total(), await latest_checkpoint(store, election)
    channels = dict(sorted((Counter(totals.channels) + tail.channels).items()))
    definition, closes_at = election.definition, polls.closes_at(election)
    opens_at, turnout = definition.opens_at or polls.opened_at, done.ballots + unfolded
    if output_format == "json":
        facts = {
            "id": election.id,
            "name": definition.name,
            "phase": polls.phase(election),
            "final": done.final,
        }
        facts |= {"rehearsal": election.rehearsal, "opens_at": opens_at, "closes_at": closes_at}
        facts |= {
            "turnout": turnout,
            "eligible": definition.eligible,
            "turnout_share": turnout_share(definition, turnout),
            "unfolded": unfolded,
            "epoch": done.number,
            "lanes": polls.lanes,
            "channels": channels,
            "checkpoint": checkpoint,
        }
        print_json(facts | {"log": [{"at": act.at, "act": act.act, "detail": act.detail} for act in acts]})
        return
    say(
        definition.name,
        f"Phase:    {polls.phase(election)}",
        f"Opens:    {opens_at.isoformat() if opens_at else opening_text(definition)}",
        f"Closes:   {closes_at.isoformat() if closes_at else 'by `tallyroom close`'}",
        f"Results:  {status_text(election, done.final)}, public {definition.results.replace('_', ' ')}",
        f"Turnout:  {turnout:,}{turnout_text(definition, turnout)} ({unfolded:,} not yet on the board)",
        *(f"  {line}" for line in channel_lines(channels)),
        f"Checkpoint: {checkpoint or 'none until `serve`, `fold` or `close` upgrades this store'}",
        "",
    )
    print_table([["When", "Act", "Detail"], *([act.at.isoformat(), act.act, act.detail] for act in acts)])


@command("open", "Running")
async def open_polls(*, store_setting: StoreSetting = None) -> None:
    """Start the voting of an election that opens on command."""
    async with location(store_setting).open() as (store, election):
        await phases.open_polls(store, election)
    say("The polls are open. Gateways follow within about a second.")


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


@command("lot", "Running")
async def lot(contest: str, candidate: str, /, *, store_setting: StoreSetting = None) -> None:
    """Log who lost the draw for a tie that stops a ranked count.

    Args:
        contest: Its id.
        candidate: The id or name of the one who lost, and is put out.
    """
    async with location(store_setting).open("count") as (store, election):
        definition = election.definition
        position = definition.contest_position(contest)
        loser = definition.candidate_id(position, candidate)
        result = await phases.draw_lot(store, election, position, loser)
    say(f"Logged that {loser} lost the draw.", *verdict(definition.contests[position], result, final=True))


@command("release", "Running")
async def release(*, store_setting: StoreSetting = None) -> None:
    """Publish the final results on every route."""
    async with location(store_setting).open() as (store, _):
        await phases.release(store)
    say("The results are public.")
