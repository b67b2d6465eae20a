"""audit."""

from collections.abc import Callable

from aggregator.audit.comparison import audit
from aggregator.results.tally_views import status_text
from tallyroom.cli.catalogue import command
from tallyroom.cli.options import StoreSetting, location
from tallyroom_kit.terminal import progress_bar, say


@command("audit", "Counting")
async def run_audit(*, store_setting: StoreSetting = None) -> int:
    """Recount every vote, and check that everything agrees."""
    async with location(store_setting).open() as (store, election):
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
