"""audit."""

from collections.abc import Callable
from typing import Annotated

from cyclopts import Parameter

from aggregator.audit.checkpoint import Covered, find_covered
from aggregator.audit.comparison import audit, reported
from aggregator.results.channels import channel_lines
from aggregator.results.tally_views import status_text
from ballotbox.records.checkpoints import Checkpoint
from tallyroom.cli.catalogue import command
from tallyroom.cli.options import StoreSetting, location
from tallyroom_kit.terminal import progress_bar, say


@command("audit", "Counting")
async def run_audit(
    *,
    checkpoint_text: Annotated[str | None, Parameter(name="--checkpoint", metavar="TEXT")] = None,
    store_setting: StoreSetting = None,
) -> int:
    """Recount every vote, and check that everything agrees.

    Args:
        checkpoint_text: Also check that the store still holds what this line from the board committed to.
    """
    checkpoint = None if checkpoint_text is None else Checkpoint.parse(checkpoint_text)
    async with location(store_setting).open() as (store, election):
        with progress_bar("Recounting", None) as update:

            def begin(items: int) -> Callable[[int], None]:
                update(total=items or None, completed=0)
                return lambda more: update(advance=more)

            found = await audit(store, election, begin)
        differences, facts = dict(found.differences), []
        if checkpoint:
            with reported(differences, "checkpoint"):
                covered = await find_covered(store, election, checkpoint, found.votes)
                facts += _checkpoint_lines(checkpoint, covered, found.votes, agrees=not found.differences)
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
