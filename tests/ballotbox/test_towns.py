"""Several spellings of a town are one town wherever results are read."""

import pytest

from ballotbox.election.towns import town_key
from ballotbox.records.directory import Directory, Listing
from ballotbox.records.votes import Destination
from tests.helpers import LIVE, board_with, call, cast, read_csv, real_data, vote
from tests.spellings import TOWNS


def test_no_two_real_towns_of_a_state_are_merged():
    rows = read_csv(real_data("us-zips.csv").read_text(encoding="utf-8"))
    spelled = {(row["state"], row["city"].lower()) for row in rows}
    assert len({(state, town_key(city)) for state, city in spelled}) == len(spelled)


def test_spellings_are_one_town_on_every_surface_before_and_after_the_fold(embedded):
    embedded.init(LIVE)
    spellings = [spelling for town in TOWNS for spelling in town]
    ballots = [vote(f"{n}-{k}", "alice", "MO", city) for n, city in enumerate(spellings) for k in range(10)]
    expected = {town[0]: 10 * len(town) for town in TOWNS}

    def check_commands():
        assert {row["city"]: row["votes"] for row in embedded.tally("--by", "city")["rows"]} == expected
        one = embedded.tally("--city", "saint louis", "--zips", "10001")
        assert (one["total"], one["scope"]["city"]) == (40, "St. Louis")
        listed = read_csv(embedded.run("votes", "--candidate", "alice", "--city", "O\u2019fallon"))
        assert [row["city"] for row in listed] == ["O'Fallon"] * 40

    with embedded.serve("--no-fold") as server:
        cast(server.url, embedded.key(), ballots)
        check_commands()
        embedded.run("close")
        check_commands()
        board_with(server.url, final=True)
        cities = call(server.url, "/v1/results/MO").json["cities"]
    assert {row["places"][0]: row["standing"]["total"] for row in cities} == expected
    assert len({row["city"] for row in read_csv(embedded.run("export"))}) == len(TOWNS)


@pytest.mark.parametrize(
    "filler", ["#" * 124, '"' * 124, "#" * 47 + '"' * 20 + "x" * 57], ids=["hashes", "quotes", "mixed"]
)
def test_directory_pages_fit_an_item_whatever_the_names(filler):
    news = Listing().additions(Destination("c" * 32, "NY", f"{n:04}{filler}") for n in range(700))
    assert max(len(page.encode()) for page in Directory("NY").pages(news, 1).values()) < 399_000
