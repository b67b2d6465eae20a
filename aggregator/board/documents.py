"""The JSON of the results routes."""

from datetime import datetime
from typing import Literal

import msgspec
from msgspec import UNSET, UnsetType

from aggregator.board.contents import College, National, Turnout
from aggregator.results.figures import Standing
from aggregator.results.outcome import ContestResult
from aggregator.results.place_rows import PlaceRow, RegionRows
from ballotbox.records.polls import Phase
from tallyroom_kit.documents import Document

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


def results_document(content: msgspec.Struct) -> Document:
    return Document(msgspec.json.encode(content), _HEADERS)
