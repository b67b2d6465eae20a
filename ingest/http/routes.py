"""The routes that take votes, one at a time and in batches."""

import time

import msgspec
from aiohttp import web

from ballotbox.api.messages import BatchName, BatchResult, Result, Vote
from ballotbox.records.batches import claim_content
from ballotbox.records.polls import PollsWatch
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.credentials.links import Links
from ingest.credentials.signing import STATION, bad_credential
from ingest.credentials.stations import Stations
from ingest.credentials.voters import Voters
from ingest.files.numeric_ids import NumericIds
from ingest.http.bodies import VOTE_BYTES_MAX, Bodies, VoteDecoder
from ingest.http.look_ups import LookUpRoutes
from ingest.pipeline.anonymous_rows import compare_with_stored
from ingest.pipeline.gathering import Gathering
from ingest.pipeline.intake import POLLS_CLOSED, Intake, with_rejections
from ingest.pipeline.senders import Station
from tallyroom_kit.errors import Invalid
from tallyroom_kit.quick_json import QuickJson
from tallyroom_kit.routing import Routes, bearer, json_response
from tallyroom_kit.text import clean_text


def _station_key(request: web.BaseRequest) -> str:
    if not (credential := bearer(request)).startswith(STATION):
        raise bad_credential("a batch needs a station key as `Authorization: Bearer`")
    return credential


def _answer(result: Result) -> QuickJson:
    if result.error:
        raise Invalid(result.error, str(result.detail))
    if result.resent:
        return QuickJson(Result("accepted", result.receipt, remaining=result.remaining), 200)
    return QuickJson(result, 201 if result.receipt else 409)


class VoteRoutes:
    def __init__(self, store: Store, watch: PollsWatch, keyring: Keyring, intake: Intake) -> None:
        self._watch = watch
        self._intake = intake
        self.stations = Stations(store, keyring)
        self.voters = Voters(watch.election.definition, keyring, Links(store, keyring))
        self._store = store
        self._keyring = keyring
        self._numeric_ids = NumericIds(keyring, store)
        self._bodies = Bodies()
        self._decoder = VoteDecoder(watch.election.definition)
        self._gathering = Gathering(intake)
        self._look_ups = LookUpRoutes(store, watch, keyring, self.voters, self._bodies)

    def routes(self) -> Routes:
        return {
            ("POST", "/v1/votes"): self._vote,
            ("POST", "/v1/votes/batch"): self._batch,
            ("POST", "/v1/votes/resends"): self._resends,
            ("POST", "/v1/batches"): self._name_batch,
            **self._look_ups.routes(),
        }

    def _may_write(self) -> bool:
        if (phase := self._watch.phase()) == "scheduled":
            opens_at = self._watch.election.definition.opens_at
            raise Invalid(
                "not_open", "the polls are not open yet" + f": they open at {opens_at}" * bool(opens_at)
            )
        return phase == "open"

    async def _vote(self, request: web.BaseRequest) -> QuickJson:
        credential, decoder = bearer(request), self._decoder
        if not credential.startswith(STATION):
            has_arrived = request.content.is_eof()
            voter = await self.voters.identify(credential)
            vote = decoder.vote(await self._bodies.read(request, decoder.vote_bytes_max))
            if not has_arrived:  # A slow upload must not carry a link past its replacement.
                voter = await self.voters.identify(credential)
            return _answer(await self._gathering.from_voter(vote, voter, self._may_write()))
        body = await self._bodies.read(request, decoder.vote_bytes_max)
        station = self.stations.recent(credential) or await self.stations.check(credential)
        return _answer(await self._gathering.from_station(decoder.vote(body), station, self._may_write()))

    async def _read_batch(self, request: web.BaseRequest) -> tuple[list[Vote], dict[int, Invalid]]:
        await self.stations.check(_station_key(request))
        return self._decoder.batch(await self._bodies.read(request, self._decoder.batch_bytes_max))

    async def _station_now(self, request: web.BaseRequest) -> Station:
        """Asked once the body is in: a slow upload must not carry a key past its revocation."""
        credential = _station_key(request)
        return self.stations.recent(credential) or await self.stations.check(credential)

    async def _resends(self, request: web.BaseRequest) -> web.Response:
        votes, misshapen = await self._read_batch(request)
        for error in misshapen.values():
            raise error
        return json_response(await compare_with_stored(self._intake, votes, await self._station_now(request)))

    async def _name_batch(self, request: web.BaseRequest) -> web.Response:
        await self.stations.check(_station_key(request))
        body = await self._bodies.read(request, VOTE_BYTES_MAX)
        await self._station_now(request)
        try:
            batch = msgspec.json.decode(body, type=BatchName)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise Invalid(
                "invalid_json", 'the body must be {"name": "...", "content": "64 hex digits"}'
            ) from None
        if not self._may_write():
            raise Invalid("closed", str(POLLS_CLOSED.detail))
        first = await claim_content(self._store, self._keyring, clean_text("name", batch.name), batch.content)
        return json_response(BatchName(first, batch.content))

    async def _batch(self, request: web.BaseRequest) -> web.Response:
        votes, misshapen = await self._read_batch(request)
        doubted: dict[int, Invalid] = {}
        if request.query.get("ids") == "from-file":
            votes, doubted = await self._numeric_ids.sift(votes)
        station = await self._station_now(request)
        began = time.monotonic()
        results = await self._intake.cast(votes, station, self._may_write())
        self._intake.meter.answer_seconds.observe(time.monotonic() - began)
        self._intake.meter.votes["rejected"] += len(misshapen) + len(doubted)
        results = with_rejections(with_rejections(results, doubted), misshapen)
        statuses = [result.status for result in results]
        accepted, repeats = statuses.count("accepted"), statuses.count("already_voted")
        if not (accepted or repeats) and POLLS_CLOSED in results:
            raise Invalid("closed", str(POLLS_CLOSED.detail))
        return json_response(BatchResult(accepted, repeats, len(results) - accepted - repeats, results))
