"""Where an import sends its votes: to the store, to a gateway, or nowhere."""

from functools import partial
from typing import TYPE_CHECKING, Protocol

from ballotbox.api.messages import Result, Vote
from ballotbox.election.definition import Definition
from ballotbox.election.ids import look_alike
from ballotbox.records.polls import PollsWatch
from ballotbox.records.voters import who_has_voted
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.files.numeric_ids import NumericIds
from ingest.files.scratch import IdSet
from ingest.pipeline.checker import Checker
from ingest.pipeline.intake import ALREADY_VOTED, Intake, checked, rejection, with_rejections
from ingest.pipeline.senders import OPERATOR
from tallyroom_kit.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from ballotbox.api.client import Client


class Outlet(Protocol):
    async def cast(self, votes: list[Vote], doubt_numbers: bool) -> list[Result]:
        """One attempt. With `doubt_numbers`, the votes must pass `NumericIds` too."""

    async def stored_before(self, votes: list[Vote]) -> list[bool]:
        """Which of them an earlier run of the same file stored."""


class ToGateway:
    def __init__(self, gateway: "Client") -> None:
        self._gateway = gateway

    async def cast(self, votes: list[Vote], doubt_numbers: bool) -> list[Result]:
        return await self._gateway.send_batch(votes, ids_from_file=doubt_numbers)

    async def stored_before(self, votes: list[Vote]) -> list[bool]:
        return await self._gateway.stored_before(votes)


class ToStore:
    """Ignores the opening and closing times: postal ballots count until `close`."""

    def __init__(self, intake: Intake, watch: PollsWatch, numeric_ids: NumericIds, any_id: bool) -> None:
        self._intake = intake
        self._watch = watch
        self._numeric_ids = numeric_ids
        self._any_id = any_id

    async def cast(self, votes: list[Vote], doubt_numbers: bool) -> list[Result]:
        doubted: dict[int, Invalid] = {}
        if doubt_numbers:
            votes, doubted = await self._numeric_ids.sift(votes, take_respelled=self._any_id)
        try:
            results = await self._intake.cast(
                votes, OPERATOR, self._watch.polls.stage == "open", self._any_id
            )
        except Invalid as error:
            raise Unavailable(str(error)) from None
        return with_rejections(results, doubted)

    async def stored_before(self, votes: list[Vote]) -> list[bool]:
        try:
            return await self._intake.stored_before(votes, OPERATOR)
        except Invalid as error:
            raise Unavailable(str(error)) from None


class DryRun:
    """Answers as a gateway would, and writes nothing. Without a store it knows only this file's voters."""

    def __init__(
        self, definition: Definition, keyring: Keyring, store: Store | None, any_id: bool = False
    ) -> None:
        self._check = partial(
            Checker(definition, keyring).from_station, station=OPERATOR, take_look_alikes=True
        )
        self._numeric_ids = NumericIds(keyring, store)
        self._store = store
        self._any_id = any_id
        self._seen = IdSet()

    async def cast(self, votes: list[Vote], doubt_numbers: bool) -> list[Result]:
        doubted: dict[int, Invalid] = {}
        if doubt_numbers:
            votes, doubted = await self._numeric_ids.sift(votes, take_respelled=self._any_id)
        batch, errors = checked(self._check, votes)
        taken = self._seen.among(batch.pseudonyms)
        if self._store:
            taken.update(await who_has_voted(self._store, batch.pseudonyms))
        results = []
        good = (vote for position, vote in enumerate(votes) if position not in errors)
        for vote, pseudonym in zip(good, batch.pseudonyms, strict=True):
            if pseudonym in taken:
                results.append(ALREADY_VOTED)
            elif not self._any_id and (error := look_alike(vote.voter_id)):
                results.append(rejection(error))
            else:
                results.append(Result("accepted"))
                taken.add(pseudonym)
        self._seen.add(sorted(taken))
        return with_rejections(with_rejections(results, errors), doubted)

    async def stored_before(self, votes: list[Vote]) -> list[bool]:
        return [False] * len(votes)
