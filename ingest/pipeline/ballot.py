"""A checked vote on its way to the table."""

from typing import Literal

import msgspec

from ballotbox.records.keys import Key
from ingest.pipeline.admission import Request

Outcome = Literal["accepted", "resent", "already_voted", "closed", "unknown"]


class Ballot(msgspec.Struct, gc=False, eq=False):
    voter_key: Key
    pseudonym: str
    receipt: str
    label: str
    partition: str
    zip: str
    resend_mark: str = ""
    request: Request | None = None
    outcome: Outcome | None = None
    standing_mark: str = ""  # The resend mark of the vote that was found in its place.
    unsure_nonces: tuple[str, ...] = ()  # Its attempts that may have been written, or may yet be.
    conflicts: int = 0  # How often in a row another gateway's commit had the same voter.
    too_early: bool = False  # The polls have only just closed, and a vote of this voter may still land.

    def yield_to(self, standing_mark: str) -> None:
        """Decides a ballot whose voter has a stored vote from another request."""
        self.standing_mark = standing_mark
        self.outcome = "resent" if standing_mark and standing_mark == self.resend_mark else "already_voted"
