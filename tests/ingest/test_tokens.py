"""From a roll to votes cast with tokens."""

import asyncio
import os
import stat
from types import SimpleNamespace

import pytest

from ballotbox.election.places import Place
from ballotbox.location import Location
from ballotbox.records.links import Editions
from ballotbox.secret import Keyring
from ingest.credentials import links
from ingest.credentials.signing import encoded_home, read_token, signed
from ingest.files import signer
from tallyroom_kit.errors import Invalid, Unavailable
from tests.helpers import LIVE, call, election, eventually, open_store, read_csv, refusal, vote

HEADER = "voter_id,state,city,zip\n"
ABROAD = '[default_place]\nstate = "DC"\ncity = "Abroad"\nzip = "20001"'


def tokens(rig, roll, *options):
    return read_csv(rig.run("tokens", "-", *options, input=roll))


def test_a_token_fixes_who_votes_and_where(rig):
    """decidim#7780: byte-order mark. bettervoting#743: stray spaces. reggie#158: leading zeros."""
    rig.init(LIVE)
    roll = "\ufeffvoter_id,state,city,zip,Name\r\n000123,NY,Holtsville,00501,=1+1\r\n123,MA,Allston,2134,\r\n"
    roll += '" v-003 ",NY,Albany,12207,\r\n\r\nv-004,NY,Albany,12207,"Doe, ""J"""\r\n'
    (rig.folder / "roll.csv").write_bytes(roll.encode())
    rig.run("tokens", "roll.csv", "--out", "out.csv", "--base-url", "https://vote.example.org/")
    assert stat.S_IMODE((rig.folder / "out.csv").stat().st_mode) == 0o600
    rows = read_csv((rig.folder / "out.csv").read_text())
    assert [(row["voter_id"], row["zip"], row["Name"]) for row in rows] == [
        ("000123", "00501", "'=1+1"),
        ("123", "02134", ""),
        ("v-003", "12207", ""),
        ("v-004", "12207", 'Doe, "J"'),
    ]
    assert rows[0]["link"] == f"https://vote.example.org/vote#{rows[0]['token']}"
    first, second, third, fourth = (row["token"] for row in rows)
    with rig.serve() as server:

        def post(body, token, path="/v1/votes"):
            return call(server.url, path, body, token)

        for field, value in {"voter_id": "123", "state": "MA", "city": "Albany", "zip": "12207"}.items():
            refused = post({"candidate": "bob", field: value}, first)
            assert (refused.status, refused.json["status"]) == (422, "token_mismatch")
        assert post({"votes": [vote("000123")]}, first, "/v1/votes/batch").status == 401
        assert (
            post({"candidate": "bob"}, f"{first.rpartition('.')[0]}.{second.rpartition('.')[2]}").status
            == 401
        )
        sent = {"candidate": "bob", "request_id": "r"}
        assert [post(body, first).status for body in (sent, sent, {"candidate": "bob"})] == [201, 200, 409]
        assert post(vote("123", "alice", "Massachusetts", "ALLSTON", "02134"), second).status == 201
        assert post(vote("V-003 "), rig.key()).status == 201
        assert post({"candidate": "alice"}, third).status == 409
    assert "00501" in rig.run("voter", "000123")
    reminders = read_csv(rig.run("tokens", "out.csv", "--not-voted"))
    assert [(row["voter_id"], row["token"]) for row in reminders] == [("v-004", fourth)]


def test_a_token_is_good_for_its_own_election_only(embedded):
    embedded.env["TALLYROOM_SECRET"] = "ef" * 32
    embedded.init(LIVE)
    [row], key = tokens(embedded, HEADER + "v-1,NY,Albany,12207\n"), embedded.key()
    embedded.env["TALLYROOM_STORE"] = "another"
    embedded.init(LIVE)
    with embedded.serve() as server:
        assert call(server.url, "/v1/votes", {"candidate": "bob"}, row["token"]).status == 401
        assert call(server.url, "/v1/votes", vote("v-1"), key).status == 401


def test_every_mistake_in_a_roll_is_named_with_its_lines_and_no_token_is_written(embedded):
    """helios-server#301: repeated ids vanish."""
    embedded.init(LIVE)
    roll = (
        HEADER
        + "".join(f"{name},NY,Albany,12207\n" for name in ("v-1", "v-2", "v-1", "v-3", "V-3"))
        + "v-4,,,\n"
    )
    done = embedded.attempt("tokens", "-", "--out", "out.csv", input=roll)
    assert done.returncode == 1
    assert "lines 2, 4: voter_id v-1 is repeated" in done.stderr
    assert "lines 5, 6: voter_id v-3 and V-3 differ only in case" in done.stderr
    assert "line 7: state is missing" in done.stderr
    assert not list(embedded.folder.glob("*out.csv*"))
    assert "also an input" in refusal(embedded, "tokens", "election.toml", "--out", "./election.toml")


def test_exact_ids_and_a_default_place(embedded):
    embedded.init(election('voter_ids = "exact"', ABROAD))
    rows = tokens(embedded, HEADER + "aB,,,\nAb,NY,Albany,12207\n") + tokens(embedded, "voter_id\nab\n")
    assert "one cell" in embedded.attempt("tokens", "-", input=HEADER + "aB,,,\nEnd of roll\n").stderr
    plain = "voter_id,Email Address,Ethnicity\nx,x@example.org,y\n"
    assert "go to Abroad, DC: 1." in embedded.attempt("tokens", "-", input=plain).stderr
    assert "zip is missing" in embedded.attempt("tokens", "-", input=HEADER + "x,NY,Albany,\n").stderr
    with embedded.serve() as server:
        for row in rows:
            assert call(server.url, "/v1/votes", {"candidate": "bob"}, row["token"]).status == 201
        assert (
            call(server.url, "/v1/votes", {"voter_id": "AB", "candidate": "bob"}, embedded.key()).status
            == 201
        )
    cities = {row["city"]: row["votes"] for row in embedded.tally("--by", "city")["rows"]}
    assert cities == {"Abroad": 3, "Albany": 1}


def test_addresses_under_other_headers_are_never_taken_for_no_address(embedded):
    embedded.init(election(tables=ABROAD))
    roll = "SOS_ID,RESIDENTIAL_CITY,Land,RESIDENTIAL_ZIP\njo#EXT#@club.example.org,Ward 3 M#1,OH,43004\n"
    by_id = ["--column", "voter_id=sos_id"]
    assert "--column voter_id=HEADER" in refusal(embedded, "tokens", "-", input=roll)
    assert "'RESIDENTIAL_CITY', 'Land', 'RESIDENTIAL_ZIP'" in refusal(
        embedded, "tokens", "-", *by_id, input=roll
    )
    assert "no column has" in refusal(embedded, "tokens", "-", *by_id, "--column", "city=Twon", input=roll)
    ignoring = ["--ignore=RESIDENTIAL_CITY", "--ignore=Land", "--ignore=RESIDENTIAL_ZIP"]
    assert "go to Abroad" in embedded.attempt("tokens", "-", *by_id, *ignoring, input=roll).stderr
    naming = ["--column=city=RESIDENTIAL_CITY", "--column=state=Land", "--column=zip=RESIDENTIAL_ZIP"]
    [row] = tokens(embedded, roll, *by_id, *naming)
    with embedded.serve() as server:
        assert call(server.url, "/v1/votes", {"candidate": "bob"}, row["token"]).status == 201
        assert call(server.url, "/v1/votes", vote(row["SOS_ID"]), embedded.key()).status == 409
    assert "Ward 3 M#1" in embedded.run("voter", row["SOS_ID"])
    assert "Ward 3 M#1" in embedded.run("votes", "--candidate=bob", "--state=OH", "--city=ward 3 m#1")
    assert [row["city"] for row in embedded.tally("--by", "city")["rows"]] == ["Ward 3 M#1"]
    embedded.run("audit")


def test_a_replaced_link_stops_and_the_voter_still_has_one_vote(rig):
    rig.init(LIVE)
    roll = HEADER + "ann-1,NY,Albany,12207\nben-2,NY,Albany,12207\n"
    old, other = (row["token"] for row in tokens(rig, roll))
    assert "not on standard input" in refusal(rig, "tokens", "-", "--reissue=cy-3", input=roll)
    with rig.serve() as server:
        receipt = call(server.url, "/v1/token", key=old).json["receipt"]
        [second], [third] = (tokens(rig, roll, "--reissue", "ANN-1") for _ in range(2))
        assert call(server.url, "/v1/token", key=third["token"]).json["receipt"] == receipt
        eventually(lambda: call(server.url, "/v1/token", key=second["token"]).status == 401)
        sent = (old, second["token"], third["token"], third["token"], other)
        statuses = [call(server.url, "/v1/votes", {"candidate": "bob"}, token).status for token in sent]
        assert statuses == [401, 401, 201, 409, 201]
        eventually(lambda: call(server.url, "/v1/log").body.count(b"reissue") == 2)
        assert b"ann-1" not in call(server.url, "/v1/log").body.lower()
    rig.run("recover", "--yes")
    assert [row["token"] for row in tokens(rig, roll)] == [third["token"], other]


async def test_links_share_one_read_and_stop_when_the_table_cannot_be_read(embedded, monkeypatch):
    embedded.init(LIVE)
    [row], reads, clock = tokens(embedded, HEADER + "v,NY,Albany,12207\n"), [], [100.0]
    monkeypatch.setattr(links, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    async with open_store(embedded) as (store, found):
        keyring, read_items = Location(embedded.env["TALLYROOM_STORE"]).keyring(found), store.items

        async def items(query):
            reads.append(query)
            if clock[0] > 100:
                raise Unavailable("the table is down")
            return await read_items(query)

        store.items, gateway = items, links.Links(store, keyring)
        [voter] = set(await asyncio.gather(*(gateway.check(row["token"]) for _ in range(50))))
        assert len(reads) == 1
        # As format 1 made it.
        assert row["token"] == signed(keyring, "vt", voter.receipt, "NY", "Albany", "12207")
        clock[0] += 4.6
        with pytest.raises(Invalid, match="cannot be checked"):
            await gateway.check(row["token"])


def test_a_second_process_signs_the_same_tokens_in_the_same_order(monkeypatch):
    keyring, home = Keyring(bytes(32), "election"), encoded_home(Place("NY", "Troy", "12180"), "")
    editions = Editions(keyring, dict.fromkeys(keyring.link_tags(keyring.receipts(["last"])), 2))
    monkeypatch.setattr(signer, "_ROWS_BEFORE_A_HELPER", 1)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    signing, portions = signer.Signer(editions), []

    def add(*ids):
        portions.append(ids or (f"a{len(portions)}", f"b{len(portions)}"))
        signing.add(portions[-1], [home] * len(portions[-1]))
        return signing._helper_is_busy

    eventually(add)
    add()
    add("last")
    signing.finish()
    read = [[read_token(keyring, token) for token in tokens] for tokens in signing.tokens()]
    assert [[voter.receipt for voter, _ in some] for some in read] == list(map(keyring.receipts, portions))
    assert (read[0][0][1], read[-1][0][1]) == (0, 2)
