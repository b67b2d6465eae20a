"""`audit --roll`."""

from tests.aggregator.tampering import LONG, long_ballot
from tests.helpers import LIVE, cast, import_votes, refusal, vote, write_csv


def test_strangers_and_other_places_are_counted_and_anonymous_ballots_are_apart(embedded):
    embedded.init(LIVE)
    import_votes(
        embedded,
        [
            vote("É-1", city="Saint Paul"),
            vote("b", state="MA", city="Boston", zip="02108"),
            vote("c"),
            vote("d"),
        ],
    )
    paper = write_csv(
        embedded.folder / "paper.csv",
        [{"candidate": "bob", "state": "NY", "city": "Troy", "zip": "12180"}] * 2,
    )
    embedded.run("import", paper, "--anonymous", "box-1")
    roll = embedded.folder / "roll.csv"
    head = "Member;state;city;zip\né-1;New York;ST. PAUL;10001-1234\nb;MA;Boston;2108\nabsent;NY;Troy;12180\n"

    def audit(rows):
        roll.write_text(head + rows, encoding="cp1252")
        return embedded.attempt(
            "audit", "--roll", roll, "--column", "voter_id=Member", "--encoding", "cp1252"
        )

    done = audit("c;NY;New York;10001\nd;NY;;\n")
    assert done.returncode == 0, done.stdout + done.stderr
    assert (
        "roll: 5, of whom 4 voted.\n  Ballots that match it: 4\n  Anonymous ballots, which it cannot check: 2"
        in done.stdout
    )
    done = audit("c;NY;New York;10002\n")
    assert done.returncode == 1
    assert "not on the roll: 1 ballot (" in done.stdout
    assert "in another place than on the roll: 1 ballot (lines: 5)" in done.stdout
    assert "line 5: state" in audit("c;Narnia;New York;10002\n").stderr
    roll.write_text("voter_id,home_state\nb,TX\n")
    assert "--column state=HEADER" in refusal(embedded, "audit", "--roll", roll)


def test_districts_and_several_ballots_a_voter(embedded):
    embedded.init(LONG)
    with embedded.serve() as server:
        cast(server.url, key := embedded.key(), [long_ballot(voter) for voter in "abcd"])
        cast(server.url, key, [long_ballot("a", "second"), long_ballot("b", "second", ward="ward-2")])
    roll = "voter_id,county,precinct,districts\na,Kent,4,ward-1;school-9\n"
    roll += "b,KEN,4,Ward-1\nc,ESS,4,ward-1\nd,KEN,5,ward-1\n"
    done = embedded.attempt("audit", "--roll", "-", input=roll)
    assert done.returncode == 1
    assert "in another place than on the roll: 2 ballots" in done.stdout
    assert "in other districts than on the roll: 1 ballot (lines: 3)" in done.stdout
    assert "4, of whom 4 voted.\n  Ballots that match it: 3\n" in done.stdout
    printed = embedded.run("audit", "--roll", "-", input="voter_id,name\na,A\nb,B\nc,C\nd,D\n")
    assert "no such column: county, precinct, districts" in printed
