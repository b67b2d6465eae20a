"""tally, votes, voter and export."""

import io
import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from aggregator.counting.queries import Zips, list_votes, within_zips
from aggregator.counting.tally import Tally, tally
from aggregator.results.exports import BALLOT_COLUMNS, ballot_rows, nist_report
from aggregator.results.tally_json import Grouping, Scope, decided, tally_json
from aggregator.results.tally_views import TallyView, status_text
from ballotbox.election.election_file import read_definition
from ballotbox.election.places import US_PLACES
from ballotbox.election.us import state_code
from ballotbox.records.adminlog import record_act
from ballotbox.records.election import Election
from ballotbox.records.voters import find_ballots
from ballotbox.records.votes import Destination
from ballotbox.store import Store
from tallyroom.cli.catalogue import command
from tallyroom.cli.options import (
    FileName,
    OutputFile,
    StoreSetting,
    TableOrJson,
    location,
)
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.sheets import write_rows
from tallyroom_kit.terminal import note, output_file, print_json, print_table, say

_ROWS_AT_ONCE = 10_000
_State = Annotated[str | None, Parameter(help="Only this state, by postal code or name.")]
_City = Annotated[str | None, Parameter(help="Only this city. It needs --state if several states have one.")]
_Zips = Annotated[
    str | None, Parameter(metavar="FIRST-LAST", help="Only these ZIPs, within the state or city.")
]


async def _scoped(
    store: Store, election: Election, state: str | None, city: str | None, zips: str | None
) -> tuple[Tally, Scope]:
    state = None if state is None else state_code(state)
    city = None if city is None else US_PLACES.locality(city)
    if zips is not None and not (state or city):
        raise TallyroomError("--zips needs --state or --city")
    result = await tally(store, election, state, city)
    if city:
        if len(states := list(result.by_region())) > 1:
            raise TallyroomError(f"there is a {city} in {', '.join(states)}: name one with --state")
        if states:
            [state], [city] = states, result.by_town(states[0])
        else:
            note(f"No vote has come from a city spelled {city}.")
    return result, Scope(state, city, zips)


@command("tally", "Counting")
async def show_tally(
    *,
    by: Literal["state", "city"] | None = None,
    state: _State = None,
    city: _City = None,
    zips: _Zips = None,
    output_format: Annotated[Literal["table", "json", "csv", "nist"], Parameter(name="--format")] = "table",
    election_file: Annotated[FileName, Parameter(name="--election")] = None,
    store_setting: StoreSetting = None,
) -> None:
    """Count the votes.

    Args:
        by: Also list each place.
        output_format: nist is a NIST SP 1500-100 election report.
        election_file: For nist: take [report] from this election file.
    """
    zip_range = None if zips is None else Zips.parse(zips)
    if output_format == "nist" and (state or city or zip_range):
        raise TallyroomError("a NIST report covers the whole election: leave out --state, --city and --zips")
    async with location(store_setting).open() as (store, election):
        result, scope = await _scoped(store, election, state, city, zips)
        if zip_range:
            result = await within_zips(store, result, zip_range)
        outcome = await decided(store, result, scope)
    grouping: Grouping = by and ("region" if by == "state" else "locality")
    if output_format == "nist":
        definition = read_definition(Path(election_file)) if election_file else election.definition
        if definition.report is None:
            raise TallyroomError(
                "a NIST report needs [report] with issuer, issuer_abbreviation, date and type: "
                "add it to the election file, and give that with --election"
            )
        return print_json(nist_report(outcome, definition.report, with_cities=by == "city"))
    report = TallyView(outcome, grouping)
    if output_format == "json":
        return print_json(tally_json(outcome, grouping))
    if output_format == "csv":
        return write_rows(sys.stdout, report.as_csv())
    say(*report.title(), "")
    for table in (report.place_table(), report.candidate_table()):
        if len(table) > 1:
            print_table(table)
            say("")
    return say(*report.summary())


@command("votes", "Counting")
async def show_votes(
    *,
    candidate: str,
    state: _State = None,
    city: _City = None,
    zips: _Zips = None,
    store_setting: StoreSetting = None,
) -> None:
    """List a candidate's votes in a city or ZIP range.

    Args:
        candidate: An id or a name.
    """
    if city is None and zips is None:
        raise TallyroomError("votes needs --city, or --state and --zips")
    zip_range = None if zips is None else Zips.parse(zips)
    async with location(store_setting).open() as (store, election):
        candidate = election.definition.candidate_id(0, candidate)
        mark = election.definition.layout.reader(0).read(candidate, on_paper=False)
        result, _ = await _scoped(store, election, state, city, zips)
        status = status_text(election, result.final)
        write_rows(sys.stdout, [["candidate", "state", "city", "zip", "pseudonym", "status"]])
        async for votes in list_votes(store, result, 0, mark, zip_range):
            write_rows(sys.stdout, ([candidate, *vote, status] for vote in votes))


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
        reveal: Also show the choice. This is logged.
    """
    place = location(store_setting)
    async with place.open() as (store, election):
        keyring = place.keyring(election)
        [receipt] = keyring.receipts([election.definition.voter_id(voter_id)])
        facts: dict[str, object] = {"voter_id": voter_id.strip(), "voted": False}
        if record := next(iter((await find_ballots(store, keyring.pseudonyms([receipt])[0])).values()), None):
            where = Destination.parse(record.label)
            facts |= {
                "voted": True,
                "state": where.region,
                "city": where.locality,
                "zip": record.zip,
                "receipt": receipt,
            }
            if reveal:
                await record_act(store, "reveal", "one voter's choice")  # First, so that none goes unlogged.
                facts["candidate"] = where.lead
    if output_format == "json":
        print_json(facts)
    else:
        facts["voted"] = "yes" if record else "no"
        say(*(f"{name + ':':11}{value}" for name, value in facts.items()))


@command("export", "Counting")
async def export(*, out: OutputFile = None, store_setting: StoreSetting = None) -> None:
    """Write one anonymous row for each vote."""
    async with location(store_setting).open() as (store, election):
        result = await tally(store, election)
    with output_file(out) as stream:
        write_rows(stream, [BALLOT_COLUMNS])
        for row, count in ballot_rows(result):
            if count:
                write_rows(line := io.StringIO(), [row])
                for start in range(0, count, _ROWS_AT_ONCE):
                    stream.write(line.getvalue() * min(_ROWS_AT_ONCE, count - start))
