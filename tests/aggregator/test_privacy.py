"""What the table, the logs and the operator's commands give away."""

import contextlib
import json
import re
import socket
from urllib.parse import urlsplit

from tests.helpers import LIVE, all_items, call, open_store, read_csv, vote


async def test_the_table_has_the_documented_items_and_nothing_that_names_a_voter(rig):
    rig.init(LIVE)
    key, voter_id, request_id = rig.key(), "voter-xyzzy", "request-plugh"
    with rig.serve() as server:
        receipt = call(server.url, "/v1/votes", vote(voter_id, zip="11101", request_id=request_id), key).json[
            "receipt"
        ]
        call(server.url, f"/v1/receipts/{receipt}")
        call(server.url, "/v1/votes", vote(f"{voter_id}\x00"), key)
        for broken in (
            f"GET /v1/receipts/{receipt} HTTP/9\r\n\r\n",
            f"POST / HTTP/1.1\r\nAuthorization : {key}\r\n\r\n",
        ):
            with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 30) as connection:
                connection.sendall(broken.encode())
                with contextlib.suppress(OSError):
                    connection.recv(1000)
        metrics = call(server.url, "/metrics").body.decode()

    hidden = rig.run("voter", voter_id.upper(), "--format", "json")
    assert json.loads(hidden).items() >= {"voted": True, "city": "New York", "receipt": receipt}.items()
    assert "alice" not in hidden
    assert "reveal" not in rig.run("status")
    revealed = rig.run("voter", voter_id, "--reveal")
    assert "alice" in revealed
    assert "reveal" in rig.run("status")
    assert json.loads(rig.run("voter", "nobody", "--format", "json"))["voted"] is False
    [listed] = read_csv(rig.run("votes", "--candidate", "alice", "--city", "new york"))
    assert listed["pseudonym"] not in hidden + revealed

    rig.run("close")
    async with open_store(rig) as (store, _):
        items = await all_items(store)
    assert items[f"alice#NY#new york\0zip#11101#{listed['pseudonym']}"] == ""
    assert re.fullmatch(r"1 \d+", items["alice#NY#new york\0count"])
    everything = json.dumps(items) + server.log.read_text() + metrics
    for private in (voter_id, request_id, receipt, key, key.split(".")[1]):
        assert private not in everything
    assert all(json.loads(line)["event"] for line in server.log.read_text().splitlines())
