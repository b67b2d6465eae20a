"""audit."""

from collections.abc import Callable
from typing import Annotated

from cyclopts import Parameter

from aggregator.audit.checkpoint import Covered, find_covered
from aggregator.audit.comparison import audit, reported
from aggregator.audit.roll import Listed, RollCheck
from aggregator.results.channels import channel_lines
from aggregator.results.tally_views import status_text
from ballotbox.election.definition import Definition
from ballotbox.records.checkpoints import Checkpoint
from ballotbox.secret import Keyring
from ingest.files import headers
from tallyroom.cli.catalogue import command
from tallyroom.cli.options import UTF_8, Encoding, IgnoredColumns, NamedColumns, StoreSetting, location
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.sheets import Source
from tallyroom_kit.terminal import progress_bar, say


@command("audit", "Counting")
async def run_audit(
    *,
    checkpoint_text: Annotated[str | None, Parameter(name="--checkpoint", metavar="TEXT")] = None,
    roll_file: Annotated[str | None, Parameter(name="--roll", metavar="ROLL.csv")] = None,
    column: NamedColumns = (),
    ignore: IgnoredColumns = (),
    encoding: Encoding = UTF_8,
    store_setting: StoreSetting = None,
) -> int:
    """Recount every vote, and check that everything agrees.

    Args:
        checkpoint_text: Also check that the store still holds what this line from the board committed to.
        roll_file: Also check each ballot's voter, place and districts against this roll.
    """
    checkpoint = None if checkpoint_text is None else Checkpoint.parse(checkpoint_text)
    if roll_file is None and (column or ignore):
        raise TallyroomError("--column and --ignore are about a roll: give it with --roll")
    place, roll, uncompared = location(store_setting), None, list[str]()
    async with place.open() as (store, election):
        if roll_file is not None:
            source = Source(roll_file, encoding, headers.roll_columns(election.definition, column, ignore))
            roll, uncompared = _read_roll(source, election.definition, place.keyring(election))
        with progress_bar("Recounting", None) as update:

            def begin(items: int) -> Callable[[int], None]:
                update(total=items or None, completed=0)
                return lambda more: update(advance=more)

            found = await audit(store, election, begin, [roll.take] if roll else [])
        differences, facts = dict(found.differences), []
        if checkpoint:
            with reported(differences, "checkpoint"):
                covered = await find_covered(store, election, checkpoint, found.votes)
                facts += _checkpoint_lines(checkpoint, covered, found.votes, agrees=not found.differences)
    if roll:
        roll.close()
        differences |= roll.differences()
        facts += _roll_lines(roll, uncompared)
    verdict = f"DIFFERENCES: {len(differences):,}" if differences else "Everything agrees"
    say(
        *(f"{name}: {difference}" for name, difference in differences.items()),
        f"Recounted {found.votes:,} votes in {found.partitions:,} partitions.",
        *(f"  {line}" for line in channel_lines(found.channels)),
        *facts,
        f"{verdict} ({status_text(election, found.final)}).",
    )
    return bool(differences)


def _checkpoint_lines(checkpoint: Checkpoint, covered: Covered, votes: int, agrees: bool) -> list[str]:
    if not agrees:
        return ["The journal and the log match the checkpoint, but other items differ from the journal."]
    lines = [
        f"The checkpoint holds. It is {'final' if covered.final else 'from before the close'}.",
        f"  Ballots: {checkpoint.ballots:,} covered, {votes - checkpoint.ballots:,} later",
        f"  Log entries: {covered.acts:,} covered, {covered.later_acts:,} later",
    ]
    if covered.unnamed:
        lines.append(
            f"  Stored in format 1: {covered.unnamed:,} ballots. It fixes their choices and cities, "
            "but cannot tell whether their voters or ZIPs were changed."
        )
    return lines


def _read_roll(source: Source, definition: Definition, keyring: Keyring) -> tuple[RollCheck, list[str]]:
    """Also the fields that it has no column for."""
    from ingest.files.roll_addresses import missing_fields, read_addresses  # It imports numpy, which is slow.

    with source.sheet(*headers.with_places(definition.places, ["voter_id"], address_needed=False)) as sheet:
        source.columns.require_named(sheet.header)
        rows = (
            Listed(keyring.pseudonyms(keyring.receipts(voter_ids)), lines, addresses)
            for voter_ids, lines, addresses in read_addresses(sheet, definition)
        )
        return RollCheck(rows, definition.places), missing_fields(sheet, definition)


def _roll_lines(roll: RollCheck, uncompared: list[str]) -> list[str]:
    lines = [
        f"Voters on the roll: {roll.listed:,}, of whom {roll.voted:,} voted.",
        f"  Ballots that match it: {roll.matching:,}",
    ]
    if roll.anonymous:
        lines.append(f"  Anonymous ballots, which it cannot check: {roll.anonymous:,}")
    if uncompared:
        lines.append(f"  Not compared, since the roll has no such column: {', '.join(uncompared)}")
    return lines
