"""Where an import sends its votes: to the store, to a gateway, or nowhere."""

from functools import partial
from typing import TYPE_CHECKING, Protocol

from ballotbox.api.messages import BatchName, Result, Vote
from ballotbox.election.definition import Definition
from ballotbox.election.ids import look_alike
from ballotbox.engines.table import Kind
from ballotbox.records.batches import claim_content, name_of_content
from ballotbox.records.polls import PollsWatch
from ballotbox.records.voters import VoterRecord, pseudonym_of, voter_key
from ballotbox.secret import Keyring, Pseudonym, ResendMark
from ballotbox.store import Store
from ingest.files.numeric_ids import NumericIds
from ingest.files.scratch import ListsById
from ingest.pipeline.anonymous_rows import compare_with_stored
from ingest.pipeline.checker import Checker
from ingest.pipeline.intake import ALREADY_VOTED, Intake, checked, rejection, with_rejections
from ingest.pipeline.resends import judged
from ingest.pipeline.senders import OPERATOR
from tallyroom_kit.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from ballotbox.api.client import Client


class Outlet(Protocol):
    async def cast(self, votes: list[Vote], doubt_numbers: bool) -> list[Result]:
        """One attempt. With `doubt_numbers`, the votes must pass `NumericIds` too."""

    async def stored_before(self, votes: list[Vote]) -> list[bool]:
        """Which of them an earlier run of the same file stored."""


class BatchRegister(Protocol):
    """Knows the batches of anonymous ballots that are stored."""

    async def differing(self, votes: list[Vote]) -> list[int]:
        """The positions of those whose row is stored with other content."""

    async def first_name(self, batch: BatchName) -> str:
        """The name that this content first came under. Unless this is a dry run, it is noted if new."""


class RegisterAtGateway:
    def __init__(self, gateway: "Client | None", dry_run: bool) -> None:
        """A dry run without a key has no gateway to ask."""
        self._gateway = gateway
        self._dry_run = dry_run

    async def differing(self, votes: list[Vote]) -> list[int]:
        return await self._gateway.differing(votes) if self._gateway else []

    async def first_name(self, batch: BatchName) -> str:
        return await self._gateway.name_batch(batch) if self._gateway and not self._dry_run else batch.name


class RegisterInStore:
    def __init__(self, store: Store, keyring: Keyring, intake: Intake, dry_run: bool) -> None:
        self._store = store
        self._keyring = keyring
        self._intake = intake
        self._dry_run = dry_run

    async def differing(self, votes: list[Vote]) -> list[int]:
        try:
            return (await compare_with_stored(self._intake, votes, OPERATOR)).differing
        except Invalid as error:
            raise Unavailable(str(error)) from None

    async def first_name(self, batch: BatchName) -> str:
        if self._dry_run:
            return await name_of_content(self._store, self._keyring, batch.content) or batch.name
        return await claim_content(self._store, self._keyring, batch.name, batch.content)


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
        self._allowed = definition.votes_per_voter
        self._seen = ListsById()

    async def cast(self, votes: list[Vote], doubt_numbers: bool) -> list[Result]:
        doubted: dict[int, Invalid] = {}
        if doubt_numbers:
            votes, doubted = await self._numeric_ids.sift(votes, take_respelled=self._any_id)
        batch, errors = checked(self._check, votes)
        marks = await self._stored_marks(set(batch.pseudonyms)) | self._seen.of(batch.pseudonyms)
        results = []
        good = (vote for position, vote in enumerate(votes) if position not in errors)
        for vote, pseudonym, mark in zip(good, batch.pseudonyms, batch.resend_marks, strict=True):
            earlier = marks.setdefault(pseudonym, [])
            if verdict := judged(mark, tuple(map(ResendMark, earlier)), self._allowed):
                results.append(
                    Result("accepted", resent=True) if verdict.outcome == "resent" else ALREADY_VOTED
                )
            elif not self._any_id and (error := look_alike(vote.voter_id)):
                results.append(rejection(error))
            else:
                results.append(Result("accepted"))
                earlier.append(mark)
        self._seen.put(marks)
        return with_rejections(with_rejections(results, errors), doubted)

    async def stored_before(self, votes: list[Vote]) -> list[bool]:
        return [False] * len(votes)

    async def _stored_marks(self, voters: set[Pseudonym]) -> dict[str, list[str]]:
        marks: dict[str, list[str]] = {}
        for number in range(1, self._allowed + 1):
            if not (self._store and voters):
                break
            found = await self._store.get([voter_key(voter, number) for voter in voters], Kind.VOTER)
            voters = set(map(pseudonym_of, found))
            for key, value in found.items():
                marks.setdefault(pseudonym_of(key), []).append(VoterRecord.decode(value).resend_mark)
        return marks
