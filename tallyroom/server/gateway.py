"""Wires one gateway process: vote routes, results routes, pages and health."""

import asyncio
import contextlib
import gc
import socket
import time
from collections.abc import AsyncIterator

from aiohttp import web

from aggregator.board.routes import ResultRoutes
from aggregator.board.served import ServedBoard
from ballotbox.records.election import Election
from ballotbox.records.polls import PollsWatch
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.http.routes import VoteRoutes
from ingest.pipeline.closing import LAST_COMMIT_S, seconds_past_closing_time
from ingest.pipeline.intake import Intake
from tallyroom.pages.routes import page_routes
from tallyroom.server.exact_tally import ExactTally
from tallyroom.server.listening import listen
from tallyroom.server.metrics import gateway_metrics
from tallyroom.server.openapi import openapi
from tallyroom.server.scrape import Outlet, Scrape
from tallyroom_kit.cors import opened
from tallyroom_kit.errors import Invalid
from tallyroom_kit.routing import Routes, json_response
from tallyroom_kit.tasks import cancel, every

_PATIENCE_S = 2  # A voter is waiting, and the pipeline has retries of its own.
_READY_WITHIN_S = 5
_LEARN_CITIES_S = 30
_WATCH_CLOCK_S = 0.25


class Gateway:
    def __init__(
        self, store: Store, election: Election, keyring: Keyring, worker: str, outlets: dict[str, Outlet]
    ) -> None:
        self._store = store = Store(store.table, _PATIENCE_S)
        self._patient_store = Store(store.table)
        self._watch = PollsWatch(store, election)
        self._board = ServedBoard(store, self._watch)
        self._intake = Intake(store, election, keyring)
        self._votes = VoteRoutes(store, self._watch, keyring, self._intake)
        self._results = ResultRoutes(self._patient_store, election, self._board)
        self._tally = ExactTally(self._patient_store, election, self._votes.stations)
        self._scrape = Scrape(
            worker, outlets, lambda: gateway_metrics(self._intake.meter, self._board, self._results)
        )
        self._openapi = openapi(election.definition)
        self._refresh_s = 0.0

    def _health_routes(self) -> Routes:
        return {("GET", "/healthz"): self._healthy, ("GET", "/readyz"): self._ready}

    def _metrics_routes(self) -> Routes:
        return {("GET", "/metrics"): self._scrape.show}

    def _browser_routes(self) -> Routes:
        """Without `[login]`, any page may read the results. With it, the listed ones may, and may vote."""
        votes, results = self._votes.routes(), self._results.routes()
        if not (login := self._watch.election.definition.login):
            return votes | opened(results, None)
        # Batches need a station key, which has no place in a page.
        for_voters = {
            route: votes[route] for route in votes if not route[1].startswith(("/v1/votes/", "/v1/batches"))
        }
        return votes | opened(for_voters | results, login.origins)

    def public_routes(self, with_metrics: bool) -> Routes:
        routes = self._browser_routes() | self._tally.routes() | page_routes() | self._health_routes()
        return (
            routes
            | {("GET", "/openapi.json"): self._describe}
            | (self._metrics_routes() if with_metrics else {})
        )

    @contextlib.asynccontextmanager
    async def serving(
        self, public: socket.socket, private: socket.socket | None, public_metrics: bool
    ) -> AsyncIterator[None]:
        """On leaving, it stops listening and answers every request that it has begun."""
        async with contextlib.AsyncExitStack() as stack:
            await self._warm_up()
            chores = [
                asyncio.create_task(self._votes.voters.keep_fresh()),
                asyncio.create_task(every(self._store.traits.refresh_interval_s, self._refresh)),
                asyncio.create_task(every(_LEARN_CITIES_S, self._learn_cities)),
                asyncio.create_task(every(_WATCH_CLOCK_S, self._end_commits_after_closing_time)),
            ]
            stack.push_async_callback(cancel, chores)
            stack.push_async_callback(self._intake.stop)
            stack.push_async_callback(self._tally.stop)
            await stack.enter_async_context(self._scrape.answering_others())
            if private:
                await listen(stack, self._metrics_routes() | self._health_routes(), private)
            await listen(stack, self.public_routes(with_metrics=public_metrics), public)
            stack.callback(self._results.end_streams)
            gc.freeze()  # What is loaded by now stays, so the collector need never look at it.
            yield

    async def _warm_up(self) -> None:
        await self._patient_store.persist(self._refresh)
        await self._learn_cities()

    async def _refresh(self) -> None:
        began = time.monotonic()
        await self._board.refresh()
        self._refresh_s = time.monotonic() - began

    async def _learn_cities(self) -> None:
        await self._intake.checker.cities.learn(self._patient_store)

    async def _end_commits_after_closing_time(self) -> None:
        """Other gateways count on this when they answer "closed": see `ingest.pipeline.closing`."""
        if seconds_past_closing_time(self._watch.polls, self._watch.election) > LAST_COMMIT_S:
            self._intake.drop_waiting_commits()

    async def _healthy(self, request: web.BaseRequest) -> web.Response:
        return json_response({"status": "ok"})

    async def _ready(self, request: web.BaseRequest) -> web.Response:
        # Not by phase or load: a balancer that dropped busy gateways would overload the rest.
        # A slow table is read less often, but it does answer.
        if time.monotonic() - self._watch.read_at > _READY_WITHIN_S + 2 * self._refresh_s:
            raise Invalid("unavailable", "the store is not answering")
        return json_response({"status": "ready"})

    async def _describe(self, request: web.BaseRequest) -> web.Response:
        return json_response(self._openapi)
