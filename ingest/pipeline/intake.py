"""The one way in for votes, from HTTP and from files: check, batch, commit, answer."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import repeat
from operator import is_
from typing import TypeVar

from ballotbox.api.messages import Result, Vote
from ballotbox.election.ids import LookAlike
from ballotbox.records.election import Election
from ballotbox.secret import Keyring, Receipt
from ballotbox.store import Store
from ingest.pipeline.batch import ACCEPTED, CheckedBatch, Verdict
from ingest.pipeline.checker import Checker, sift
from ingest.pipeline.commit import Committer
from ingest.pipeline.meter import Meter
from ingest.pipeline.pipeline import Pipeline, Ticket
from ingest.pipeline.senders import Station, Voter
from tallyroom_kit.errors import Invalid

T = TypeVar("T")
ALREADY_VOTED = Result("already_voted", detail="this voter has already voted, and the first vote stands")
POLLS_CLOSED = Result("rejected", error="closed", detail="the polls have closed")
FATE_UNKNOWN = Result(
    "rejected", error="unavailable", detail="it is not known whether this was stored: send it again"
)
_NONE_LEFT = Result("already_voted", remaining=0, detail="this voter has cast every ballot that is allowed")
_CHANGED = Result("already_voted", detail="this voter has another ballot with this request_id, which stands")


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


def checked(
    check: Callable[[list[T]], CheckedBatch], votes: list[T]
) -> tuple[CheckedBatch, dict[int, Invalid]]:
    """The good votes, and by position what is wrong with the others."""
    batches, errors = sift(check, votes) if votes else ([], {})
    return CheckedBatch.joined(batches), errors


class Intake:
    def __init__(self, store: Store, election: Election, keyring: Keyring) -> None:
        self.meter = Meter()
        self.checker = Checker(election.definition, keyring)
        self._allowed = election.definition.votes_per_voter
        committer = Committer(store, election, self.meter)
        self._commits = Pipeline(committer.commit, store.traits, self._allowed)
        self._look_ups = Pipeline(committer.look_up, store.traits, self._allowed)

    async def cast(
        self, votes: list[Vote], station: Station, may_write: bool, take_look_alikes: bool = False
    ) -> list[Result]:
        """A result for each vote, in order, or `unavailable` if any is unknown.

        A bad vote rejects only itself.
        """
        return _all_known(await self.cast_each(votes, station, may_write, take_look_alikes))

    def cast_each(
        self, votes: list[Vote], station: Station, may_write: bool, take_look_alikes: bool = False
    ) -> Awaitable[list[Result]]:
        """Like `cast`, for votes that are answered one by one: one of unknown fate gets `FATE_UNKNOWN`."""
        check = partial(self.checker.from_station, station=station, take_look_alikes=take_look_alikes)
        batch, errors = checked(check, votes)
        look_alikes = {at: votes[at] for at, error in errors.items() if isinstance(error, LookAlike)}
        return self._submit_and_wait(batch, errors, may_write, look_alikes, station)

    def cast_for_voters(self, sent: list[tuple[Vote, Voter]], may_write: bool) -> Awaitable[list[Result]]:
        """Like `cast_each`, for votes that each come with their own voter's credential."""
        return self._submit_and_wait(*checked(self.checker.from_voters, sent), may_write, {}, None)

    def submit(self, batch: CheckedBatch, may_write: bool) -> Ticket:
        try:
            if not may_write and self._commits.has_voter_of(batch):
                raise Invalid("unavailable", "a vote that came in time is still being stored: send it again")
            return (self._commits if may_write else self._look_ups).submit(batch)
        except Invalid:
            self.meter.votes["unavailable"] += len(batch)
            raise

    async def _submit_and_wait(
        self,
        batch: CheckedBatch,
        errors: dict[int, Invalid],
        may_write: bool,
        look_alikes: dict[int, Vote],
        station: Station | None,
    ) -> list[Result]:
        results = []
        if batch:
            await (ticket := self.submit(batch, may_write)).request.answered
            results = self._results(batch.receipts, ticket.verdicts)
        # Earlier releases took ids that are now refused as look-alikes. A voter who voted under one must hear
        # that the vote stands: a refusal would lead them to retype the id, and so to vote twice.
        standing = await self.standing(look_alikes, station) if look_alikes and station else {}
        self.meter.votes["rejected"] += len(errors) - len(standing)
        results = with_rejections(results, errors)
        for position, result in standing.items():
            results[position] = result
            self._count(result)
        return results

    def _results(self, receipts: list[Receipt], verdicts: list[Verdict]) -> list[Result]:
        if verdicts.count(ACCEPTED) == len(verdicts):
            return [Result("accepted", receipt) for receipt in receipts]
        return list(map(self._count, map(self._result, receipts, verdicts)))

    def _result(self, receipt: Receipt, verdict: Verdict) -> Result:
        several = self._allowed > 1
        match verdict.outcome:
            case "accepted" | "resent":
                remaining = self._allowed - verdict.number if several else None
                return Result("accepted", receipt, verdict.outcome == "resent", remaining)
            case "already_voted":
                return _NONE_LEFT if several else ALREADY_VOTED
            case "changed":
                return _CHANGED
            case "closed":
                return POLLS_CLOSED
        return FATE_UNKNOWN

    def _count(self, result: Result) -> Result:
        """The committer has counted those that were accepted."""
        if result.resent or result.status != "accepted":
            outcome = (
                "unavailable" if result is FATE_UNKNOWN else "resent" if result.resent else result.status
            )
            self.meter.votes[outcome] += 1
        return result

    async def standing(self, votes: dict[int, Vote], station: Station) -> dict[int, Result]:
        """Under the same numbers, the results of the votes that stored ballots decide. It stores nothing."""
        check = partial(self.checker.from_station, station=station, take_look_alikes=True)
        batch, errors = checked(check, list(votes.values()))
        if not batch:
            return {}
        await (ticket := self._look_ups.submit(batch)).request.answered
        results = _all_known(list(map(self._result, batch.receipts, ticket.verdicts)))
        numbers = (number for position, number in enumerate(votes) if position not in errors)
        return {
            number: result
            for number, result in zip(numbers, results, strict=True)
            if result is not POLLS_CLOSED
        }

    async def stored_before(self, votes: list[Vote], station: Station) -> list[bool]:
        """Which of the votes would be answered as resends. It stores nothing."""
        standing = await self.standing(dict(enumerate(votes)), station)
        return [at in standing and standing[at].resent for at in range(len(votes))]

    def drop_waiting_commits(self) -> None:
        self._commits.drop_waiting()

    async def stop(self) -> None:
        await asyncio.gather(self._commits.stop(), self._look_ups.stop())


def _all_known(results: list[Result]) -> list[Result]:
    if any(map(is_, results, repeat(FATE_UNKNOWN))):
        raise Invalid("unavailable", str(FATE_UNKNOWN.detail))
    return results
