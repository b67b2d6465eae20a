"""Voters who bring a JWT from the election's issuer."""

import hashlib
import time
from collections import OrderedDict
from typing import Any

import jwt

from ballotbox.election.definition import Definition, Login
from ballotbox.records.journal import LOGIN
from ballotbox.secret import Keyring
from ingest.credentials.issuer_keys import ALGORITHMS, FETCH_EVERY_S, IssuerKeys
from ingest.credentials.signing import bad_credential
from ingest.pipeline.senders import Voter
from tallyroom_kit.errors import Invalid

REMEMBERED_MAX = 200_000
_CLOCK_ERROR_S = 60  # A token that was made a moment ago may seem to come from the future.
_KEYS_TRIED_MAX = 8
# A resend mark covers the credential and the voter. This one is the same for every token, so a resend is
# still known after the token was renewed.
_CREDENTIAL = "log-in"
_EXPIRED = "it has expired"
_CAUSES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: _EXPIRED,
    jwt.ImmatureSignatureError: "it is not valid yet",
    jwt.InvalidIssuerError: "it is from another issuer",
    jwt.InvalidAudienceError: "it is for another audience",
}


def _refused(cause: str) -> Invalid:
    return bad_credential(f"this log-in token is refused: {cause}")


class Logins:
    def __init__(self, definition: Definition, login: Login, keyring: Keyring) -> None:
        self._definition = definition
        self._login = login
        self._keyring = keyring
        self.issuer = IssuerKeys(login.jwks_url)
        # By the digest of a token, oldest first: when it expires, and whose it is.
        self._verified: OrderedDict[bytes, tuple[int, Voter]] = OrderedDict()
        self._withdrawals = 0

    def remembered(self, token: str) -> Voter | None:
        """The voter, if this very token was verified before and is still good."""
        if self._withdrawals != self.issuer.withdrawals:
            self._withdrawals = self.issuer.withdrawals
            self._verified.clear()
        expires_at, voter = self._verified.get(_digest(token), (0, None))
        return voter if time.time() < expires_at else None

    async def verify(self, token: str) -> Voter:
        try:
            claims = await self._signed_claims(token)
        except (jwt.PyJWTError, ValueError, TypeError, RecursionError) as error:
            raise _refused(_CAUSES.get(type(error)) or str(error)[:100]) from None
        if (expires_at := int(claims["exp"])) <= (now := time.time()):
            raise _refused(_EXPIRED)
        try:
            [receipt] = self._keyring.receipts([self._definition.voter_id(claims["sub"])])
        except Invalid as error:
            raise _refused(f"its sub is the voter_id, and {error}") from None
        verified, voter = self._verified, Voter(_CREDENTIAL, receipt, LOGIN)
        while verified and (len(verified) >= REMEMBERED_MAX or next(iter(verified.values()))[0] <= now):
            verified.popitem(last=False)
        verified[_digest(token)] = expires_at, voter
        return voter

    async def _signed_claims(self, token: str) -> dict[str, Any]:
        if not token.isascii() or token.count(".") != 2:
            raise _refused("it is not a signed JWT")
        header = jwt.get_unverified_header(token)
        if str(header.get("alg")) not in ALGORITHMS:
            raise _refused("it must be signed with RSA, ECDSA or EdDSA")
        claims = self._decode(token, header)
        if claims is None and await self.issuer.look_again():
            claims = self._decode(token, header)
        if claims is not None:
            return claims
        if not self.issuer.keys:
            raise Invalid("unavailable", "the keys of the log-in's issuer cannot be fetched: send it again")
        raise _refused(f"no key of the issuer fits it. A new key is known within {FETCH_EVERY_S} s")

    def _decode(self, token: str, header: dict[str, Any]) -> dict[str, Any] | None:
        """None if no known key signed it. A token without a key id may be of any."""
        keys = self.issuer.keys
        fitting = [k for k in keys if header.get("kid", k.id) == k.id and header["alg"] in k.algorithms]
        for key in fitting[:_KEYS_TRIED_MAX]:
            try:
                return jwt.decode(
                    token,
                    key.public_key,
                    key.algorithms,
                    options={"require": ["exp", "iss", "aud", "sub"]},
                    issuer=self._login.issuer,
                    audience=self._login.audience,
                    leeway=_CLOCK_ERROR_S,
                )
            except jwt.InvalidSignatureError:
                continue
        return None


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
