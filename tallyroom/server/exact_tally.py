"""`GET /v1/tally`: the exact tally, for a reader key."""

import asyncio
import time

import msgspec
from aiohttp import web

from aggregator.counting.tally import tally
from aggregator.results.tally_json import DecidedTally, Grouping, Scope, decided, tally_json
from ballotbox.records.election import Election
from ballotbox.store import Store
from ingest.credentials.signing import bad_credential
from ingest.credentials.stations import READER, Stations
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.routing import Routes, bearer, json_response
from tallyroom_kit.tasks import cancel

_WAITING_MAX = 1000
# After a reading it rests this many times as long, so that readers get a fifth of its time at most.
_REST_FACTOR = 4
_REST_MAX_S = 15

_View = tuple[Grouping, str | None]  # `by` and `contest`.


class _Reading:
    """One reading of the table, and the views of it that its readers have asked for."""

    def __init__(self) -> None:
        self.views: set[_View] = set()
        self.task: asyncio.Task[dict[_View, bytes]]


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
        self._tasks: set[asyncio.Task[dict[_View, bytes]]] = set()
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

    def _view(self, request: web.BaseRequest) -> _View:
        definition, query = self._election.definition, request.query
        if unknown := query.keys() - {"by", "contest"}:
            raise Invalid("invalid_field", f"this route takes by and contest, not {min(unknown)[:40]!r}")
        levels: dict[str | None, Grouping] = {
            definition.places.region_field: "region",
            definition.places.locality_field: "locality",
        }
        levels[None] = None
        if (by := query.get("by")) not in levels:
            names = " or ".join(filter(None, levels)) or "left out, since this election has no places"
            raise Invalid("invalid_field", f"by must be {names}")
        if "contest" not in query:
            return levels[by], None
        try:
            return levels[by], definition.contests[definition.contest_position(query["contest"][:64])].id
        except TallyroomError as error:
            raise Invalid("not_found", str(error)) from None

    async def next_reading(self, view: _View) -> bytes:
        if (reading := self._next) is None:
            reading = self._next = _Reading()
            reading.task = asyncio.create_task(self._read(reading.views))
            self._tasks.add(reading.task)
            reading.task.add_done_callback(self._tasks.discard)
        reading.views.add(view)
        return (await asyncio.shield(reading.task))[view]

    async def _read(self, views: set[_View]) -> dict[_View, bytes]:
        async with self._turn:
            await asyncio.sleep(self._rest_until - time.monotonic())
            self._next, began = None, time.monotonic()
            try:
                positions, asked = self._election.definition.layout.positions, {one for _, one in views}
                contests = None if None in asked else sorted(positions[one] for one in asked if one)
                result = await decided(
                    self._store, await tally(self._store, self._election), Scope(), contests
                )
                # Rows by locality take long to write, and in a thread they take turns with the votes.
                return await asyncio.to_thread(lambda: {view: _written(result, *view) for view in views})
            finally:
                rest_s = min(_REST_FACTOR * (time.monotonic() - began), _REST_MAX_S)
                self._rest_until = time.monotonic() + max(rest_s, self._store.traits.refresh_interval_s)


def _written(result: DecidedTally, by: Grouping, contest: str | None) -> bytes:
    if contest:
        result = result._replace(contests={contest: result.contests[contest]})
    return msgspec.json.encode(tally_json(result, by))
