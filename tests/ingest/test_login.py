"""Log-in votes and CORS, with an issuer on loopback."""

import asyncio
import http.client
import json
import socket
import time
from collections import Counter
from urllib.parse import urlsplit

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from ballotbox.secret import Keyring
from ingest.credentials import issuer_keys, logins
from ingest.credentials.logins import Logins
from loadtest.issuer import AUDIENCE, Reply, SigningKey, stand_in_issuer
from loadtest.rig import Rig
from tallyroom_kit.errors import Invalid
from tallyroom_kit.tasks import cancel
from tests.helpers import call, defined, election, vote

BALLOT = {"candidate": "alice", "state": "NY", "city": "Albany", "zip": "12207"}
ALLOW = "Access-Control-Allow-Origin"
WARD = """
[[contests]]
id = "all"
name = "All"
method = "measure"
[[contests]]
id = "ny"
name = "New York only"
method = "measure"
districts = ["NY"]
[[contests]]
id = "ward"
name = "Ward"
method = "measure"
districts = ["ward-1"]
"""


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    rig = Rig.fresh(tmp_path_factory.mktemp("show"))
    with stand_in_issuer() as issuer:
        rig.init(election(tables=issuer.login_table))
        with rig.serve() as server:
            yield rig, server.url, issuer


@pytest.fixture
def issuer():
    with stand_in_issuer() as started:
        yield started


def logins_of(issuer):
    definition = defined(election(tables=issuer.login_table))
    return Logins(definition, definition.login, Keyring(bytes(32), "e"))


async def answer(checker, token):
    try:
        return (checker.remembered(token) or await checker.verify(token)).channel
    except Invalid as error:
        return error.status


def test_a_viewer_is_the_same_voter_with_a_renewed_token_and_on_every_channel(show):
    rig, url, issuer = show
    key, sent = rig.key(), BALLOT | {"request_id": "r"}
    before = call(url, "/v1/token", key=issuer.token("Kim")).json
    assert (before["voted"], before["remaining"], before["contests"]) == (False, 1, ["main"])
    first, resend = (call(url, "/v1/votes", sent, issuer.token("Kim", jti=jti)) for jti in "ab")
    assert (first.status, resend.status, resend.json["receipt"]) == (201, 200, before["receipt"])
    assert call(url, "/v1/votes", BALLOT, issuer.token("Kim")).status == 409
    assert call(url, "/v1/token", key=issuer.token("Kim")).json["voted"] is True
    assert [call(url, "/v1/votes", vote(name), key).status for name in ("Kim", "kim")] == [409, 201]
    assert call(url, "/v1/votes", BALLOT, issuer.token("KIM", aud=["other", AUDIENCE])).status == 201


def test_bad_tokens_and_ballots_are_refused_with_their_cause_and_store_nothing(show):
    rig, url, issuer = show
    before, now, good = rig.tally()["total"], int(time.time()), issuer.token("x")
    claims, header = jwt.decode(good, options={"verify_signature": False}), jwt.get_unverified_header(good)
    impostor = SigningKey(SigningKey.new().private_jwk | {"kid": header["kid"]})
    for token, cause in [
        (issuer.token("x", exp=now - 1), "expired"),
        (issuer.token("x", exp=now - 1000), "expired"),
        (issuer.token("x", exp=[1]), "exp"),
        (issuer.token("x", nbf=now + 600), "not valid yet"),
        (issuer.token("x", iss=issuer.url[:-1]), "another issuer"),
        (issuer.token("x", aud="sho"), "another audience"),
        *((issuer.token("x", **{claim: None}), claim) for claim in ("exp", "iss", "aud", "sub")),
        *((issuer.token(sub), "sub") for sub in ("", "a\0b", "x" * 129)),
        (issuer.token("x", sub=7), "string"),
        (jwt.encode(claims, None, "none"), "must be signed"),
        (jwt.encode(claims, "s" * 32, "HS256", {"kid": header["kid"]}), "must be signed"),
        (impostor.token(issuer.url, AUDIENCE, "x"), "no key"),
        (SigningKey.new().token(issuer.url, AUDIENCE, "x"), "no key"),
        *((text, "log-in token") for text in ("nonsense", "a.b.c", "é.é.é", "W10.e30.", good[:-9])),
    ]:
        for refused in (call(url, "/v1/votes", BALLOT, token), call(url, "/v1/token", key=token)):
            assert (refused.status, refused.json["status"]) == (401, "bad_credential"), cause
            assert cause in refused.json["detail"]
    for change in (
        {"voter_id": "y"},
        {"districts": ["ward-1"]},
        {"anonymous": "box"},
        {"candidate": "undervote"},
        {"city": ""},
    ):
        assert call(url, "/v1/votes", BALLOT | change, good).status == 422, change
    assert call(url, "/v1/votes/batch", {"votes": [vote("x")]}, good).status == 401
    assert call(url, "/v1/tally", key=good).status == 401
    assert rig.tally()["total"] == before


def test_a_log_in_gets_the_contests_of_the_region_that_it_names(embedded, issuer):
    embedded.init(f'name = "E"\n{WARD}{issuer.login_table}')
    token, place = issuer.token("v"), {"state": "NY", "city": "Albany", "zip": "12207"}
    with embedded.serve() as server:
        assert call(server.url, "/v1/token", key=token).json["contests"] == ["all"]
        assert call(server.url, "/v1/token?state=ny", key=token).json["contests"] == ["all", "ny"]
        for contest, status in (("ward", 422), ("ny", 201)):
            assert (
                call(server.url, "/v1/votes", place | {"choices": {contest: "yes"}}, token).status == status
            )


def test_only_listed_origins_may_vote_and_read_and_caches_are_told(show):
    _, url, issuer = show
    etag = call(url, "/v1/results").headers["ETag"]
    for origin in (issuer.url, issuer.url + "0", "null", None):
        headers, allowed = {"Origin": origin} if origin else {}, origin if origin == issuer.url else None
        asking = headers | {"Access-Control-Request-Method": "POST"}
        preflight = call(url, "/v1/votes", headers=asking, method="OPTIONS")
        assert preflight.status == 204
        assert ("Authorization" in preflight.headers.get("Access-Control-Allow-Headers", "")) == bool(allowed)
        stream = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
        stream.request("GET", "/v1/results/stream", headers=headers)
        for reply in (
            preflight,
            stream.getresponse(),
            call(url, "/v1/votes", BALLOT, issuer.token(f"from {origin}"), headers),
            call(url, "/v1/votes", BALLOT, "expired", headers),
            call(url, "/v1/votes", b"{", issuer.token("v"), headers),
            call(url, "/v1/results", headers=headers | {"If-None-Match": etag}),
            *(
                call(url, f"/v1/{path}", headers=headers)
                for path in ("election", "token", "results/NY", "results/XX")
            ),
        ):
            assert reply.headers.get_all(ALLOW) == ([allowed] if allowed else None)
            assert "Origin" in reply.headers["Vary"]
        stream.close()
        assert call(url, "/v1/results", headers=headers).headers["Vary"] == "Accept-Encoding, Origin"
        for path in ("/v1/votes/batch", "/v1/batches", "/v1/tally", "/metrics"):
            assert ALLOW not in call(url, path, headers=asking, method="OPTIONS").headers


@pytest.mark.parametrize("algorithm", ["RS256", "PS256", "ES256", "EdDSA"])
async def test_each_kind_of_key_also_without_its_optional_fields(issuer, algorithm):
    key = SigningKey.new(algorithm)
    bare = {name: value for name, value in key.public_jwk.items() if name not in ("alg", "kid")}
    odd = [{"kty": "oct", "k": "c2VjcmV0"}, {"kty": "RSA"}, {"kty": "EC", "crv": "P-256", "x": 1, "y": []}]
    issuer.replies["/keys"] = Reply(
        200, {}, json.dumps({"keys": [*odd, issuer.keys[0].public_jwk, bare]}).encode()
    )
    unnamed = SigningKey({name: value for name, value in key.private_jwk.items() if name != "kid"})
    assert await answer(logins_of(issuer), unnamed.token(issuer.url, AUDIENCE, "v")) == "login"


@pytest.mark.filterwarnings("ignore:The RSA key")
async def test_short_keys_and_keys_for_encryption_sign_nothing(issuer):
    short = SigningKey(jwt.algorithms.RSAAlgorithm.to_jwk(rsa.generate_private_key(65537, 1024), True))
    other = SigningKey.new()
    listed = [issuer.keys[0].public_jwk, short.public_jwk, other.public_jwk | {"use": "enc"}]
    issuer.replies["/keys"] = Reply(200, {}, json.dumps({"keys": listed}).encode())
    for key in (short, other):
        assert await answer(logins_of(issuer), key.token(issuer.url, AUDIENCE, "v")) == "bad_credential"


async def test_a_new_key_is_taken_at_once_and_a_withdrawn_one_ends_its_remembered_tokens(issuer, monkeypatch):
    checker, old = logins_of(issuer), issuer.token("v")
    assert await answer(checker, old) == "login"
    issuer.keys.append(SigningKey.new())
    assert await answer(checker, new := issuer.token("v")) == "login"
    assert checker.remembered(old)
    del issuer.keys[0]
    monkeypatch.setattr(issuer_keys, "_REFRESH_S", 0.01)
    refreshing = asyncio.create_task(checker.issuer.keep_fresh())
    while len(checker.issuer.keys) > 1:
        await asyncio.sleep(0.01)
    await cancel([refreshing])
    assert [await answer(checker, token) for token in (old, new)] == ["bad_credential", "login"]


@pytest.mark.parametrize(
    "reply",
    [
        Reply(500, {}, b""),
        Reply(200, {}, b"<html>"),
        Reply(200, {}, b'{"keys": []}'),
        Reply(200, {}, b'{"keys": [{"a":' + b"[" * 100_000),
        Reply(302, {"Location": "/keys"}, b""),
        "too large",
    ],
    ids=["error", "html", "empty", "nested", "loop", "large"],
)
async def test_the_last_good_keys_serve_while_the_issuer_fails(issuer, reply):
    warm, cold = logins_of(issuer), logins_of(issuer)
    assert await answer(warm, issuer.token("first")) == "login"
    if reply == "too large":
        reply = Reply(200, {}, issuer.reply("/keys").body + b" " * (2 << 20))
    issuer.replies["/keys"] = reply
    assert not await warm.issuer.look_again()
    assert [await answer(checker, issuer.token("v")) for checker in (warm, cold)] == ["login", "unavailable"]
    issuer.replies.clear()
    assert await answer(cold, issuer.token("v")) == "login"


async def test_a_silent_issuer_is_given_up_on(monkeypatch):
    monkeypatch.setattr(issuer_keys, "_FETCH_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert not await issuer_keys.IssuerKeys(f"http://127.0.0.1:{silent.getsockname()[1]}").look_again()


async def test_redirects_never_lead_to_plain_http_off_this_machine(issuer):
    issuer.replies = {"/moved": issuer.reply("/keys"), "/keys": Reply(307, {"Location": "/moved"}, b"")}
    assert await answer(logins_of(issuer), issuer.token("v")) == "login"
    secure, plain, local = "https://id.example.org/k", "http://id.example.org/k", "http://localhost/k"
    assert all(issuer_keys.may_follow(source, secure) for source in (secure, local))
    for source, target in [(secure, plain), (local, plain), (secure, local), (local, "ftp://localhost/k")]:
        assert not issuer_keys.may_follow(source, target)


async def test_a_flood_of_unknown_key_ids_causes_few_fetches(issuer, monkeypatch):
    monkeypatch.setattr(issuer_keys, "FETCH_EVERY_S", 1000)
    checker, stranger = logins_of(issuer), SigningKey.new().private_jwk
    tokens = [SigningKey(stranger | {"kid": str(n)}).token(issuer.url, AUDIENCE, "v") for n in range(200)]
    answers = await asyncio.gather(*(answer(checker, token) for token in tokens))
    assert issuer.fetches == 1
    answers += [await answer(checker, token) for token in tokens]
    assert (Counter(answers), issuer.fetches) == ({"bad_credential": 400}, issuer_keys.FETCHES_AT_ONCE)
    assert await answer(checker, issuer.token("v")) == "login"


async def test_tokens_are_remembered_up_to_a_bound_and_until_they_expire(issuer, monkeypatch):
    monkeypatch.setattr(logins, "REMEMBERED_MAX", 3)
    checker, expires_at = logins_of(issuer), int(time.time()) + 600
    tokens = [issuer.token(str(n), exp=expires_at) for n in range(5)]
    voters = [await checker.verify(token) for token in tokens]
    assert list(map(checker.remembered, tokens)) == [None, None, *voters[2:]]
    monkeypatch.setattr(time, "time", lambda: expires_at)
    assert await answer(checker, tokens[-1]) == "bad_credential"
