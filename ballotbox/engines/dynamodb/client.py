"""An aioboto3 client that only signs and sends: msgspec writes and reads the JSON, many times faster."""

import contextlib
import logging
import re
import zlib
from collections.abc import AsyncIterator
from typing import Any

import aioboto3
import aiohttp
import msgspec
from aiobotocore.config import AioConfig
from botocore.exceptions import BotoCoreError, ClientError, NoRegionError

from ballotbox.engines.dynamodb.credentials import Credentials
from ballotbox.engines.dynamodb.timeouts import Timeouts
from tallyroom_kit.errors import TallyroomError, Unavailable

log = logging.getLogger(__name__)
# A server has a log. A command has none, and says only what made it give up.
logging.getLogger(__package__).addHandler(logging.NullHandler())
THROTTLES = frozenset(
    {"ProvisionedThroughputExceededException", "ThrottlingException", "RequestLimitExceeded"}
)
_PASSING = THROTTLES | {
    "TransactionConflictException",
    "TransactionInProgressException",
    "LimitExceededException",
    "RequestTimeout",
    "RequestTimeoutException",
}
_CONNECTIONS = 128
# Why a call was throttled: such as TableWriteKeyRangeThroughputExceeded, or a cancelled transaction's code.
_THROTTLE_REASON = re.compile(
    rb'"(?:reason"\s*:\s*"(\w+)|Code"\s*:\s*"(ThrottlingError|ProvisionedThroughputExceeded))"'
)


class Declined(Exception):
    """DynamoDB answered with an error that the caller said it expects. Nothing was written."""

    def __init__(self, code: str, body: bytes) -> None:
        self.code = code
        self.body = body


class NoSuchTable(TallyroomError):
    """The table was never made, or has been deleted."""


def _keep_request(params: dict[str, Any], context: dict[str, Any], **_: object) -> None:
    context["body"] = params.pop("body")


def _send_request(params: dict[str, Any], context: dict[str, Any], **_: object) -> None:
    params["body"] = context["body"]


def _keep_reply(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: object) -> None:
    body = customized_response_dict["body"] = response_dict["body"]
    # botocore compares the checksum only to decide on a retry, and its retries are off.
    if (checksum := response_dict["headers"].get("x-amz-crc32")) and int(checksum) != zlib.crc32(body):
        raise Unavailable("a reply from DynamoDB was damaged on its way")
    if response_dict["status_code"] == 200:
        response_dict["body"] = b""


class Client:
    def __init__(self, boto: Any, credentials: Credentials, table: str) -> None:
        self._boto = boto
        self._credentials = credentials
        self._timeouts = Timeouts()
        self.table = table
        boto.meta.events.register("provide-client-params.dynamodb", _keep_request)
        boto.meta.events.register("before-call.dynamodb", _send_request)
        boto.meta.events.register("before-parse.dynamodb", _keep_reply)

    async def call(
        self, operation: str, request: object, expected: frozenset[str] = frozenset(), timeout_s: float = 10
    ) -> bytes:
        """One attempt. The timeout grows on a slow table, and also covers the wait for a connection."""
        self._credentials.renew_if_due()
        try:
            reply = await self._timeouts.limited(operation, self._send(operation, request), timeout_s)
        except (BotoCoreError, aiohttp.ClientError, OSError) as error:
            cause = f"DynamoDB did not answer: {str(error) or 'timed out'}"
            log.warning("DynamoDB call failed", extra={"operation": operation, "cause": cause})
            raise Unavailable(cause) from None
        if "Error" in reply:
            raise self._translated(operation, reply, expected)
        body: bytes = reply["body"]
        return body

    async def stop(self) -> None:
        await self._timeouts.stop()
        await self._credentials.stop()

    async def _send(self, operation: str, request: object) -> dict[str, Any]:
        """An error from DynamoDB is returned like any reply, since it too shows how long an answer takes."""
        # botocore's endpoint rules look for a batch's tables in the parameters, not in the body.
        tables: dict[str, Any] = {"RequestItems": {self.table: {}}} if operation == "batch_get_item" else {}
        try:
            return dict(await getattr(self._boto, operation)(body=msgspec.json.encode(request), **tables))
        except ClientError as error:
            if "body" not in error.response:  # It is from STS or the like, while the call was being signed.
                raise Unavailable(f"the AWS credentials cannot be renewed: {error}") from None
            return dict(error.response)

    def _translated(self, operation: str, reply: dict[str, Any], expected: frozenset[str]) -> Exception:
        code, metadata = reply["Error"].get("Code", ""), reply["ResponseMetadata"]
        reasons = sorted({b"".join(found).decode() for found in _THROTTLE_REASON.findall(reply["body"])})
        cause = f"DynamoDB answered {code}: {', '.join(reasons) or reply['Error'].get('Message', '')}"
        if request_id := metadata.get("RequestId"):
            cause += f" (request id {request_id})"
        # Callers retry or expect most of these, so this is the one place that sees them all.
        if code not in expected or code in THROTTLES or reasons:
            log.warning("DynamoDB call failed", extra={"operation": operation, "cause": cause})
        if code in expected:
            return Declined(code, reply["body"])
        if code in _PASSING or metadata["HTTPStatusCode"] >= 500:
            return Unavailable(cause)
        if code == "ResourceNotFoundException":
            return NoSuchTable(f"there is no table {self.table}: run `tallyroom init`, or give --store")
        return TallyroomError(cause)


@contextlib.asynccontextmanager
async def open_client(table: str) -> AsyncIterator[Client]:
    config = AioConfig(
        # botocore's own retries would hide from the protocol that an outcome is unknown.
        retries={"mode": "standard", "total_max_attempts": 1},
        parameter_validation=False,
        user_agent="tallyroom",  # The default is built afresh, twice, for every call.
        max_pool_connections=_CONNECTIONS,
    )
    async with contextlib.AsyncExitStack() as stack:
        try:
            session = aioboto3.Session()
            boto = await stack.enter_async_context(session.client("dynamodb", config=config))
            credentials = Credentials(await session.get_credentials())
        except NoRegionError:
            raise TallyroomError("no AWS region is set: set AWS_DEFAULT_REGION") from None
        except (BotoCoreError, ValueError) as error:
            raise TallyroomError(f"the AWS settings are wrong: {error}") from None
        await credentials.fetch()
        client = Client(boto, credentials, table)
        stack.push_async_callback(client.stop)
        yield client
