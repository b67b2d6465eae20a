"""Rules for text that people type: what is allowed, and when two spellings are the same."""

import unicodedata

from tallyroom_kit.errors import Invalid

FIELD_BYTES_MAX = 128
_FIELD_SIZES = frozenset(range(1, FIELD_BYTES_MAX + 1))
# No-break and typographic spaces arrive by copy and paste, and look like any other.
_PLAIN_SPACES = dict.fromkeys([0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000], " ")


def clean_text(field: str, text: str, bytes_max: int = FIELD_BYTES_MAX) -> str:
    """The text composed and without outer spaces. Errors never quote it: it may be a voter id."""
    size = len(text)
    if not text.isascii():
        size = len(text.encode(errors="replace"))
        if size <= bytes_max:
            text = unicodedata.normalize("NFC", text.translate(_PLAIN_SPACES))
    if size > bytes_max:
        raise Invalid("invalid_field", f"{field} is longer than {bytes_max} bytes")
    if not text.isprintable():
        raise Invalid("invalid_field", f"{field} contains a control or invisible character")
    if not (text := text.strip()):
        raise Invalid("invalid_field", f"{field} is missing or empty")
    return text


def clean_field(field: str, text: str, bytes_max: int = FIELD_BYTES_MAX) -> str:
    """A name or code in which the character that separates parts of a key has no place."""
    if "#" in text:
        raise Invalid("invalid_field", f"{field} contains '#'")
    return clean_text(field, text, bytes_max)


def clean_texts(field: str, texts: list[str]) -> list[str]:
    """`clean_text` for a column. Short ASCII words, the usual case, are checked in one go."""
    joined = "".join(texts)
    if texts and joined.isascii() and " " not in joined and _FIELD_SIZES.issuperset(map(len, texts)):
        clean_text(field, joined, len(joined))
        return texts
    return [clean_text(field, text) for text in texts]


def caseless(text: str) -> str:
    """Equal for texts that differ only in letter case or Unicode composition."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def name_key(name: str) -> str:
    """Equal for two spellings of one city, state or candidate. Stored keys depend on it."""
    return caseless(" ".join(name.split()))


def printable(text: str) -> str:
    """The text with anything that a terminal would obey written as an escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
