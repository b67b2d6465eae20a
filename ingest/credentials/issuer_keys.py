"""The public keys of the issuer of log-ins, as a gateway last fetched them."""

import asyncio
import contextlib
import logging
import time
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

import aiohttp
import jwt
import msgspec

from tallyroom_kit.errors import Unavailable
from tallyroom_kit.tasks import cancel

log = logging.getLogger(__name__)
# Only asymmetric ones. With a shared secret, whoever can read the keys could sign.
_ALGORITHMS = {
    "RSA": ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    "P-256": ("ES256",),
    "P-384": ("ES384",),
    "P-521": ("ES512",),
    "Ed25519": ("EdDSA",),
    "Ed448": ("EdDSA",),
}
ALGORITHMS = frozenset(name for names in _ALGORITHMS.values() for name in names)
_PUBLIC_FIELDS = ("kty", "crv", "n", "e", "x", "y")
_RSA_BITS_MIN = 2048
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_REDIRECTS = (301, 302, 303, 307, 308)
_REDIRECTS_MAX = 3
_BYTES_MAX = 1 << 20
_FETCH_S = 3
_REFRESH_S = 30  # How long a key that the issuer has withdrawn is still trusted.
# Anyone can send a token with an unknown key id, so the fetches that tokens cause are rationed.
FETCHES_AT_ONCE = 3
FETCH_EVERY_S = 5


class IssuerKey(NamedTuple):
    id: str | None
    algorithms: tuple[str, ...]
    public_key: Any


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


def _usable(listed: dict[str, Any]) -> IssuerKey | None:
    """A set may also have keys for encryption, or of kinds that are not taken here."""
    is_rsa = listed.get("kty") == "RSA"
    of_its_kind = _ALGORITHMS.get("RSA" if is_rsa else str(listed.get("crv")), ())
    algorithms = tuple(name for name in of_its_kind if listed.get("alg", name) == name)
    if algorithms and listed.get("use", "sig") == "sig":
        with contextlib.suppress(jwt.PyJWTError, ValueError, TypeError):
            public = jwt.PyJWK({f: listed[f] for f in _PUBLIC_FIELDS if f in listed}, algorithms[0]).key
            if not is_rsa or public.key_size >= _RSA_BITS_MIN:
                return IssuerKey(listed.get("kid"), algorithms, public)
    return None


def may_follow(source: str, target: str) -> bool:
    """Keys that came over plain http could be anyone's, unless they never left this machine."""
    ends = urlsplit(source), urlsplit(target)
    return ends[1].scheme == "https" or all(
        end.scheme == "http" and end.hostname in _LOOPBACK for end in ends
    )


async def _download(url: str) -> bytes:
    async with asyncio.timeout(_FETCH_S), aiohttp.ClientSession() as session:
        for _ in range(_REDIRECTS_MAX + 1):
            async with session.get(url, allow_redirects=False) as response:
                if response.status == 200:
                    body = bytearray()
                    async for part in response.content.iter_any():
                        body += part
                        if len(body) > _BYTES_MAX:
                            raise Unavailable(f"the key set is larger than {_BYTES_MAX:,} bytes")
                    return bytes(body)
                if response.status not in _REDIRECTS:
                    raise Unavailable(f"the issuer answered {response.status}")
                if not may_follow(url, url := urljoin(url, response.headers.get("Location", ""))):
                    raise Unavailable("the issuer redirects to an address that is not https")
    raise Unavailable("the issuer redirects too often")


class IssuerKeys:
    def __init__(self, url: str) -> None:
        self._url = url
        self._listed: list[dict[str, Any]] = []
        self._fetching: asyncio.Task[None] | None = None
        self._ration_full_at = 0.0
        self.keys: list[IssuerKey] = []  # The last good ones. A fetch that fails leaves them.
        self.withdrawals = 0  # How many fetches have found a key gone.

    async def keep_fresh(self) -> None:
        """Runs until it is cancelled."""
        try:
            while True:
                await self._join_fetch()
                await asyncio.sleep(_REFRESH_S)
        finally:
            await cancel([self._fetching] if self._fetching else [])

    async def look_again(self) -> bool:
        """For a token that no known key fits. Whether the keys have changed."""
        before, now = self.keys, time.monotonic()
        if not self._fetching:
            full_at = max(self._ration_full_at, now) + FETCH_EVERY_S
            if full_at - now > FETCHES_AT_ONCE * FETCH_EVERY_S:
                return False
            self._ration_full_at = full_at
        await self._join_fetch()
        return self.keys is not before

    async def _join_fetch(self) -> None:
        self._fetching = self._fetching or asyncio.create_task(self._fetch())
        await asyncio.shield(self._fetching)

    async def _fetch(self) -> None:
        try:
            self._take(msgspec.json.decode(await _download(self._url), type=_KeySet).keys)
        except (Unavailable, aiohttp.ClientError, OSError, ValueError, RecursionError) as error:
            log.warning("log-in keys not fetched", extra={"cause": str(error) or "timed out"})
        finally:
            self._fetching = None

    def _take(self, listed: list[dict[str, Any]]) -> None:
        if listed and listed == self._listed:
            return
        if not (keys := [key for key in map(_usable, listed) if key]):
            raise Unavailable(f"the key set has no signing key: RSA needs {_RSA_BITS_MIN} bits or more")
        self.withdrawals += any(key not in keys for key in self.keys)
        self._listed, self.keys = listed, keys
