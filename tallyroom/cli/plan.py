"""plan."""

from typing import Annotated, NamedTuple

from loadtest import plan as model
from tallyroom.cli.catalogue import command
from tallyroom.cli.options import (
    TableOrJson,
    between,
)
from tallyroom_kit.terminal import print_json, say

_DEFAULTS = model.Demand._field_defaults


class _Figure(NamedTuple):
    name: str  # In JSON.
    title: str
    value: float
    decimals: int = 0

    def rounded(self) -> float:
        return round(self.value, self.decimals or None)


def _sections(plan: model.Plan) -> dict[str, list[_Figure]]:
    peak, bill = plan.peak, plan.bill
    units = peak.units
    return {
        "At the peak": [
            _Figure("write_units_per_s", "Write units a second", peak.write_units_per_s),
            _Figure("read_units_per_s", "Read units a second", peak.read_units_per_s),
            _Figure("write_units_per_vote", "Write units a vote", units.write, 2),
            _Figure("item_units_per_vote", "  voter and vote items", units.items, 2),
            _Figure("journal_units_per_vote", "  journal", units.journal, 2),
            _Figure("counter_units_per_vote", "  counters", units.counters, 2),
            _Figure("cancelled_units_per_vote", "  commits cancelled by repeats", units.cancelled, 2),
            _Figure("read_units_per_vote", "Read units a vote", units.read, 3),
        ],
        f"Ask AWS for (a table's default quota is {model.TABLE_QUOTA_UNITS:,} of each)": [
            _Figure("quota_write_units", "Table quota, write units", plan.quota_write_units),
            _Figure("quota_read_units", "Table quota, read units", plan.quota_read_units),
            _Figure("warm_write_units", "Warm throughput, write units", plan.warm_write_units),
            _Figure("warm_read_units", "Warm throughput, read units", plan.warm_read_units),
        ],
        "Fleet": [
            _Figure("gateways", "Gateways (processes, a core each)", plan.gateways),
            _Figure("lanes", "Journal lanes", peak.lanes),
            _Figure("votes_per_commit", "Votes a commit", peak.batch),
            _Figure("fold_period_s", "Seconds between folds", peak.fold.period_s, 1),
            _Figure("board_lag_s", "Seconds until a vote is on the board", peak.fold.lag_s, 1),
        ],
        "Hot cities (gateways shard them by themselves)": [
            _Figure("hot_cities", "Cities too busy for one partition", plan.hot_cities),
            _Figure(
                "busiest_key_votes_per_s", "Votes a second on the busiest key", plan.busiest_key_votes_per_s
            ),
        ],
        "Bill in dollars (on-demand DynamoDB only)": [
            _Figure("writes_dollars", "Writes", bill.writes, 2),
            _Figure(
                "average_write_units_per_vote",
                "  units a vote at the average rate",
                plan.average.units.write,
                2,
            ),
            _Figure("reads_dollars", "Reads, with one audit", bill.reads, 2),
            _Figure("warming_dollars", "Warming the table, once", bill.warming, 2),
            _Figure("storage_dollars", "A month of storage and recovery", bill.storage_month, 2),
            _Figure("total_dollars", "Total", sum(bill), 2),
        ],
    }


def _inputs(demand: model.Demand) -> dict[str, list[str]]:
    return {
        "measured": [
            f"Gateway CPU against an emulator: {model.GATEWAY_US_PER_SINGLE_VOTE:g} µs a single vote, "
            f"{model.GATEWAY_US_PER_BATCHED_VOTE:g} µs a batched one",
            f"Fold CPU against an emulator: {model.FOLD_US_PER_VOTE:g} µs a vote, "
            f"{model.FOLD_US_PER_COUNTER:g} µs a counter write",
        ],
        "published": [
            f"A transaction costs {model.UNITS_PER_TRANSACTED_KB} write units for each item and KB",
            f"A partition takes {model.PARTITION_WRITE_UNITS:,} write units a second",
        ],
        "assumed": [
            f"{demand.repeats * 100:g}% of votes sent are repeats, and {demand.batched * 100:g}% are batched",
            f"Candidates ({demand.candidates:,}) draw evenly; cities ({demand.cities:,}) vary as US ones do",
            f"Marks on a ballot: {demand.contests}. The measured CPU times are those of one",
            f"The polls are open for {demand.hours:g} hours, with the whole fleet running",
            f"A transaction takes {model.TRANSACTION_S * 1000:g} ms, and a cancelled one is charged in full",
            f"Gateways are {model.GATEWAY_BUSY_SHARE:.0%} busy, "
            f"and the table is warmed to {model.HEADROOM} times the peak",
            f"${demand.write_price:g} for a million write units and ${demand.read_price:g} for reads; "
            f"${model.WARM_WRITE_UNIT_DOLLARS:g} to warm a write unit",
            "Rehearsals and rounds share one table, as dynamodb://TABLE/NAME, and so one warming fee",
        ],
    }


@command("plan", "Preparing")
async def show(
    *,
    peak: Annotated[int, between(1, 10**7)],
    votes: Annotated[int, between(1, 10**10)],
    repeats: Annotated[float, between(0, 0.9)] = _DEFAULTS["repeats"],
    batched: Annotated[float, between(0, 1)] = _DEFAULTS["batched"],
    candidates: Annotated[int, between(1, 1000)] = _DEFAULTS["candidates"],
    cities: Annotated[int, between(1, 10**6)] = _DEFAULTS["cities"],
    hours: Annotated[float, between(0.01, 10_000)] = _DEFAULTS["hours"],
    write_price: Annotated[float, between(0, 1000)] = _DEFAULTS["write_price"],
    read_price: Annotated[float, between(0, 1000)] = _DEFAULTS["read_price"],
    contests: Annotated[int, between(1, 100)] = _DEFAULTS["contests"],
    output_format: TableOrJson = "table",
) -> None:
    """Size DynamoDB, the fleet and the bill for an election.

    Args:
        peak: New votes a second, at most.
        votes: In the whole election.
        repeats: The share of what is sent whose voter has already voted.
        batched: The share of votes that arrive in batches, not one by one.
        candidates: How many share the votes of the first contest evenly.
        contests: How many are on a ballot. Count one with several seats or ranks that many times.
        cities: How many the votes come from.
        hours: How long the polls are open.
        write_price: Dollars for a million write units.
        read_price: Dollars for a million read units.
    """
    demand = model.Demand(
        peak, votes, repeats, batched, candidates, cities, hours, write_price, read_price, contests
    )
    plan = model.plan(demand)
    sections, inputs = _sections(plan), _inputs(demand)
    if output_format == "json":
        figures = {figure.name: figure.rounded() for section in sections.values() for figure in section}
        return print_json(demand._asdict() | figures | {"warnings": plan.warnings(), "inputs": inputs})
    say(f"A plan for {demand.votes:,} votes, at up to {demand.peak:,} a second. Never tried on AWS.")
    for title, section in sections.items():
        say("", title, *(f"  {row.title:38}{row.value:>14,.{row.decimals}f}" for row in section))
    for title, lines in (inputs | {"warning": plan.warnings()}).items():
        if lines:
            say("", title.capitalize(), *(f"  {line}" for line in lines))
    return None
