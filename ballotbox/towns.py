"""When two spellings name one town in results."""

from ballotbox.text import name_key


def town_key(city: str) -> str:
    """Equal for two spellings that results show as one town. No stored key depends on it."""
    return name_key(city)
