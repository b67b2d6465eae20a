"""The JSON of the results routes, and the way in which each body is sent."""

import gzip
import hashlib
from datetime import datetime
from typing import Literal

import msgspec
from aiohttp import web
from msgspec import UNSET, UnsetType

from aggregator.board.contents import College, National, Turnout
from aggregator.results.figures import Standing
from aggregator.results.outcome import ContestResult
from aggregator.results.place_rows import PlaceRow, RegionRows
from ballotbox.records.polls import Phase

_HEADERS = {
    "Content-Type": "application/json",
    "Cache-Control": "public, max-age=1, stale-while-revalidate=5",
}


class Heading(msgspec.Struct, forbid_unknown_fields=True):
    """What every result says of itself."""

    election_id: str
    name: str
    phase: Phase
    status: Literal["provisional", "final"]
    final: bool
    rehearsal: bool
    embargoed: bool
    total: int  # Ballots.


class Results(Heading):
    """The board. The fields from `contests` on are withheld until release."""

    behind: bool
    opens_at: datetime | None
    closes_at: datetime | None
    updated_at: datetime | None
    checkpoint: str | None
    eligible: int | None
    turnout_share: str | None
    turnout: Turnout
    contests: dict[str, ContestResult] | UnsetType = UNSET
    candidates: dict[str, int] | UnsetType = UNSET
    national: National | UnsetType = UNSET
    states: RegionRows | UnsetType = UNSET
    electors: College | UnsetType = UNSET


class RegionResults(Heading):
    """One contest in one region.

    `candidates` and `standing` are left out where they would give others' away.
    """

    state: str
    state_name: str
    contest: str | UnsetType = UNSET
    leaders: list[str] | UnsetType = UNSET
    cities: list[PlaceRow] | UnsetType = UNSET
    merged_with: list[str] | UnsetType = UNSET
    candidates: dict[str, int] | UnsetType = UNSET
    standing: Standing | UnsetType = UNSET


class ContestPlaces(Heading):
    """One contest by region or, in an election that has only localities, by those."""

    contest: str
    regions: RegionRows | UnsetType = UNSET
    localities: list[PlaceRow] | UnsetType = UNSET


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


def results_document(content: msgspec.Struct) -> Document:
    return Document(msgspec.json.encode(content), _HEADERS)
