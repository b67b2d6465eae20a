"""The credentials that stand for one voter: a token from the roll, or a log-in."""

from ballotbox.election.definition import Definition
from ballotbox.secret import Keyring
from ingest.credentials.links import Links
from ingest.credentials.signing import STATION, TOKEN, bad_credential
from ingest.credentials.stations import READER
from ingest.pipeline.senders import Voter


class Voters:
    def __init__(self, definition: Definition, keyring: Keyring, links: Links) -> None:
        self._links = links
        self._logins = None
        if definition.login:
            # PyJWT and its cryptography are slow to import, and most elections need neither.
            from ingest.credentials.logins import Logins

            self._logins = Logins(definition, definition.login, keyring)

    async def keep_fresh(self) -> None:
        if self._logins:
            await self._logins.issuer.keep_fresh()

    async def identify(self, credential: str) -> Voter:
        if credential.startswith(TOKEN):
            return await self._links.check(credential)
        if credential.startswith(READER):
            raise bad_credential("a reader key can only read /v1/tally")
        if credential.startswith(STATION):
            raise bad_credential("this needs a voter's own token, not a station key")
        if self._logins and credential:
            return self._logins.remembered(credential) or await self._logins.verify(credential)
        kinds = "a log-in token, " * bool(self._logins) + "a station key or a voter token"
        raise bad_credential(f"send {kinds} as `Authorization: Bearer`")
