"""The stored board. It is only a cache of what an epoch's totals give.

One that is missing, unreadable or of another edition is never served: a gateway builds the board itself, and
a folder stores it again.
"""

import contextlib

import msgspec

from aggregator.board.contents import EDITION, Board, build_board, count_lots
from ballotbox.records import keys
from ballotbox.records.adminlog import read_log
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch
from ballotbox.records.paged import PagedRecord, Reading
from ballotbox.records.totals import Totals
from ballotbox.store import Store, encoded

RECORD = PagedRecord(keys.BOARD, "board")


async def publish_board(store: Store, election: Election, epoch: Epoch, totals: Totals) -> None:
    """Never over that of a later epoch, or of more lots."""
    lots = (await read_log(store)).lots() if epoch.final else {}
    board = await build_board(store, election, epoch, totals, lots)
    await RECORD.write(store, (epoch.number, count_lots(lots)), encoded(board))


class StoredBoard:
    """Reads only the first page while the board stays the same."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._reading: Reading | None = None
        self._board: Board | None = None

    async def read(self) -> Board | None:
        if (reading := await RECORD.read(self._store, self._reading)) is not self._reading:
            self._reading, self._board = reading, None
            with contextlib.suppress(msgspec.DecodeError):
                board = msgspec.json.decode(reading.text or "", type=Board)
                self._board = board if board.edition == EDITION else None
        return self._board
