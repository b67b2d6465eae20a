"""Judges the promises from what clients were told and which vote items the database committed.

It reads no journal, counter or voter item, and shares no logic with the product. Every ballot has a ZIP
of its own, so a vote item says which ballot it is.
"""

import hashlib
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from tests.long_ballots import Filled, round_among
from tests.simulation.clock import now


class Broken(AssertionError):
    """A promise was not kept. The message starts with its name."""


class Paper(NamedTuple):
    """A filled ballot, which a client may send many times."""

    voter: str
    candidate: str
    state: str
    city: str
    zip: str
    request_id: str | None
    filled: Filled | None = None  # A long ballot's marks. `candidate` is then its lead.

    @property
    def place(self):
        return f"{self.candidate}#{self.state}#{self.city.lower()}"

    def marks(self):
        return self.filled.marks() if self.filled else [f"main {self.candidate}"]

    def counts_in(self):
        """The names under which a count by town has it."""
        return [self.place, *(f"{self.state} {self.city.lower()} {mark}" for mark in self.marks())]


class Ledger:
    def __init__(self, ballots_allowed=1):
        self.ballots_allowed = ballots_allowed
        self.papers = {}  # By ZIP.
        self.stored = []  # The papers that the database committed, in order.
        # By paper: accepted, resent, already_voted, changed, closed or unknown.
        self.answers = defaultdict(list)
        self.acknowledged = set()  # The papers that an answer has said to stand.
        self.closed = False
        self.faults = []
        self.seen = Counter()
        self._board = {}
        self._trace = hashlib.sha256()

    def require(self, kept, promise, detail):
        """Only notes a fault, since it may be called from inside the database."""
        if not kept:
            self.faults.append(f"{promise}: {detail} (at {now():.3f} s)")

    def raise_first_fault(self):
        if self.faults:
            raise Broken(self.faults[0])

    def note(self, event, detail=""):
        self.seen[event] += 1
        self._trace.update(f"{now()} {event} {detail}".encode())

    def fingerprint(self):
        return self._trace.hexdigest()

    def votes_committed(self, vote_keys):
        for key in vote_keys:
            partition, _, sort_key = key.partition("\0")
            paper = self.papers[sort_key.split("#")[1]]
            self.note("vote in a shard" if partition.count("#") > 2 else "vote", key)
            self.require(f"{partition}#".startswith(f"{paper.place}#"), "exact", f"{paper} is in {partition}")
            earlier = self._papers_of(paper.voter)
            self.require(len(earlier) < self.ballots_allowed, "one vote", f"{paper.voter} has too many")
            self.require(not _same_request(paper, earlier), "one vote", f"{paper} is stored twice")
            if earlier:
                self.note("later ballot")
            self.require(not self.closed, "final", f"{paper} was stored after the close")
            self.stored.append(paper)

    def _papers_of(self, voter):
        return [paper for paper in self.stored if paper.voter == voter]

    def item_written(self, key, value):
        if key.startswith("!board"):  # Each page begins with its epoch.
            total = re.search(r'"turnout":[^}]*?"total": ?(\d+),', value)
            old = self._board.get(key, (0, 0))
            new = int(value.split()[0]), int(total[1]) if total else old[1]
            # A board may be rebuilt within its epoch, and its figures are judged when it is read.
            forward = new[0] == old[0] or (new[0] > old[0] and new[1] >= old[1])
            self.require(forward, "board", f"it went from {old} to {new}")
            self._board[key] = new
            if not key.endswith("#000000"):
                self.note("later page of the board")

    def is_decided(self, paper):
        """Whether earlier answers already say what must become of it."""
        known = [other for other in self._papers_of(paper.voter) if other in self.acknowledged]
        return len(known) == self.ballots_allowed or bool(_same_request(paper, known))

    def answered(self, paper, answer, remaining, was_decided):
        self.note(answer, paper)
        self.answers[paper].append(answer)
        standing, allowed = self._papers_of(paper.voter), self.ballots_allowed
        if answer in ("accepted", "resent"):
            self.require(paper in standing, "durable", f"{paper} was {answer}, but {standing} is stored")
            self.require(self.answers[paper].count("accepted") < 2, "one vote", f"{paper} was new twice")
            standing = standing[: standing.index(paper) + 1] if paper in standing else []
            left = allowed - len(standing) if allowed > 1 else None
            self.require(remaining == left, "honest", f"{paper} leaves {left} ballots, not {remaining}")
        elif answer == "already_voted":
            self.require(
                len(standing) == allowed, "honest", f"{paper.voter} has a ballot left, and was refused"
            )
            self.require(not (paper in standing and paper.request_id), "honest", f"{paper} is a resend")
        elif answer == "changed":
            standing = _same_request(paper, standing)
            self.require(standing and standing != [paper], "honest", f"{paper} changes no request")
        elif answer == "closed":
            self.require(not was_decided, "honest", f"{paper} met a vote that stands, and was told closed")
        else:
            self.require(answer == "unknown", "honest", f"{paper} was refused as {answer}")
        if answer not in ("closed", "unknown"):
            self.acknowledged.update(standing)

    def floor(self):
        """The papers that a count beginning now must include: after the close, all of them."""
        return [paper for paper in self.stored if self.closed or paper in self.acknowledged]

    def counted(self, reader, floor, counts, names):
        """`names` gives those under which a paper is counted. It has none if the reader leaves it out."""
        self.note(reader, sorted(counts.items()))
        low, high = (
            Counter(name for paper in some for name in names(paper)) for some in (floor, self.stored)
        )
        for name in sorted({*counts, *high}):
            votes = counts.get(name, 0)
            detail = f"{reader} has {votes} for {name}, not {low[name]} to {high[name]}"
            self.require(low[name] <= votes <= high[name], "exact", detail)

    def counted_rounds(self, reader, rounds):
        """Of the final count of the ranked contest. Each round has the votes of those who continue."""
        self.require(rounds, "exact", f"{reader} has no rounds")
        for number, votes in enumerate(rounds):
            self.note("later round" if number else "first round")
            right = round_among(votes, [paper.filled for paper in self.stored])
            self.require(votes == right, "exact", f"{reader} has the round {votes}, not {right}")

    def close_returned(self, epoch):
        self.note("close")
        self.closed = True
        detail = f"close gave {epoch.ballots} of {len(self.stored)} votes, final: {epoch.final}"
        self.require(epoch.final and epoch.ballots == len(self.stored), "final", detail)

    def settle(self):
        """Call when no request or write is under way."""
        for paper in self.stored:
            told = self.answers[paper]
            self.require({"accepted", "unknown"} & set(told), "honest", f"{paper} is stored, after {told}")


def _same_request(paper, others):
    return [other for other in others if paper.request_id and other.request_id == paper.request_id]
