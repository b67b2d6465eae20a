"""/openapi.json says what the server does."""

from urllib.parse import urlencode

import jsonschema

from ballotbox.location import Location
from tallyroom.server.gateway import Gateway
from tallyroom.server.openapi import openapi
from tallyroom_kit.routing import ANY_OTHER_PATH
from tests.helpers import board_with, call, election, open_store, read_csv, vote, votes
from tests.ingest.test_ballots import MEETING, ballot


async def test_it_lists_exactly_the_routes_that_are_served(embedded):
    embedded.init(election())
    async with open_store(embedded) as (store, found):
        keyring = Location(embedded.env["TALLYROOM_STORE"]).keyring(found)
        served = Gateway(store, found, keyring, "0", {}).public_routes(with_metrics=True)
    paths = openapi(found.definition)["paths"]
    routes = {route for route in served if not route[1].startswith(("/static/", ANY_OTHER_PATH))}
    assert {(method.upper(), path) for path in paths for method in paths[path]} == {
        r for r in routes if r[0] != "OPTIONS"
    }


def checker(url, station_key):
    described = call(url, "/openapi.json").json

    def fits(value, content):
        schema = content["application/json"].get("schema", {}) | {"components": described["components"]}
        return [error.message for error in jsonschema.Draft202012Validator(schema).iter_errors(value)]

    def check(status, path, body=None, key=station_key, query=None, **parameters):
        answer = call(url, f"{path.format(**parameters)}?{urlencode(query or {})}", body, key)
        assert answer.status == status, path
        operation = described["paths"][path]["get" if body is None else "post"]
        allowed = {one["name"]: one["schema"].get("enum") for one in operation.get("parameters", ())}
        assert all(value in allowed[name] for name, value in (query or {}).items())
        content = operation["responses"][str(status)]["content"]
        assert answer.headers.get_content_type() in content
        if "application/json" in content:
            assert fits(answer.json, content) == []
        if path == "/v1/votes" and status in (201, 422):
            assert bool(fits(body, operation["requestBody"]["content"])) == (status == 422)
        return answer

    return check


def test_it_is_right_for_many_contests_and_other_places(embedded):
    embedded.init('votes_per_voter = 2\nresults = "live"\n' + MEETING)
    key, reader = embedded.key(), embedded.key("--reader")
    with embedded.serve() as server:
        check = checker(server.url, key)
        sent = ballot("v", {"council": ["ana", "write-in"], "mayor": ["fay"], "chair": "gus"}, request_id="r")
        for status, body in [(201, sent), (200, sent), (409, sent | {"choices": {}})]:
            check(status, "/v1/votes", body)
        for change in (
            {"state": "NY"},
            {"choices": {"senate": "x"}},
            {"choices": None},
            {"candidate": "ana"},
        ):
            check(422, "/v1/votes", sent | change)
        check(422, "/v1/votes", ballot("v", {}))
        batch = {"votes": [sent | {"voter_id": str(n), "districts": ["ward-1"]} for n in range(20)]}
        for path in ("/v1/votes/batch", "/v1/votes/resends"):
            check(200, path, batch)
        for phase in ("open", "closed"):
            board_with(server.url, total=21, phase=phase)
            for path in ("/v1/election", "/v1/results", "/v1/log"):
                check(200, path)
            for contest in ("council", "mayor", "bylaw", "chair"):
                check(200, "/v1/results/{state}", state="KEN", query={"contest": contest})
                check(200, "/v1/results/contests/{contest}", contest=contest)
            for query in ({}, {"by": "county"}, {"by": "precinct", "contest": "mayor"}):
                check(200, "/v1/tally", key=reader, query=query)
            embedded.run("close")
        check(401, "/v1/tally")


def test_every_answer_fits_its_description(embedded):
    embedded.init(election(tables="[electors]\nNY = 28"))
    key = embedded.key()
    with embedded.serve() as server:
        check = checker(server.url, key)
        sent = vote("v", request_id="r")
        receipt = check(201, "/v1/votes", sent).json["receipt"]
        for status, body in [(200, sent), (409, vote("v")), (400, b"{"), (422, {}), (413, bytes(20_000))]:
            check(status, "/v1/votes", body)
        check(401, "/v1/votes", sent, key=None)
        check(200, "/v1/votes/batch", {"votes": [sent, vote("v"), {}, *votes(20)]})
        check(200, "/v1/receipts/{receipt}", receipt=receipt)
        check(404, "/v1/receipts/{receipt}", receipt="0")
        check(200, "/v1/receipts", {"receipt": f" {receipt.upper()}"}, key=None)
        check(404, "/v1/receipts", {"receipt": "0" * 32}, key=None)
        for body in (b"{", b'{"receipt": "\xff"}', {}, {"receipt": 1}):
            check(400, "/v1/receipts", body)
        check(413, "/v1/receipts", bytes(20_000))
        roll = "voter_id,state,city,zip\nv,NY,New York,10001\nw,NY,New York,10001\n"
        used, unused = [row["token"] for row in read_csv(embedded.run("tokens", "-", input=roll))]
        assert check(200, "/v1/token", key=used).json == {
            "voted": True,
            "receipt": receipt,
            "remaining": 0,
            "contests": ["main"],
        }
        assert check(200, "/v1/token", key=unused).json["voted"] is False
        for wrong in (None, key, unused[:-5]):
            check(401, "/v1/token", key=wrong)
        for phase in ("open", "released"):
            board_with(server.url, total=21, phase=phase)
            for path in ("/v1/election", "/v1/results", "/", "/vote", "/healthz", "/readyz", "/metrics"):
                check(200, path)
            for status, state in [(200, "NY"), (200, "TX"), (404, "XX")]:
                check(status, "/v1/results/{state}", state=state)
            embedded.run("close")
            embedded.run("release")
        check(403, "/v1/votes", vote("late"))
