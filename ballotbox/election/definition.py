"""An election's definition: what is voted on, by whom, where and when. It never changes after `init`."""

from datetime import UTC, datetime
from datetime import date as Day
from functools import cached_property
from typing import Any, Literal

import msgspec

from ballotbox.election.contests.contest import Contest
from ballotbox.election.contests.marks import word_for
from ballotbox.election.layout import Layout
from ballotbox.election.places import PlaceLevels, Places
from ballotbox.election.quick_choices import QuickChoices
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.text import caseless, clean_text, clean_texts

MAIN_CONTEST = "main"


class ReportHeading(msgspec.Struct, forbid_unknown_fields=True):
    """What a NIST report must state and Tallyroom cannot know."""

    issuer: str
    issuer_abbreviation: str
    date: Day
    type: Literal[
        "general", "primary", "partisan-primary-closed", "partisan-primary-open", "runoff", "special"
    ]


class Login(msgspec.Struct, forbid_unknown_fields=True):
    """Whose JWTs prove who a voter is, and which web pages may send them."""

    issuer: str
    audience: str
    jwks_url: str
    origins: list[str] = []


class Definition(msgspec.Struct, forbid_unknown_fields=True, dict=True):
    name: str
    contests: list[Contest]
    opens_at: datetime | None = None
    opens_on_command: bool = False
    closes_at: datetime | None = None
    results: Literal["on_release", "live"] = "on_release"
    voter_ids: Literal["ignore_case", "exact"] = "ignore_case"
    eligible: int | None = None
    votes_per_voter: int = 1
    place_levels: PlaceLevels | None = msgspec.field(default=None, name="places")  # None is the US.
    default_place: dict[str, str] | None = None
    login: Login | None = None
    report: ReportHeading | None = None

    @cached_property
    def places(self) -> Places:
        return Places(self.place_levels, self.default_place)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.contests, self.places)

    @cached_property
    def quick_choices(self) -> QuickChoices | None:
        return QuickChoices.for_layout(self.layout)

    @property
    def only_contest(self) -> Contest | None:
        """With one contest, a vote may give just `candidate`, and results have its figures at the top."""
        return self.contests[0] if len(self.contests) == 1 else None

    @property
    def is_simple(self) -> bool:
        """One contest for one seat, won by the most votes, and without write-ins."""
        only = self.only_contest
        return bool(only and only.method == "plurality" and only.seats == 1 and not only.write_ins)

    def contest_position(self, contest_id: str) -> int:
        if (position := self.layout.positions.get(contest_id.strip().lower())) is None:
            some = ", ".join(list(self.layout.positions)[:20]) + ", ..." * (len(self.contests) > 20)
            raise TallyroomError(f"there is no contest {contest_id!r}: the contests are {some}")
        return position

    def candidate_id(self, contest: int, text: str) -> str:
        """The candidate that an id or a name stands for."""
        if (mark := self.layout.reader(contest).candidate(text := clean_text("candidate", text))) is None:
            raise Invalid(
                "unknown_candidate", f"candidate {text!r} is not in contest {self.contests[contest].id}"
            )
        return word_for(self.contests[contest], mark)

    def voter_id(self, text: str) -> str:
        """The one form that every spelling of this voter's id takes."""
        return self._in_standard_case(clean_text("voter_id", text))

    def standard_ids(self, texts: list[str]) -> list[str]:
        return self._in_standard_case("\n".join(clean_texts("voter_id", texts))).splitlines()

    def _in_standard_case(self, text: str) -> str:
        return text if self.voter_ids == "exact" else caseless(text)


def with_contests(settings: dict[str, Any]) -> dict[str, Any]:
    """Makes one plurality contest of top-level `candidates`, which short files and format 1 have."""
    if "candidates" not in settings:
        return settings
    if "contests" in settings:
        raise TallyroomError(
            "it has both [[candidates]] and [[contests]]: give each contest its own candidates"
        )
    settings = dict(settings)
    contest: dict[str, Any] = {
        key: settings.pop(key) for key in ("candidates", "electors") if key in settings
    }
    settings["contests"] = [contest | {"id": MAIN_CONTEST, "name": settings.get("name", "")}]
    return settings


def with_offset(field: str, moment: datetime) -> datetime:
    if moment.tzinfo is None:
        example = f"{moment.isoformat()}-05:00"
        raise TallyroomError(f"{field} has no UTC offset, so it could mean any zone: write it as {example}")
    return moment


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
