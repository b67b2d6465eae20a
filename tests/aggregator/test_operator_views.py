"""What the commands show of an election with several contests, in places of its own or in none."""

import asyncio
import json
from collections import Counter

import pytest

from loadtest.rig import Rig
from tests.helpers import board_with, call, cast, read_csv, refusal

PEOPLE = 'candidates = [{ id = "ana", name = "Ana" }, { id = "bo", name = "Bo" }, { id = "cy", name = "Cy" }]'
CONTESTS = f"""
[[contests]]
id = "council"
name = "Council"
seats = 2
write_ins = true
{PEOPLE}
[[contests]]
id = "mayor"
name = "Mayor"
method = "ranked"
{PEOPLE}
[[contests]]
id = "bylaw"
name = "Bylaw 4"
text = "Shall dues rise?"
method = "measure"
passes_with = "2/3"
districts = ["ward-1"]
"""
COUNTIES = '[places]\nregion = "county"\nlocality = "precinct"\nregions = { KEN = "Kent", SUS = "Sussex" }'


def ballot(number):
    """Ana leads for mayor with 12, and Bo and Cy tie with 9. Whoever of them stays in gets the other's."""
    written = ["write-in:Jo Specimen", "write-in:JO  SPECIMEN", "write-in:Jo Specimen", "write-in"]
    choices = {
        "council": ["ana", *written[number : number + 1], *["bo"] * (number in (4, 5))],
        "mayor": ["ana"] if number < 12 else ["bo", "cy"] if number < 21 else ["cy", "bo"],
    }
    place = {"county": "KEN" if number < 18 else "SUS", "precinct": "4"}
    if number < 20:
        place["districts"], choices["bylaw"] = ["ward-1"], "yes" if number < 13 else "no"
    return {"voter_id": f"v-{number}", **place, "choices": choices}


@pytest.fixture(scope="module")
def meeting(tmp_path_factory):
    rig = Rig.fresh(tmp_path_factory.mktemp("meeting"))
    rig.init(f'name = "Meeting"\neligible = 40\nresults = "live"\n{COUNTIES}\n{CONTESTS}')
    with rig.serve() as server:
        cast(server.url, rig.key("--regions", "Kent,SUS"), list(map(ballot, range(30))))
        yield rig, server.url


def test_a_tally_says_of_each_kind_what_decides_it(meeting):
    rig, _ = meeting
    table = rig.run("tally", "--by", "county")
    for sentence in [
        "Ballots: 30, 75.00% of 40 eligible voters",
        "1 of 2 seats.\nWrite-ins together could take a seat, so the last seat is not awarded.",
        ": Yes has 13 of 20 (65.00%), and needs at least 2/3 of the votes.",
    ]:
        assert sentence in table
    assert {("Undervotes", "24"), ("SUS", "No", "2", "100.00%")} <= {
        tuple(r.split()) for r in table.splitlines()
    }
    assert "Specimen" not in table
    part = rig.tally("--contest", "bylaw", "--region", "kent", "--locality", "4", "--by", "precinct")
    assert (part["scope"], part["candidates"]) == ({"county": "KEN", "precinct": "4"}, {"yes": 13, "no": 5})
    assert part["rows"][1] == {
        "county": "KEN",
        "precinct": "4",
        "contest": "bylaw",
        "candidate": "no",
        "votes": 5,
    }
    assert "passed" not in part["contests"]["bylaw"]


def test_names_and_choices_reach_the_operator(meeting):
    rig, _ = meeting
    written = json.loads(rig.run("write-ins", "council", "--format", "json"))
    assert (written["names"], written["unnamed"]) == ({"Jo Specimen": 3}, 1)
    listed = read_csv(rig.run("votes", "--contest", "bylaw", "--candidate", "No"))
    assert Counter((row["county"], row["precinct"]) for row in listed) == {("KEN", "4"): 5, ("SUS", "4"): 2}
    shown = json.loads(rig.run("voter", "v-0", "--reveal", "--format", "json"))
    assert (shown["county"], shown["districts"], shown["choices"]) == (
        "KEN",
        ["ward-1"],
        {"council": ["ana", "write-in:Jo Specimen"], "mayor": ["ana"], "bylaw": ["yes"]},
    )


def test_a_question_that_does_not_fit_the_election_is_told_what_would(meeting):
    for words, cause in [
        (["tally", "--by", "state"], "county or precinct"),
        (["tally", "--state", "KEN"], "--region for a county"),
        (["tally", "--locality", "4"], "KEN, SUS"),
        (["tally", "--contest", "sheriff"], "council, mayor, bylaw"),
        (["votes", "--candidate", "ana"], "--contest"),
        (["write-ins", "mayor"], "takes no write-ins"),
        (["lot", "council", "bo"], "not ranked"),
        (["open"], "on_command"),
    ]:
        assert cause in refusal(meeting[0], *words), words


def test_a_tie_stops_a_ranked_count_until_one_lot_is_drawn(meeting):
    rig, url = meeting
    assert "`tallyroom close` first" in refusal(rig, "lot", "mayor", "bo")
    rig.run("close")
    assert "tie between Bo and Cy for last place in round 1" in rig.run("tally", "--contest", "mayor")
    before = board_with(url, final=True)
    assert (before["contests"]["mayor"]["tied"], before["contests"]["mayor"]["winners"]) == (["bo", "cy"], [])
    assert "the tie is between bo and cy" in refusal(rig, "lot", "mayor", "ana")

    async def two_operators():
        draws = [asyncio.to_thread(rig.attempt, "lot", "mayor", loser) for loser in ("Bo", "cy")]
        return await asyncio.gather(*draws)

    [drawn] = [done.stdout for done in asyncio.run(two_operators()) if not done.returncode]
    winner = "Cy" if "bo lost" in drawn else "Bo"
    assert f"{winner} wins in round 2, with 18 of 30 continuing ballots (60.00%)." in drawn
    assert board_with(url, contests=rig.tally()["contests"])["contests"]["mayor"]["winners"] == [
        winner.lower()
    ]
    table = [row.split() for row in rig.run("tally", "--contest", "mayor").splitlines()]
    assert ["2", winner, "18", "60.00%", "9", "win"] in table
    [row] = call(url, "/v1/results/contests/bylaw").json["regions"]["rows"]
    assert row["places"] == ["KEN", "SUS"]  # Sussex has 12 ballots, but only 2 with this contest.


def test_without_places_nothing_speaks_of_states(embedded):
    (embedded.folder / "draft.toml").write_text(
        text := f'name = "Club"\nvotes_per_voter = 3\n[places]\n{CONTESTS}'
    )
    specimen = embedded.run("init", "draft.toml", "--dry-run")
    assert [path.name for path in embedded.folder.iterdir()] == ["draft.toml"]
    assert (
        "Only for voters in ward-1.\nShall dues rise?\nVote for one. To pass, Yes needs at least 2/3"
        in specimen
    )
    assert (specimen.count("Write-in"), specimen.count("Rank up to 3")) == (2, 1)
    embedded.init(text)
    sent = [{"voter_id": "v", "request_id": one, "choices": {"mayor": [one]}} for one in ("cy", "ana")]
    with embedded.serve() as server:
        cast(server.url, embedded.key(), sent)
    voter = json.loads(embedded.run("voter", "v", "--reveal", "--format", "json"))
    assert (voter["remaining"], [one["choices"]["mayor"] for one in voter["ballots"]]) == (
        1,
        [["cy"], ["ana"]],
    )
    commands = [
        "tally --format json",
        "status",
        "key list",
        "voter v",
        "votes --contest mayor --candidate cy",
        "export",
    ]
    printed = [
        specimen,
        refusal(embedded, "tally", "--by", "x"),
        *(embedded.run(*c.split()) for c in commands),
    ]
    assert not any(word in "".join(printed).lower() for word in ("state", "city", "zip"))
