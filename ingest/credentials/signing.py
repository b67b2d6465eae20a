"""Station keys and voter tokens: `kind.payload.signature`, bound to one election.

Both are signed, so a forged one is refused without a read of the table.
"""

import base64
import hmac

from ballotbox.election.layout import NO_DISTRICTS, Districts
from ballotbox.election.places import Place
from ballotbox.records.journal import LINK
from ballotbox.records.votes import escaped, unescaped
from ballotbox.secret import Keyring, Receipt
from ingest.pipeline.senders import Voter
from tallyroom_kit.errors import Invalid

STATION = "sk"
TOKEN = "vt"


def bad_credential(detail: str) -> Invalid:
    return Invalid("bad_credential", detail)


def signed(keyring: Keyring, kind: str, *fields: str) -> str:
    payload = base64.urlsafe_b64encode("#".join(map(escaped, fields)).encode()).decode().rstrip("=")
    body = f"{kind}.{payload}"
    return f"{body}.{keyring.signature(body)}"


def verified(keyring: Keyring, credential: str) -> list[str]:
    """The fields of a credential that this election signed."""
    body, _, signature = credential.rpartition(".")
    if not (credential.isascii() and hmac.compare_digest(signature, keyring.signature(body))):
        raise bad_credential("this is not a station key or voter token of this election")
    payload = base64.urlsafe_b64decode(body.partition(".")[2] + "==").decode()
    return list(map(unescaped, payload.split("#")))


def issue_token(keyring: Keyring, receipt: Receipt, place: Place, districts: Districts = NO_DISTRICTS) -> str:
    """A token fixes who votes, by receipt and so without the id, and where."""
    return signed(keyring, TOKEN, receipt, *place, *[districts] * bool(districts))


def read_token(keyring: Keyring, credential: str) -> Voter:
    receipt, region, locality, zip_code, *more = verified(keyring, credential)
    districts = Districts(more[0]) if more else NO_DISTRICTS
    return Voter(credential, Receipt(receipt), LINK, Place(region, locality, zip_code), districts)
