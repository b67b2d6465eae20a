"""Reads an election file. Each mistake gets one line that names its contest and its cause."""

import contextlib
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from ballotbox.election.contests import KINDS, kind_of
from ballotbox.election.contests.contest import Candidate, Contest
from ballotbox.election.contests.marks import WRITE_IN_WORD
from ballotbox.election.definition import Definition, Login, with_contests, with_offset
from ballotbox.election.layout import CONTESTS_A_BALLOT_MAX
from ballotbox.election.places import Places
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.text import clean_text, name_key

CONTESTS_MAX = 1000
CANDIDATES_MAX = 100
CANDIDATES_IN_ALL_MAX = 5000
ELECTOR_AREAS_MAX = 1000
# One place's counts are one item, of at most 400 KB. Each elector district has a count for every option.
ELECTOR_DISTRICT_COUNTS_MAX = 25_000
VOTES_PER_VOTER_MAX = 100
_ELECTORS_MAX = 1_000_000
_FILE_BYTES_MAX = 8 << 20
_TITLE_BYTES_MAX = 256
_TEXT_BYTES_MAX = 8192
_ID = re.compile(r"[a-z0-9-]{1,32}")
_ORIGIN = re.compile(r"https?://(?:[a-z0-9.-]+|\[[0-9a-f:]+\])(?::[0-9]{1,5})?")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def read_definition(path: Path, encoding: str = "utf-8-sig") -> Definition:
    try:
        with path.open(encoding=encoding) as file:
            text = file.read(_FILE_BYTES_MAX + 1)
        if len(text) > _FILE_BYTES_MAX:
            raise TallyroomError(f"an election file is at most {_FILE_BYTES_MAX >> 20} MiB")
        return definition_from(tomllib.loads(text))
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


def definition_from(settings: dict[str, Any]) -> Definition:
    """Checks the settings of an election file, and fills in their defaults."""
    is_short, settings = "candidates" in settings, dict(with_contests(settings))
    if "opens_on_command" in settings:
        raise TallyroomError('opens_on_command is no setting: write opens_at = "on_command"')
    if settings.get("opens_at") == "on_command":
        settings |= {"opens_at": None, "opens_on_command": True}
    elif isinstance(opens := settings.get("opens_at"), str) and not opens[:1].isdigit():
        raise TallyroomError(f'opens_at must be a time or "on_command", not {opens[:40]!r}')
    if misplaced := sorted(settings.keys() & set(Contest.__struct_fields__) - {"name", "id"}):
        raise TallyroomError(f"{misplaced[0]} is a setting of one contest: put it in a [[contests]] table")
    if not isinstance(tables := settings.get("contests"), list) or not tables:
        raise TallyroomError("it needs [[candidates]], or [[contests]] that have them")
    if len(tables) > CONTESTS_MAX:
        raise TallyroomError(f"an election has at most {CONTESTS_MAX:,} contests, not {len(tables):,}")
    if "login" in settings and settings.setdefault("voter_ids", "exact") != "exact":
        raise TallyroomError("with [login], ids are exact: leave out voter_ids")
    definition = msgspec.convert(settings | {"contests": []}, Definition)
    _check_settings(definition)
    districts: dict[str, str] = {}
    for number, table in enumerate(tables, 1):
        name = table.get("id") if isinstance(table, dict) else None
        with _in_contest(None if is_short else name if isinstance(name, str) else f"number {number}"):
            definition.contests.append(_checked_contest(table, definition.places, districts))
    _check_together(definition)
    return definition


@contextlib.contextmanager
def _in_contest(name: str | None) -> Iterator[None]:
    try:
        yield
    except (msgspec.ValidationError, TallyroomError) as error:
        raise TallyroomError(f"contest {name[:40]}: {error}" if name else str(error)) from None


def _check_settings(definition: Definition) -> None:
    definition.name = clean_text("name", definition.name, _TITLE_BYTES_MAX)
    opens = definition.opens_at and with_offset("opens_at", definition.opens_at)
    closes = definition.closes_at and with_offset("closes_at", definition.closes_at)
    if opens and closes and closes <= opens:
        raise TallyroomError("closes_at must be after opens_at")
    if definition.eligible is not None and not 1 <= definition.eligible <= 10**10:
        raise TallyroomError("eligible must be the number of voters, and at least 1")
    if not 1 <= definition.votes_per_voter <= VOTES_PER_VOTER_MAX:
        raise TallyroomError(f"votes_per_voter must be 1 to {VOTES_PER_VOTER_MAX}")
    if definition.place_levels:
        definition.place_levels.check()
    if place := definition.places.default:
        definition.default_place = definition.places.named(place)
    if definition.login:
        _check_login(definition.login)
    if report := definition.report:
        report.issuer = clean_text("issuer", report.issuer, _TITLE_BYTES_MAX)
        report.issuer_abbreviation = clean_text("issuer_abbreviation", report.issuer_abbreviation)


def _check_login(login: Login) -> None:
    login.issuer = clean_text("[login]: issuer", login.issuer, 2048)
    login.audience = clean_text("[login]: audience", login.audience, 2048)
    login.jwks_url = clean_text("[login]: jwks_url", login.jwks_url, 2048)
    url = urlsplit(login.jwks_url)
    if not url.hostname or not (
        url.scheme == "https" or (url.scheme == "http" and url.hostname in _LOOPBACK)
    ):
        raise TallyroomError("[login]: jwks_url must begin with https://, or with http:// on loopback")
    for position, origin in enumerate(login.origins):
        # As a browser sends it: in lower case, and without a default port or a path.
        plain = re.sub(
            r"^(https://.*):443$|^(http://.*):80$", r"\1\2", origin.strip().lower().removesuffix("/")
        )
        if not _ORIGIN.fullmatch(plain):
            raise TallyroomError(
                f"[login]: origin {origin!r} must be like https://show.example.org, with no path"
            )
        login.origins[position] = plain


def _checked_contest(table: dict[str, Any], places: Places, districts: dict[str, str]) -> Contest:
    _check_words(table)
    contest = msgspec.convert(table, Contest)
    if not _ID.fullmatch(contest.id):
        raise TallyroomError("its id must be 1 to 32 of a-z, 0-9 and '-'")
    contest.name = clean_text("name", contest.name, _TITLE_BYTES_MAX)
    contest.text = _checked_text(contest.text) if contest.text else None
    kind, defaults = kind_of(contest), Contest("", "")
    for setting in sorted({setting for other in KINDS.values() for setting in other.SETTINGS}):
        if setting not in kind.SETTINGS and getattr(contest, setting) != getattr(defaults, setting):
            raise TallyroomError(f'{setting} does not go with method = "{contest.method}"')
    if contest.candidates or contest.method != "measure":
        _check_candidates(contest.candidates)
    if contest.write_ins and any(WRITE_IN_WORD in (c.id, name_key(c.name)) for c in contest.candidates):
        raise TallyroomError(
            "a candidate is called write-in: leave that one out, since write_ins gives the line"
        )
    kind.check(contest)
    if table.get("districts") == []:
        raise TallyroomError("districts is empty, so nobody could vote: leave it out to include everyone")
    contest.districts = list(dict.fromkeys(_area(name, places, districts) for name in contest.districts))
    contest.electors = _checked_electors(contest.electors, places, districts)
    return contest


def _check_words(table: object) -> None:
    """Says what is allowed, where the check of types would only say that something is wrong."""
    if not isinstance(table, dict):
        return
    for setting, allowed in (("method", list(KINDS)), ("overvote", ["skip", "exhaust"])):
        if setting in table and table[setting] not in allowed:
            raise TallyroomError(f"{setting} must be one of {', '.join(allowed)}, not {table[setting]!r:.40}")
    if not isinstance(table.get("passes_with", ""), str):
        raise TallyroomError('passes_with must be a share in quotes, such as "2/3" or "55%"')


def _checked_text(text: str) -> str:
    if len(text.encode(errors="replace")) > _TEXT_BYTES_MAX:
        raise TallyroomError(f"text is longer than {_TEXT_BYTES_MAX:,} bytes")
    lines = [" ".join(line.split()) for line in text.strip().splitlines()]
    return "\n".join(line and clean_text("text", line, _TEXT_BYTES_MAX) for line in lines)


def _check_candidates(candidates: list[Candidate]) -> None:
    if not 1 <= len(candidates) <= CANDIDATES_MAX:
        raise TallyroomError(f"a contest has 1 to {CANDIDATES_MAX} candidates, not {len(candidates)}")
    taken: set[str] = set()
    for candidate in candidates:
        if not _ID.fullmatch(candidate.id):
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


def _area(name: str, places: Places, districts: dict[str, str]) -> str:
    """A region's code, or else a district as the file first spelled it."""
    name = " ".join(clean_text("a district", name).split())
    if ";" in name:
        raise TallyroomError(f"district {name!r} has ';', which parts a voter's districts in a roll")
    codes = {name_key(code): code for code in places.regions}
    return codes.get(name_key(name)) or districts.setdefault(name_key(name), name)


def _checked_electors(electors: dict[str, int], places: Places, districts: dict[str, str]) -> dict[str, int]:
    if len(electors) > ELECTOR_AREAS_MAX:
        raise TallyroomError(f"electors names more than {ELECTOR_AREAS_MAX:,} places")
    checked: dict[str, int] = {}
    for name, number in electors.items():
        if not 1 <= number <= _ELECTORS_MAX:
            raise TallyroomError(f"electors gives {name} {number}, and it must be 1 to {_ELECTORS_MAX:,}")
        if (area := _elector_area(name, places, districts)) in checked:
            raise TallyroomError(f"electors names {area} twice")
        checked[area] = number
    return checked


def _elector_area(name: str, places: Places, districts: dict[str, str]) -> str:
    """With regions, a district must name its own, as ME-2 does.

    Otherwise a mistyped region would pass for one.
    """
    if not places.regions:
        return _area(name, places, districts)
    try:
        return places.region(name)
    except Invalid as error:
        region, _, part = name.strip().rpartition("-")
        if not (region and part):
            raise error from None
        return _area(f"{places.region(region)}-{part}", places, districts)


def _check_together(definition: Definition) -> None:
    ids: set[str] = set()
    for contest in definition.contests:
        if contest.id in ids:
            raise TallyroomError(f"contest {contest.id}: another contest has the same id")
        ids.add(contest.id)
    if (
        candidates := sum(len(contest.candidates) for contest in definition.contests)
    ) > CANDIDATES_IN_ALL_MAX:
        raise TallyroomError(
            f"an election has at most {CANDIDATES_IN_ALL_MAX:,} candidates, not {candidates:,}"
        )
    if sum(len(contest.electors) for contest in definition.contests) > 2 * ELECTOR_AREAS_MAX:
        raise TallyroomError(
            f"all contests' electors together name more than {2 * ELECTOR_AREAS_MAX:,} places"
        )
    regions = definition.places.regions.keys()
    counts = sum(len(contest.electors.keys() - regions) * contest.options for contest in definition.contests)
    if counts > ELECTOR_DISTRICT_COUNTS_MAX:
        raise TallyroomError(
            f"the elector districts need {counts:,} counts, and the most is {ELECTOR_DISTRICT_COUNTS_MAX:,}:"
            " each needs one for every candidate of its contest, and three more"
        )
    on_all = sum(not contest.districts for contest in definition.contests)
    areas = Counter(area for contest in definition.contests for area in contest.districts)
    for area, contests in [("every voter", 0), *areas.most_common(1)]:
        if on_all + contests > CONTESTS_A_BALLOT_MAX:
            raise TallyroomError(
                f"{on_all + contests} contests are on the ballot of {area}, and a ballot has at most "
                f"{CONTESTS_A_BALLOT_MAX}: give some of them districts"
            )
