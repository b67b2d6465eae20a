"""tally, write-ins, votes, voter and export."""

import io
import sys
from collections.abc import Iterable
from itertools import compress
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from aggregator.counting.queries import ballots_of, list_votes, within_zips
from aggregator.counting.tally import tally
from aggregator.counting.whole_ballots import by_person, read_whole_ballots, read_write_ins
from aggregator.results.exports import ballot_rows
from aggregator.results.figures import mark_words
from aggregator.results.nist import nist_report
from aggregator.results.tally_json import decided, grouping_of, tally_json
from aggregator.results.tally_views import Table, Text, status_text, tally_blocks, tally_rows
from aggregator.results.voter_views import fact_lines, voter_facts
from ballotbox.election.definition import Definition, ReportHeading
from ballotbox.election.election_file import read_definition
from ballotbox.records.adminlog import record_act
from tallyroom.cli.catalogue import command
from tallyroom.cli.options import (
    FileName,
    OutputFile,
    StoreSetting,
    TableOrJson,
    location,
)
from tallyroom.cli.scopes import EVERYWHERE, Where, tally_of
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.sheets import write_rows
from tallyroom_kit.terminal import output_file, print_json, print_table, say

_GATEWAY_PATIENCE_S = 5
_ROWS_AT_ONCE = 10_000
_Contest = Annotated[str | None, Parameter(metavar="ID", help="Only this contest.")]


@command("tally", "Counting")
async def show_tally(
    *,
    contest: _Contest = None,
    by: Annotated[str | None, Parameter(metavar="LEVEL")] = None,
    where: Where = EVERYWHERE,
    output_format: Annotated[Literal["table", "json", "csv", "nist"], Parameter(name="--format")] = "table",
    election_file: Annotated[FileName, Parameter(name="--election")] = None,
    url: Annotated[str | None, Parameter(metavar="URL")] = None,
    key: Annotated[str | None, Parameter(env_var="TALLYROOM_KEY", metavar="KEY")] = None,
    store_setting: StoreSetting = None,
) -> None:
    """Count the votes.

    Args:
        by: Also list each place of this level: state, city, or what the election file calls one.
        output_format: nist is a NIST SP 1500-100 election report.
        election_file: For nist: take [report] from this election file.
        url: Ask the gateway at this address, and open no store.
        key: The reader key for --url.
    """
    if url is not None:
        if where != EVERYWHERE or output_format == "nist" or store_setting is not None:
            raise TallyroomError("--url gives the whole tally, so it cannot go with a place, nist or --store")
        await _show_gateway_tally(url, key, by, contest, output_format)
        return
    if output_format == "nist" and where != EVERYWHERE:
        raise TallyroomError("a NIST report covers the whole election, so it cannot be narrowed to a place")
    async with location(store_setting).open() as (store, election):
        definition = election.definition
        grouping = grouping_of(definition.places, by)
        contests = None if contest is None else [definition.contest_position(contest)]
        result, scope = await tally_of(store, election, where.scope(definition.places))
        if zips := where.zip_range:
            result = await within_zips(store, result, zips)
        outcome = await decided(store, result, scope, contests)
    if output_format == "nist":
        print_json(nist_report(outcome, _report_heading(definition, election_file), grouping))
    elif output_format == "json":
        print_json(tally_json(outcome, grouping))
    elif output_format == "csv":
        write_rows(sys.stdout, tally_rows(outcome, grouping))
    else:
        _print_blocks(tally_blocks(outcome, grouping))


async def _show_gateway_tally(
    url: str, key: str | None, by: str | None, contest: str | None, output_format: str
) -> None:
    from ballotbox.api.client import Client

    if not key:
        raise TallyroomError("--url needs a reader key: set TALLYROOM_KEY, or give --key")
    async with Client(url, key, patience_s=_GATEWAY_PATIENCE_S) as client:
        answer = await client.tally(
            by=by, contest=contest, view={"csv": "rows", "table": "blocks"}.get(output_format)
        )
    if output_format == "json":
        print_json(answer)
    elif output_format == "csv":
        write_rows(sys.stdout, answer["rows"])
    else:
        _print_blocks(block.get("table") or Text(block["lines"]) for block in answer["blocks"])


def _report_heading(definition: Definition, election_file: str | None) -> ReportHeading:
    if heading := (read_definition(Path(election_file)) if election_file else definition).report:
        return heading
    raise TallyroomError(
        "a NIST report needs [report] with issuer, issuer_abbreviation, date and type: "
        "add it to the election file, and give that with --election"
    )


def _print_blocks(blocks: Iterable[Text | Table]) -> None:
    for number, block in enumerate(blocks):
        if number:
            say("")
        if isinstance(block, Text):
            say(*block.lines)
        else:
            print_table(block)


@command("write-ins", "Counting")
async def show_write_ins(
    contest: str,
    /,
    *,
    output_format: Annotated[Literal["table", "json", "csv"], Parameter(name="--format")] = "table",
    store_setting: StoreSetting = None,
) -> None:
    """List the names that voters wrote in.

    Args:
        contest: Its id.
        output_format: For people or for programs.
    """
    async with location(store_setting).open() as (store, election):
        definition = election.definition
        rules = definition.contests[position := definition.contest_position(contest)]
        if not rules.write_ins:
            raise TallyroomError(f"contest {rules.id} takes no write-ins")
        result = await tally(store, election)
        names = by_person(await read_write_ins(store, definition.layout, result.ends, position))
    status, unnamed = status_text(election, result.final), names.pop("", 0)
    rows = [*names.items(), *[("", unnamed)] * bool(unnamed)]
    if output_format == "json":
        print_json({"contest": rules.id, "status": status, "names": names, "unnamed": unnamed})
    elif output_format == "csv":
        write_rows(sys.stdout, [["name", "marks", "status"], *([*row, status] for row in rows)])
    else:
        say(f"Write-ins for {rules.name} ({status}){', at any rank' * (rules.method == 'ranked')}", "")
        if rows:
            print_table([["Name", "Marks"], *([name or "(no name given)", count] for name, count in rows)])
        else:
            say("There are none.")


@command("votes", "Counting")
async def show_votes(
    *, candidate: str, contest: _Contest = None, where: Where = EVERYWHERE, store_setting: StoreSetting = None
) -> None:
    """List a candidate's votes in a place.

    Args:
        candidate: An id or a name, or write-in, undervote or overvote.
    """
    async with location(store_setting).open() as (store, election):
        definition, places = election.definition, election.definition.places
        scope = where.scope(places)
        if places.is_us and scope.town is None and scope.zips is None:
            raise TallyroomError("votes needs --city, or --state and --zips")
        if contest is None and not definition.only_contest:
            raise TallyroomError("this election has several contests: name one with --contest")
        position = 0 if contest is None else definition.contest_position(contest)
        if (mark := definition.layout.reader(position).read(candidate, on_paper=True)).name:
            raise TallyroomError("write-ins are listed all together: give --candidate write-in")
        result, _ = await tally_of(store, election, scope)
        word, status = (
            mark_words(definition.contests[position])[mark.option],
            status_text(election, result.final),
        )
        write_rows(sys.stdout, [["candidate", *places.fields, "pseudonym", "status"]])
        async for votes in list_votes(store, result, position, mark, where.zip_range):
            rows = ([word, *compress(vote, places.levels), vote.pseudonym, status] for vote in votes)
            write_rows(sys.stdout, rows)


@command("voter", "Counting")
async def show_voter(
    voter_id: Annotated[str, Parameter(name="ID")],
    /,
    *,
    reveal: bool = False,
    output_format: TableOrJson = "table",
    store_setting: StoreSetting = None,
) -> None:
    """Show whether and where one voter voted.

    Args:
        voter_id: The voter's id.
        reveal: Also show the choices. This is logged.
    """
    place = location(store_setting)
    async with place.open() as (store, election):
        keyring, definition = place.keyring(election), election.definition
        [receipt] = keyring.receipts([definition.voter_id(voter_id)])
        ballots = await ballots_of(store, definition, keyring.pseudonyms([receipt])[0])
        if reveal and ballots:
            await record_act(store, "reveal", "one voter's choice")  # First, so that none goes unlogged.
    facts = voter_facts(definition, voter_id.strip(), receipt, ballots, reveal)
    if output_format == "json":
        print_json(facts)
    else:
        say(*fact_lines(facts))


@command("export", "Counting")
async def export(*, out: OutputFile = None, store_setting: StoreSetting = None) -> None:
    """Write one anonymous row for each vote."""
    async with location(store_setting).open() as (store, election):
        result = await tally(store, election)
        whole_ballots = await read_whole_ballots(store, election.definition.layout, result.ends)
    with output_file(out) as stream:
        for row, count in ballot_rows(result, whole_ballots):
            write_rows(line := io.StringIO(), [row])
            for start in range(0, count, _ROWS_AT_ONCE):
                stream.write(line.getvalue() * min(_ROWS_AT_ONCE, count - start))
