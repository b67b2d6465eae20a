"""The routes that take votes, one at a time and in batches."""

import time

from aiohttp import web

from ballotbox.api.messages import BatchResult, Result
from ballotbox.api.routing import Routes, bearer, json_response
from ballotbox.errors import Invalid
from ballotbox.polls import Phase, PollsWatch
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.bodies import BATCH_BYTES_MAX, VOTE_BYTES_MAX, Bodies, decode_batch, decode_vote
from ingest.credentials import STATION, TOKEN, bad_credential, read_token
from ingest.intake import CLOSED, Intake, with_rejections
from ingest.look_ups import LookUpRoutes
from ingest.stations import Stations


def _credential(request: web.BaseRequest) -> str:
    if not (credential := bearer(request)).startswith((STATION, TOKEN)):
        raise bad_credential("send a station key or a voter token as `Authorization: Bearer`")
    return credential


class VoteRoutes:
    def __init__(self, store: Store, watch: PollsWatch, keyring: Keyring, intake: Intake) -> None:
        self._watch = watch
        self._keyring = keyring
        self._intake = intake
        self._stations = Stations(store, keyring)
        self._bodies = Bodies()
        self._look_ups = LookUpRoutes(store, watch, keyring, self._bodies)

    def routes(self) -> Routes:
        return {
            ("POST", "/v1/votes"): self._vote,
            ("POST", "/v1/votes/batch"): self._batch,
            **self._look_ups.routes(),
        }

    def _phase_for_votes(self) -> Phase:
        if (phase := self._watch.phase()) == "scheduled":
            opens_at = self._watch.election.definition.opens_at
            raise Invalid("not_open", f"the polls are not open yet: they open at {opens_at}")
        return phase

    async def _vote(self, request: web.BaseRequest) -> web.Response:
        intake, credential = self._intake, _credential(request)
        if credential.startswith(TOKEN):
            token = read_token(self._keyring, credential)
            vote = decode_vote(await self._bodies.read(request, VOTE_BYTES_MAX))
            ballots = intake.checker.from_token(vote, token)
        else:
            body = await self._bodies.read(request, VOTE_BYTES_MAX)
            station = self._stations.recent(credential) or await self._stations.check(credential)
            ballots = intake.checker.from_station([decode_vote(body)], station)
        began = time.monotonic()
        await intake.submit(ballots, self._phase_for_votes() == "open")
        intake.meter.answer_seconds.observe(time.monotonic() - began)
        [result] = intake.results(ballots)
        if result.resent:
            return json_response(Result("accepted", result.receipt))
        if result is CLOSED:
            raise Invalid("closed", str(CLOSED.detail))
        return json_response(result, 201 if result.receipt else 409)

    async def _batch(self, request: web.BaseRequest) -> web.Response:
        if (credential := _credential(request)).startswith(TOKEN):
            raise bad_credential("a batch needs a station key, not a voter token")
        await self._stations.check(credential)
        votes, misshapen = decode_batch(await self._bodies.read(request, BATCH_BYTES_MAX))
        # A slow upload must not carry a key past its revocation.
        station = self._stations.recent(credential) or await self._stations.check(credential)
        began = time.monotonic()
        casting = self._intake.cast(votes, station, self._phase_for_votes() == "open")
        del votes  # Memory that is freed now is reused while it is still in the processor's cache.
        results = await casting
        self._intake.meter.answer_seconds.observe(time.monotonic() - began)
        self._intake.meter.votes["rejected"] += len(misshapen)
        results = with_rejections(results, misshapen)
        statuses = [result.status for result in results]
        accepted, repeats = statuses.count("accepted"), statuses.count("already_voted")
        if not (accepted or repeats) and CLOSED in results:
            raise Invalid("closed", str(CLOSED.detail))
        return json_response(BatchResult(accepted, repeats, len(results) - accepted - repeats, results))
