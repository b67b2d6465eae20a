"""The JSON that clients and gateways exchange."""

from datetime import datetime
from typing import Literal

import msgspec

from ballotbox.election.definition import Candidate
from ballotbox.election.places import Place
from ballotbox.records.polls import Phase

BATCH_VOTES_MAX = 10_000


class Vote(msgspec.Struct, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """With a station key every field but request_id is needed; with a voter token, only candidate."""

    voter_id: str = ""
    candidate: str = ""
    state: str = ""
    city: str = ""
    zip: str = ""
    request_id: str | None = None


class Batch(msgspec.Struct, forbid_unknown_fields=True):
    votes: list[Vote]


class Result(msgspec.Struct, gc=False, omit_defaults=True):
    """What became of one vote. A rejected one has the `error` word that it would get alone."""

    status: Literal["accepted", "already_voted", "rejected"]
    receipt: str | None = None
    resent: bool = False
    error: str | None = None
    detail: str | None = None


class BatchResult(msgspec.Struct):
    accepted: int
    already_voted: int
    rejected: int
    results: list[Result]


class Resends(msgspec.Struct):
    """For each vote, whether this very request is stored already."""

    stored: list[bool]


class ReceiptQuery(msgspec.Struct, forbid_unknown_fields=True):
    receipt: str


class TokenInfo(msgspec.Struct):
    """What the holder of a voter token may know about it."""

    voted: bool
    receipt: str


class ElectionInfo(msgspec.Struct):
    id: str
    name: str
    phase: Phase
    opens_at: datetime | None
    closes_at: datetime | None
    candidates: list[Candidate]
    rehearsal: bool
    results: Literal["on_release", "live"]
    voter_ids: Literal["ignore_case", "exact"]
    default_place: Place | None
