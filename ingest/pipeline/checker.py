"""Turns what clients sent into a checked batch, or says what is wrong with it.

It works a field at a time, which is faster than a vote at a time. So one bad vote fails the whole call, and
`sift` is the way to find out which.
"""

import math
from collections.abc import Callable
from typing import TypeVar

from ballotbox.api.messages import Vote
from ballotbox.election.definition import Definition
from ballotbox.election.ids import refuse_look_alikes
from ballotbox.election.layout import NO_DISTRICTS, Districts, Lead, Marks, Packed, WriteIns
from ballotbox.election.places import Place, lacks_address
from ballotbox.secret import Keyring, Receipt, ResendMark, made_anonymous
from ingest.pipeline.batch import CheckedBatch
from ingest.pipeline.cities import CityLimit
from ingest.pipeline.partitioner import Partitioner
from ingest.pipeline.resends import resend_marks
from ingest.pipeline.senders import Station, Voter
from tallyroom_kit.errors import Invalid
from tallyroom_kit.text import clean_text, clean_texts, name_key

T = TypeVar("T")
R = TypeVar("R")
_SIFTED_PARTS = 8
_ROW_REQUEST_ID = "row"
_NO_LEAD = Lead("")


def sift(check: Callable[[list[T]], R], items: list[T], start: int = 0) -> tuple[list[R], dict[int, Invalid]]:
    """What `check` makes of each run of good items, and by position what is wrong with the others."""
    try:
        return [check(items)], {}
    except Invalid as error:
        if len(items) == 1:
            return [], {start: error.with_traceback(None)}
    passed: list[R] = []
    errors: dict[int, Invalid] = {}
    size = math.ceil(len(items) / _SIFTED_PARTS)
    for offset in range(0, len(items), size):
        good, bad = sift(check, items[offset : offset + size], start + offset)
        passed += good
        errors |= bad
    return passed, errors


class Checker:
    def __init__(self, definition: Definition, keyring: Keyring) -> None:
        self._definition = definition
        self._places = definition.places
        self._layout = definition.layout
        self._keyring = keyring
        # Where every ballot is one mark, the usual spellings of a candidate say all that there is to pack.
        contest = definition.contests[0]
        candidates = contest.candidates if self._layout.is_plain and not contest.districts else []
        self._leads = {spelling: Lead(one.id) for one in candidates for spelling in (one.name, one.id)}
        self.cities = CityLimit(self._places)
        self._partitioner = Partitioner(self._places, self.cities)

    def from_station(
        self, votes: list[Vote], station: Station, take_look_alikes: bool = False
    ) -> CheckedBatch:
        voter_ids = self._definition.standard_ids(spelled_ids := [vote.voter_id for vote in votes])
        if not take_look_alikes:
            refuse_look_alikes(spelled_ids)
        if self._places.default:
            votes = [self._with_default_place(vote) for vote in votes]
        anonymous = [position for position, vote in enumerate(votes) if vote.anonymous]
        for position in anonymous:
            # No voter's id has a NUL.
            voter_ids[position] += "\0" + name_key(clean_text("anonymous", votes[position].anonymous))
        batch = self._checked(votes, self._keyring.receipts(voter_ids), None, station, on_paper=True)
        request_ids = [vote.request_id for vote in votes]
        for position in anonymous:
            batch.pseudonyms[position] = made_anonymous(batch.pseudonyms[position])
            request_ids[position] = _ROW_REQUEST_ID
        batch.channels = [station.channel] * len(votes)
        self._mark_requests(batch, request_ids, [station.credential] * len(votes))
        return batch

    def from_voters(self, sent: list[tuple[Vote, Voter]]) -> CheckedBatch:
        """Voters mark their own ballots, so nothing that only paper has is taken."""
        votes, voters = (
            [self._as_credential_has_it(vote, voter) for vote, voter in sent],
            [v for _, v in sent],
        )
        # A place on the roll needs no limit, since the roll has its own.
        sender = None if all(voter.place for voter in voters) else Station("log-in", name="log-in")
        districts = [voter.districts for voter in voters]
        batch = self._checked(votes, [voter.receipt for voter in voters], districts, sender, on_paper=False)
        batch.channels = [voter.channel for voter in voters]
        self._mark_requests(
            batch, [vote.request_id for vote in votes], [voter.credential for voter in voters]
        )
        return batch

    def _with_default_place(self, vote: Vote) -> Vote:
        default = self._places.default
        return (
            _placed(vote, default)
            if default and lacks_address(vote.region, vote.locality, vote.zip)
            else vote
        )

    def _as_credential_has_it(self, vote: Vote, voter: Voter) -> Vote:
        """Whatever the vote itself says of its voter must agree."""
        places, place = self._places, voter.place
        if vote.anonymous:
            raise Invalid("invalid_field", "only a station key can send anonymous ballots")
        if vote.voter_id and self._keyring.receipts([self._definition.voter_id(vote.voter_id)]) != [
            voter.receipt
        ]:
            raise _contradiction("voter_id")
        if place is None:
            if vote.districts:
                raise Invalid("invalid_field", "a ballot that comes with a log-in cannot name districts")
            if vote.locality:
                where = places.region(vote.region), places.locality(vote.locality)
                self.cities.charge_login(*where, voter.receipt, self._definition.votes_per_voter)
            return self._with_default_place(vote)
        if vote.region and places.region(vote.region) != place.region:
            raise _contradiction(places.region_field)
        if vote.locality and name_key(places.locality(vote.locality)) != name_key(place.locality):
            raise _contradiction(places.locality_field)
        if vote.zip and places.zips([vote.zip]) != [place.zip]:
            raise _contradiction(places.zip_field)
        if vote.districts and self._layout.voter_districts(place.region, vote.districts) != voter.districts:
            raise _contradiction("districts")
        return _placed(vote, place)

    def _checked(
        self,
        votes: list[Vote],
        receipts: list[Receipt],
        districts: list[Districts] | None,
        sender: Station | None,
        on_paper: bool,
    ) -> CheckedBatch:
        """`districts` are the credentials'. Without them, each vote gives its own."""
        zips = self._places.zips([vote.zip for vote in votes])
        if usual := self._packed_if_usual(votes, on_paper):
            (leads, marks), districts, write_ins = (
                usual,
                [NO_DISTRICTS] * len(votes),
                [WriteIns("")] * len(votes),
            )
        else:
            regions = list(map(self._places.region, [vote.region for vote in votes]))
            districts = districts or [
                self._layout.voter_districts(region, vote.districts) if vote.districts else NO_DISTRICTS
                for vote, region in zip(votes, regions, strict=True)
            ]
            packed = list(map(self._packed, votes, regions, districts, [on_paper] * len(votes)))
            leads, marks, write_ins = (list(column) for column in zip(*packed, strict=True))
        labels, partitions = self._partitioner.labels_and_partitions(leads, votes, sender)
        pseudonyms = self._keyring.pseudonyms(receipts)
        return CheckedBatch(receipts, pseudonyms, labels, partitions, zips, districts, marks, write_ins)

    def _packed_if_usual(self, votes: list[Vote], on_paper: bool) -> tuple[list[Lead], list[Marks]] | None:
        """The leads and marks of a batch that needs no work for each vote, where no district matters."""
        if self._leads:
            known = self._leads.get
            leads = [known(v.candidate, _NO_LEAD) for v in votes if v.choices is None and v.districts is None]
            return (leads, [Marks("")] * len(votes)) if len(leads) == len(votes) and all(leads) else None
        quick = self._definition.quick_choices
        choices = [vote.choices for vote in votes if not vote.candidate and vote.districts is None]
        return quick.packed(choices, on_paper) if quick and len(choices) == len(votes) else None

    def _packed(self, vote: Vote, region: str, districts: Districts, on_paper: bool) -> Packed:
        contest, choices = self._definition.only_contest, vote.choices
        if vote.candidate and choices is not None:
            raise Invalid("invalid_field", "give candidate or choices, not both")
        if choices is None:
            if not contest:
                raise Invalid("invalid_field", "this election has several contests, so a vote needs choices")
            choices = {contest.id: vote.candidate}
        elif not isinstance(choices, dict) and self._definition.quick_choices:
            choices = self._definition.quick_choices.as_dict(choices)
        return self._layout.pack(self._layout.style(region, districts), choices, on_paper)

    def _mark_requests(
        self, batch: CheckedBatch, request_ids: list[str | None], credentials: list[str]
    ) -> None:
        several = self._definition.votes_per_voter > 1
        batch.resend_marks = [ResendMark("")] * len(batch)
        if (without := request_ids.count(None)) and several:
            raise Invalid("invalid_field", "request_id is needed, since a voter may cast several ballots")
        if without < len(batch):
            given = [position for position, request_id in enumerate(request_ids) if request_id is not None]
            clean = clean_texts(
                "request_id", [request_id for request_id in request_ids if request_id is not None]
            )
            marks = resend_marks(
                self._keyring, batch.take(given), clean, [credentials[at] for at in given], several
            )
            for position, mark in zip(given, marks, strict=True):
                batch.resend_marks[position] = mark


def _placed(vote: Vote, place: Place) -> Vote:
    return Vote(
        vote.voter_id, vote.candidate, *place, vote.request_id, vote.choices, vote.districts, vote.anonymous
    )


def _contradiction(field: str | None) -> Invalid:
    return Invalid("token_mismatch", f"{field} is not the one that this token was made for")
