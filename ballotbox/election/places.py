"""Where voters live: up to two levels, a region and a locality within it.

By default they are a US state and a city, and a voter also has a ZIP code. A level that an election does
not have is the empty string, in every place and every key.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import msgspec

from ballotbox.election import us
from tallyroom_kit.errors import Invalid, TallyroomError
from tallyroom_kit.text import clean_text, name_key

REGIONS_MAX = 500
_LEVEL_NAME = re.compile("[a-z][a-z0-9_]{0,31}")
_REGION_CODE = re.compile(r"\w[\w.-]{0,15}")
# A level's name is a field of votes, rows and results, so it cannot be one of their other fields.
_OTHER_FIELDS = frozenset(
    "voter_id request_id anonymous candidate choices districts contest votes name status token link "  # noqa: SIM905
    "ballots write_ins undervotes overvotes result electors "
    "elector_district pseudonym receipt voted round".split()
)


class Place(NamedTuple):
    region: str = ""  # Its code.
    locality: str = ""
    zip: str = ""


class PlaceLevels(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The `[places]` table of an election file."""

    region: str | None = None
    locality: str | None = None
    regions: dict[str, str] = {}  # Each region's name, by its code.

    def check(self) -> None:
        for level in (self.region, self.locality):
            if level is not None and not _LEVEL_NAME.fullmatch(level):
                raise TallyroomError(f"[places]: {level!r} must be one word of a-z, 0-9 and '_', like county")
            if level in _OTHER_FIELDS:
                raise TallyroomError(f"[places]: {level!r} already means something else in votes and results")
        if self.region and self.region == self.locality:
            raise TallyroomError("[places]: region and locality need different names")
        if self.regions and not self.region:
            raise TallyroomError('[places.regions] needs a name for that level, as in region = "county"')
        if self.region and not 1 <= len(self.regions) <= REGIONS_MAX:
            raise TallyroomError(f"[places.regions] must list each {self.region}, and at most {REGIONS_MAX}")
        taken: set[str] = set()
        for code, name in self.regions.items():
            if not _REGION_CODE.fullmatch(code):
                raise TallyroomError(
                    f"[places.regions]: {code!r} must be 1 to 16 letters, digits, '.' or '-'"
                )
            self.regions[code] = clean_text(f"[places.regions]: the name of {code}", name)
            if shared := (spellings := {name_key(code), name_key(self.regions[code])}) & taken:
                raise TallyroomError(f"[places.regions]: two regions share the code or name {min(shared)!r}")
            taken |= spellings


class Places:
    """Checks the places of one election, and knows what it calls each level."""

    def __init__(self, levels: PlaceLevels | None, default: Mapping[str, str] | None = None) -> None:
        self.is_us = levels is None
        self.region_field = "state" if levels is None else levels.region
        self.locality_field = "city" if levels is None else levels.locality
        self.zip_field = "zip" if levels is None else None
        self.regions = us.STATES if levels is None else levels.regions
        self._codes = {name_key(text): code for code, name in self.regions.items() for text in (code, name)}
        self.default: Place | None = None
        self.region = lru_cache(maxsize=1 << 12)(self._region)
        self.place = lru_cache(maxsize=1 << 16)(self._place)
        if default is not None:
            if not self.fields or default.keys() != set(self.fields):
                raise TallyroomError(f"[default_place] must have {', '.join(self.fields) or 'some [places]'}")
            self.default = self._place(*(default.get(field or "", "") for field in self.levels))

    @property
    def levels(self) -> tuple[str | None, str | None, str | None]:
        """The field for each part of a `Place`, or None for a part that this election lacks."""
        return self.region_field, self.locality_field, self.zip_field

    @property
    def fields(self) -> list[str]:
        return [field for field in self.levels if field]

    def named(self, place: Place) -> dict[str, str]:
        return {field: value for field, value in zip(self.levels, place, strict=True) if field}

    def _region(self, text: str) -> str:
        """The code that a region's code or name stands for."""
        if self.is_us:
            return us.state_code(text)
        if not self.region_field:
            return _nothing("regions", text)
        if code := self._codes.get(name_key(text := clean_text(self.region_field, text))):
            return code
        raise Invalid("unknown_region", f"{self.region_field} {text!r} is not in this election")

    def locality(self, text: str) -> str:
        if not self.locality_field:
            return _nothing("localities", text)
        return " ".join(clean_text(self.locality_field, text).split())

    def zips(self, texts: list[str]) -> list[str]:
        return us.zip_codes(texts) if self.is_us else [_nothing("ZIP codes", "".join(texts))] * len(texts)

    def _place(self, region: str, locality: str, zip_text: str) -> Place:
        if self.default and lacks_address(region, locality, zip_text):
            return self.default
        return Place(self.region(region), self.locality(locality), *self.zips([zip_text]))


def lacks_address(region: str, locality: str, zip_text: str) -> bool:
    """A default place serves only those who give no address at all: half an address is a mistake."""
    return not f"{region}{locality}{zip_text}".strip()


def _nothing(level: str, text: str) -> str:
    if text:
        raise Invalid("invalid_field", f"this election has no {level}")
    return ""


US_PLACES = Places(None)
