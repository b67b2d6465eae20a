"""The running totals as of one epoch: all that a board needs, and a second count to check the counters by.

They can be large, so there is no copy for each epoch. There are two, one for odd epochs and one for even. The
totals of epoch *e* are written before it is marked done, and are overwritten only for epoch *e* + 2, which
cannot begin until *e* + 1 is done. So those of the last done epoch are always whole, and a reader who finds
later ones knows that there is a later done epoch to ask for.
"""

import msgspec
from msgspec import UNSET

from ballotbox.election.contests.contest import FIRST_CANDIDATE
from ballotbox.records import keys
from ballotbox.records.counters import Counted
from ballotbox.records.epochs import Epoch, last_done_epoch
from ballotbox.records.journal import UNKNOWN, Channel
from ballotbox.records.paged import PagedRecord
from ballotbox.store import Store, encoded
from tallyroom_kit.errors import TallyroomError

_RECORDS = PagedRecord(keys.TOTALS, "even"), PagedRecord(keys.TOTALS, "odd")


class Totals(msgspec.Struct):
    regions: dict[str, Counted] = {}
    channels: dict[Channel, int] = {}
    timeline: list[tuple[int, int]] = []  # Unix time and turnout, thinned as it grows.
    lane_digests: list[str] | None = []  # For the checkpoint. None for an epoch of format 1, which had none.


class TotalsLost(TallyroomError):
    def __init__(self, epoch: Epoch) -> None:
        super().__init__(f"the totals of epoch {epoch.number} cannot be read: run `tallyroom fold --rebuild`")


async def write_totals(store: Store, epoch: Epoch, totals: Totals) -> None:
    """In a fixed order, so that two folders of one epoch write the same pages."""
    regions = {
        region: Counted(counted.ballots, dict(sorted(counted.sections.items())))
        for region, counted in sorted(totals.regions.items())
    }
    ordered = msgspec.structs.replace(totals, regions=regions, channels=dict(sorted(totals.channels.items())))
    await _RECORDS[epoch.number % 2].write(store, (epoch.number, 0), encoded(ordered))


async def read_totals(store: Store, epoch: Epoch) -> Totals | None:
    """Those of an epoch whose totals have been written, or None if a later epoch's have taken their place."""
    if not epoch.number:
        return Totals()
    (number, _), text, _ = await _RECORDS[epoch.number % 2].read(store)
    if number == epoch.number and text:
        return msgspec.json.decode(text, type=Totals)
    if epoch.totals is not UNSET and epoch.timeline is not UNSET:
        regions = {
            region: Counted(sum(votes), {0: [0] * FIRST_CANDIDATE + votes})
            for region, votes in epoch.totals.items()
        }
        return Totals(regions, {UNKNOWN: epoch.ballots} if epoch.ballots else {}, epoch.timeline, None)
    if number > epoch.number and (await last_done_epoch(store)).number > epoch.number:
        return None
    raise TotalsLost(epoch)


async def last_totals(store: Store) -> tuple[Epoch, Totals]:
    """The last done epoch, with its totals."""
    patience = store.patience()
    while (totals := await read_totals(store, done := await last_done_epoch(store))) is None:
        await patience.wait("epochs follow each other too fast for their totals to be read")
    return done, totals
