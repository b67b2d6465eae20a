"""`GET /v1/tally`: the exact tally, for a reader key."""

import asyncio
import time
from typing import NamedTuple

import msgspec
from aiohttp import web

from aggregator.counting.tally import tally
from aggregator.results.tally_json import DecidedTally, Grouping, Scope, decided, grouping_of, tally_json
from aggregator.results.tally_views import Text, tally_blocks, tally_rows
from ballotbox.records.election import Election
from ballotbox.store import Store
from ingest.credentials.signing import bad_credential
from ingest.credentials.stations import READER, Stations
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.routing import Routes, bearer, json_response
from tallyroom_kit.tasks import cancel

FORMS = ("rows", "blocks")
_WAITING_MAX = 1000
# After a reading it rests this many times as long, so that readers get a fifth of its time at most.
_REST_FACTOR = 4
_REST_MAX_S = 15


class View(NamedTuple):
    by: Grouping = None
    contest: str | None = None
    form: str | None = None  # The JSON of a tally, or else `rows` or `blocks`.


class _Reading:
    """One reading of the table, and the views of it that its readers have asked for."""

    def __init__(self) -> None:
        self.views: set[View] = set()
        self.task: asyncio.Task[dict[View, bytes]]


class ExactTally:
    """A request joins the next reading, never one that has begun.

    So its answer has every vote that was acknowledged before the request came. Readings take turns, with a
    rest between them, so the table is read no more often for many readers than for one.
    """

    def __init__(self, store: Store, election: Election, stations: Stations) -> None:
        self._store = store
        self._election = election
        self._stations = stations
        self._next: _Reading | None = None
        self._tasks: set[asyncio.Task[dict[View, bytes]]] = set()
        self._turn = asyncio.Lock()
        self._rest_until = 0.0
        self._waiting = 0

    def routes(self) -> Routes:
        return {("GET", "/v1/tally"): self._answer}

    async def stop(self) -> None:
        await cancel(self._tasks)

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        if not (key := bearer(request)).startswith(READER):
            raise bad_credential("send a reader key as `Authorization: Bearer`: see `key create --reader`")
        await self._stations.check(key)
        view = self._view(request)
        if self._waiting >= _WAITING_MAX:
            raise Invalid("unavailable", "too many readers are waiting for the tally: ask again")
        self._waiting += 1
        try:
            body = await self.next_reading(view)
        finally:
            self._waiting -= 1
        await self._stations.check(key)  # It may have been revoked during the wait.
        return json_response(msgspec.Raw(body))

    def _view(self, request: web.BaseRequest) -> View:
        definition, query = self._election.definition, request.query
        if unknown := query.keys() - {"by", "contest", "view"}:
            raise Invalid(
                "invalid_field", f"this route takes by, contest and view, not {min(unknown)[:40]!r}"
            )
        if (form := query.get("view")) not in (None, *FORMS):
            raise Invalid("invalid_field", f"view must be {' or '.join(FORMS)}")
        by = grouping_of(definition.places, query.get("by"))
        if "contest" not in query:
            return View(by, None, form)
        try:
            return View(by, definition.contests[definition.contest_position(query["contest"][:64])].id, form)
        except TallyroomError as error:
            raise Invalid("not_found", str(error)) from None

    async def next_reading(self, view: View) -> bytes:
        if (reading := self._next) is None:
            reading = self._next = _Reading()
            reading.task = asyncio.create_task(self._read(reading.views))
            self._tasks.add(reading.task)
            reading.task.add_done_callback(self._tasks.discard)
        reading.views.add(view)
        return (await asyncio.shield(reading.task))[view]

    async def _read(self, views: set[View]) -> dict[View, bytes]:
        async with self._turn:
            await asyncio.sleep(self._rest_until - time.monotonic())
            self._next, began = None, time.monotonic()
            try:
                positions, asked = (
                    self._election.definition.layout.positions,
                    {view.contest for view in views},
                )
                contests = None if None in asked else sorted(positions[one] for one in asked if one)
                counted = await tally(self._store, self._election)
                # Ranked rounds and rows by locality take long. In a thread they take turns with the votes.
                result = await decided(self._store, counted, Scope(), contests, asyncio.to_thread)
                return await asyncio.to_thread(lambda: {view: _written(result, view) for view in views})
            finally:
                rest_s = min(_REST_FACTOR * (time.monotonic() - began), _REST_MAX_S)
                self._rest_until = time.monotonic() + max(rest_s, self._store.traits.refresh_interval_s)


def _written(result: DecidedTally, view: View) -> bytes:
    if view.contest:
        result = result._replace(contests={view.contest: result.contests[view.contest]})
    if view.form == "rows":
        return msgspec.json.encode({"rows": list(tally_rows(result, view.by))})
    if view.form == "blocks":
        blocks = tally_blocks(result, view.by)
        return msgspec.json.encode(
            {"blocks": [b._asdict() if isinstance(b, Text) else {"table": b} for b in blocks]}
        )
    return msgspec.json.encode(tally_json(result, view.by))
