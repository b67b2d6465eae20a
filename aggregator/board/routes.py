"""The results routes. However many read them, the table is read no more often."""

import asyncio
import contextlib

from aiohttp import web

from aggregator.board.by_place import ResultsByPlace
from aggregator.board.served import ServedBoard
from ballotbox.records.election import Election
from ballotbox.store import Store
from tallyroom_kit.cors import cross_origin_headers
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.routing import Routes, path_parameter

STREAMS_MAX = 10_000
HEARTBEAT_S = 10
_SLOW_READER_S = 30
_STREAM_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-store",
    "X-Accel-Buffering": "no",
}


class ResultRoutes:
    def __init__(self, store: Store, election: Election, served: ServedBoard) -> None:
        self._definition = election.definition
        self._served = served
        self._by_place = ResultsByPlace(store, election, served)
        self._streams: set[asyncio.Transport] = set()
        self._ending = False

    def routes(self) -> Routes:
        return {
            ("GET", "/v1/results"): self._results,
            ("GET", "/v1/results/stream"): self._stream,
            ("GET", "/v1/results/{state}"): self._region,
            ("GET", "/v1/results/contests/{contest}"): self._contest,
            ("GET", "/v1/log"): self._log,
        }

    @property
    def open_streams(self) -> int:
        return len(self._streams)

    def end_streams(self) -> None:
        self._ending = True
        self._served.announce()
        for transport in list(self._streams):
            if transport.get_write_buffer_size():
                transport.abort()

    async def _results(self, request: web.BaseRequest) -> web.Response:
        return self._served.document.response(request)

    async def _log(self, request: web.BaseRequest) -> web.Response:
        return self._served.log_document().response(request)

    async def _stream(self, request: web.BaseRequest) -> web.StreamResponse:
        if len(self._streams) >= STREAMS_MAX:
            raise Invalid("unavailable", "too many streams are open: poll /v1/results")
        response = web.StreamResponse(headers=_STREAM_HEADERS | cross_origin_headers(request))
        if (transport := request.transport) is None:
            return response
        self._streams.add(transport)
        try:
            await response.prepare(request)
            sent = None
            while not self._ending and request.method == "GET":
                # Only ever the newest board, so nothing queues up for a slow reader.
                changed, event = self._served.changed, self._served.event
                async with asyncio.timeout(_SLOW_READER_S):
                    await response.write(b": heartbeat\n\n" if event is sent else event)
                sent = event
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(HEARTBEAT_S):
                        await changed.wait()
        except OSError:
            transport.abort()
        finally:
            self._streams.discard(transport)
        return response

    async def _region(self, request: web.BaseRequest) -> web.Response:
        definition = self._definition
        try:
            if not definition.places.regions:
                raise TallyroomError("this election has no regions")
            region = definition.places.region(path_parameter(request))
            contest = definition.contest_position(request.query.get("contest", definition.contests[0].id))
        except TallyroomError as error:
            raise Invalid("not_found", str(error)) from None
        return (await self._by_place.of_region(region, contest)).response(request)

    async def _contest(self, request: web.BaseRequest) -> web.Response:
        try:
            contest = self._definition.contest_position(path_parameter(request))
        except TallyroomError as error:
            raise Invalid("not_found", str(error)) from None
        return (await self._by_place.of_contest(contest)).response(request)
