"""Compares ballots with what is stored, for those who send a batch without voter ids again."""

from ballotbox.api.messages import Resends, Vote
from ingest.pipeline.intake import Intake
from ingest.pipeline.senders import Station


async def compare_with_stored(intake: Intake, votes: list[Vote], station: Station) -> Resends:
    """Only anonymous ballots are said to differ. For others, that would tell who has voted."""
    standing = await intake.standing(dict(enumerate(votes)), station)
    return Resends(
        [at in standing and standing[at].resent for at in range(len(votes))],
        [at for at, result in standing.items() if votes[at].anonymous and not result.resent],
    )
