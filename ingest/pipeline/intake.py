"""The one way in for votes, from HTTP and from files: check, batch, commit, answer."""

import asyncio
from collections.abc import Coroutine
from functools import partial

from ballotbox.api.messages import Result, Vote
from ballotbox.election.ids import LookAlike
from ballotbox.records.election import Election
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.credentials.stations import Station
from ingest.pipeline.ballot import Ballot
from ingest.pipeline.checker import Checker, sift
from ingest.pipeline.commit import Committer
from ingest.pipeline.meter import Meter
from ingest.pipeline.pipeline import Pipeline
from tallyroom_kit.errors import Invalid

ALREADY_VOTED = Result("already_voted", detail="this voter has already voted, and the first vote stands")
CLOSED = Result("rejected", error="closed", detail="the polls have closed")


def rejection(error: Invalid) -> Result:
    return Result("rejected", error=error.status, detail=str(error))


def with_rejections(results: list[Result], errors: dict[int, Invalid]) -> list[Result]:
    """Puts a rejection at the position of each error, among the results of the other votes."""
    if not errors:
        return results
    others = iter(results)
    return [
        rejection(errors[at]) if at in errors else next(others) for at in range(len(results) + len(errors))
    ]


class Intake:
    def __init__(self, store: Store, election: Election, keyring: Keyring) -> None:
        self.meter = Meter()
        self.checker = Checker(election.definition, keyring)
        committer = Committer(store, election, self.meter)
        self._commits = Pipeline(committer.commit, store.traits)
        self._look_ups = Pipeline(committer.look_up, store.traits)

    def submit(self, ballots: list[Ballot], may_write: bool) -> asyncio.Future[None]:
        try:
            if not may_write and self._commits.has_voter_of(ballots):
                raise Invalid("unavailable", "a vote that came in time is still being stored: send it again")
            return (self._commits if may_write else self._look_ups).submit(ballots)
        except Invalid:
            self.meter.votes["unavailable"] += len(ballots)
            raise

    def results(self, ballots: list[Ballot]) -> list[Result]:
        """Raises `unavailable` if nobody knows whether one of the ballots is stored."""
        return [
            Result("accepted", ballot.receipt)
            if ballot.outcome == "accepted"
            else self._other_result(ballot, ballots)
            for ballot in ballots
        ]

    def _other_result(self, ballot: Ballot, batch: list[Ballot]) -> Result:
        outcome = ballot.outcome
        if outcome is None or outcome == "unknown":
            self.meter.votes["unavailable"] += sum(other.outcome in (None, "unknown") for other in batch)
            raise _unknown()
        self.meter.votes["rejected" if outcome == "closed" else outcome] += 1
        if outcome == "resent":
            return Result("accepted", ballot.receipt, resent=True)
        return ALREADY_VOTED if outcome == "already_voted" else CLOSED

    def cast(
        self, votes: list[Vote], station: Station, may_write: bool, take_look_alikes: bool = False
    ) -> Coroutine[None, None, list[Result]]:
        """A result for each vote, in order. A bad vote rejects only itself. `votes` is done with at once."""
        check = partial(self.checker.from_station, station=station, take_look_alikes=take_look_alikes)
        ballots, errors = sift(check, votes)
        look_alikes = {at: votes[at] for at, error in errors.items() if isinstance(error, LookAlike)}
        return self._decide(ballots, errors, look_alikes, station, may_write)

    async def _decide(
        self,
        ballots: list[Ballot],
        errors: dict[int, Invalid],
        look_alikes: dict[int, Vote],
        station: Station,
        may_write: bool,
    ) -> list[Result]:
        if ballots:
            await self.submit(ballots, may_write)
        standing = await self.standing(look_alikes, station) if look_alikes else {}
        self.meter.votes["rejected"] += len(errors) - len(standing)
        results = with_rejections(self.results(ballots), errors)
        for position, result in zip(standing, self.results(list(standing.values())), strict=True):
            results[position] = result
        return results

    async def standing(self, votes: dict[int, Vote], station: Station) -> dict[int, Ballot]:
        """Under the same numbers, the ballots of those whose voter has voted. It stores nothing.

        Earlier releases took ids that are now refused as look-alikes. A voter who voted under one must hear
        that the vote stands: a refusal would lead them to retype the id, and so to vote twice.
        """
        check = partial(self.checker.from_station, station=station, take_look_alikes=True)
        ballots, errors = sift(check, list(votes.values()))
        if ballots:
            await self._look_ups.submit(ballots)
        if any(ballot.outcome in (None, "unknown") for ballot in ballots):
            raise _unknown()
        numbers = (number for position, number in enumerate(votes) if position not in errors)
        return {n: ballot for n, ballot in zip(numbers, ballots, strict=True) if ballot.outcome != "closed"}

    async def stored_before(self, votes: list[Vote], station: Station) -> list[bool]:
        """Which of the votes would be answered as resends. It stores nothing."""
        standing = await self.standing(dict(enumerate(votes)), station)
        return [at in standing and standing[at].outcome == "resent" for at in range(len(votes))]

    def drop_waiting_commits(self) -> None:
        self._commits.drop_waiting()

    async def stop(self) -> None:
        await self._commits.stop()
        await self._look_ups.stop()


def _unknown() -> Invalid:
    return Invalid("unavailable", "it is not known whether this was stored: send it again")
