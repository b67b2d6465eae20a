"""Whole ballots and several ballots a voter, over HTTP."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from loadtest.rig import Rig
from tests.helpers import call, election, read_csv, vote


def _candidates(*names):
    return "candidates = [" + ", ".join(f'{{id = "{n[:3].lower()}", name = "{n}"}}' for n in names) + "]"


MEETING = f"""
name = "Annual meeting"
[places]
region = "county"
locality = "precinct"
regions = {{KEN = "Kent", SUS = "Sussex"}}
[[contests]]
id = "council"
name = "Council"
seats = 2
write_ins = true
{_candidates("Ana Example", "Ben Sample", "Cyd Specimen")}
[[contests]]
id = "mayor"
name = "Mayor"
method = "ranked"
ranks = 2
{_candidates("Dee Example", "Eli Sample", "Fay Specimen")}
[[contests]]
id = "bylaw"
name = "Bylaw 4"
method = "measure"
districts = ["ward-1", "SUS"]
[[contests]]
id = "chair"
name = "Chair"
electors = {{KEN = 2, SUS = 1, KEN-1 = 1, SUS-1 = 1}}
{_candidates("Gus Example", "Undervote")}
"""


def ballot(voter_id, choices, **more):
    return {"voter_id": voter_id, "county": "KEN", "precinct": "4", "choices": choices, **more}


@pytest.fixture(scope="module")
def meeting(tmp_path_factory):
    rig = Rig.fresh(tmp_path_factory.mktemp("meeting"))
    rig.init(MEETING)
    roll = "voter_id,county,precinct,districts\n" + "".join(f"t{n},KEN,4,ward-1;KEN-1\n" for n in range(2))
    tokens = [row["token"] for row in read_csv(rig.run("tokens", "-", input=roll))]
    key, reader = rig.key(), rig.key("--reader")
    with rig.serve() as server:

        def post(body, credential=key, path="/v1/votes"):
            return call(server.url, path, body, credential)

        def figures():
            tally = call(server.url, "/v1/tally", key=reader).json
            found = Counter(total=tally["total"])
            for name, contest in tally["contests"].items():
                others = {field: contest[field] for field in ("write_ins", "undervotes", "overvotes")}
                marks = contest["candidates"] | others
                assert sum(marks.values()) == contest["ballots"] * contest["seats"]
                found.update({f"{name} {mark}": count for mark, count in marks.items()})
            return found

        yield post, figures, tokens


BLANK = {"council undervotes": 2, "mayor undervotes": 1, "chair undervotes": 1}
COUNTED = [
    ({}, {}, {}),
    ({"council": [], "mayor": []}, {}, {}),
    ({"council": "Ana  EXAMPLE"}, {"county": "kent"}, {"council ana": 1, "council undervotes": 1}),
    (
        {"council": ["ben", "write-in:Jo #1"], "mayor": ["fay", "dee"]},
        {},
        {
            "council ben": 1,
            "council write_ins": 1,
            "council undervotes": 0,
            "mayor fay": 1,
            "mayor undervotes": 0,
        },
    ),
    ({"council": ["write-in", "write-in"]}, {}, {"council write_ins": 2, "council undervotes": 0}),
    ({"bylaw": "yes"}, {"districts": ["Ward-1", "uncontested"]}, {"bylaw yes": 1}),
    ({}, {"county": "SUS"}, {"bylaw undervotes": 1}),
    # Only paper has these.
    ({"council": ["ana", "ana"]}, {}, {"council ana": 1, "council undervotes": 1}),
    ({"council": ["ana", "undervote"]}, {}, {"council ana": 1, "council undervotes": 1}),
    ({"chair": "overvote"}, {}, {"chair overvotes": 1, "chair undervotes": 0}),
    ({"chair": "undervote"}, {}, {"chair und": 1, "chair undervotes": 0}),
]


@pytest.mark.parametrize("path", ["/v1/votes", "/v1/votes/batch"])
def test_each_way_to_mark_a_ballot_counts_as_it_should(meeting, path):
    post, figures, _ = meeting
    before = figures()
    for number, (choices, more, marks) in enumerate(COUNTED):
        body = ballot(f"{path}-{number}", choices, **more)
        answer = post({"votes": [body]} if "batch" in path else body, path=path)
        assert answer.json.get("results", [answer.json])[0]["status"] == "accepted", answer.body
        after = figures()
        assert after - before == +Counter(BLANK | marks | {"total": 1}), choices
        before = after


REFUSED = [
    ({"choices": None}, "needs choices"),
    ({"choices": None, "candidate": "ana"}, "needs choices"),
    ({"candidate": "ana"}, "not both"),
    ({"choices": []}, "choices"),
    ({"choices": {"council": None}}, "choices"),
    ({"choices": {"council": [["ana"]]}}, "choices"),
    ({"choices": {"council": ""}}, "empty"),
    ({"choices": {"council": "dee"}}, "not in contest council"),
    ({"choices": {"senate": "ana"}}, "senate"),
    ({"choices": {"council": "ana", "bylaw": "yes"}}, "not on this voter's ballot"),
    ({"choices": {"council": ["ana", "ben", "cyd"]}}, "at most 2"),
    ({"choices": {"mayor": ["dee", "eli", "fay"]}}, "at most 2"),
    ({"choices": {"bylaw": ["yes", "no"]}, "county": "SUS"}, "at most 1"),
    ({"choices": {"mayor": "write-in:Jo"}}, "no write-ins"),
    ({"choices": {"council": "write-in:a\tb"}}, "control"),
    ({"choices": {"council": "write-in:" + "x" * 129}}, "longer"),
    ({"county": "NY"}, "county"),
    ({"precinct": ""}, "precinct"),
    ({"state": "NY"}, "state"),
    ({"zip": "10001"}, "zip"),
    ({"districts": "ward-1"}, "districts"),
    ({"districts": ["SUS"]}, "only one county"),
    ({"districts": ["SUS-1"]}, "SUS-1"),
    ({"districts": list(map(str, range(101)))}, "at most 100"),
]


def test_a_bad_ballot_gets_422_with_its_cause_and_none_of_it_is_stored(meeting):
    post, figures, _ = meeting
    before = figures()
    bodies = [ballot("bad", {"council": "ana"}) | change for change, _ in REFUSED]
    in_batch = post({"votes": bodies}, path="/v1/votes/batch").json["results"]
    for body, result, (_, cause) in zip(bodies, in_batch, REFUSED, strict=True):
        answer = post(body)
        assert (answer.status, answer.json["status"]) == (422, result["error"]), body
        assert cause in answer.json["detail"], body
    assert figures() == before
    assert post(ballot("bad", {})).status == 201


def test_a_token_fixes_place_and_districts_and_takes_no_marks_of_paper(meeting):
    post, figures, tokens = meeting
    before = figures()
    assert post(None, tokens[0], "/v1/token").json["contests"] == ["council", "mayor", "bylaw", "chair"]
    for body in (
        {},
        {"choices": {}, "county": "SUS"},
        {"choices": {}, "precinct": "5"},
        {"choices": {}, "districts": ["ward-1"]},
        {"choices": {"council": ["ana", "Ana Example"]}},
        {"choices": {"council": ["write-in:Jo", "write-in:JO"]}},
        {"choices": {"mayor": ["dee", "dee"]}},
        {"choices": {"council": "undervote"}},
        {"choices": {"mayor": "overvote"}},
    ):
        assert post(body, tokens[0]).status == 422, body
    assert figures() == before
    assert post({"choices": {"bylaw": "no"}}, tokens[0]).status == 201
    assert figures() - before == BLANK | {"bylaw no": 1, "total": 1}


def test_a_resend_is_known_by_the_whole_ballot(meeting):
    post, _, _ = meeting
    sent = ballot("again", {"council": ["ana", "write-in:Jo"], "mayor": ["dee", "eli"]}, request_id="r")
    assert post(sent).status == 201
    for change, status in [
        ({"council": ["write-in:Jo", "Ana Example"]}, 200),
        ({"council": ["ana", "write-in:Al"]}, 409),
        ({"mayor": ["dee", "fay"]}, 409),
    ]:
        assert post(sent | {"choices": sent["choices"] | change}).status == status


def test_a_voter_has_several_ballots_and_no_more_through_two_gateways(rig):
    rig.init(election("votes_per_voter = 3"))
    key, other_key = rig.key(), rig.key()
    with rig.serve() as first, rig.serve() as second, ThreadPoolExecutor(20) as pool:

        def post(request_id, candidate="alice", voter="v", url=first.url, key=key):
            answer = call(url, "/v1/votes", vote(voter, candidate, request_id=request_id), key)
            return answer.status, answer.json["status"], answer.json.get("remaining")

        assert post(None) == (422, "invalid_field", None)
        assert post("a") == (201, "accepted", 2)
        assert post("a", url=second.url, key=other_key) == (200, "accepted", 2)
        assert post("a", "bob") == (409, "already_voted", None)
        assert post("b", "bob", url=second.url) == (201, "accepted", 1)
        assert post("c") == (201, "accepted", 0)
        assert post("d", url=second.url) == (409, "already_voted", 0)
        assert post("b", "bob") == (200, "accepted", 1)

        batch = {"votes": [vote("w", "bob", request_id=request) for request in "aabcd"]}
        results = call(first.url, "/v1/votes/batch", batch, key).json["results"]
        assert [result["remaining"] for result in results] == [2, 2, 1, 0, 0]
        assert [result["status"] for result in results] == ["accepted"] * 4 + ["already_voted"]

        def race(n):
            while (answer := post(str(n // 2), "carol", "racer", (first, second)[n % 2].url))[0] == 503:
                pass
            return answer[1], answer[2]

        answers = list(pool.map(race, range(20)))
    assert answers[::2] == answers[1::2]
    assert sorted(left for status, left in answers[::2] if status == "accepted") == [0, 1, 2]
    assert rig.tally()["candidates"] == {"alice": 2, "bob": 4, "carol": 3}
