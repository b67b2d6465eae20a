"""Judges the promises from what clients were told and which vote items the database committed.

It reads no journal, counter or voter item, and shares no logic with the product. Every ballot has a ZIP
of its own, so a vote item says which ballot it is.
"""

import hashlib
import json
from collections import Counter, defaultdict
from typing import NamedTuple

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

    @property
    def place(self):
        return f"{self.candidate}#{self.state}#{self.city.lower()}"


class Ledger:
    def __init__(self):
        self.papers = {}  # By ZIP.
        self.stored = {}  # By voter: the paper that the database committed.
        self.answers = defaultdict(list)  # By paper: accepted, resent, already_voted, closed or unknown.
        self.acknowledged = set()  # Voters who were told that a vote of theirs stands.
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
            self.require(paper.voter not in self.stored, "one vote", f"{paper.voter} has two")
            self.require(not self.closed, "final", f"{paper} was stored after the close")
            self.stored.setdefault(paper.voter, paper)

    def item_written(self, key, value):
        if key.startswith("!board"):
            turnout = json.loads(value.partition("\n")[2])["turnout"]
            new, old = (turnout["epoch"], turnout["total"]), self._board.get(key, (0, 0))
            # A board may be rebuilt within its epoch, and its figures are judged when it is read.
            forward = new[0] == old[0] or (new[0] > old[0] and new[1] >= old[1])
            self.require(forward, "board", f"it went from {old} to {new}")
            self._board[key] = new

    def answered(self, paper, answer, acknowledged_before):
        self.note(answer, paper)
        self.answers[paper].append(answer)
        standing = self.stored.get(paper.voter)
        if answer in ("accepted", "resent"):
            self.require(standing == paper, "durable", f"{paper} was {answer}, but {standing} is stored")
            self.require(self.answers[paper].count("accepted") < 2, "one vote", f"{paper} was new twice")
        elif answer == "already_voted":
            self.require(standing, "honest", f"{paper.voter} has not voted, and was told so")
            self.require(not (standing == paper and paper.request_id), "honest", f"{paper} is a resend")
        elif answer == "closed":
            self.require(not acknowledged_before, "honest", f"{paper.voter} has a vote, and was told closed")
        if answer not in ("closed", "unknown"):
            self.acknowledged.add(paper.voter)

    def floor(self):
        """The papers that a count beginning now must include: after the close, all of them."""
        return [paper for voter, paper in self.stored.items() if self.closed or voter in self.acknowledged]

    def counted(self, reader, floor, counts, group=lambda paper: paper.place):
        """`group` gives the name under which a paper is counted, or None if the reader leaves it out."""
        self.note(reader, sorted(counts.items()))
        low, high = Counter(map(group, floor)), Counter(map(group, self.stored.values()))
        for name in sorted({*counts, *high} - {None}):
            votes = counts.get(name, 0)
            detail = f"{reader} has {votes} for {name}, not {low[name]} to {high[name]}"
            self.require(low[name] <= votes <= high[name], "exact", detail)

    def close_returned(self, epoch):
        self.note("close")
        self.closed = True
        detail = f"close gave {epoch.ballots} of {len(self.stored)} votes, final: {epoch.final}"
        self.require(epoch.final and epoch.ballots == len(self.stored), "final", detail)

    def settle(self):
        """Call when no request or write is under way."""
        for paper in self.stored.values():
            told = self.answers[paper]
            self.require({"accepted", "unknown"} & set(told), "honest", f"{paper} is stored, after {told}")
