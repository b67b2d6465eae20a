"""A gateway's copy of the board, ready to send. The embargo is applied here, once, for every route."""

import asyncio
import gzip
import hashlib
from datetime import UTC, datetime
from typing import Any, cast

import msgspec
from aiohttp import web

from aggregator.board.components import Component, National, Turnout, build_board, is_whole, read_board
from aggregator.board.lag import LagWatch
from ballotbox.records.epochs import Epoch, last_done_epoch
from ballotbox.records.polls import PollsWatch
from ballotbox.store import Store


class Document:
    """A body that is encoded, compressed and tagged once, and sent to any number of readers."""

    def __init__(self, body: bytes, headers: dict[str, str]) -> None:
        self.body = body
        self._compressed = gzip.compress(body, 6, mtime=0)
        self._tag = f'"{hashlib.blake2s(body, digest_size=12).hexdigest()}"'
        # Weak, since both encodings carry it.
        self._headers = headers | {"ETag": f"W/{self._tag}", "Vary": "Accept-Encoding"}
        self._compressed_headers = self._headers | {"Content-Encoding": "gzip"}

    def response(self, request: web.BaseRequest) -> web.Response:
        headers = request.headers
        if self._tag in headers.get("If-None-Match", ""):
            return web.Response(status=304, headers=self._headers)
        if "gzip" in headers.get("Accept-Encoding", ""):
            return web.Response(body=self._compressed, headers=self._compressed_headers)
        return web.Response(body=self.body, headers=self._headers)


def results_document(content: dict[str, Any]) -> Document:
    headers = {
        "Content-Type": "application/json",
        "Cache-Control": "public, max-age=1, stale-while-revalidate=5",
        "Access-Control-Allow-Origin": "*",
    }
    return Document(msgspec.json.encode(content), headers)


class Feed:
    def __init__(self, store: Store, watch: PollsWatch) -> None:
        self._store = store
        self._watch = watch
        self._lag = LagWatch(store)
        self._shown: object = None
        self.board = build_board(watch.election, Epoch())
        self.changed = asyncio.Event()  # Set and replaced at each change.
        self._render()

    @property
    def turnout(self) -> Turnout:
        return cast(Turnout, self.board["turnout"])

    @property
    def figures_shown(self) -> bool:
        return self._watch.election.definition.results == "live" or self._watch.polls.stage == "released"

    def heading(self, final: bool) -> dict[str, Any]:
        """What every result says of itself."""
        election = self._watch.election
        return {
            "election_id": election.id,
            "name": election.definition.name,
            "phase": self._watch.phase(),
            "status": "final" if final else "provisional",
            "final": final,
            "rehearsal": election.rehearsal,
            "embargoed": not self.figures_shown,
        }

    async def refresh(self) -> None:
        try:
            await self._watch.refresh()
            self.board = await self._current_board()
            await self._lag.follow(self.turnout.epoch, self._watch.polls.lanes)
        finally:
            self._render()  # The clock alone can change the phase.

    async def _current_board(self) -> dict[str, Component]:
        stored = await read_board(self._store)
        if is_whole(stored) and stored["turnout"].epoch >= self._lag.done.number:
            return stored
        # A fold is writing it, another release wrote it, or it is damaged.
        return build_board(self._watch.election, await last_done_epoch(self._store))

    def _render(self) -> None:
        watch, turnout = self._watch, self.turnout
        behind = self._lag.check() and not turnout.final
        shown = self.board, watch.phase(), watch.polls.extended_to, behind
        if shown == self._shown:
            return
        self._shown = shown
        content = self.heading(turnout.final) | {
            "behind": behind,
            "opens_at": watch.election.definition.opens_at,
            "closes_at": watch.polls.closes_at(watch.election),
            "updated_at": datetime.fromtimestamp(int(turnout.at), UTC) if turnout.epoch else None,
            "total": turnout.total,
        }
        if self.figures_shown:
            national = cast(National, self.board["national"])
            ids = watch.election.definition.candidate_ids
            content["total"] = national.standing.total
            content["candidates"] = dict(zip(ids, national.standing.votes, strict=True))
        content |= {
            name: part for name, part in self.board.items() if self.figures_shown or not part.embargoed
        }
        self.document = results_document(content)
        self.event = b"data: %b\n\n" % self.document.body
        self.announce()

    def announce(self) -> None:
        changed, self.changed = self.changed, asyncio.Event()
        changed.set()
