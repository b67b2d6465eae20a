"""Voter ids that look like other ids.

They are refused and never folded into the plain id: that would change their hashes, and so give a second
vote to whoever has voted under one.
"""

import re
import unicodedata

from tallyroom_kit.errors import Invalid

# Printable to Python, yet drawn as nothing: joiners, fillers, variation selectors and the blank of Braille.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\uffa0\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
# Minus signs, bars, slashes, dots, primes and apostrophes that no Unicode category sets apart.
_LIKE_PUNCTUATION = frozenset(
    "\u2212\u2043\u02d7\u2796\u2500\u2044\u2215\u2219\u2236\u2032\u02b9\u02bc\u201a\u201e\u00d7"
)
# Cyrillic, then Greek, then Latin letters that are drawn like letters of ASCII.
_LIKE_LATIN = frozenset(
    "\u0405\u0406\u0408\u0410\u0412\u0415\u041a\u041c\u041d\u041e\u0420\u0421\u0422\u0423\u0425"
    "\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0455\u0456\u0458\u04bb\u0501"
    "\u0391\u0392\u0395\u0396\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a5\u03a7\u03bd\u03bf"
    "\u0251\u0261"
)
KEEP_ISSUED_ID = "If the voter was issued the id in this very form, do not change it: ask the operator"


class LookAlike(Invalid):
    """The message names one character, and never the id."""

    def __init__(self, character: str) -> None:
        name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
        self.cause = f"voter_id has {name}, which makes it look like another id"
        super().__init__("invalid_field", f"{self.cause}. {KEEP_ISSUED_ID}")


def _has_plain_twin(character: str) -> bool:
    return (
        bool(_INVISIBLE.match(character))
        or character in _LIKE_PUNCTUATION
        or unicodedata.category(character) in ("Pd", "Pi", "Pf", "Nd")  # Dashes, curly quotes and digits.
        or unicodedata.normalize("NFKC", character).isascii()
        or unicodedata.decomposition(character).startswith(("<wide>", "<narrow>", "<font>"))
    )


def look_alike(spelled_id: str) -> LookAlike | None:
    """What is wrong with an id that has passed `clean_text`, if it could be mistaken for a plainer one."""
    if spelled_id.isascii():
        return None
    composed = unicodedata.normalize("NFC", spelled_id)
    # Every kind of space has always been read as a plain one.
    unusual = [character for character in composed if not (character.isascii() or character.isspace())]
    for character in unusual:
        if _has_plain_twin(character):
            return LookAlike(character)
    # A word that is wholly Cyrillic or Greek is meant as such.
    if unusual and _LIKE_LATIN.issuperset(unusual) and any(c.isascii() and c.isalnum() for c in composed):
        return LookAlike(unusual[0])
    return None


def refuse_look_alikes(spelled_ids: list[str]) -> None:
    if not "".join(spelled_ids).isascii():
        for spelled_id in spelled_ids:
            if error := look_alike(spelled_id):
                raise error
