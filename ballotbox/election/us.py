"""The states and ZIP codes of the United States."""

import re

from tallyroom_kit.errors import Invalid
from tallyroom_kit.text import clean_field, name_key

STATES = {
    "AL": "Alabama", "AK": "Alaska", "AZ": "Arizona", "AR": "Arkansas", "CA": "California",
    "CO": "Colorado", "CT": "Connecticut", "DE": "Delaware", "DC": "District of Columbia",
    "FL": "Florida", "GA": "Georgia", "HI": "Hawaii", "ID": "Idaho", "IL": "Illinois",
    "IN": "Indiana", "IA": "Iowa", "KS": "Kansas", "KY": "Kentucky", "LA": "Louisiana",
    "ME": "Maine", "MD": "Maryland", "MA": "Massachusetts", "MI": "Michigan", "MN": "Minnesota",
    "MS": "Mississippi", "MO": "Missouri", "MT": "Montana", "NE": "Nebraska", "NV": "Nevada",
    "NH": "New Hampshire", "NJ": "New Jersey", "NM": "New Mexico", "NY": "New York",
    "NC": "North Carolina", "ND": "North Dakota", "OH": "Ohio", "OK": "Oklahoma", "OR": "Oregon",
    "PA": "Pennsylvania", "RI": "Rhode Island", "SC": "South Carolina", "SD": "South Dakota",
    "TN": "Tennessee", "TX": "Texas", "UT": "Utah", "VT": "Vermont", "VA": "Virginia",
    "WA": "Washington", "WV": "West Virginia", "WI": "Wisconsin", "WY": "Wyoming",
    "AS": "American Samoa", "GU": "Guam", "MP": "Northern Mariana Islands", "PR": "Puerto Rico",
    "VI": "U.S. Virgin Islands", "FM": "Federated States of Micronesia", "MH": "Marshall Islands",
    "PW": "Palau", "AA": "Armed Forces Americas", "AE": "Armed Forces Europe",
    "AP": "Armed Forces Pacific",
}  # fmt: skip


def _state_key(text: str) -> str:
    return name_key(text.replace(".", "").replace(",", " "))


_STATE_CODES = {_state_key(text): code for code, name in STATES.items() for text in (code, name)}
_STATE_CODES |= {"washington dc": "DC", "virgin islands": "VI", "united states virgin islands": "VI"}
_ZIP_PLUS_FOUR = re.compile(r"([0-9]{5})(?:[- ]?[0-9]{4})?")


def state_code(text: str) -> str:
    text = clean_field("state", text)
    if code := _STATE_CODES.get(_state_key(text)):
        return code
    raise Invalid("unknown_state", f"state {text!r} is not a US postal code or state name")


def zip_codes(texts: list[str]) -> list[str]:
    """The first five digits of each."""
    if (joined := "".join(texts)).isascii() and joined.isdigit() and set(map(len, texts)) == {5}:
        return texts
    return list(map(zip_code, texts))


def zip_code(text: str) -> str:
    if match := _ZIP_PLUS_FOUR.fullmatch(text) or _ZIP_PLUS_FOUR.fullmatch(clean_field("zip", text)):
        return match[1]
    raise Invalid("invalid_field", "zip must be five digits, or ZIP+4 as in 10001-1234")
