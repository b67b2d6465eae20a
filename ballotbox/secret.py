"""The election's secret, and the keyed hashes made from it."""

import hashlib
import os
import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NewType

from tallyroom_kit.errors import TallyroomError

VARIABLE = "TALLYROOM_SECRET"
_ANONYMOUS = "x"  # No hex digit.

Receipt = NewType("Receipt", str)  # The hash of a voter's id. The voter keeps it.
Pseudonym = NewType("Pseudonym", str)  # The hash of a receipt. The table keeps it.
LinkTag = NewType("LinkTag", str)  # Another hash of a receipt, for the list of replaced links.
# Equal for two copies of one request, and empty without a request_id.
ResendMark = NewType("ResendMark", str)


def is_anonymous(pseudonym: Pseudonym) -> bool:
    return pseudonym.startswith(_ANONYMOUS)


def made_anonymous(pseudonym: Pseudonym) -> Pseudonym:
    """For a ballot that is known only by its row in a file, so that it can never pass for a voter's."""
    return Pseudonym(_ANONYMOUS + pseudonym[1:])


class Keyring:
    """One hash per purpose, each bound to the secret and to the election's random id."""

    def __init__(self, secret: bytes, election_id: str) -> None:
        def hash_for(purpose: str) -> hashlib.blake2s:
            key = hashlib.blake2s(f"{purpose} {election_id}".encode(), key=secret).digest()
            # BLAKE2 is a sound MAC with its key as a prefix, and a short id then takes one block, not two.
            return hashlib.blake2s(key, digest_size=16)

        self._made_from = secret, election_id
        self.fingerprint = hash_for("fingerprint").hexdigest()
        self._receipt = hash_for("receipt")
        self._pseudonym = hash_for("pseudonym")
        self._resend = hash_for("resend")
        self._signature = hash_for("signature")
        self._link = hash_for("link")
        self._batch = hash_for("batch")

    def __reduce__(self) -> tuple[type["Keyring"], tuple[bytes, str]]:
        """For handing it to a child process: a hash's state cannot be pickled."""
        return Keyring, self._made_from

    def receipts(self, voter_ids: list[str]) -> list[Receipt]:
        return _digests(self._receipt, voter_ids)

    def pseudonyms(self, receipts: list[Receipt]) -> list[Pseudonym]:
        return _digests(self._pseudonym, receipts)

    def resend_marks(self, requests: list[str]) -> list[ResendMark]:
        return _digests(self._resend, requests)

    def link_tags(self, receipts: Sequence[Receipt]) -> list[LinkTag]:
        return _digests(self._link, receipts)

    def batch_tag(self, content: str) -> str:
        return str(_digests(self._batch, [content])[0])

    def signatures(self, credential_bodies: list[str]) -> list[str]:
        return _digests(self._signature, credential_bodies)

    def signature(self, credential_body: str) -> str:
        return str(_digests(self._signature, [credential_body])[0])


def _digests(keyed: hashlib.blake2s, texts: Sequence[str]) -> list[Any]:
    fresh, digests = keyed.copy, []
    for text in texts:
        state = fresh()
        state.update(text.encode())
        digests.append(state.hexdigest())
    return digests


def secret_file(directory: Path) -> Path:
    """Beside the store and not in it, so that a copy of the store does not carry it."""
    directory = directory.resolve()
    return directory.parent / f"{directory.name}.secret"


def find_secret(directory: Path | None) -> bytes | None:
    """The secret from the environment or, for an embedded store, from its file."""
    if text := os.environ.get(VARIABLE):
        source = VARIABLE
    elif directory and (path := secret_file(directory)).exists():
        text, source = path.read_text("utf-8-sig", errors="replace"), str(path)
    else:
        return None
    if not re.fullmatch("[0-9a-fA-F]{64}", text.strip()):
        raise TallyroomError(f"{source} must hold 64 hex digits, as made by `openssl rand -hex 32`")
    return bytes.fromhex(text.strip())


def create_secret(directory: Path) -> bytes:
    secret, path = secrets.token_bytes(32), secret_file(directory)
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(secret.hex() + "\n")
        file.flush()
        os.fsync(file.fileno())
    sync_path(path.parent)
    return secret


def sync_path(path: Path) -> None:
    """Makes a file, or the names in a directory, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
