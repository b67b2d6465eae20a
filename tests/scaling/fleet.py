"""Sends votes by population to a fleet of real `Intake`s, with the real `Folding` behind them."""

import asyncio
import csv
import itertools
import math
import random
import time
from collections import Counter, deque
from typing import NamedTuple
from unittest import mock

from aggregator.counting.fold_schedule import Folding
from ballotbox.records.election import FORMAT, Election, in_current_format
from ballotbox.records.epochs import last_done_epoch
from ballotbox.records.journal import LINK
from ballotbox.records.polls import read_polls
from ballotbox.records.votes import Destination
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.pipeline import shards
from ingest.pipeline.batch import ACCEPTED, CheckedBatch
from ingest.pipeline.intake import Intake
from loadtest import plan
from tallyroom_kit.errors import Invalid
from tallyroom_kit.tasks import cancel, together
from tests.helpers import defined
from tests.scaling.clock import run_in_simulated_time
from tests.scaling.outcome import Outcome
from tests.scaling.partitions import OneCore, PartitionedTable, Partitions

_CANDIDATES = "alice", "bob"
_FILE = 'name = "Simulated"\ncandidates = [{ id = "alice", name = "Alice" }, { id = "bob", name = "Bob" }]'
_ELECTION = in_current_format(Election(FORMAT, "simulated", "", True, defined(_FILE)))
_ARRIVALS_S = 0.01
_RETRY_AFTER_S = 1
_SAMPLE_S = 0.25
_BACKLOG_MAX_S = 2  # With this many seconds' votes waiting, the run has failed and is cut short.


class Scenario(NamedTuple):
    rate: int
    gateways: int
    partitions: int
    seconds: int = 30  # At the full rate.
    ramp_s: int = 10  # From nothing up to it.
    seed: int = 1
    call_s: float = plan.TRANSACTION_S
    sharding: bool = True
    votes_per_key: int = shards.VOTES_PER_KEY
    names_throttled_items: bool = True

    @classmethod
    def as_planned(cls, rate, **changes):
        """With the fleet and the warm throughput that `tallyroom plan` asks for."""
        planned = plan.plan(plan.Demand(peak=rate, votes=rate))
        partitions = planned.warm_write_units // plan.PARTITION_WRITE_UNITS
        return cls(rate, planned.gateways, partitions)._replace(**changes)


def read_populations(path):
    """By state and city. ZIPs are only in sort keys, so they do not move a write to another partition."""
    populations = Counter()
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            populations[row["state"], row["city"]] += int(row["population"])
    return populations


class _Fleet:
    def __init__(self, scenario, populations):
        self._scenario = scenario
        places = [Destination(who, *place) for place in populations for who in _CANDIDATES]
        self._routes = [(place.label, place.partition) for place in places]
        self._weights = list(
            itertools.accumulate(populations[place.region, place.locality] for place in places)
        )
        self._voters = itertools.count()
        self._partitions = Partitions(scenario.partitions, scenario.seed)
        self._table = PartitionedTable(self._partitions, scenario.call_s, scenario.names_throttled_items)
        self._table.traits = self._table.traits._replace(partitions_throttle=scenario.sharding)
        self._store = Store(self._table)
        self._end_s = scenario.ramp_s + scenario.seconds
        self._sent = self._accepted = 0
        self._turned_away = Counter()  # By second.
        self._answers = Counter()  # By the second of sending, and the milliseconds until the answer.
        self._board_lag_s = 0.0
        self._over = self._swamped = False

    def _send(self, gateway, batch):
        if self._over:
            return
        sent_at, call_later = time.monotonic(), asyncio.get_running_loop().call_later

        def answered(_):
            if unknown := len(batch) - ticket.verdicts.count(ACCEPTED):
                self._turned_away[int(time.monotonic())] += unknown
                call_later(_RETRY_AFTER_S, self._send_again, ticket)
            else:
                self._accepted += len(batch)
                self._answers[int(sent_at), round((time.monotonic() - sent_at) * 1000)] += len(batch)

        try:
            ticket = gateway.submit(batch, may_write=True)
            ticket.request.answered.add_done_callback(answered)
        except Invalid:
            self._turned_away[int(sent_at)] += len(batch)
            call_later(_RETRY_AFTER_S, lambda: self._send(random.choice(self._gateways), batch))

    def _send_again(self, ticket):
        """The table knows no voters, so this waits until it is certain which ballots were not stored."""
        if not all(verdict.is_final for verdict in ticket.verdicts):
            asyncio.get_running_loop().call_later(_RETRY_AFTER_S, self._send_again, ticket)
            return
        left = [position for position, verdict in enumerate(ticket.verdicts) if verdict != ACCEPTED]
        self._accepted += len(ticket.batch) - len(left)
        if left:
            self._send(random.choice(self._gateways), ticket.batch.take(left))

    def _ballots(self, routes):
        """Pseudonyms and ZIPs have their real lengths, which decide what a journal entry costs."""
        count, blank = len(routes), [""] * len(routes)
        return CheckedBatch(
            receipts=blank,
            pseudonyms=[f"{voter:032}" for voter in itertools.islice(self._voters, count)],
            labels=[label for label, _ in routes],
            partitions=[partition for _, partition in routes],
            zips=["00000"] * count,
            districts=blank,
            marks=blank,
            write_ins=blank,
            resend_marks=blank,
            channels=[LINK] * count,
        )

    async def _feed(self, gateway):
        """A balancer gives each gateway an even part of every city."""
        scenario, due = self._scenario, 0.0
        await asyncio.sleep(random.uniform(0, _ARRIVALS_S))
        while (now := time.monotonic()) < self._end_s:
            rate = scenario.rate * (now / scenario.ramp_s if now < scenario.ramp_s else 1)
            count, due = divmod(due + rate / scenario.gateways * _ARRIVALS_S, 1)
            if count:
                self._sent += int(count)
                routes = random.choices(self._routes, cum_weights=self._weights, k=int(count))
                self._send(gateway, self._ballots(routes))
            await asyncio.sleep(_ARRIVALS_S)

    async def _watch_board(self):
        """Until every vote is on the board, or it is plain that they will not be."""
        unfolded, folded = deque(), 0
        while time.monotonic() < self._end_s or folded < self._sent:
            unfolded.append((time.monotonic(), self._table.votes))
            await asyncio.sleep(_SAMPLE_S)
            folded = (await last_done_epoch(self._store)).ballots
            if self._table.votes:
                lag_s = time.monotonic() - unfolded[0][0] + self._table.traits.refresh_interval_s
                self._board_lag_s = max(self._board_lag_s, lag_s)
            while unfolded and unfolded[0][1] <= folded:
                unfolded.popleft()
            self._swamped = self._sent - self._accepted > _BACKLOG_MAX_S * self._scenario.rate
            if self._swamped or time.monotonic() > self._end_s + plan.BOARD_LAG_MAX_S:
                self._end_s = min(self._end_s, math.ceil(time.monotonic()))
                return

    def _shards(self):
        """For each key that was spread: how many shards it got, and how many its rate needs."""
        key_votes_per_s = plan.PARTITION_WRITE_UNITS / plan.UNITS_PER_TRANSACTED_KB
        got = Counter("#".join(key.split("#")[:3]) for key in self._partitions if not key.startswith("!"))
        rates = Counter()
        for (_, key), (below, upto) in zip(
            self._routes, itertools.pairwise([0, *self._weights]), strict=True
        ):
            rates[key] += self._scenario.rate * (upto - below) / self._weights[-1]
        return {key: (got[key], math.ceil(rates[key] / key_votes_per_s)) for key in rates if got[key] > 1}

    async def run(self):
        keyring = Keyring(bytes(32), _ELECTION.id)
        self._gateways = [Intake(self._store, _ELECTION, keyring) for _ in range(self._scenario.gateways)]
        folding = asyncio.create_task(Folding(Store(OneCore(self._table)), _ELECTION).run())
        await together(self._watch_board(), *map(self._feed, self._gateways))
        await cancel([folding])
        self._over = True
        await together(*(gateway.stop() for gateway in self._gateways))
        return Outcome(
            ramp_s=self._scenario.ramp_s,
            end_s=self._end_s,
            swamped=self._swamped,
            sent=self._sent,
            accepted=self._accepted,
            counted=self._table.counted(),
            lanes=(await read_polls(self._store)).lanes,
            board_lag_s=self._board_lag_s,
            writes=self._partitions.writes,
            busiest_read_units=max(self._partitions.reads.values()),
            commits=self._table.commits,
            turned_away=self._turned_away,
            answers=self._answers,
            shards=self._shards(),
        )


def simulate(scenario, populations):
    random.seed(scenario.seed)  # The product draws its shards, lanes and pauses from this generator.
    with mock.patch.object(shards, "VOTES_PER_KEY", scenario.votes_per_key):
        return run_in_simulated_time(_Fleet(scenario, populations).run())
