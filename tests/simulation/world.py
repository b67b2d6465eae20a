"""An election on a simulated database: the product's real operations, each reported to the ledger."""

import contextlib
import random
from collections import Counter

import msgspec

from aggregator.audit.comparison import audit
from aggregator.board.stored import StoredBoard
from aggregator.counting import phases
from aggregator.counting.fold import Folder
from aggregator.counting.queries import Zips, within_zips
from aggregator.counting.rebuild import rebuild_counters
from aggregator.counting.tally import tally
from aggregator.results.tally_json import Scope, decided
from ballotbox.api.messages import Vote
from ballotbox.engines.table import Traits
from ballotbox.records.totals import last_totals
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.pipeline.intake import Intake
from ingest.pipeline.senders import Station
from tallyroom_kit.errors import Invalid, TallyroomError, Unavailable
from tests import long_ballots
from tests.simulation.clock import CLOCK_ERROR_S
from tests.simulation.connection import Connection
from tests.simulation.database import Database
from tests.simulation.elections import ELECTION, is_long
from tests.simulation.ledger import Ledger, Paper
from tests.simulation.weather import Weather

# Small limits, so that a few dozen votes fill batches, need several lanes and split reads.
LIKE_DYNAMODB = Traits(
    votes_per_commit=3,
    characters_per_commit=1000,
    commits_in_flight=3,
    keys_per_call=4,
    calls_in_flight=4,
    scan_segments=2,
    fold_interval_s=1,
    refresh_interval_s=1,
    partitions_throttle=True,
    commits_show_whole=False,
)
LIKE_EMBEDDED = LIKE_DYNAMODB._replace(
    commits_in_flight=1, keys_per_call=100, partitions_throttle=False, commits_show_whole=True
)
KEYRING = Keyring(bytes(32), ELECTION.id)
STATION = Station("station")


def vote_of(paper):
    if paper.filled:
        return Vote(
            paper.voter, "", paper.state, paper.city, paper.zip, paper.request_id, **paper.filled.fields
        )
    return Vote(paper.voter, paper.candidate, paper.state, paper.city, paper.zip, paper.request_id)


class Gateway:
    def __init__(self, world, clock_error_s=0.0, election=None):
        self.connection = world.connect()
        self.may_write = True
        self._clock_error_s = clock_error_s
        self._ledger = world.ledger
        self._intake = Intake(Store(self.connection), election or world.election, KEYRING)

    async def send(self, *papers):
        """One request. Returns the answer for each paper."""
        CLOCK_ERROR_S.set(self._clock_error_s)
        decided_before = list(map(self._ledger.is_decided, papers))
        try:
            results = await self._intake.cast(list(map(vote_of, papers)), STATION, self.may_write)
            answers, remaining = list(map(self._answer, results)), [result.remaining for result in results]
        except Invalid as error:
            if error.status != "unavailable":
                raise
            answers, remaining = ["unknown"] * len(papers), [None] * len(papers)
        for told in zip(papers, answers, remaining, decided_before, strict=True):
            self._ledger.answered(*told)
        return answers

    def _answer(self, result):
        if result.status == "already_voted" and self._ledger.ballots_allowed > 1 and result.remaining != 0:
            return "changed"
        return "resent" if result.resent else result.error or result.status


class World:
    """An operation may end in `Unavailable`, which the caller sees. Any other failure is a fault."""

    def __init__(self, seed, traits=LIKE_DYNAMODB, table=Connection, election=ELECTION):
        self.election = election
        self._table = table
        self.dice = random.Random(seed)
        self.weather = Weather()
        self.ledger = Ledger(election.definition.votes_per_voter)
        self.database = Database(traits, self.dice, self.ledger)
        self.scripts = []

    def connect(self):
        return self._table(self)

    def store(self, connection=None):
        return Store(connection or self.connect())

    def folder(self, connection=None):
        return Folder(self.store(connection), self.election)

    def paper(self, voter=None, candidate="alice", state="NY", city="Albany", request_id=None):
        zip_code = f"{10000 + len(self.ledger.papers)}"
        if self.ledger.ballots_allowed > 1:
            request_id = request_id or f"request-{zip_code}"
        paper = Paper(voter or f"voter-{zip_code}", candidate, state, city, zip_code, request_id)
        if is_long(self.election):
            filled = long_ballots.fill(self.dice, state)
            paper = paper._replace(candidate=filled.lead, filled=filled)
        self.ledger.papers[zip_code] = paper
        return paper

    @contextlib.contextmanager
    def on_a_sound_store(self, operation):
        try:
            yield
        except Unavailable:
            raise
        except TallyroomError as error:
            self.ledger.require(False, "exact", f"{operation} failed: {error}")

    async def tally(self, connection=None, state=None, city=None):
        def in_scope(paper):
            return (
                paper.counts_in()
                if state in (None, paper.state) and city in (None, paper.city.lower())
                else []
            )

        floor, was_closed, store = self.ledger.floor(), self.ledger.closed, self.store(connection)
        with self.on_a_sound_store("tally"):
            result = await tally(store, self.election, state, city)
            self.ledger.counted("tally", floor, self._by_town(result), in_scope)
            if was_closed and not state and is_long(self.election):
                self._judge_rounds("tally", (await decided(store, result, Scope())).contests)

    async def count_zips(self, first="00000", last="99999"):
        def in_range(paper):
            return paper.counts_in() if first <= paper.zip <= last else []

        floor, store = self.ledger.floor(), self.store()
        with self.on_a_sound_store("a count by ZIP"):
            result = await within_zips(store, await tally(store, self.election), Zips(first, last))
            self.ledger.counted("count by ZIP", floor, self._by_town(result), in_range)

    async def catch_up(self):
        floor = self.ledger.floor()
        with self.on_a_sound_store("a fold"):
            await self.folder().catch_up()
        _, totals = await last_totals(self.store())
        counts = {}
        for state, counted in totals.regions.items():
            counts |= self._marks(state, counted)
        self.ledger.counted("caught-up epoch", floor, counts, lambda p: [f"{p.state} {m}" for m in p.marks()])

    async def read_board(self):
        def on_the_board(paper):
            return [paper.state, *(mark for mark in paper.marks() if " NY-" not in mark)]

        floor, was_closed = self.ledger.floor() if self.ledger.closed else [], self.ledger.closed
        board, counts = await StoredBoard(self.store()).read(), {}
        if board:
            contests = board.embargoed.contests
            counts = board.turnout.by_state | long_ballots.marks_in(msgspec.to_builtins(contests))
            if was_closed and is_long(self.election):
                self._judge_rounds("board", contests)
        self.ledger.counted("board", floor, counts, on_the_board)

    def _judge_rounds(self, reader, contests):
        self.ledger.counted_rounds(reader, [one.candidates for one in contests["mayor"].rounds or ()])

    def _by_town(self, result):
        counts = {place: votes for region in result.regions.values() for place, votes in region.leads.items()}
        for state in result.regions:
            for town, counted in result.by_town(state).items():
                counts |= self._marks(f"{state} {town.lower()}", counted)
        return counts

    def _marks(self, place, counted):
        """The product's rows of counts, under the ledger's names."""
        layout, counts = self.election.definition.layout, {}
        for section, by_option in counted.sections.items():
            position, district = layout.sections[section]
            contest = layout.contests[position]
            marks = ["undervote", "overvote", "write-in", *contest.candidate_ids]
            for mark, votes in zip(marks, by_option, strict=True):
                counts[" ".join(filter(None, (place, contest.id, district, mark)))] = votes
        return counts

    async def audit(self):
        result = await audit(self.store(), self.election, lambda _: lambda _: None)
        self.ledger.note("final audit" if result.final else "provisional audit", result.votes)
        self.ledger.require(not result.differences, "audit", result.differences)

    async def rebuild(self, connection=None, damaged=()):
        try:
            repaired = await rebuild_counters(self.store(connection), self.election)
        except TallyroomError:  # It may give way to busy folders.
            return
        self.ledger.note("rebuild")
        self.ledger.require(repaired == list(damaged), "exact", f"{repaired} were rebuilt, not {damaged}")

    async def close(self, connection=None):
        self.ledger.close_returned(await phases.close(self.store(connection), self.election))

    async def finish(self):
        """With the faults over, the election must close, and every way of counting give the stored votes."""
        self.ledger.raise_first_fault()
        self.weather = Weather()
        try:
            for operation in self.tally, self.close, self.tally, self.count_zips, self.read_board, self.audit:
                with self.on_a_sound_store(operation.__name__):
                    await operation()
        except Unavailable as error:
            self.ledger.require(False, "progress", f"{operation.__name__} failed with no fault: {error}")
        self.ledger.settle()
        self.ledger.raise_first_fault()

    def events(self):
        return Counter(self.ledger.seen + self.database.happened)
