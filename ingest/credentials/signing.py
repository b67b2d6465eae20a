"""Station keys and voter tokens: `kind.payload.signature`, bound to one election.

Both are signed, so a forged one is refused without a read of the table.
"""

import base64
import hmac
from typing import NewType

from ballotbox.election.layout import Districts
from ballotbox.election.places import Place
from ballotbox.records.journal import LINK
from ballotbox.records.votes import escaped, unescaped
from ballotbox.secret import Keyring, Receipt
from ingest.pipeline.senders import Voter
from tallyroom_kit.errors import Invalid

STATION = "sk"
TOKEN = "vt"
# 32 digits and a `#` are a whole number of base64's groups, so what follows can be encoded by itself.
_RECEIPT_CHARACTERS = 44

Home = NewType("Home", str)  # A voter's place and districts, as a token has them.


def bad_credential(detail: str) -> Invalid:
    return Invalid("bad_credential", detail)


def _encoded(*fields: str) -> str:
    return base64.urlsafe_b64encode("#".join(map(escaped, fields)).encode()).decode().rstrip("=")


def _decoded(payload: str) -> list[str]:
    return list(map(unescaped, base64.urlsafe_b64decode(payload + "==").decode().split("#")))


def signed(keyring: Keyring, kind: str, *fields: str) -> str:
    body = f"{kind}.{_encoded(*fields)}"
    return f"{body}.{keyring.signature(body)}"


def verified(keyring: Keyring, credential: str) -> list[str]:
    """The fields of a credential that this election signed."""
    body, _, signature = credential.rpartition(".")
    if not (credential.isascii() and hmac.compare_digest(signature, keyring.signature(body))):
        raise bad_credential("this is not a station key or voter token of this election")
    return _decoded(body.partition(".")[2])


def encoded_home(place: Place, districts: Districts) -> Home:
    return Home(_encoded(*place, *[districts] * bool(districts)))


def issue_tokens(
    keyring: Keyring, receipts: list[Receipt], homes: list[Home], editions: list[int]
) -> list[str]:
    """A token fixes who votes, by receipt and so without the id, and where.

    Its fields are the receipt, the place, the districts and the edition, less any empty ones after the place.
    """
    if any(editions):
        homes = [_with_edition(home, n) if n else home for home, n in zip(homes, editions, strict=True)]
    starts = base64.urlsafe_b64encode("#".join([*receipts, ""]).encode()).decode()
    offsets = range(0, len(starts), _RECEIPT_CHARACTERS)
    bodies = [
        f"{TOKEN}.{starts[at : at + _RECEIPT_CHARACTERS]}{home}"
        for at, home in zip(offsets, homes, strict=True)
    ]
    return list(map(".".join, zip(bodies, keyring.signatures(bodies), strict=True)))


def _with_edition(home: Home, edition: int) -> Home:
    return Home(_encoded(*[*_decoded(home), ""][:4], str(edition)))


def read_token(keyring: Keyring, credential: str) -> tuple[Voter, int]:
    """The voter, and the edition of the token. `Links` knows whether it has been replaced."""
    receipt, region, locality, zip_code, districts, edition = [*verified(keyring, credential), "", ""][:6]
    place = Place(region, locality, zip_code)
    return Voter(credential, Receipt(receipt), LINK, place, Districts(districts)), int(edition or 0)
