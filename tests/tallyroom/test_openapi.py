"""/openapi.json says what the server does."""

import jsonschema

from ballotbox.location import Location
from tallyroom.server.gateway import Gateway
from tallyroom.server.openapi import openapi
from tallyroom_kit.routing import ANY_OTHER_PATH
from tests.helpers import board_with, call, election, open_store, read_csv, vote, votes


async def test_it_lists_exactly_the_routes_that_are_served(embedded):
    embedded.init(election())
    async with open_store(embedded) as (store, found):
        keyring = Location(embedded.env["TALLYROOM_STORE"]).keyring(found)
        served = Gateway(store, found, keyring, "0", {}).public_routes(with_metrics=True)
    described = {(method.upper(), path) for path, methods in openapi()["paths"].items() for method in methods}
    assert described == {route for route in served if not route[1].startswith(("/static/", ANY_OTHER_PATH))}


def test_every_answer_fits_its_description(embedded):
    embedded.init(election(tables="[electors]\nNY = 28"))
    key = embedded.key()
    with embedded.serve() as server:
        described = call(server.url, "/openapi.json").json

        def check(status, path, body=None, key=key, **parameters):
            answer = call(server.url, path.format(**parameters), body, key)
            assert answer.status == status, path
            operation = described["paths"][path]["get" if body is None else "post"]
            schema = operation["responses"][str(status)]["content"][answer.headers.get_content_type()].get(
                "schema", {}
            )
            if answer.headers.get_content_type() == "application/json":
                jsonschema.validate(answer.json, schema | {"components": described["components"]})
            return answer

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
        assert check(200, "/v1/token", key=used).json == {"voted": True, "receipt": receipt}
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
