"""What an election asks of DynamoDB and of a fleet: arithmetic over measured and assumed figures.

Nothing here has been checked against AWS. docs/scaling.md says how each figure was checked instead.
"""

import math
from typing import NamedTuple

from aggregator.counting.fold_schedule import PERIOD_IN_FOLDS, SLOWDOWN_MAX
from ballotbox.engines.dynamodb.provision import NEW_TABLE_WRITE_UNITS
from ballotbox.engines.dynamodb.table import DynamoTable
from ingest.pipeline.commit import SCREEN_AFTER_REPEAT_VOTES
from ingest.pipeline.lanes import LANES_MAX

# Measured: microseconds of process CPU, as `python -m benchmarks.costs` prints them.
GATEWAY_US_PER_SINGLE_VOTE = 160.0
GATEWAY_US_PER_BATCHED_VOTE = 48.0
FOLD_US_PER_VOTE = 0.96
FOLD_US_PER_COUNTER = 43.0

# Published by AWS.
UNITS_PER_TRANSACTED_KB = 2
BYTES_PER_READ_UNIT = 4096
PARTITION_WRITE_UNITS = 1000
PARTITION_READ_UNITS = 3000
TABLE_QUOTA_UNITS = 40_000
NEW_TABLE_READ_UNITS = 12_000

# Assumed.
TRANSACTION_S = 0.03
HEADROOM = 3  # Keys fall unevenly on partitions: at 2, the simulation has some that stay over their limit.
GATEWAY_BUSY_SHARE = 0.5
LINE_BYTES = 59  # A vote in a journal entry: `candidate#state#city`, its pseudonym and its ZIP.
ENTRY_BYTES = 100  # The rest of a journal entry.
VOTE_BYTES = 270  # Voter item, vote item and journal line.
COUNTER_BYTES_A_CONTEST = 28  # In a place's marks counter: seven options, most of them with small counts.
ITEM_OVERHEAD_BYTES = 100  # Billed for storage, not for reading.
GATEWAY_READ_UNITS_PER_S = 6  # The polls, the log, the board and a station key.
WARM_WRITE_UNIT_DOLLARS = 0.00065
WARM_READ_UNIT_DOLLARS = 0.00013
STORED_GB_MONTH_DOLLARS = 0.45  # With point-in-time recovery.

BOARD_LAG_MAX_S = 30
_TRAITS = DynamoTable.traits
_GATEWAYS_MIN = 2  # So that one can fail.
_FOLD_SINGLE_CALLS = 10  # Epochs, polls, totals, checkpoint and board, one after another.


class Demand(NamedTuple):
    peak: int  # New votes a second.
    votes: int
    repeats: float = 0.0
    batched: float = 0.0
    candidates: int = 2
    cities: int = 28_000
    hours: float = 13.0
    write_price: float = 0.625  # Dollars for a million units.
    read_price: float = 0.125
    contests: int = 1  # On a ballot, each with one mark. `candidates` are those of the first.


class Cities:
    """Sizes by rank: in proportion to (rank + 3)^-0.7 * exp(-4 * rank / count), a fit to US postal cities."""

    def __init__(self, count: int) -> None:
        groups, rank = [], 1
        while rank <= count:  # Neighbours in the long tail are alike, and are counted together.
            size = min(1 + rank // 200, count - rank + 1)
            middle = rank + (size - 1) / 2
            groups.append((size, (middle + 3) ** -0.7 * math.exp(-4 * middle / count)))
            rank += size
        total = sum(size * weight for size, weight in groups)
        self._groups = [(size, weight / total) for size, weight in groups]
        self.largest_share = self._groups[0][1]

    def larger_than(self, share: float) -> int:
        return sum(size for size, own in self._groups if own > share)

    def reached_by(self, votes: float) -> float:
        """How many can be expected to have at least one of so many votes."""
        return sum(size * -math.expm1(-own * votes) for size, own in self._groups)


class Units(NamedTuple):
    """For each counted vote."""

    items: float
    journal: float
    counters: float
    cancelled: float
    read: float

    @property
    def write(self) -> float:
        return self.items + self.journal + self.counters + self.cancelled


def _marks_bytes(contests: int) -> int:
    return contests + 1 if contests > 1 else 0


def units_per_vote(batch: float, repeats: float, counters_per_vote: float, contests: int = 1) -> Units:
    """`batch` is the votes that a gateway takes up at once, repeats included.

    Counters are counted by the KB.
    """
    line_bytes = LINE_BYTES + _marks_bytes(contests)
    items, sent = 2 * UNITS_PER_TRANSACTED_KB, 1 / (1 - repeats)
    stored = max(1, batch / sent)
    entry = UNITS_PER_TRANSACTED_KB * math.ceil((ENTRY_BYTES + stored * line_bytes) / 1024)
    # After a repeat a gateway reads voters first for a while, so only a repeat after a lull cancels a commit.
    unscreened = (1 - repeats) ** SCREEN_AFTER_REPEAT_VOTES
    cancelled = (sent - 1) * unscreened * (batch * items + entry)
    # A repeat is answered only once its first vote's item and journal entry have been read too.
    read = sent * (1 - unscreened) + 2 * (sent - 1)
    read += (line_bytes + ENTRY_BYTES / stored) / BYTES_PER_READ_UNIT
    return Units(items, entry / stored, counters_per_vote * UNITS_PER_TRANSACTED_KB, cancelled, read)


class Fold(NamedTuple):
    period_s: float
    takes_s: float
    counters: float  # Written in one fold, by the KB.

    @property
    def lag_s(self) -> float:
        """For a vote that just misses a cut, until a gateway shows it."""
        return self.period_s + self.takes_s + _TRAITS.refresh_interval_s


def _fold(rate: float, lanes: int, demand: Demand, cities: Cities) -> Fold:
    """A longer epoch takes longer, which lengthens the next: this follows that until it settles."""
    interval_s = period_s = _TRAITS.fold_interval_s
    for _ in range(20):
        leads = demand.candidates * cities.reached_by(rate * period_s / demand.candidates)
        places = cities.reached_by(rate * period_s) if demand.contests > 1 else 0
        counters = leads + places * math.ceil(demand.contests * COUNTER_BYTES_A_CONTEST / 1024)
        # A marks counter is read before it is written.
        calls = lanes, leads / _TRAITS.keys_per_call, *[places / _TRAITS.keys_per_call] * 2
        rounds = _FOLD_SINGLE_CALLS + sum(math.ceil(count / _TRAITS.calls_in_flight) for count in calls)
        cpu_s = (rate * period_s * FOLD_US_PER_VOTE + counters * FOLD_US_PER_COUNTER) / 1e6
        fold = Fold(period_s, rounds * TRANSACTION_S + cpu_s, counters)
        period_s = max(
            fold.takes_s,
            min(max(interval_s, PERIOD_IN_FOLDS * fold.takes_s), SLOWDOWN_MAX * interval_s),
        )
        if fold.lag_s > 10 * BOARD_LAG_MAX_S:
            break
    return fold


class Load(NamedTuple):
    """A steady rate on a given fleet."""

    batch: float
    lanes: int
    fold: Fold
    units: Units
    write_units_per_s: float
    read_units_per_s: float


def _load(demand: Demand, rate: float, gateways: int, cities: Cities) -> Load:
    full = _TRAITS.votes_per_commit
    arriving = rate / (1 - demand.repeats) / gateways * TRANSACTION_S  # At one gateway, during one commit.
    batch = 1 / (demand.batched / full + (1 - demand.batched) / min(max(arriving, 1), full))
    lanes = gateways * min(1 + math.ceil(arriving / full), _TRAITS.commits_in_flight)  # One for bursts.
    fold = _fold(rate, lanes, demand, cities)
    units = units_per_vote(batch, demand.repeats, fold.counters / (rate * fold.period_s), demand.contests)
    reads = rate * units.read + gateways * GATEWAY_READ_UNITS_PER_S + lanes / fold.period_s
    reads += cities.reached_by(rate * fold.period_s) / fold.period_s if demand.contests > 1 else 0
    return Load(batch, lanes, fold, units, rate * units.write, reads)


class Bill(NamedTuple):
    """Dollars for an on-demand table. Servers, balancer and traffic are not in it."""

    writes: float
    reads: float
    warming: float
    storage_month: float


class Plan(NamedTuple):
    demand: Demand
    gateways: int
    peak: Load
    average: Load
    warm_write_units: int
    warm_read_units: int
    hot_cities: int
    busiest_key_votes_per_s: float
    bill: Bill

    @property
    def quota_write_units(self) -> int:
        return max(self.warm_write_units, TABLE_QUOTA_UNITS)

    @property
    def quota_read_units(self) -> int:
        return max(self.warm_read_units, TABLE_QUOTA_UNITS)

    def warnings(self) -> list[str]:
        found = []
        if self.peak.fold.lag_s > BOARD_LAG_MAX_S:
            found.append(f"At this peak the board falls more than {BOARD_LAG_MAX_S} seconds behind.")
        if self.peak.lanes > LANES_MAX:
            found.append(f"An election has at most {LANES_MAX:,} lanes, too few for this peak.")
        if self.demand.votes > self.demand.peak * self.demand.hours * 3600:
            found.append("Even at the peak, these votes do not fit into the hours that the polls are open.")
        return found


def _with_headroom(units_per_s: float, least: int) -> int:
    return max(least, math.ceil(units_per_s * HEADROOM / 1000) * 1000)


def plan(demand: Demand) -> Plan:
    cities = Cities(demand.cities)
    cpu_us = demand.batched * GATEWAY_US_PER_BATCHED_VOTE + (1 - demand.batched) * GATEWAY_US_PER_SINGLE_VOTE
    cores = demand.peak / (1 - demand.repeats) * cpu_us / 1e6
    gateways = max(_GATEWAYS_MIN, math.ceil(cores / GATEWAY_BUSY_SHARE))
    peak = _load(demand, demand.peak, gateways, cities)
    # The bill goes by the average rate, where batches are smaller and fewer votes share a counter write.
    open_s = max(demand.hours * 3600, demand.votes / demand.peak)
    average = _load(demand, demand.votes / open_s, gateways, cities)
    warm_writes = _with_headroom(peak.write_units_per_s, NEW_TABLE_WRITE_UNITS)
    warm_reads = _with_headroom(peak.read_units_per_s, NEW_TABLE_READ_UNITS)
    vote_bytes = VOTE_BYTES + 2 * _marks_bytes(demand.contests)
    audit_units = demand.votes * vote_bytes / BYTES_PER_READ_UNIT
    bill = Bill(
        writes=average.write_units_per_s * open_s * demand.write_price / 1e6,
        reads=(average.read_units_per_s * open_s + audit_units) * demand.read_price / 1e6,
        warming=(warm_writes - NEW_TABLE_WRITE_UNITS) * WARM_WRITE_UNIT_DOLLARS
        + (warm_reads - NEW_TABLE_READ_UNITS) * WARM_READ_UNIT_DOLLARS,
        storage_month=demand.votes * (vote_bytes + 2 * ITEM_OVERHEAD_BYTES) / 2**30 * STORED_GB_MONTH_DOLLARS,
    )
    per_candidate = demand.peak / demand.candidates
    hot = cities.larger_than(PARTITION_WRITE_UNITS / UNITS_PER_TRANSACTED_KB / per_candidate)
    busiest = cities.largest_share * per_candidate
    return Plan(demand, gateways, peak, average, warm_writes, warm_reads, hot, busiest, bill)
