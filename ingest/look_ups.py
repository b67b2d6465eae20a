"""The routes that tell a voter about the election and their own vote. They store nothing."""

import re

from aiohttp import web

from ballotbox.api.messages import ElectionInfo
from ballotbox.api.routing import Routes, json_response, path_parameter
from ballotbox.errors import Invalid
from ballotbox.polls import PollsWatch
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ballotbox.voters import find_voter

_RECEIPT = re.compile("[0-9a-f]{32}")
_RECEIPT_READS_MAX = 64  # Anyone may ask, and each question is a read of the table.


class LookUpRoutes:
    def __init__(self, store: Store, watch: PollsWatch, keyring: Keyring) -> None:
        self._store = store
        self._watch = watch
        self._keyring = keyring
        self._receipt_reads = 0

    def routes(self) -> Routes:
        return {
            ("GET", "/v1/receipts/{receipt}"): self._receipt,
            ("GET", "/v1/election"): self._election,
        }

    async def _receipt(self, request: web.BaseRequest) -> web.Response:
        receipt = path_parameter(request).strip().lower()
        if self._receipt_reads >= _RECEIPT_READS_MAX:
            raise Invalid("unavailable", "too many receipts are being checked: ask again")
        self._receipt_reads += 1
        try:
            if _RECEIPT.fullmatch(receipt) and await find_voter(
                self._store, self._keyring.pseudonyms([receipt])[0]
            ):
                return json_response({"status": "recorded", "receipt": receipt})
        finally:
            self._receipt_reads -= 1
        raise Invalid("not_found", "no vote with this receipt is recorded")

    async def _election(self, request: web.BaseRequest) -> web.Response:
        election = self._watch.election
        definition = election.definition
        return json_response(
            ElectionInfo(
                election.id,
                definition.name,
                self._watch.phase(),
                definition.opens_at,
                self._watch.polls.closes_at(election),
                definition.candidates,
                election.rehearsal,
                definition.results,
                definition.voter_ids,
                definition.default_place,
            )
        )
