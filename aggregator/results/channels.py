"""How the ballots came, in words."""

from collections.abc import Mapping

from ballotbox.records.journal import IMPORT, LINK, LOGIN, UNKNOWN, Channel

_WORDS = {
    LINK: "By link",
    LOGIN: "By log-in",
    IMPORT: "By import",
    UNKNOWN: "By an unknown way (stored in format 1, or rebuilt by `recover`)",
}


def channel_lines(channels: Mapping[Channel, int]) -> list[str]:
    return [f"{_WORDS.get(way, f'By {way}')}: {ballots:,}" for way, ballots in sorted(channels.items())]
