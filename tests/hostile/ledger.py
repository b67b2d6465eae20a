"""Clients that resend and vote twice, and their own record of what they were told."""

import contextlib
import http.client
import itertools
import json
import random
import threading
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from tests import long_ballots
from tests.helpers import Answer, vote

_CITIES = [("TX", "Houston")] * 6 + [("TX", "Waco"), ("NY", "Albany"), ("VT", "Barre"), ("NY", "Troy")]
_CANDIDATES = ["alice", "alice", "alice", "bob", "carol"]


@dataclass
class Ballot:
    """No two share a ZIP, so a scan of the table shows exactly which were stored."""

    vote: dict
    filled: long_ballots.Filled | None = None
    answers: list[str] = field(default_factory=list)  # accepted, already_voted, closed or unknown.
    receipts: set[str] = field(default_factory=set)
    remaining: set[int] = field(default_factory=set)  # As told with "accepted".

    @property
    def stands(self):
        # Without a request_id, a voter's only ballot meets itself as "already voted".
        met_itself = "request_id" not in self.vote and {"unknown", "already_voted"} <= set(self.answers)
        return met_itself or "accepted" in self.answers

    @property
    def may_stand(self):
        return self.stands or not self.answers or "unknown" in self.answers

    @property
    def lead(self):
        return self.filled.lead if self.filled else self.vote["candidate"]

    def marks(self):
        """Each as `contest mark`."""
        marks = self.filled.marks() if self.filled else [f"main {self.lead}"]
        return [mark for mark in marks if " NY-" not in mark]


class Ledger:
    def __init__(self, seed, key, addresses, is_long=False, ballots_allowed=1):
        self._is_long, self._allowed = is_long, ballots_allowed
        self.ballots: list[Ballot] = []
        self.stop = threading.Event()
        self._key, self._addresses = key, addresses
        self._dice = random.Random(seed)
        self._voters = itertools.count()
        self._requests: deque[list[Ballot]] = deque()
        self._fans = {f"v-{next(self._voters)}": 0 for _ in range(3)}  # How many ballots each has filled.
        self._lock = threading.Lock()

    def standing(self):
        return [ballot for ballot in list(self.ballots) if ballot.stands]

    def answers(self):
        return Counter(answer for ballot in list(self.ballots) for answer in ballot.answers)

    def run_client(self):
        while not self.stop.wait(0.05):
            ballots = self._next_request()
            self.send_until_answered(ballots)
            if self._dice.random() < 0.15 and (again := [b for b in ballots if "request_id" in b.vote]):
                self.send_until_answered(again)

    def _next_request(self):
        with self._lock:
            if not self._requests:
                (self._plan_requests if self._allowed == 1 else self._plan_requests_of_fans)()
            return self._requests.popleft()

    def _plan_requests(self):
        """Second ballots go in the same request or the next, which another client sends at about once."""
        first, rival = [], []
        for _ in range(self._dice.choice([1] * 12 + [5, 5, 20, 60])):
            voter, chance = f"v-{next(self._voters)}", self._dice.random()
            first.append(self._ballot(voter, with_request_id=chance < 0.8))
            if chance < 0.25:
                (first if chance < 0.05 else rival).append(self._ballot(voter, with_request_id=True))
        self._requests.extend(filter(None, [first, rival]))

    def _plan_requests_of_fans(self):
        """A few voters at a time go on past their limit, and now and then change a request's ballot."""
        first, changed = [], []
        for _ in range(self._dice.choice([1] * 6 + [3, 3, 8])):
            fan = self._dice.choice(list(self._fans))
            first.append(self._ballot(fan, with_request_id=True))
            if self._dice.random() < 0.1:
                changed.append(self._ballot(fan, with_request_id=True))
                changed[-1].vote["request_id"] = first[-1].vote["request_id"]
            self._fans[fan] += 1
            if self._fans[fan] > self._allowed + 3:
                del self._fans[fan]
                self._fans[f"v-{next(self._voters)}"] = 0
        if self._dice.random() < 0.06:  # A crowd of newcomers, who make a city's key hot.
            first += [self._ballot(f"v-{next(self._voters)}", with_request_id=True) for _ in range(60)]
        self._requests.extend(filter(None, [first, changed]))

    def _ballot(self, voter, with_request_id):
        number = len(self.ballots)
        more = {"request_id": f"r-{number}"} if with_request_id else {}
        candidate, (state, city) = self._dice.choice(_CANDIDATES), self._dice.choice(_CITIES)
        ballot = Ballot(vote(voter, candidate, state, city, f"{10000 + number}", **more))
        if self._is_long:
            ballot.filled = long_ballots.fill(self._dice, state)
            ballot.vote |= ballot.filled.fields
            del ballot.vote["candidate"]
        self.ballots.append(ballot)
        return ballot

    def send_until_answered(self, ballots):
        """Impatient at first, so that a resend often races the attempt before it."""
        deadline, timeout_s = time.monotonic() + 120, 0.4
        while (results := self._send([ballot.vote for ballot in ballots], timeout_s)) is None:
            for ballot in ballots:
                ballot.answers.append("unknown")
            assert time.monotonic() < deadline, "no gateway gives an answer"
            timeout_s *= 1.5
            time.sleep(0.1)
        for ballot, result in zip(ballots, results, strict=True):
            ballot.answers.append(result.get("error") or result["status"])
            if "receipt" in result:
                ballot.receipts.add(result["receipt"])
            if result["status"] == "accepted" and "remaining" in result:
                ballot.remaining.add(result["remaining"])

    def _send(self, votes, timeout_s):
        path, body = ("/v1/votes", votes[0]) if len(votes) == 1 else ("/v1/votes/batch", {"votes": votes})
        address = urlsplit(self._dice.choice(self._addresses())).netloc
        try:
            with contextlib.closing(http.client.HTTPConnection(address, timeout=timeout_s)) as connection:
                connection.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {self._key}"})
                response = connection.getresponse()
                answer = Answer(response.status, response.headers, response.read())
        except (OSError, http.client.HTTPException):
            return None
        if answer.status == 503:
            assert answer.headers["Retry-After"]
            return None
        assert answer.status in (200, 201, 403, 409), answer
        return answer.json.get("results") or [answer.json] * len(votes)

    def settle(self):
        """An attempt without an answer may land until `close` returns, so those ballots ask again."""
        unsure = [b for b in self.ballots if "unknown" in b.answers and b.answers[-1] == "closed"]
        if unsure:
            self.send_until_answered(unsure)

    def check_answers_agree(self):
        by_voter = defaultdict(list)
        for ballot in self.ballots:
            by_voter[ballot.vote["voter_id"]].append(ballot)
            definite = [answer for answer in ballot.answers if answer != "unknown"]
            assert set(definite) <= {"accepted", "already_voted", "closed"}, ballot
            if "accepted" in definite:
                assert set(definite[definite.index("accepted") :]) == {"accepted"}, ballot
                assert "already_voted" not in definite and len(ballot.receipts) == 1, ballot
        for ballots in by_voter.values():
            standing = [ballot for ballot in ballots if ballot.stands]
            requests = {ballot.vote.get("request_id") for ballot in standing}
            assert len(requests) == len(standing) <= self._allowed, ballots
            refused = {
                ballot.vote.get("request_id") for ballot in ballots if "already_voted" in ballot.answers
            }
            assert len(standing) == self._allowed or refused <= requests, ballots
            if self._allowed > 1:
                told = sorted(left for ballot in standing for left in ballot.remaining)
                assert told == list(range(self._allowed - len(standing), self._allowed)), ballots
