"""The log as anyone may read it. Only words that are known to be safe get from the store to the public."""

import re
from collections.abc import Iterable
from datetime import datetime

import msgspec

from ballotbox.records.adminlog import LOT, Act
from ballotbox.records.journal import Channel

_COUNTS = r"\d+ accepted, \d+ already voted, \d+ rejected"
# For each act, the start of its detail that is published. A key's name is that of a station, not of a voter.
_SAFE_DETAILS = {
    "init": "rehearsal",
    "key create": ".*",
    "key revoke": ".*",
    "tokens": r"a roll of \d+ voters",
    "reissue": "one voter's link",
    "open": "",
    "import": rf"{_COUNTS}|stopped part of the way(: {_COUNTS})?",
    "extend": r"until [\dT:.+-]+",
    "reveal": "one voter's choice",
    "rebuild": r"\d+ counters",
    "backup": "",
    "recover": r"\d+ votes kept, \d+ mended, (at least )?\d+ lost",
    "close": r"\d+ votes",
    LOT: ".* lost the draw",
    "release": "",
}


class PublicAct(msgspec.Struct):
    at: datetime
    act: str
    detail: str


class PublicLog(msgspec.Struct):
    log: list[PublicAct]
    # Ballots by the way they came. It also shows those of an import that went through a gateway, or that was
    # killed before it could write its entry.
    channels: dict[Channel, int]


def public_acts(acts: Iterable[Act], released: bool) -> list[PublicAct]:
    """A lot tells who was tied, so it waits for the release. An unknown act shows only that it happened."""
    return [_public(act) for act in acts if released or act.act != LOT]


def _public(act: Act) -> PublicAct:
    if act.act not in _SAFE_DETAILS:
        return PublicAct(act.at, "other", "")
    safe = re.match(_SAFE_DETAILS[act.act], act.detail)
    return PublicAct(act.at, act.act, safe[0] if safe else "")
