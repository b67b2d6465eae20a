"""Checked ballots on their way to the table, and what becomes of them."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal

import msgspec

from ballotbox.election.layout import Districts, Marks, WriteIns
from ballotbox.records.journal import Channel
from ballotbox.records.votes import Label, Partition
from ballotbox.secret import Pseudonym, Receipt, ResendMark

Positions = range | list[int]


class CheckedBatch(msgspec.Struct, gc=False):
    """One column for each field, since a loop over a column is far cheaper than an object for each ballot."""

    receipts: list[Receipt] = []
    pseudonyms: list[Pseudonym] = []
    labels: list[Label] = []
    partitions: list[Partition] = []
    zips: list[str] = []
    districts: list[Districts] = []
    marks: list[Marks] = []
    write_ins: list[WriteIns] = []
    resend_marks: list[ResendMark] = []
    channels: list[Channel] = []

    def __len__(self) -> int:
        return len(self.pseudonyms)

    def take(self, positions: Positions) -> "CheckedBatch":
        """The positions must be in order."""
        if len(positions) == len(self):
            return self
        return CheckedBatch(*(picked(column, positions) for column in msgspec.structs.astuple(self)))

    @classmethod
    def joined(cls, batches: Sequence["CheckedBatch"]) -> "CheckedBatch":
        if len(batches) == 1:
            return batches[0]
        columns = zip(*map(msgspec.structs.astuple, batches), strict=True)
        return cls(*(list(chain.from_iterable(parts)) for parts in columns))

    def characters_a_ballot(self) -> int:
        """No ballot has more in the columns whose length the election and the voter decide."""
        columns = self.districts, self.marks, self.write_ins
        return sum(max(map(len, column)) for column in columns if any(column))


def picked(column: list[Any], positions: Positions) -> list[Any]:
    if isinstance(positions, range):
        return column[positions.start : positions.stop]
    return [column[position] for position in positions]


class Verdict(msgspec.Struct, frozen=True, gc=False):
    outcome: Literal[
        "accepted",
        "resent",
        "already_voted",
        "changed",  # The voter has a ballot with this request_id and other choices.
        "closed",
        "unknown",
        # The others are not final.
        "pending",
        "contested",  # Another gateway's commit had the same voter.
        "too_early",  # The polls have only just closed, and a vote of this voter may still land.
    ]
    # The resend marks of the voter's stored ballots, in order, as far as they were seen. It is left empty for
    # a ballot that was accepted as the voter's first, so that the usual verdict can be one shared object.
    stored: tuple[ResendMark, ...] = ()
    number: int = 1  # Which of the voter's ballots it is, if it is stored.

    @property
    def is_final(self) -> bool:
        return self.outcome not in ("pending", "contested", "too_early")


ACCEPTED, UNKNOWN = Verdict("accepted"), Verdict("unknown")
PENDING, CONTESTED, TOO_EARLY = Verdict("pending"), Verdict("contested"), Verdict("too_early")
