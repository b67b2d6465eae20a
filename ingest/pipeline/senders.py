"""Who a vote comes from, once its credential has been checked."""

from typing import NamedTuple

from ballotbox.election.layout import Districts
from ballotbox.election.places import Place
from ballotbox.records.journal import IMPORT, Channel, key_channel
from ballotbox.secret import Receipt


class Station(NamedTuple):
    """It may vote for any voter, and may send the marks that only paper has."""

    credential: str
    regions: frozenset[str] = frozenset()  # Empty means all.
    name: str = ""  # The operator has none.

    @property
    def channel(self) -> Channel:
        return key_channel(self.name) if self.name else IMPORT


OPERATOR = Station("local import")  # No Authorization header can claim to be this.


class Voter(NamedTuple):
    """One voter, who is known by receipt and so without the id."""

    credential: str  # As far as it stays the same between two copies of a request.
    receipt: Receipt
    channel: Channel
    place: Place | None = None  # If the credential does not fix it, the vote gives it.
    districts: Districts = Districts("")
