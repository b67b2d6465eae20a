"""The election's definition, as an operator writes it."""

import re
import tomllib
from datetime import UTC, datetime
from datetime import date as Day
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from ballotbox.election.places import Place, checked_place, state_code
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.text import caseless, clean_text, clean_texts, name_key

CANDIDATES_MAX = 100
_FILE_BYTES_MAX = 1 << 20
_TITLE_BYTES_MAX = 256
_CANDIDATE_ID = re.compile(r"[a-z0-9-]{1,32}")


class Candidate(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    name: str
    party: str | None = None


class Report(msgspec.Struct, forbid_unknown_fields=True):
    """What a NIST report must state and Tallyroom cannot know."""

    issuer: str
    issuer_abbreviation: str
    date: Day
    type: Literal[
        "general", "primary", "partisan-primary-closed", "partisan-primary-open", "runoff", "special"
    ]


class Definition(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    candidates: list[Candidate]
    opens_at: datetime | None = None
    closes_at: datetime | None = None
    results: Literal["on_release", "live"] = "on_release"
    voter_ids: Literal["ignore_case", "exact"] = "ignore_case"
    electors: dict[str, Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]] = {}
    default_place: Place | None = None
    report: Report | None = None

    @property
    def candidate_ids(self) -> list[str]:
        return [candidate.id for candidate in self.candidates]

    def candidate_id(self, text: str) -> str:
        """The candidate that an id or a name stands for."""
        key = name_key(clean_text("candidate", text))
        for candidate in self.candidates:
            if key in (candidate.id, name_key(candidate.name)):
                return candidate.id
        raise Invalid("unknown_candidate", f"candidate {text.strip()!r} is not in this election")

    def voter_id(self, text: str) -> str:
        """The one form that every spelling of this voter's id takes."""
        return self._in_standard_case(clean_text("voter_id", text))

    def standard_ids(self, texts: list[str]) -> list[str]:
        return self._in_standard_case("\n".join(clean_texts("voter_id", texts))).splitlines()

    def _in_standard_case(self, text: str) -> str:
        return text if self.voter_ids == "exact" else caseless(text)


def with_offset(field: str, moment: datetime) -> datetime:
    if moment.tzinfo is None:
        example = f"{moment.isoformat()}-05:00"
        raise TallyroomError(f"{field} has no UTC offset, so it could mean any zone: write it as {example}")
    return moment


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def read_definition(path: Path, encoding: str = "utf-8-sig") -> Definition:
    try:
        with path.open(encoding=encoding) as file:
            text = file.read(_FILE_BYTES_MAX + 1)
        if len(text) > _FILE_BYTES_MAX:
            raise TallyroomError("an election file is at most 1 MiB")
        return _checked(msgspec.convert(tomllib.loads(text), Definition))
    except UnicodeError:
        problem = "it is not in the expected encoding: save it as UTF-8, or name its own with --encoding"
    except RecursionError:
        problem = "it is nested too deeply"
    except tomllib.TOMLDecodeError as error:
        problem = f"it is not valid TOML: {error}"
        if re.search("[\u2018\u2019\u201c\u201d]", text):
            problem += '; it has curly quotes, and TOML needs straight ones (")'
    except (ValueError, msgspec.ValidationError, TallyroomError) as error:
        problem = str(error).replace("`$.", "`")
    raise TallyroomError(f"{path}: {problem}")


def _checked(definition: Definition) -> Definition:
    definition.name = clean_text("name", definition.name, _TITLE_BYTES_MAX)
    _check_candidates(definition.candidates)
    opens = definition.opens_at and with_offset("opens_at", definition.opens_at)
    closes = definition.closes_at and with_offset("closes_at", definition.closes_at)
    if opens and closes and closes <= opens:
        raise TallyroomError("closes_at must be after opens_at")
    electors: dict[str, int] = {}
    for state, number in definition.electors.items():
        if (code := state_code(state)) in electors:
            raise TallyroomError(f"electors names {code} twice")
        electors[code] = number
    definition.electors = electors
    if place := definition.default_place:
        definition.default_place = checked_place(place.state, place.city, place.zip)
    if report := definition.report:
        report.issuer = clean_text("issuer", report.issuer, _TITLE_BYTES_MAX)
        report.issuer_abbreviation = clean_text("issuer_abbreviation", report.issuer_abbreviation)
    return definition


def _check_candidates(candidates: list[Candidate]) -> None:
    if not 1 <= len(candidates) <= CANDIDATES_MAX:
        raise TallyroomError(f"an election has 1 to {CANDIDATES_MAX} candidates, not {len(candidates)}")
    taken: set[str] = set()
    for candidate in candidates:
        if not _CANDIDATE_ID.fullmatch(candidate.id):
            raise TallyroomError(f"candidate id {candidate.id!r} must be 1 to 32 of a-z, 0-9 and '-'")
        candidate.name = clean_text(f"the name of {candidate.id}", candidate.name)
        candidate.party = (
            clean_text(f"the party of {candidate.id}", candidate.party) if candidate.party else None
        )
        # A vote may give either, so no id or name may stand for two people.
        spellings = {candidate.id, name_key(candidate.name)}
        if shared := spellings & taken:
            raise TallyroomError(f"two candidates share the id or name {min(shared)!r}")
        taken |= spellings
