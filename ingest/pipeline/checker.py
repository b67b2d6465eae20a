"""Turns what a client sent into a ballot, or says what is wrong with it."""

import itertools
import math
from collections.abc import Callable
from typing import TypeVar

from ballotbox.api.messages import Vote
from ballotbox.election.definition import Definition
from ballotbox.election.ids import refuse_look_alikes
from ballotbox.election.places import Place, city_name, lacks_address, state_code, zip_code, zip_codes
from ballotbox.records import keys
from ballotbox.records.keys import Destination
from ballotbox.secret import Keyring
from ingest.credentials.signing import TOKEN, Token
from ingest.credentials.stations import Station
from ingest.pipeline.ballot import Ballot
from ingest.pipeline.cities import CityLimit
from tallyroom_kit.errors import Invalid
from tallyroom_kit.text import clean_texts, name_key

T = TypeVar("T")
R = TypeVar("R")
_ROUTES_MAX = 300_000
_SIFTED_PARTS = 8


def sift(
    check: Callable[[list[T]], list[R]], items: list[T], start: int = 0
) -> tuple[list[R], dict[int, Invalid]]:
    """What `check` makes of the good items, and by position what is wrong with the others."""
    try:
        return check(items), {}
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
        self._keyring = keyring
        # Most votes repeat a candidate, state and city that were checked before, spelled the same way.
        self._routes: dict[str, str] = {}
        self.cities = CityLimit()

    def from_station(
        self, votes: list[Vote], station: Station, take_look_alikes: bool = False
    ) -> list[Ballot]:
        """Works a field at a time, which is faster than a vote at a time. One bad vote fails the call."""
        voter_ids = self._definition.standard_ids(spelled_ids := [vote.voter_id for vote in votes])
        if not take_look_alikes:
            refuse_look_alikes(spelled_ids)
        if place := self._definition.default_place:
            votes = [
                _placed(vote, place) if lacks_address(vote.state, vote.city, vote.zip) else vote
                for vote in votes
            ]
        return self._ballots(votes, self._keyring.receipts(voter_ids), station)

    def from_token(self, vote: Vote, token: Token) -> list[Ballot]:
        place = token.place
        if vote.voter_id and self._keyring.receipts([self._definition.voter_id(vote.voter_id)]) != [
            token.receipt
        ]:
            raise _contradiction("voter_id")
        if vote.state and state_code(vote.state) != place.state:
            raise _contradiction("state")
        if vote.city and name_key(city_name(vote.city)) != name_key(place.city):
            raise _contradiction("city")
        if vote.zip and zip_code(vote.zip) != place.zip:
            raise _contradiction("zip")
        return self._ballots([_placed(vote, place)], [token.receipt], Station(token.credential))

    def _ballots(self, votes: list[Vote], receipts: list[str], sender: Station) -> list[Ballot]:
        zips = zip_codes([vote.zip for vote in votes])
        request_ids = [vote.request_id for vote in votes if vote.request_id is not None]
        request_ids = request_ids and clean_texts("request_id", request_ids)
        labels, partitions = self._routes_of(votes, sender)
        pseudonyms = self._keyring.pseudonyms(receipts)
        ballots = list(
            map(Ballot, map(keys.voter, pseudonyms), pseudonyms, receipts, labels, partitions, zips)
        )
        if request_ids:
            marked = [b for b, vote in zip(ballots, votes, strict=True) if vote.request_id is not None]
            requests = [
                f"{sender.credential}\0{request_id}\0{ballot.pseudonym}\0{ballot.partition}\0{ballot.zip}"
                for ballot, request_id in zip(marked, request_ids, strict=True)
            ]
            for ballot, mark in zip(marked, self._keyring.resend_marks(requests), strict=True):
                ballot.resend_mark = mark
        return ballots

    def _routes_of(self, votes: list[Vote], sender: Station) -> tuple[list[str], list[str]]:
        """Labels and partitions. The remembered ones are too many for the processor's cache, so each
        is fetched once, in a tight loop, and copied."""
        spellings = [f"{vote.candidate}\0{vote.state}\0{vote.city}" for vote in votes]
        routes = list(map(self._routes.get, spellings, itertools.repeat("")))
        if not all(routes):
            routes = [
                route or self._routes.get(spelled) or self._new_route(spelled, vote, sender)
                for route, spelled, vote in zip(routes, spellings, votes, strict=True)
            ]
        parts = "\0".join(routes).split("\0") if routes else []
        labels, partitions = parts[::2], parts[1::2]
        if sender.states and (others := {label.split("#", 2)[1] for label in labels} - sender.states):
            raise _not_allowed(min(others))
        return labels, partitions

    def _new_route(self, spelled: str, vote: Vote, sender: Station) -> str:
        state, city = state_code(vote.state), city_name(vote.city)
        destination = Destination(self._definition.candidate_id(vote.candidate), state, city)
        if sender.states and state not in sender.states:  # Before it can use up a city of that state.
            raise _not_allowed(state)
        if not sender.credential.startswith(TOKEN):  # A token's city is on the roll, which has its own limit.
            self.cities.admit(state, city, sender)
        if len(self._routes) >= _ROUTES_MAX:
            self._routes.clear()
        route = self._routes[spelled] = f"{destination.label}\0{destination.partition}"
        return route


def _placed(vote: Vote, place: Place) -> Vote:
    return Vote(vote.voter_id, vote.candidate, place.state, place.city, place.zip, vote.request_id)


def _contradiction(field: str) -> Invalid:
    return Invalid("token_mismatch", f"{field} is not the one that this token was made for")


def _not_allowed(state: str) -> Invalid:
    return Invalid("state_not_allowed", f"this station key is not for votes in {state}")
