"""A gateway's copy of the board, ready to send. The embargo is applied here, once, for every route."""

import asyncio
from datetime import UTC, datetime

import msgspec

from aggregator.board.contents import Board, Turnout, board_from, build_board, count_lots
from aggregator.board.documents import Heading, Results, results_document
from aggregator.board.lag import LagWatch
from aggregator.board.public_log import PublicLog, public_acts
from aggregator.board.stored import StoredBoard
from aggregator.results.figures import turnout_share
from aggregator.results.outcome import Evidence
from ballotbox.records.adminlog import Log
from ballotbox.records.checkpoints import Checkpoint
from ballotbox.records.epochs import Epoch
from ballotbox.records.polls import PollsWatch
from ballotbox.records.totals import Totals, last_totals
from ballotbox.store import Store
from tallyroom_kit.documents import Document


class ServedBoard:
    def __init__(self, store: Store, watch: PollsWatch) -> None:
        self._store = store
        self._watch = watch
        self._stored = StoredBoard(store)
        self._lag = LagWatch(store)
        self._shown: object = None
        self._has_read = False
        self.log = Log()
        self._log_document: Document | None = None
        self.board = board_from(watch.election, Epoch(), Totals(), Evidence({}, final=False))
        self.changed = asyncio.Event()  # Set and replaced at each change.
        self._render()

    @property
    def turnout(self) -> Turnout:
        return self.board.turnout

    @property
    def figures_shown(self) -> bool:
        return self._watch.election.definition.results == "live" or self._watch.polls.stage == "released"

    def heading(self) -> Heading:
        election, final = self._watch.election, self.turnout.final
        return Heading(
            election.id,
            election.definition.name,
            self._watch.phase(),
            "final" if final else "provisional",
            final,
            election.rehearsal,
            not self.figures_shown,
            self.turnout.total,
        )

    def log_document(self) -> Document:
        """Made only when it is asked for, since the log may be long and the board changes every second."""
        if self._log_document is None:
            acts = public_acts(self.log.acts, released=self._watch.polls.stage == "released")
            self._log_document = results_document(PublicLog(acts, self.board.channels))
        return self._log_document

    async def refresh(self) -> None:
        try:
            await self._watch.refresh()
            await self.log.catch_up(self._store)
            self.board, self._has_read = await self._current_board(), True
            await self._lag.follow(self.turnout.epoch, self._watch.polls.lanes)
        finally:
            self._render()  # The clock alone can change the phase.

    async def _current_board(self) -> Board:
        lots = self.log.lots()
        needed = self._lag.done.number, count_lots(lots)
        for board in (await self._stored.read(), self.board if self._has_read else None):
            if board and board.version[0] >= needed[0] and board.version[1] >= needed[1]:
                return board
        # No folder of this release has stored it yet, or it is damaged.
        return await build_board(self._store, self._watch.election, *await last_totals(self._store), lots)

    def _render(self) -> None:
        watch, board, turnout = self._watch, self.board, self.turnout
        behind = self._lag.check() and not turnout.final
        shown = board, watch.phase(), watch.polls.extended_to, behind, len(self.log.acts)
        if shown == self._shown:
            return
        self._shown, definition = shown, watch.election.definition
        content = Results(
            **msgspec.structs.asdict(self.heading()),
            behind=behind,
            opens_at=definition.opens_at or watch.polls.opened_at,
            closes_at=watch.polls.closes_at(watch.election),
            updated_at=datetime.fromtimestamp(int(turnout.at), UTC) if turnout.epoch else None,
            checkpoint=board.ballots_digest
            and Checkpoint.of(turnout.total, board.ballots_digest, self.log.digests[-1]).line,
            eligible=definition.eligible,
            turnout_share=turnout_share(definition, turnout.total),
            turnout=turnout,
            **(msgspec.structs.asdict(board.embargoed) if self.figures_shown else {}),
        )
        self.document, self._log_document = results_document(content), None
        self.event = b"data: %b\n\n" % self.document.body
        self.announce()

    def announce(self) -> None:
        changed, self.changed = self.changed, asyncio.Event()
        changed.set()
