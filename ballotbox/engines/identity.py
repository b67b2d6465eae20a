"""Tells one store from another that has taken its place.

A gateway remembers the election's keys and the next slot of each of its lanes. In another election it
would take votes under the wrong credentials, and in an older copy it would leave gaps in the journal.
"""

import secrets

import msgspec

from ballotbox.errors import Replaced, WrongStore


class Identity(msgspec.Struct, frozen=True):
    origin: str  # Made once for an election's store. Backups and restored tables keep it.
    copy: str  # Made anew for each backup, and by each recovery.

    @classmethod
    def new(cls) -> "Identity":
        return cls(secrets.token_hex(16), secrets.token_hex(16))

    def of_a_copy(self) -> "Identity":
        return Identity(self.origin, secrets.token_hex(16))

    def require(self, found: "Identity | None", place: object) -> None:
        """Raises unless `found` is this very store."""
        if found is None:
            raise gone(place)
        if found.origin != self.origin:
            raise WrongStore(f"{place} now holds another store than this process opened: start it again")
        if found != self:
            raise replaced(place)


def gone(place: object) -> WrongStore:
    return WrongStore(f"the store that this process opened at {place} is gone")


def replaced(place: object) -> Replaced:
    return Replaced(f"the store at {place} was replaced by another copy while in use: start this again")
