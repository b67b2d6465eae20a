"""A stand-in for a broadcaster's log-in, for rehearsals. It listens on loopback and logs anybody in.

    python -m loadtest.issuer PORT KEY_FILE [PAGE]

`/keys` has its public key, `/token?sub=NAME` a token for audience `show`, and `/` the page.
"""

import contextlib
import http.server
import json
import os
import secrets
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

import jwt
import msgspec
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from ballotbox.election.definition import Login
from tallyroom_kit.errors import TallyroomError

AUDIENCE = "show"
_TOKEN_S = 3600


class SigningKey:
    def __init__(self, private_jwk: dict[str, Any]) -> None:
        self.private_jwk = private_jwk
        self._key = jwt.PyJWK(private_jwk)

    @classmethod
    def new(cls, algorithm: str = "ES256") -> "SigningKey":
        private: Any
        if algorithm == "EdDSA":
            private = ed25519.Ed25519PrivateKey.generate()
        elif algorithm == "ES256":
            private = ec.generate_private_key(ec.SECP256R1())
        else:
            private = rsa.generate_private_key(65537, 2048)
        fields = jwt.get_algorithm_by_name(algorithm).to_jwk(private, as_dict=True)
        return cls({**fields, "alg": algorithm, "kid": secrets.token_hex(8)})

    @classmethod
    def read(cls, path: Path) -> "SigningKey":
        with contextlib.suppress(ValueError, jwt.PyJWTError):
            if "d" in (fields := msgspec.json.decode(path.read_bytes(), type=dict[str, Any])):
                return cls(fields)
        raise TallyroomError(f"{path} must hold one private key, as a JWK")

    def write(self, path: Path) -> None:
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            json.dump(self.private_jwk, file)

    @property
    def public_jwk(self) -> dict[str, Any]:
        fields = self._key.Algorithm.to_jwk(self._key.key.public_key(), as_dict=True)
        return {
            **fields,
            **{name: self.private_jwk[name] for name in ("alg", "kid") if name in self.private_jwk},
        }

    def token(self, issuer: str, audience: str, viewer: str, **claims: Any) -> str:
        """A claim that is given as None is left out."""
        claims = {"iss": issuer, "aud": audience, "sub": viewer, "exp": int(time.time()) + _TOKEN_S} | claims
        return jwt.encode(
            {name: value for name, value in claims.items() if value is not None},
            self._key.key,
            self._key.algorithm_name,
            {"kid": self._key.key_id} if self._key.key_id else None,
        )


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Issuer(http.server.ThreadingHTTPServer):
    def __init__(self, key: SigningKey, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.login = Login(self.url, AUDIENCE, f"{self.url}/keys", [self.url])
        self.keys = [key]  # The last one signs.
        self.replies: dict[str, Reply] = {}  # By path, in place of the usual ones.
        self.fetches = 0

    @property
    def login_table(self) -> str:
        """For an election file."""
        settings = msgspec.structs.asdict(self.login).items()
        return "[login]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings)

    def token(self, viewer: str, **claims: Any) -> str:
        return self.keys[-1].token(self.url, AUDIENCE, viewer, **claims)

    def reply(self, target: str) -> Reply:
        url = urlsplit(target)
        self.fetches += url.path == "/keys"
        if url.path in self.replies:
            return self.replies[url.path]
        if url.path == "/keys":
            listed = json.dumps({"keys": [key.public_jwk for key in self.keys]})
            return Reply(200, {"Content-Type": "application/json"}, listed.encode())
        if url.path == "/token":
            viewer = parse_qs(url.query).get("sub", ["viewer"])[0]
            return Reply(200, {"Content-Type": "text/plain"}, self.token(viewer).encode())
        return Reply(404, {}, b"")


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Issuer

    def do_GET(self) -> None:
        status, headers, body = self.server.reply(self.path)
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def stand_in_issuer(key: SigningKey | None = None) -> Iterator[Issuer]:
    with Issuer(key or SigningKey.new()) as issuer:
        threading.Thread(target=issuer.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield issuer
        finally:
            issuer.shutdown()


def _main(port: str, key_file: str, page: str | None = None) -> None:
    if not (path := Path(key_file)).exists():
        SigningKey.new().write(path)
    with Issuer(SigningKey.read(path), int(port)) as issuer, contextlib.suppress(KeyboardInterrupt):
        if page:
            issuer.replies["/"] = Reply(200, {"Content-Type": "text/html"}, Path(page).read_bytes())
        issuer.serve_forever()


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    _main(*sys.argv[1:])
