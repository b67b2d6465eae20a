"""When two spellings name one town in results."""

import re
import unicodedata
from functools import lru_cache

from tallyroom_kit.text import name_key

# Only on Latin letters: in other scripts a combining mark often makes a different letter.
_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_APOSTROPHES = re.compile("['`\u00b4\u02bb\u02bc\u2018\u2019\u2032]")
# These become spaces, so that "Ward 1-1" and "Ward 11" stay apart.
_WORD_BREAKS = re.compile("[-.,\u2010-\u2015]")
# The postal service writes O'Fallon as "O Fallon", and Coeur d'Alene as "Coeur D Alene".
_SPACE_FOR_APOSTROPHE = re.compile(r"(?<=\b[od]) (?=[a-z]{2})")
_ABBREVIATIONS = {"saint": "st", "sainte": "ste", "fort": "ft", "mount": "mt"}


@lru_cache(maxsize=1 << 16)
def town_key(city: str) -> str:
    """Equal for two spellings that results show as one town. No stored key depends on it.

    The page's search follows these rules, in `searchForms` of tallyroom/pages/static/format.js.
    """
    plain = _APOSTROPHES.sub("", _ACCENTS.sub("", unicodedata.normalize("NFD", name_key(city))))
    words = [_ABBREVIATIONS.get(word, word) for word in _WORD_BREAKS.sub(" ", plain).split()]
    return _SPACE_FOR_APOSTROPHE.sub("", " ".join(words)) or name_key(city)
