"""The routes that tell a voter about the election and their own vote. They store nothing."""

import re

import msgspec
from aiohttp import web

from ballotbox.api.messages import ElectionInfo, ReceiptQuery, TokenInfo
from ballotbox.election.places import Place
from ballotbox.records.polls import PollsWatch
from ballotbox.records.voters import find_ballots
from ballotbox.secret import Keyring, Receipt
from ballotbox.store import Store
from ingest.credentials.voters import Voters
from ingest.http.bodies import VOTE_BYTES_MAX, Bodies
from tallyroom_kit.documents import Document
from tallyroom_kit.errors import Invalid
from tallyroom_kit.routing import Routes, bearer, json_response, path_parameter

_RECEIPT = re.compile("[0-9a-f]{32}")
_ALWAYS_ASK = {"Content-Type": "application/json", "Cache-Control": "no-cache"}
_READS_AT_ONCE_MAX = 64  # Each question is a read of the table, and votes come first.


class _VoterReads:
    """Finds out whether voters have voted, a limited number at a time."""

    def __init__(self, store: Store, keyring: Keyring) -> None:
        self._store = store
        self._keyring = keyring
        self._under_way = 0

    async def ballots_cast(self, receipt: Receipt, most: int = 1) -> int:
        if self._under_way >= _READS_AT_ONCE_MAX:
            raise Invalid("unavailable", "too many receipts are being checked: ask again")
        self._under_way += 1
        try:
            return len(await find_ballots(self._store, self._keyring.pseudonyms([receipt])[0], most))
        finally:
            self._under_way -= 1


class LookUpRoutes:
    def __init__(
        self, store: Store, watch: PollsWatch, keyring: Keyring, voters: Voters, bodies: Bodies
    ) -> None:
        self._watch = watch
        self._voters = voters
        self._bodies = bodies
        # Anyone may check a receipt, so those checks must not use up the reads of voters with a token.
        self._receipt_reads = _VoterReads(store, keyring)
        self._token_reads = _VoterReads(store, keyring)
        self._described: tuple[ElectionInfo, Document] | None = None

    def routes(self) -> Routes:
        return {
            ("POST", "/v1/receipts"): self._receipt_in_body,
            ("GET", "/v1/receipts/{receipt}"): self._receipt_in_path,
            ("GET", "/v1/token"): self._token,
            ("GET", "/v1/election"): self._election,
        }

    async def _receipt_in_body(self, request: web.BaseRequest) -> web.Response:
        """Proxies log paths, so this is the form that keeps a receipt apart from a network address."""
        try:
            query = msgspec.json.decode(await self._bodies.read(request, VOTE_BYTES_MAX), type=ReceiptQuery)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise Invalid("invalid_json", 'the body must be {"receipt": "..."}') from None
        return await self._answer_about(query.receipt)

    async def _receipt_in_path(self, request: web.BaseRequest) -> web.Response:
        return await self._answer_about(path_parameter(request))

    async def _answer_about(self, typed_receipt: str) -> web.Response:
        receipt = typed_receipt.strip().lower()
        if _RECEIPT.fullmatch(receipt) and await self._receipt_reads.ballots_cast(Receipt(receipt)):
            return json_response({"status": "recorded", "receipt": receipt})
        raise Invalid("not_found", "no vote with this receipt is recorded")

    async def _token(self, request: web.BaseRequest) -> web.Response:
        voter, definition = await self._voters.identify(bearer(request)), self._watch.election.definition
        places, allowed = definition.places, definition.votes_per_voter
        # A log-in fixes no place, so its holder may name a region to learn the contests there.
        named = None if voter.place else request.query.get(places.region_field or "")
        region = places.region(named) if named else (voter.place or places.default or Place()).region
        style = definition.layout.style(region, voter.districts)
        remaining = allowed - await self._token_reads.ballots_cast(voter.receipt, allowed)
        contests = [definition.contests[position].id for position in style.spans]
        return json_response(TokenInfo(not remaining, voter.receipt, remaining, contests))

    async def _election(self, request: web.BaseRequest) -> web.Response:
        """Every open ballot asks again and again, and a long election is hundreds of kilobytes."""
        info = ElectionInfo.of(self._watch.election, self._watch.polls)
        if not self._described or self._described[0] != info:
            self._described = info, Document(msgspec.json.encode(info), _ALWAYS_ASK)
        return self._described[1].response(request)
