"""An election on a simulated database: the product's real operations, each reported to the ledger."""

import contextlib
import random
from collections import Counter

from aggregator.audit.comparison import audit
from aggregator.board.stored import StoredBoard
from aggregator.counting import phases
from aggregator.counting.fold import Folder
from aggregator.counting.queries import Zips, within_zips
from aggregator.counting.rebuild import rebuild_counters
from aggregator.counting.tally import tally
from ballotbox.api.messages import Vote
from ballotbox.election.contests.contest import Candidate, Contest
from ballotbox.election.definition import Definition
from ballotbox.engines.table import Traits
from ballotbox.records.election import FORMAT, Election
from ballotbox.records.totals import last_totals
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.pipeline.intake import Intake
from ingest.pipeline.senders import Station
from tallyroom_kit.errors import Invalid, TallyroomError, Unavailable
from tests.simulation.clock import CLOCK_ERROR_S
from tests.simulation.connection import Connection
from tests.simulation.database import Database
from tests.simulation.ledger import Ledger, Paper
from tests.simulation.weather import Weather

CANDIDATES = ["alice", "bob"]
_CONTEST = Contest("main", "Test", [Candidate(name, name.title()) for name in CANDIDATES])
ELECTION = Election(FORMAT, "id", "", True, Definition("Test", [_CONTEST]), "salt", "definition")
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


class Gateway:
    def __init__(self, world, clock_error_s=0.0, election=ELECTION):
        self.connection = world.connect()
        self.may_write = True
        self._clock_error_s = clock_error_s
        self._ledger = world.ledger
        self._intake = Intake(Store(self.connection), election, KEYRING)

    async def send(self, *papers):
        """One request. Returns the answer for each paper."""
        CLOCK_ERROR_S.set(self._clock_error_s)
        knew = [paper.voter in self._ledger.acknowledged for paper in papers]
        try:
            results = await self._intake.cast([Vote(*paper) for paper in papers], STATION, self.may_write)
            answers = ["resent" if result.resent else result.error or result.status for result in results]
        except Invalid as error:
            if error.status != "unavailable":
                raise
            answers = ["unknown"] * len(papers)
        for paper, answer, known in zip(papers, answers, knew, strict=True):
            self._ledger.answered(paper, answer, known)
        return answers


class World:
    """An operation may end in `Unavailable`, which the caller sees. Any other failure is a fault."""

    def __init__(self, seed, traits=LIKE_DYNAMODB, table=Connection):
        self._table = table
        self.dice = random.Random(seed)
        self.weather = Weather()
        self.ledger = Ledger()
        self.database = Database(traits, self.dice, self.ledger)
        self.scripts = []

    def connect(self):
        return self._table(self)

    def store(self, connection=None):
        return Store(connection or self.connect())

    def folder(self, connection=None):
        return Folder(self.store(connection), ELECTION)

    def paper(self, voter=None, candidate="alice", state="NY", city="Albany", request_id=None):
        zip_code = f"{10000 + len(self.ledger.papers)}"
        paper = Paper(voter or f"voter-{zip_code}", candidate, state, city, zip_code, request_id)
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
                paper.place if state in (None, paper.state) and city in (None, paper.city.lower()) else None
            )

        floor = self.ledger.floor()
        with self.on_a_sound_store("tally"):
            result = await tally(self.store(connection), ELECTION, state, city)
            self.ledger.counted("tally", floor, _by_place(result), in_scope)

    async def count_zips(self, first="00000", last="99999"):
        floor, store = self.ledger.floor(), self.store()
        with self.on_a_sound_store("a count by ZIP"):
            result = await within_zips(store, await tally(store, ELECTION), Zips(first, last))
            self.ledger.counted(
                "count by ZIP",
                floor,
                _by_place(result),
                lambda p: p.place if first <= p.zip <= last else None,
            )

    async def catch_up(self):
        floor = self.ledger.floor()
        await self.folder().catch_up()
        _, totals = await last_totals(self.store())
        counts = {
            f"{candidate}#{state}": votes
            for state, counted in totals.regions.items()
            for candidate, votes in zip(CANDIDATES, counted.sections[0][3:], strict=True)
        }
        self.ledger.counted("caught-up epoch", floor, counts, lambda p: f"{p.candidate}#{p.state}")

    async def read_board(self):
        floor = self.ledger.floor() if self.ledger.closed else []
        board = await StoredBoard(self.store()).read()
        counts = board.turnout.by_state if board else {}
        self.ledger.counted("board", floor, counts, lambda paper: paper.state)

    async def audit(self):
        result = await audit(self.store(), ELECTION, lambda _: lambda _: None)
        self.ledger.note("final audit" if result.final else "provisional audit", result.votes)
        self.ledger.require(not result.differences, "audit", result.differences)

    async def rebuild(self, connection=None, damaged=()):
        try:
            repaired = await rebuild_counters(self.store(connection), ELECTION)
        except TallyroomError:  # It may give way to busy folders.
            return
        self.ledger.note("rebuild")
        self.ledger.require(repaired == list(damaged), "exact", f"{repaired} were rebuilt, not {damaged}")

    async def close(self, connection=None):
        self.ledger.close_returned(await phases.close(self.store(connection), ELECTION))

    async def finish(self):
        """With the faults over, the election must close, and every way of counting give the stored votes."""
        self.ledger.raise_first_fault()
        self.weather = Weather()
        try:
            for operation in self.tally, self.close, self.tally, self.count_zips, self.read_board, self.audit:
                await operation()
        except Unavailable as error:
            self.ledger.require(False, "progress", f"{operation.__name__} failed with no fault: {error}")
        self.ledger.settle()
        self.ledger.raise_first_fault()

    def events(self):
        return Counter(self.ledger.seen + self.database.happened)


def _by_place(result):
    return {place: votes for region in result.regions.values() for place, votes in region.leads.items()}
