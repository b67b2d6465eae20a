"""Tells a resend from a second vote, by a mark that each voter item carries.

With one ballot a voter, the mark is a hash of the whole request, credential included: only whoever sent a
vote can learn, by sending it again, that it is the one that stands. With several, a request is known by its
voter and `request_id` alone, since a log-in token may be renewed between two copies. The first half of the
mark then names the request, and the second half covers the ballot.
"""

from ballotbox.records.voters import REQUEST_CHARACTERS
from ballotbox.records.votes import vote_values
from ballotbox.secret import Keyring, ResendMark, is_anonymous
from ingest.pipeline.batch import CheckedBatch, Verdict


def resend_marks(
    keyring: Keyring, batch: CheckedBatch, request_ids: list[str], credentials: list[str], several: bool
) -> list[ResendMark]:
    if several:
        # Anybody can guess the request of an anonymous row, so its mark must still need the credential.
        credentials = [
            c if is_anonymous(p) else "" for c, p in zip(credentials, batch.pseudonyms, strict=True)
        ]
    rests = vote_values(batch.districts, batch.marks, batch.write_ins)
    columns = zip(
        credentials, request_ids, batch.pseudonyms, batch.partitions, batch.zips, rests, strict=True
    )
    whole = keyring.resend_marks(["\0".join(fields if fields[-1] else fields[:-1]) for fields in columns])
    if not several:
        return whole
    requests = keyring.resend_marks([f"{r}\0{p}" for r, p in zip(request_ids, batch.pseudonyms, strict=True)])
    return [
        ResendMark(request[:REQUEST_CHARACTERS] + rest[:REQUEST_CHARACTERS])
        for request, rest in zip(requests, whole, strict=True)
    ]


def judged(mark: ResendMark, stored: tuple[ResendMark, ...], ballots_allowed: int) -> Verdict | None:
    """What these stored ballots of a voter mean for another one. None if they leave room for it."""
    for number, other in enumerate(stored if mark else (), 1):
        if other[:REQUEST_CHARACTERS] == mark[:REQUEST_CHARACTERS]:
            return Verdict("resent" if other == mark else "changed", stored, number)
    return Verdict("already_voted", stored) if len(stored) >= ballots_allowed else None
