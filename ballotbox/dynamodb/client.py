"""An aioboto3 client that only signs and sends: msgspec writes and reads the JSON, many times faster."""

import asyncio
import contextlib
import zlib
from collections.abc import AsyncIterator
from typing import Any

import aioboto3
import aiohttp
import msgspec
from aiobotocore.config import AioConfig
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError

from ballotbox.errors import TallyroomError, Unavailable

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
    def __init__(self, boto: Any, table: str) -> None:
        self._boto = boto
        self.table = table
        boto.meta.events.register("provide-client-params.dynamodb", _keep_request)
        boto.meta.events.register("before-call.dynamodb", _send_request)
        boto.meta.events.register("before-parse.dynamodb", _keep_reply)

    async def call(
        self, operation: str, request: object, expected: frozenset[str] = frozenset(), timeout_s: float = 10
    ) -> bytes:
        """One attempt. The timeout also covers the wait for a connection, which botocore leaves open."""
        # botocore's endpoint rules look for a batch's tables in the parameters, not in the body.
        tables: dict[str, Any] = {"RequestItems": {self.table: {}}} if operation == "batch_get_item" else {}
        try:
            async with asyncio.timeout(timeout_s):
                reply = await getattr(self._boto, operation)(body=msgspec.json.encode(request), **tables)
        except ClientError as error:
            raise self._translated(error.response, expected) from None
        except NoCredentialsError:
            raise TallyroomError(
                "no AWS credentials were found: set AWS_PROFILE, or the access keys"
            ) from None
        except (BotoCoreError, aiohttp.ClientError, OSError) as error:
            raise Unavailable(f"DynamoDB did not answer: {str(error) or 'timed out'}") from None
        body: bytes = reply["body"]
        return body

    def _translated(self, response: dict[str, Any], expected: frozenset[str]) -> Exception:
        code, message = response["Error"].get("Code", ""), response["Error"].get("Message", "")
        if code in expected:
            return Declined(code, response["body"])
        if code in _PASSING or response["ResponseMetadata"]["HTTPStatusCode"] >= 500:
            return Unavailable(f"DynamoDB answered {code}")
        if code == "ResourceNotFoundException":
            return NoSuchTable(f"there is no table {self.table}: run `tallyroom init`, or give --store")
        return TallyroomError(f"DynamoDB answered {code}: {message}")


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
            boto = await stack.enter_async_context(aioboto3.Session().client("dynamodb", config=config))
        except NoRegionError:
            raise TallyroomError("no AWS region is set: set AWS_DEFAULT_REGION") from None
        except (BotoCoreError, ValueError) as error:
            raise TallyroomError(f"the AWS settings are wrong: {error}") from None
        yield Client(boto, table)
