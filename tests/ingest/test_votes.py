"""The vote routes, against a real gateway on each engine."""

import json
import socket
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from tests.helpers import LIVE, call, cast, eventually, vote, votes


@pytest.fixture(scope="module")
def gateway(shared_rig):
    shared_rig.init(LIVE)
    with shared_rig.serve() as server:
        yield server.url, shared_rig.key()


@pytest.fixture
def post(gateway):
    url, key = gateway
    return lambda body, path="/v1/votes", **options: call(url, path, body, **{"key": key, **options})


def counted(rig, city):
    return {name: count for name, count in rig.tally("--city", city)["candidates"].items() if count}


def test_a_vote_gets_a_receipt_and_the_first_one_stands(shared_rig, post):
    first = post(vote("first", city="Firstville"))
    assert (first.status, set(first.json)) == (201, {"status", "receipt"})
    assert first.json["status"] == "accepted"
    again = [
        post(vote("first", name, city=city)) for name, city in [("alice", "Firstville"), ("bob", "Elsewhere")]
    ]
    assert [answer.status for answer in again] == [409, 409]
    assert again[0].body == again[1].body
    assert again[0].json["status"] == "already_voted"
    assert counted(shared_rig, "Firstville") == {"alice": 1}
    checked = post(None, f"/v1/receipts/{first.json['receipt']}", key=None)
    assert checked.status == 200
    assert b"alice" not in checked.body
    assert post(None, f"/v1/receipts/{'0' * 32}").status == post(None, "/v1/receipts/nonsense").status == 404


def test_only_the_same_vote_with_the_same_credential_and_request_id_is_a_resend(shared_rig, post):
    sent = vote("resender", city="Resend", request_id="r-1")
    first, resend = post(sent), post(sent | {"candidate": "Alice Example", "city": "RESEND"})
    assert (first.status, resend.status, resend.body) == (201, 200, first.body)
    for change in ({"request_id": "r-2"}, {"request_id": None}, {"candidate": "bob"}, {"zip": "10002"}):
        assert post(sent | change).status == 409
    assert post(sent, key=shared_rig.key()).status == 409


def test_spellings_make_no_second_voter_candidate_or_city(shared_rig, post):
    decomposed = unicodedata.normalize("NFD", "JOSÉ-1")
    assert post(vote("josé-1", "Alice Example", "Colorado", "Cañon City", "81212-1234")).status == 201
    assert post(vote(f"\u00a0{decomposed} ", "bob")).status == 409
    city = unicodedata.normalize("NFD", " CAÑON  CITY ")
    assert post(vote("007", " ALICE ", "co", city, " 81212 ")).status == 201
    assert post(vote("7", "alice  example", " CO", "cañon city", "812121234")).status == 201
    rows = shared_rig.tally("--state", "CO", "--by", "city")["rows"]
    assert rows == [{"state": "CO", "city": "Cañon City", "candidate": "alice", "votes": 3}]


@pytest.mark.parametrize(
    "state", ["DC", "Washington, D.C.", "puerto rico", "GU", "AE", "U.S. Virgin Islands"]
)
def test_districts_territories_and_military_codes_are_states(post, state):
    assert post(vote(f"from {state}", state=state)).status == 201


def test_a_batch_answers_each_vote_in_order(shared_rig, post):
    ballots = [
        vote("b-1", city="Batch", request_id="r"),
        vote("b-2", "nobody", city="Batch"),
        vote("B-1", "bob", city="Batch"),
        vote("b-3", city="Batch", zip=10001),
        "not a vote",
        vote("b-1", city="Batch", request_id="r"),
        vote("b-2", "bob", city="Batch"),
    ]
    answer = post({"votes": ballots}, "/v1/votes/batch")
    assert answer.status == 200
    statuses = "accepted rejected already_voted rejected rejected accepted accepted"
    assert [result["status"] for result in answer.json["results"]] == statuses.split()
    assert [answer.json[word] for word in ("accepted", "already_voted", "rejected")] == [3, 1, 3]
    assert answer.json["results"][1]["error"] == "unknown_candidate"
    assert "zip" in answer.json["results"][3]["detail"]
    again = post({"votes": ballots}, "/v1/votes/batch").json
    assert [again[word] for word in ("accepted", "already_voted", "rejected")] == [2, 2, 3]
    assert counted(shared_rig, "Batch") == {"alice": 1, "bob": 1}
    assert post({"votes": []}, "/v1/votes/batch").json["results"] == []


def test_half_an_emoji_rejects_only_its_own_vote(post):
    ballots = [vote("whole \U0001f600"), vote("half \ud83d"), vote("\ude00"), vote("\\ud83d as text")]
    results = post({"votes": ballots}, "/v1/votes/batch").json["results"]
    assert [result["status"] for result in results] == ["accepted", "rejected", "rejected", "accepted"]


def test_a_slow_body_does_not_carry_a_key_past_its_revocation(shared_rig, gateway, post):
    key, body = shared_rig.run("key", "create", "slow").strip(), json.dumps(vote("slow")).encode()
    head = f"POST /v1/votes HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\nContent-Length: {len(body)}"
    with socket.create_connection(("127.0.0.1", urlsplit(gateway[0]).port), 30) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode())
        shared_rig.run("key", "revoke", "slow")
        eventually(lambda: post({}, key=key).status == 401)
        connection.sendall(body)
        assert connection.recv(100).startswith(b"HTTP/1.1 401")


def test_the_largest_batch_counts_and_one_more_is_refused(shared_rig, gateway, post):
    ballots = votes(10_001, city="Largest")
    assert post({"votes": ballots}, "/v1/votes/batch").status == 413
    assert counted(shared_rig, "Largest") == {}
    cast(*gateway, ballots[1:])
    one_voter = post({"votes": ballots[:1] * 10_000}, "/v1/votes/batch").json
    assert (one_voter["accepted"], one_voter["already_voted"]) == (1, 9_999)
    assert counted(shared_rig, "Largest") == {"alice": 10_001}


def test_fifty_racing_requests_to_two_gateways_count_once(shared_rig, gateway):
    """consuldemocracy#2415: check, then insert."""
    url, key = gateway
    with shared_rig.serve() as second, ThreadPoolExecutor(50) as pool:
        choices = ["alice", "bob"] * 25

        def send(n):
            return call(
                [url, second.url][n // 2 % 2], "/v1/votes", vote("v-001", choices[n], city="Race"), key
            )

        statuses = [answer.status for answer in pool.map(send, range(50))]
    assert sorted(statuses) == [201] + [409] * 49
    assert counted(shared_rig, "Race") == {choices[statuses.index(201)]: 1}


BAD = {"voter_id": "bad", "candidate": "alice", "state": "NY", "city": "Badtown", "zip": "10001"}
BAD_BODIES = [
    (b"", 400, "JSON"),
    (b'{"voter_id": ', 400, "JSON"),
    (b"voter_id=bad", 400, "JSON"),
    (json.dumps(BAD).encode().replace(b"Badtown", b"Bad\xfftown"), 400, "UTF-8"),
    (json.dumps(BAD | {"city": "\ud800"}).encode(), 400, "JSON"),
    (b"[" * 8000, 422, "object"),
    (b'{"city":' + b"[" * 8000, 422, "city"),
    (b" " * 20_000, 413, "larger"),
    ([BAD], 422, "object"),
    ({}, 422, "voter_id"),
    (BAD | {"zip": 10001}, 422, "zip"),
    (BAD | {"voter_id": None}, 422, "voter_id"),
    (BAD | {"voter_id": "  "}, 422, "voter_id"),
    (BAD | {"requestId": "r"}, 422, "requestId"),
    (BAD | {"request_id": ""}, 422, "request_id"),
    (BAD | {"candidate": "zed"}, 422, "candidate"),
    (BAD | {"state": "Ontario"}, 422, "state"),
    *((BAD | {field: "a#b"}, 422, field) for field in ("candidate", "state", "zip")),
    *((BAD | {"voter_id": text}, 422, "look like another id") for text in ("A\u201377", "1001\ufe0f")),
    *(
        (BAD | {"zip": text}, 422, "zip")
        for text in ("1001", "100011", "1000a", "\uff11\uff10001", "10001-12")
    ),
    *(
        (BAD | {field: text}, 422, field)
        for field in (*BAD, "request_id")
        for text in ("a\0b", "a\n", "a\x1b[2J", "a\x1eb", "a\u202eb", "x" * 129, "é" * 65)
    ),
]


def test_bad_input_gets_its_status_and_cause_and_stores_nothing(shared_rig, post):
    before = shared_rig.tally()["total"]
    for body, status, cause in BAD_BODIES:
        answer = post(body)
        assert (answer.status, set(answer.json)) == (status, {"status", "detail"}), body
        assert cause in answer.json["detail"], body
    as_batch = [body for body, *_ in BAD_BODIES if isinstance(body, dict)]
    assert post({"votes": as_batch}, "/v1/votes/batch").json["rejected"] == len(as_batch)
    for body, status in [
        ({"votes": {}}, 422),
        ([BAD], 422),
        (b'{"votes": [' + json.dumps(BAD).encode(), 400),
        (b'{"votes": [' + b"[" * 500_000 + b"]" * 500_000 + b"]}", 400),
        (b" " * (11 << 20), 413),
        (b'{"votes": [' + b"{}," * 3_000_000 + b"{}]}", 413),
    ]:
        assert post(body, "/v1/votes/batch").status == status
    assert shared_rig.tally()["total"] == before
    assert post(vote("x" * 128, city="é" * 64, request_id="r" * 128)).status == 201


def test_a_chunked_body_has_the_same_limit_and_expect_is_answered(gateway):
    url, key = gateway
    head = f"POST /v1/votes HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\n"
    with socket.create_connection(("127.0.0.1", urlsplit(url).port), 30) as connection:
        connection.sendall(f"{head}Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(b"5000\r\n" + b" " * 0x5000 + b"\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_no_vote_without_a_good_credential(gateway, post):
    _, key = gateway
    forged = key[:-1] + ("0" if key[-1] != "0" else "1")
    for header in (
        "",
        "Bearer",
        f"Basic {key}",
        "Bearer sk",
        "Bearer sk.é.x",
        f"Bearer {forged}",
        f"Bearer vt{key[2:]}",
    ):
        for path in ("/v1/votes", "/v1/votes/batch"):
            answer = post(vote("stranger"), path, key=None, headers={"Authorization": header})
            assert (answer.status, answer.json["status"]) == (401, "bad_credential"), header
    assert post(vote("stranger"), key=None, headers={"Authorization": f"bearer  {key}"}).status == 201


def test_a_key_can_be_limited_to_states_revoked_and_made_again(shared_rig, post):
    key = shared_rig.run("key", "create", "Garden State", "--states", "nj, Delaware").strip()
    assert post(vote("limited-1", state="NJ"), key=key).status == 201
    assert post(vote("anywhere")).status == 201
    refused = post(vote("limited-2"), key=key)
    assert (refused.status, refused.json["status"]) == (403, "state_not_allowed")
    assert shared_rig.attempt("key", "create", "garden state").returncode == 1
    shared_rig.run("key", "revoke", "garden state")
    eventually(lambda: post(vote("limited-1", state="NJ"), key=key).status == 401)
    listed = shared_rig.run("key", "list")
    assert "DE,NJ" in listed
    assert "revoked" in listed
    assert key not in listed
    new_key = shared_rig.run("key", "create", "Garden State").strip()
    assert [post(vote("limited-2"), key=k).status for k in (key, new_key)] == [401, 201]


def test_election_health_and_unknown_routes(post):
    info = post(None, "/v1/election").json
    assert (info["name"], info["phase"], info["rehearsal"]) == ("Test election", "open", True)
    assert [candidate["id"] for candidate in info["candidates"]] == ["alice", "bob", "carol"]
    assert post(None, "/healthz").status == post(None, "/readyz").status == 200
    assert post(None, "/nothing").json["status"] == "not_found"
    wrong = post(None, "/v1/votes")
    assert (wrong.status, wrong.headers["Allow"]) == (405, "POST")
