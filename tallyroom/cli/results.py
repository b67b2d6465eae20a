"""tally, votes, voter, audit and export."""

import io
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from aggregator.audit.comparison import audit
from aggregator.counting.queries import Zips, list_votes, within_zips
from aggregator.counting.tally import Tally, tally
from aggregator.results.exports import BALLOT_COLUMNS, ballot_rows, nist_report
from aggregator.results.tally_views import Report, Scope, status_text
from ballotbox.election.definition import read_definition
from ballotbox.election.places import city_name, state_code
from ballotbox.records.adminlog import record_act
from ballotbox.records.election import Election
from ballotbox.records.keys import Destination
from ballotbox.records.voters import find_voter
from ballotbox.store import Store
from tallyroom.cli.settings import location
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.sheets import write_rows
from tallyroom_kit.terminal import note, output_file, print_json, print_table, progress_bar, say

_ROWS_AT_ONCE = 10_000


async def _scoped(args: Namespace, store: Store, election: Election) -> tuple[Tally, Scope]:
    state = None if args.state is None else state_code(args.state)
    city = None if args.city is None else city_name(args.city)
    if args.zips is not None and not (state or city):
        raise TallyroomError("--zips needs --state or --city")
    result = await tally(store, election, state, city)
    if city:
        if len(states := list(result.by_state())) > 1:
            raise TallyroomError(f"there is a {city} in {', '.join(states)}: name one with --state")
        if states:
            [state], [city] = states, result.by_city(states[0])
        else:
            note(f"No vote has come from a city spelled {city}.")
    return result, Scope(state, city, args.zips)


async def show_tally(args: Namespace) -> None:
    zips = None if args.zips is None else Zips.parse(args.zips)
    if args.format == "nist" and (args.state or args.city or zips):
        raise TallyroomError("a NIST report covers the whole election: leave out --state, --city and --zips")
    async with location(args).open() as (store, election):
        result, scope = await _scoped(args, store, election)
        if zips:
            result = await within_zips(store, result, zips)
    if args.format == "nist":
        definition = read_definition(Path(args.election)) if args.election else election.definition
        if definition.report is None:
            raise TallyroomError(
                "a NIST report needs [report] with issuer, issuer_abbreviation, date and type: "
                "add it to the election file, and give that with --election"
            )
        return print_json(nist_report(result, definition.report, with_cities=args.by == "city"))
    report = Report(result, scope, args.by)
    if args.format == "json":
        return print_json(report.as_json())
    if args.format == "csv":
        return write_rows(sys.stdout, report.as_csv())
    say(*report.title(), "")
    for table in (report.place_table(), report.candidate_table()):
        if len(table) > 1:
            print_table(table)
            say("")
    return say(*report.summary())


async def show_votes(args: Namespace) -> None:
    if args.city is None and args.zips is None:
        raise TallyroomError("votes needs --city, or --state and --zips")
    zips = Zips() if args.zips is None else Zips.parse(args.zips)
    async with location(args).open() as (store, election):
        candidate = election.definition.candidate_id(args.candidate)
        result, _ = await _scoped(args, store, election)
        status = status_text(election, result.final)
        write_rows(sys.stdout, [["candidate", "state", "city", "zip", "pseudonym", "status"]])
        async for votes in list_votes(store, result, candidate, zips):
            write_rows(sys.stdout, ([candidate, *vote, status] for vote in votes))


async def show_voter(args: Namespace) -> None:
    place = location(args)
    async with place.open() as (store, election):
        keyring = place.keyring(election)
        [receipt] = keyring.receipts([election.definition.voter_id(args.voter_id)])
        facts: dict[str, object] = {"voter_id": args.voter_id.strip(), "voted": False}
        if record := await find_voter(store, keyring.pseudonyms([receipt])[0]):
            where = Destination.from_label(record.label)
            facts |= {
                "voted": True,
                "state": where.state,
                "city": where.city,
                "zip": record.zip,
                "receipt": receipt,
            }
            if args.reveal:
                await record_act(store, "reveal", "one voter's choice")  # First, so that none goes unlogged.
                facts["candidate"] = where.candidate
    if args.format == "json":
        print_json(facts)
    else:
        facts["voted"] = "yes" if record else "no"
        say(*(f"{name + ':':11}{value}" for name, value in facts.items()))


async def run_audit(args: Namespace) -> int:
    async with location(args).open() as (store, election):
        with progress_bar("Recounting", None) as update:

            def begin(items: int) -> Callable[[int], None]:
                update(total=items, completed=0)
                return lambda more: update(advance=more)

            found = await audit(store, election, begin)
    verdict = f"DIFFERENCES: {len(found.differences):,}" if found.differences else "Everything agrees"
    say(
        *(f"{name}: {difference}" for name, difference in found.differences.items()),
        f"Recounted {found.votes:,} votes in {found.partitions:,} partitions.",
        f"{verdict} ({status_text(election, found.final)}).",
    )
    return bool(found.differences)


async def export(args: Namespace) -> None:
    async with location(args).open() as (store, election):
        result = await tally(store, election)
    with output_file(args.out) as out:
        write_rows(out, [BALLOT_COLUMNS])
        for row, count in ballot_rows(result):
            if count:
                write_rows(line := io.StringIO(), [row])
                for start in range(0, count, _ROWS_AT_ONCE):
                    out.write(line.getvalue() * min(_ROWS_AT_ONCE, count - start))
