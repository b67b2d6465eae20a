"""Mistakes in an election file, and its limits."""

import pytest

from ballotbox.election.election_file import definition_from, read_definition
from tallyroom_kit.errors import TallyroomError
from tests.helpers import CANDIDATES, election

TWO = 'candidates = [{ id = "a", name = "Ana" }, { id = "b", name = "Bo" }]\n'
RANKED, MEASURE = TWO + 'method = "ranked"\n', 'method = "measure"\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "candidates"),
        (CANDIDATES, "name"),
        ('name = "x"', "candidates"),
        ('name = "x"\ncandidates = []', "1 to 100 candidates"),
        (f"name = x\n{CANDIDATES}", "line 1"),
        (f"name = \u201cx\u201d\n{CANDIDATES}", "curly quotes"),
        (f'name = "a\\u001b[2J"\n{CANDIDATES}', "control"),
        (election("closes_at = 2030-03-01T20:00:00"), "no UTC offset"),
        (election('closes_at = "2030-03-01T20:00:00"'), "no UTC offset"),
        (election("closes_at = 2030-03-01"), "closes_at"),
        (election("opens_at = 2030-03-02T00:00:00Z\ncloses_at = 2030-03-01T00:00:00Z"), "after opens_at"),
        (election('result = "live"'), "result"),
        (election('results = "soon"'), "soon"),
        (election(tables='results = "live"'), "results"),
        (election(tables='[[candidates]]\nid = "alice"\nname = "Other"'), "share the id or name 'alice'"),
        (election(tables='[[candidates]]\nid = "dan"\nname = "BOB"'), "share the id or name 'bob'"),
        (election(tables='[[candidates]]\nid = "Dan#1"\nname = "Dan"'), "Dan#1"),
        (election(tables="[electors]\nXX = 3"), "XX"),
        (election(tables="[electors]\nNY = 0"), "electors"),
        (election(tables='[electors]\nNY = 1\n"New York" = 2'), "twice"),
        (election(tables='[default_place]\nstate = "NY"\ncity = "Abroad"\nzip = "1"'), "zip"),
        (election("eligible = 0"), "eligible"),
        (election("votes_per_voter = 101"), "1 to 100"),
        (election('opens_at = "on command"'), "on_command"),
        (election("seats = 2"), "seats.*contests"),
        (election(tables='[[contests]]\nid = "x"'), "both"),
        (election(tables='[places]\nregion = "county"'), "list each county"),
        (election(tables='[places]\nlocality = "Voting Place"'), "one word"),
        (election(tables='[places]\nlocality = "candidate"'), "something else"),
        (election(tables='[places.regions]\nKEN = "Kent"'), "needs a name"),
        (election(tables='[places]\nregion = "x"\nregions = { A = "Kent", B = "KENT" }'), "share the code"),
        (election(tables='[places]\n[default_place]\nstate = "NY"'), "default_place"),
        (election("x = " + "[" * 5000), "nested"),
        (election("x = " + "1" * 5000), "digits"),
        (election("#" * (8 << 20)), "8 MiB"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_mistake_in_the_election_file_is_named(tmp_path, text, cause):
    (path := tmp_path / "election.toml").write_text(text, encoding="utf-8")
    with pytest.raises(TallyroomError, match=cause):
        read_definition(path)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("", "1 to 100 candidates, not 0"),
        (TWO + "seats = 0", "seats must be"),
        (TWO + "seats = 3", "more seats than candidates"),
        (TWO + 'seats = "two"', "seats"),
        (TWO + "seat = 2", "seat"),
        (TWO + 'method = "stv"', "plurality.*ranked.*measure"),
        (TWO + "ranks = 2", 'ranks does not go with method = "plurality"'),
        (TWO + 'passes_with = "2/3"', "passes_with does not go"),
        (TWO + "districts = []", "nobody could vote"),
        (TWO + 'districts = ["a;b"]', "';'"),
        (TWO + "seats = 2\nelectors = { NY = 1 }", "one seat"),
        (TWO + 'electors = { "XX-1" = 1 }', "XX"),
        (TWO.replace("Bo", "ana"), "share the id or name 'ana'"),
        (TWO.replace('"b"', '"write-in"') + "write_ins = true", "write-in"),
        (TWO + f'text = "{"x" * 9000}"', "text is longer"),
        (RANKED + "seats = 2", 'seats does not go with method = "ranked"'),
        (RANKED + "ranks = 0", "ranks must be"),
        (RANKED + 'overvote = "stop"', "skip.*exhaust"),
        (RANKED + "skipped_ranks_max = -1", "negative"),
        (MEASURE + "write_ins = true", "write_ins does not go"),
        (MEASURE + 'passes_with = "3/2"', "3/2"),
        (MEASURE + 'passes_with = "2/0"', "2/0"),
        (MEASURE + "passes_with = 0.6", '"55%"'),
        (MEASURE + 'candidates = [{ id = "a", name = "A" }]', "two candidates"),
        (
            MEASURE + 'candidates = [{ id = "no", name = "No" }, { id = "yes", name = "Yes" }]',
            "yes before no",
        ),
        (MEASURE + '[[contests]]\nid = "second"\nname = "Again"\n' + MEASURE, "same id"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_mistake_in_a_contest_gets_one_line_with_its_id_and_the_cause(tmp_path, settings, cause):
    first = f'name = "x"\n[[contests]]\nid = "first"\nname = "One"\n{TWO}'
    start = first + '[[contests]]\nid = "second"\nname = "Two"'
    (path := tmp_path / "election.toml").write_text(f"{start}\n{settings}")
    with pytest.raises(TallyroomError, match=rf"^\S+: contest second: .*{cause}.*\Z"):
        read_definition(path)


def sized(contests=1, candidates=1, districts=0, regions=1, more_candidates=0):
    def contest(number):
        people = [
            {"id": f"p{n}", "name": f"P {n}"} for n in range(candidates + more_candidates * (number == 0))
        ]
        own = {"districts": [f"d{number % districts}"]} if districts else {}
        return {"id": f"c{number}", "name": "C", "candidates": people, **own}

    places = {"region": "county", "regions": {f"R{n}": f"Region {n}" for n in range(regions)}}
    return {"name": "x", "places": places, "contests": list(map(contest, range(contests)))}


@pytest.mark.parametrize(
    ("largest", "grown", "cause"),
    [
        ({"contests": 1000, "districts": 50}, "contests", "at most 1,000 contests"),
        ({"contests": 100}, "contests", "ballot of every voter"),
        ({"contests": 200, "districts": 2}, "contests", "ballot of d0"),
        ({"candidates": 100}, "candidates", "contest c0: a contest has 1 to 100"),
        ({"contests": 100, "candidates": 50, "more_candidates": 0}, "more_candidates", "at most 5,000"),
        ({"regions": 500}, "regions", "at most 500"),
    ],
    ids=str,
)
def test_each_limit_is_reached_and_not_passed(largest, grown, cause):
    assert len(definition_from(sized(**largest)).layout.contests) == largest.get("contests", 1)
    with pytest.raises(TallyroomError, match=cause):
        definition_from(sized(**largest | {grown: largest[grown] + 1}))
