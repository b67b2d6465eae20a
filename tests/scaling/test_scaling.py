"""Short runs of the simulation in docs/scaling.md. All times in it are simulated."""

import pytest

from loadtest import plan
from tests.helpers import real_data
from tests.scaling.fleet import Scenario, read_populations, simulate

NATIONAL = Scenario.as_planned(200_000, ramp_s=6, seconds=6)


@pytest.fixture(scope="module")
def populations():
    return read_populations(real_data("us-zips.csv"))


def test_the_planned_fleet_and_table_hold_200000_votes_a_second(populations):
    outcome = simulate(NATIONAL, populations)
    assert outcome.failures() == []
    assert outcome.counted == pytest.approx(200_000 * (NATIONAL.ramp_s / 2 + NATIONAL.seconds), rel=0.001)
    planned = plan.plan(plan.Demand(peak=200_000, votes=155_000_000)).peak
    # The plan is for the peak. On the way up, commits are not full and cost more for each vote.
    at_peak = sum(sum(outcome.writes[second]) for second in range(NATIONAL.ramp_s, outcome.end_s))
    assert at_peak / (200_000 * NATIONAL.seconds) == pytest.approx(planned.units.write, abs=0.1)
    assert planned.lanes <= outcome.lanes < 2 * planned.lanes  # Some are spare, and some were given up.
    assert outcome.board_lag_s == pytest.approx(planned.fold.lag_s, rel=0.5)
    # By seed, a climb this steep spreads 0.9% to 1.3% of the keys, and the busiest over 15 to 21 shards.
    assert 0 < len(outcome.shards) < 0.015 * 2 * len(populations)
    assert max(got for got, _ in outcome.shards.values()) <= 25


def test_without_sharding_the_table_does_not_hold(populations):
    outcome = simulate(NATIONAL._replace(sharding=False, seconds=4), populations)
    assert "votes pile up" in outcome.failures()
    assert outcome.throttled_share(range(outcome.end_s)) > 0.05


def test_a_slow_fold_is_noticed(monkeypatch):
    scenario, town = Scenario.as_planned(200, seconds=40), {("VT", "Stowe"): 1}
    assert simulate(scenario, town).failures() == []
    monkeypatch.setattr(plan, "FOLD_US_PER_VOTE", 1e6 / scenario.rate * 1.5)
    assert "the board falls behind" in simulate(scenario, town).failures()
