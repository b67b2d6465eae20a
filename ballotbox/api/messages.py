"""The JSON that clients and gateways exchange."""

from datetime import datetime
from operator import attrgetter
from typing import Annotated, Any, Literal

import msgspec

from ballotbox.election.contests.contest import Candidate, Contest
from ballotbox.election.definition import Definition
from ballotbox.election.places import Place, PlaceLevels, Places
from ballotbox.records.election import Election
from ballotbox.records.polls import Phase, Polls

BATCH_VOTES_MAX = 10_000


class Vote(msgspec.Struct, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """What a client sends for one ballot. A voter token fixes who votes and where, so needs only choices.

    This is the form for an election with US places. `VoteForms` has it with another election's fields.
    """

    voter_id: str = ""
    candidate: str = ""  # With one contest, in place of `choices`.
    region: str = msgspec.field(default="", name="state")
    locality: str = msgspec.field(default="", name="city")
    zip: str = ""
    request_id: str | None = None
    choices: dict[str, str | list[str]] | None = None
    districts: list[str] | None = None
    anonymous: str = ""  # The name of a batch of ballots without voters. `voter_id` is then the row's number.


class Batch(msgspec.Struct, forbid_unknown_fields=True):
    votes: list[Vote]


class VoteForms:
    """The JSON of one election's votes, whose place has the fields that the election file names."""

    def __init__(self, places: Places, choices: type | None = None) -> None:
        """`choices` is a type to decode that field into, in place of a dict."""
        self.vote: type[Vote] = Vote
        self.batch: type[Batch] = Batch
        if choices or not places.is_us:
            names = {part: name or "" for part, name in zip(Place._fields, places.levels, strict=True)}
            absent = {part: "" for part, name in names.items() if not name}
            types = {"choices": choices | None} if choices else {}
            fields = [
                (field.name, types.get(field.name, field.type), field.default)
                for field in msgspec.structs.fields(Vote)
                if field.name not in absent
            ]
            options: dict[str, Any] = {"gc": False, "omit_defaults": True, "forbid_unknown_fields": True}
            vote: Any = msgspec.defstruct(
                "Vote",
                fields,
                namespace=absent,
                rename={part: name for part, name in names.items() if name},
                **options,
            )
            batch: Any = msgspec.defstruct("Batch", [("votes", list[vote])], forbid_unknown_fields=True)
            self.vote, self.batch = vote, batch

    def batch_of(self, votes: list[Vote]) -> Batch:
        """For sending."""
        if self.vote is Vote:
            return Batch(votes)
        values = attrgetter(*self.vote.__struct_fields__)
        return self.batch([self.vote(*values(vote)) for vote in votes])


class Result(msgspec.Struct, gc=False, omit_defaults=True):
    """What became of one vote. A rejected one has the `error` word that it would get alone."""

    status: Literal["accepted", "already_voted", "rejected"]
    receipt: str | None = None
    resent: bool = False
    remaining: int | None = None  # Where a voter has several ballots: how many more after this one.
    error: str | None = None
    detail: str | None = None


class BatchResult(msgspec.Struct):
    accepted: int
    already_voted: int
    rejected: int
    results: list[Result]


class Resends(msgspec.Struct, omit_defaults=True):
    """For each vote, whether this very request is stored already."""

    stored: list[bool]
    # The positions of anonymous ballots whose row is stored, but not by this request.
    differing: list[int] = []


class BatchName(msgspec.Struct, forbid_unknown_fields=True):
    """The name of a batch of anonymous ballots, and a digest of them all."""

    name: str
    content: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]


class ReceiptQuery(msgspec.Struct, forbid_unknown_fields=True):
    receipt: str


class TokenInfo(msgspec.Struct):
    """What the holder of a voter token or a log-in may know about it."""

    voted: bool  # No ballot remains.
    receipt: str
    remaining: int
    contests: list[str]  # Those on this voter's ballot.


class ElectionInfo(msgspec.Struct):
    id: str
    name: str
    phase: Phase
    opens_at: datetime | None
    closes_at: datetime | None
    rehearsal: bool
    results: Literal["on_release", "live"]
    voter_ids: Literal["ignore_case", "exact"]
    votes_per_voter: int
    eligible: int | None
    places: PlaceLevels | None  # None is US states, cities and ZIP codes.
    default_place: dict[str, str] | None
    contests: list[Contest]
    candidates: list[Candidate] | msgspec.UnsetType = msgspec.UNSET  # With one contest, its own.

    @classmethod
    def of(cls, election: Election, polls: Polls) -> "ElectionInfo":
        definition = election.definition
        return cls(
            election.id,
            definition.name,
            polls.phase(election),
            definition.opens_at or polls.opened_at,
            polls.closes_at(election),
            election.rehearsal,
            definition.results,
            definition.voter_ids,
            definition.votes_per_voter,
            definition.eligible,
            definition.place_levels,
            definition.default_place,
            definition.contests,
            only.candidates if (only := definition.only_contest) else msgspec.UNSET,
        )

    def definition(self) -> Definition:
        """As much of it as a client needs to check votes."""
        return Definition(
            self.name,
            self.contests,
            voter_ids=self.voter_ids,
            votes_per_voter=self.votes_per_voter,
            place_levels=self.places,
            default_place=self.default_place,
        )
