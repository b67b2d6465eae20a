"""What the board holds: results that are ready to send, worked out from one epoch's totals."""

import msgspec
from msgspec import UNSET, UnsetType

from aggregator.counting.whole_ballots import read_whole_ballots
from aggregator.results.figures import SHARE_BASE, Standing, figures_by_place, figures_of, standing
from aggregator.results.outcome import ContestResult, Electors, Evidence, Outcome, decide
from aggregator.results.place_rows import RegionRows, region_rows
from ballotbox.election.contests.contest import Candidate
from ballotbox.election.definition import Definition
from ballotbox.records.checkpoints import folded_digest
from ballotbox.records.counters import sum_counted
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch
from ballotbox.records.journal import Channel
from ballotbox.records.totals import Totals
from ballotbox.store import Store

EDITION = 4  # Raise it whenever a board would come out differently from the same epoch.


class Turnout(msgspec.Struct):
    epoch: int
    at: float
    final: bool
    total: int
    timeline: list[tuple[int, int]]
    by_state: dict[str, int] | UnsetType = UNSET  # By region, if the election has any.


class National(msgspec.Struct):
    epoch: int
    candidates: list[Candidate]
    standing: Standing
    shares: list[str | None]
    share_base: str
    outcome: Outcome


class College(msgspec.Struct):
    epoch: int
    standing: Electors | None


class Embargoed(msgspec.Struct):
    """All that is withheld until release.

    An election with one contest also has it in the fields below `contests`.
    """

    contests: dict[str, ContestResult]
    candidates: dict[str, int] | UnsetType = UNSET
    national: National | UnsetType = UNSET
    states: RegionRows | UnsetType = UNSET
    electors: College | UnsetType = UNSET


class Board(msgspec.Struct):
    edition: int
    lots: int  # How many had been drawn.
    ballots_digest: str | None  # Never published. None until a store of format 1 has been folded again.
    channels: dict[Channel, int]
    turnout: Turnout
    embargoed: Embargoed

    @property
    def version(self) -> tuple[int, int]:
        return self.turnout.epoch, self.lots


def count_lots(lots: dict[str, list[str]]) -> int:
    return sum(map(len, lots.values()))


async def build_board(
    store: Store, election: Election, epoch: Epoch, totals: Totals, lots: dict[str, list[str]]
) -> Board:
    """Ranked rounds take a read of the whole journal, so the board has them only once it is final."""
    layout = election.definition.layout
    whole_ballots = await read_whole_ballots(store, layout, epoch.ends) if epoch.final else {}
    return board_from(election, epoch, totals, Evidence(totals.regions, epoch.final, whole_ballots, lots))


def board_from(election: Election, epoch: Epoch, totals: Totals, evidence: Evidence) -> Board:
    definition = election.definition
    turnout = Turnout(epoch.number, epoch.at, epoch.final, epoch.ballots, totals.timeline)
    if definition.places.regions:
        turnout.by_state = {region: counted.ballots for region, counted in totals.regions.items()}
    digest = folded_digest(election, epoch, totals)
    channels = dict(sorted(totals.channels.items()))
    embargoed = _embargoed(definition, epoch.number, evidence)
    return Board(EDITION, count_lots(dict(evidence.lots)), digest, channels, turnout, embargoed)


def _embargoed(definition: Definition, epoch: int, evidence: Evidence) -> Embargoed:
    layout = definition.layout
    figures = Embargoed(decide(layout, evidence))
    if contest := definition.only_contest:
        result = figures.contests[contest.id]
        popular = standing(contest, figures_of(layout, 0, sum_counted(evidence.regions.values())))
        shares = list(result.shares.values())
        figures.candidates = result.candidates
        figures.national = National(epoch, contest.candidates, popular, shares, SHARE_BASE, result.outcome)
        figures.electors = College(epoch, result.electors)
        if definition.places.regions:
            figures.states = region_rows(contest, figures_by_place(layout, 0, evidence.regions), epoch)
    return figures
