"""Results fit to announce, and files fit to publish."""

import json
import random
from collections import Counter

import jsonschema
import pytest

from aggregator.results.figures import percent
from aggregator.results.privacy import PLACE_BALLOTS_MIN, merged
from ballotbox.election.contests.contest import Figures
from tests.helpers import CANDIDATES, LIVE, election, import_votes, read_csv, real_data, refusal, vote, votes

REPORT = '[report]\nissuer = "Example Board"\nissuer_abbreviation = "EB"\ndate = 2028-11-07\ntype = "general"'
REVERSED = "".join(f"[[candidates]]{part}" for part in reversed(CANDIDATES.split("[[candidates]]")[1:]))


@pytest.mark.parametrize(
    ("part", "whole", "text"),
    [
        (9_999, 10_000, "99.99%"),
        (1, 10_000, "0.01%"),
        (999_999, 10**6, ">99.99%"),
        (1, 10**6, "<0.01%"),
        (10**6 + 1, 10**6, ">100.00%"),
        (5, 5, "100.00%"),
        (0, 5, "0.00%"),
        (0, 0, None),
    ],
)
def test_a_share_is_never_rounded_to_all_or_nothing(part, whole, text):
    """TheLens/elections#233: rounding."""
    assert percent(part, whole) == text


@pytest.mark.parametrize("candidates", [CANDIDATES, REVERSED], ids=["listed", "reversed"])
def test_a_tie_is_a_tie_everywhere_and_its_state_is_unawarded(embedded, candidates):
    """helios-server#491: ties settled by list order."""
    embedded.init(f'name = "Tie"\n{candidates}\n[electors]\nNY = 28\nNJ = 14\nPA = 19\n{REPORT}')
    import_votes(embedded, votes(4) + votes(4, "bob") + votes(1, "carol", "NJ"))
    result = embedded.tally()
    assert (result["tie"], result["leaders"], result["margin"]) == (True, ["alice", "bob"], 0)
    assert (result["electors"]["won"], result["electors"]["unawarded"]) == (
        {"alice": 0, "bob": 0, "carol": 14},
        47,
    )
    assert "Tie between Alice Example and Bob Sample" in embedded.run("tally")
    rows = read_csv(embedded.run("tally", "--format", "csv"))
    assert [(row["candidate"], row["result"]) for row in rows] == [
        ("alice", "tie"),
        ("bob", "tie"),
        ("carol", ""),
    ]
    assert "tie between alice and bob" in json.loads(embedded.run("tally", "--format", "nist"))["Notes"]


def test_no_votes_gives_every_candidate_and_no_nan(embedded):
    embedded.init(election(tables=f"[electors]\nNY = 28\n{REPORT}"))
    assert embedded.tally()["candidates"] == {"alice": 0, "bob": 0, "carol": 0}
    for form in ("table", "json", "csv", "nist"):
        text = embedded.run("tally", "--format", form)
        assert "carol" in text.lower()
        assert "nan" not in text.lower()
        assert "provisional" in text.lower()
    assert read_csv(embedded.run("export")) == []


def test_merging_leaves_no_small_figure_and_loses_no_vote():
    chance = random.Random(7)
    for _ in range(2000):
        places = {
            str(n): [chance.choice([1, 2, 4, 9, 30]), chance.randrange(3)] for n in range(chance.randrange(6))
        }
        groups, total = (
            merged({name: Figures(v, 0, 0, 0, sum(v)) for name, v in places.items()}),
            sum(map(sum, places.values())),
        )
        assert sorted(name for group in groups for name in group.places) == sorted(places)
        assert all(
            group.figures.candidates == [sum(places[n][i] for n in group.places) for i in (0, 1)]
            for group in groups
        )
        assert all(sum(group.figures.candidates) >= min(PLACE_BALLOTS_MIN, total) for group in groups)


SPREAD = [
    *votes(30, city="=1+1"),
    *votes(12, "bob", city='Lee, "West"'),
    *votes(11, city="Smallest"),
    *votes(2, "carol", city="Hamlet"),
    *votes(15, "bob", "WY", "Casper"),
    *votes(16, "alice", "WY", "Cheyenne"),
    *votes(1, "carol", "GU", "Yona"),
]


def test_export_is_one_anonymous_row_a_vote_with_small_places_merged(rig):
    rig.init(LIVE)
    import_votes(rig, SPREAD)
    rig.run("close")
    rig.run("export", "--out", "export.csv")
    assert Counter(tuple(row.values()) for row in read_csv((rig.folder / "export.csv").read_text())) == {
        ("NY", "'=1+1", "alice", "final rehearsal"): 30,
        ("NY", 'Lee, "West"', "bob", "final rehearsal"): 12,
        ("NY", "(other places)", "alice", "final rehearsal"): 11,
        ("NY", "(other places)", "carol", "final rehearsal"): 2,
        ("WY", "Cheyenne", "alice", "final rehearsal"): 16,
        ("GU WY", "(other places)", "bob", "final rehearsal"): 15,
        ("GU WY", "(other places)", "carol", "final rehearsal"): 1,
    }
    assert "'=1+1" in {row["city"] for row in read_csv(rig.run("tally", "--by", "city", "--format", "csv"))}


def test_the_order_of_an_export_follows_neither_casting_nor_ids(embedded):
    """bettervoting#1099: ballots listed in cast order."""
    exports = set()
    for seed in (1, 2):
        embedded.env["TALLYROOM_STORE"] = f"store-{seed}"
        embedded.init(LIVE)
        choices = random.Random(seed).sample(["alice", "bob"] * 10, 20)
        import_votes(embedded, [vote(f"v-{n:02}", choice) for n, choice in enumerate(choices, 1)])
        exports.add(embedded.run("export"))
    assert len(exports) == 1


def test_the_nist_report_is_valid_merged_and_invents_nothing(embedded):
    schema = json.loads(real_data("NIST_V2_election_results_reporting.json").read_text(encoding="utf-8"))
    embedded.init(LIVE)
    assert "issuer" in refusal(embedded, "tally", "--format", "nist")
    (embedded.folder / "later.toml").write_text(election(tables=REPORT))

    def report(*options):
        found = json.loads(embedded.run("tally", "--format", "nist", "--election", "later.toml", *options))
        jsonschema.Draft4Validator(schema).validate(found)
        return found

    assert report()["Status"] == "unofficial-partial"
    import_votes(embedded, SPREAD)
    embedded.run("close")
    found = report("--by", "city")
    assert (found["Issuer"], found["Status"], found["IsTest"]) == (
        "Example Board",
        "unofficial-complete",
        True,
    )
    names = {unit["@id"]: unit["Name"]["Text"][0]["Content"] for unit in found["GpUnit"]}
    selections = found["Election"][0]["Contest"][0]["ContestSelection"]
    carol = [
        (names[count["GpUnitId"]], count["Count"]) for count in selections[2]["VoteCounts"] if count["Count"]
    ]
    assert carol == [
        ("Test election", 3),
        ("(other places)", 2),
        ("New York", 2),
        ("(other places)", 1),
        ("Guam, Wyoming", 1),
    ]
    assert "Cheyenne" in names.values()
    assert [one.get("PostElectionStatus") for one in found["Election"][0]["Candidate"]] == [
        "winner",
        None,
        None,
    ]
