"""Adds up the whole journal again, and compares what the folds have made of it: totals, marks counters,
board.
"""

from collections.abc import AsyncIterator

from aggregator.board.contents import build_board, count_lots
from aggregator.board.stored import StoredBoard
from aggregator.counting.sums import Sums
from aggregator.counting.tally import Tally
from ballotbox.records import counters, keys
from ballotbox.records.adminlog import read_log
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch, epochs_between
from ballotbox.records.journal import read_between
from ballotbox.records.totals import TotalsLost, read_totals
from ballotbox.records.votes import PlaceKey
from ballotbox.store import Store

Difference = tuple[str, str]  # What differs, and how.


async def journal_differences(store: Store, counted: Tally) -> AsyncIterator[Difference]:
    """The journal never changes, so this is exact at any time."""
    layout, done, totals = counted.election.definition.layout, counted.done, counted.totals
    await read_between(store, [], done.ends, (folded := Sums(layout, [])).take)
    if folded.labels.total() != done.ballots or folded.by_region() != totals.regions:
        yield f"epoch {done.number}", "its totals are not the journal's"
    elif totals.lane_digests not in (None, folded.lane_digests) or folded.channels != totals.channels:
        yield f"epoch {done.number}", "its journal entries are not the ones that were folded"
    await read_between(store, done.ends, counted.ends, (unfolded := Sums(layout)).take)
    right = dict(folded.marks)
    for place, counts in unfolded.marks.items():
        right[place] = counts.plus(right.get(place), layout)
    found = {
        PlaceKey(code, at): n for code, region in counted.regions.items() for at, n in region.marks.items()
    }
    for place in sorted(right.keys() | found.keys()):
        if right.get(place) != found.get(place):
            yield (
                keys.partition_of(counters.marks_counter_key(place)),
                "its marks counter is not the journal's",
            )


async def board_differences(store: Store, election: Election, done: Epoch) -> AsyncIterator[Difference]:
    """Only a board that could be served can be wrong."""
    if (board := await StoredBoard(store).read()) is None:
        return
    number, lots = board.turnout.epoch, (await read_log(store)).lots()
    epochs = await epochs_between(store, number, number)
    try:
        if not epochs or number < done.number:
            yield "board", "it is not from the last epoch"
        elif board.lots == count_lots(lots) and (totals := await read_totals(store, epochs[0])):  # noqa: SIM102
            if board != await build_board(store, election, epochs[0], totals, lots):
                yield "board", "it is not what its epoch gives"
    except TotalsLost:
        yield "board", "its epoch has no totals"
