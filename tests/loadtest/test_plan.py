import json

import pytest

from ballotbox.engines.dynamodb import provision
from loadtest import plan
from loadtest.plan import Cities, Demand, units_per_vote
from tests.helpers import real_data
from tests.scaling.fleet import read_populations

NATIONAL = Demand(peak=200_000, votes=155_000_000)
COMMAND = ("plan", "--peak", "200000", "--votes", "155000000")


def test_the_command_needs_no_store_and_prints_the_same_figures_either_way(embedded):
    text, figures = embedded.run(*COMMAND), json.loads(embedded.run(*COMMAND, "--format", "json"))
    assert list(embedded.folder.iterdir()) == []
    for name in (
        "write_units_per_s",
        "read_units_per_s",
        "warm_write_units",
        "gateways",
        "lanes",
        "total_dollars",
    ):
        assert f" {figures[name]:,}" in text
    assert all(f"\n{heading}\n" in text for heading in ("Measured", "Published", "Assumed"))
    assert (
        figures["quota_write_units"] >= figures["warm_write_units"] > figures["write_units_per_s"] > 800_000
    )
    assert figures["warnings"] == []


def test_the_command_passes_on_every_option(embedded):
    demand = Demand(5000, 10**6, 0.05, 0.5, 3, 400, 2, 1.5, 0.25, 7)
    options = [f"--{name.replace('_', '-')}={value}" for name, value in demand._asdict().items()]
    figures = json.loads(embedded.run("plan", *options, "--format", "json"))
    assert figures["total_dollars"] == round(sum(plan.plan(demand).bill), 2)
    assert {name: figures[name] for name in Demand._fields} == demand._asdict()


@pytest.mark.parametrize("option", ["--repeats=5", "--peak=0", "--hours=nan"])
def test_nonsense_is_refused(embedded, option):
    done = embedded.attempt(*COMMAND, option)
    assert done.returncode == 2
    assert option.partition("=")[0] in done.stderr


def test_init_reckons_with_the_plans_units_at_the_peak():
    assert plan.plan(NATIONAL).peak.units.write == pytest.approx(provision._WRITE_UNITS_PER_VOTE, abs=0.1)


def test_the_rule_for_city_sizes_fits_the_real_populations():
    populations = read_populations(real_data("us-zips.csv"))
    everyone = populations.total()
    shares = [people / everyone for people in populations.values()]
    cities = Cities(NATIONAL.cities)
    assert cities.largest_share == pytest.approx(max(shares), rel=0.1)
    for share in (5e-3, 1e-3, 1e-4, 1e-5):
        assert cities.larger_than(share) == pytest.approx(sum(own > share for own in shares), rel=0.2)
    for votes in (1000, 10_000, 500_000):
        assert cities.reached_by(votes) == pytest.approx(
            sum(1 - (1 - own) ** votes for own in shares), rel=0.05
        )


def test_repeats_cost_reads_and_gateways_but_few_writes():
    none, some = (plan.plan(NATIONAL._replace(repeats=share)) for share in (0, 0.2))
    assert some.peak.units.read == pytest.approx(1.25 + 2 * 0.25 + plan.LINE_BYTES / 4096, abs=0.01)
    assert some.gateways > none.gateways
    assert some.peak.units.write < 4.4
    # Rare repeats are the dear ones: each finds the gateway not reading first.
    assert 0.05 > units_per_vote(49, 0.0005, 0).cancelled > 0.03 > units_per_vote(49, 0.05, 0).cancelled


def test_a_lone_vote_pays_for_a_whole_journal_entry_and_counter_write():
    assert units_per_vote(1, 0, 1).write == 8
    quiet = plan.plan(Demand(peak=1, votes=1000))
    assert quiet.average.units.write == pytest.approx(8, abs=0.05)
    assert (quiet.hot_cities, quiet.bill.warming, quiet.quota_write_units) == (0, 0, 40_000)


def test_a_long_ballot_costs_little_more_than_one_contest_at_the_peak_and_a_counter_more_alone():
    one, twenty = (plan.plan(NATIONAL._replace(contests=count)).peak.units.write for count in (1, 20))
    assert one < twenty < one + 0.2
    assert plan.plan(Demand(peak=1, votes=1000, contests=20)).average.units.write == pytest.approx(
        10, abs=0.05
    )


def test_one_city_is_hot_just_over_a_partitions_limit():
    town = Demand(peak=1000, votes=10**6, cities=1)
    assert [plan.plan(town._replace(peak=peak)).hot_cities for peak in (1000, 1001)] == [0, 1]


def test_it_warns_of_what_cannot_work():
    assert len(plan.plan(Demand(peak=10**7, votes=10**10, candidates=1000, cities=10**6)).warnings()) == 2
    assert "do not fit" in plan.plan(Demand(peak=10, votes=10**6)).warnings()[0]
