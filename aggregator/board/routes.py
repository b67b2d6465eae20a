"""The results routes. However many read them, the table is read no more often."""

import asyncio
import contextlib
import logging
from typing import NamedTuple, cast

from aiohttp import web

from aggregator.board.components import Row, States, town_rows
from aggregator.board.served import Document, Feed, results_document
from aggregator.counting.tally import as_folded, summed
from aggregator.results.figures import standing
from aggregator.results.privacy import PLACE_VOTES_MIN, guests_of
from ballotbox.election.places import STATES, state_code
from ballotbox.records.election import Election
from ballotbox.store import Store
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.routing import Routes, path_parameter

log = logging.getLogger(__name__)
STREAMS_MAX = 10_000
HEARTBEAT_S = 10
_SLOW_READER_S = 30
_CITIES_FRESH_INTERVALS = 3
_CITIES_WAIT_S = 10
_STREAM_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-store",
    "Access-Control-Allow-Origin": "*",
    "X-Accel-Buffering": "no",
}


class _Cities(NamedTuple):
    reading: asyncio.Task[Document | None]
    began_at: float
    heading: dict[str, object]
    row: Row


class ResultRoutes:
    def __init__(self, store: Store, election: Election, feed: Feed) -> None:
        self._store = store
        self._election = election
        self._feed = feed
        self._cities: dict[str, _Cities] = {}
        self._one_state_at_a_time = asyncio.Lock()  # A tally shares its process with the votes.
        self._streams: set[asyncio.Transport] = set()
        self._ending = False

    def routes(self) -> Routes:
        return {
            ("GET", "/v1/results"): self._results,
            ("GET", "/v1/results/stream"): self._stream,
            ("GET", "/v1/results/{state}"): self._state,
        }

    @property
    def open_streams(self) -> int:
        return len(self._streams)

    def end_streams(self) -> None:
        self._ending = True
        self._feed.announce()
        for transport in list(self._streams):
            if transport.get_write_buffer_size():
                transport.abort()

    async def _results(self, request: web.BaseRequest) -> web.Response:
        return self._feed.document.response(request)

    async def _stream(self, request: web.BaseRequest) -> web.StreamResponse:
        if len(self._streams) >= STREAMS_MAX:
            raise Invalid("unavailable", "too many streams are open: poll /v1/results")
        response = web.StreamResponse(headers=_STREAM_HEADERS)
        if (transport := request.transport) is None:
            return response
        self._streams.add(transport)
        try:
            await response.prepare(request)
            sent = None
            while not self._ending and request.method == "GET":
                # Only ever the newest board, so nothing queues up for a slow reader.
                changed, event = self._feed.changed, self._feed.event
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

    async def _state(self, request: web.BaseRequest) -> web.Response:
        try:
            state = state_code(path_parameter(request))
        except Invalid as error:
            raise Invalid("not_found", str(error)) from None
        feed = self._feed
        heading, turnout = feed.heading(feed.turnout.final), feed.turnout.by_state.get(state, 0)
        heading |= {"state": state, "state_name": STATES[state], "total": turnout}
        if not feed.figures_shown:
            return results_document(heading).response(request)
        states = cast(States, feed.board["states"])
        row = next((row for row in states.rows if state in row.places), None)
        if row is None or turnout < PLACE_VOTES_MIN:
            others = [place for place in row.places if place != state] if row else []
            named = {"leaders": states.leaders[state]} if state in states.leaders else {}
            return results_document(heading | named | {"cities": [], "merged_with": others}).response(request)
        reading = self._cities_of(state, heading, row)
        if not reading.done():
            await asyncio.wait([reading], timeout=_CITIES_WAIT_S)
        if not (reading.done() and (document := reading.result())):
            raise Invalid("unavailable", "this state's cities cannot be read just now: ask again")
        return document.response(request)

    def _cities_of(self, state: str, heading: dict[str, object], row: Row) -> asyncio.Task[Document | None]:
        """The reading that all readers share. A new one needs both news and a pause since the last."""
        now, heading = asyncio.get_running_loop().time(), heading | {"total": None}
        if last := self._cities.get(state):
            recent = now - last.began_at < _CITIES_FRESH_INTERVALS * self._store.traits.fold_interval_s
            if not last.reading.done() or (
                last.heading == heading and (recent or (last.row == row and last.reading.result()))
            ):
                return last.reading
        reading = asyncio.create_task(self._read_cities(state, heading))
        self._cities[state] = _Cities(reading, now, heading, row)
        return reading

    async def _read_cities(self, state: str, heading: dict[str, object]) -> Document | None:
        try:
            async with self._one_state_at_a_time:
                result, epoch = await as_folded(self._store, self._election, state, self._feed.turnout.epoch)
        except TallyroomError as error:
            log.warning("a state's cities cannot be read", extra={"state": state, "cause": str(error)})
            return None
        ids = self._election.definition.candidate_ids
        towns, guests = result.by_city(state), guests_of(state, epoch.totals)
        own = standing(ids, summed(list(towns.values()), len(ids)))
        content = heading | {
            "total": own.total,
            "leaders": own.leaders,
            "cities": town_rows(ids, towns, guests),
            "merged_with": list(guests),
        }
        if not guests:  # Otherwise the state's own figures would give its guests' by subtraction.
            content |= {"candidates": dict(zip(ids, own.votes, strict=True)), "standing": own}
        return results_document(content)
