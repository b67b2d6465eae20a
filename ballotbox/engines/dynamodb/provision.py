"""Creating or adopting the table, and reading its capacity."""

import contextlib
from typing import Any

import msgspec

from ballotbox.engines.capacity import Capacity
from ballotbox.engines.dynamodb.client import Client, Declined
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.tasks import Patience

_KEY_SCHEMA = [{"AttributeName": "PK", "KeyType": "HASH"}, {"AttributeName": "SK", "KeyType": "RANGE"}]
_ATTRIBUTES = [{"AttributeName": name, "AttributeType": "S"} for name in ("PK", "SK")]
NEW_TABLE_WRITE_UNITS = 4000
# Two transactional items a vote, and a little for its journal entry and the fold.
_WRITE_UNITS_PER_VOTE = 4.2
_READY_WAIT_S = 300
_BACKUPS_NOT_READY = ("ContinuousBackupsUnavailableException", "TableNotFoundException")


async def _call(client: Client, operation: str, request: dict[str, Any], *expected: str) -> Any:
    request = {"TableName": client.table, **request}
    reply = await Patience(20).persist(lambda: client.call(operation, request, frozenset(expected)))
    return msgspec.json.decode(reply)


async def provision(client: Client) -> Capacity:
    """Makes sure of a usable table, and returns what it takes as it stands."""
    try:
        await _call(client, "describe_table", {}, "ResourceNotFoundException")
    except Declined:
        await _create(client)
    table = await _active(client)
    attributes = sorted(table["AttributeDefinitions"], key=lambda attribute: attribute["AttributeName"])
    if table.get("GlobalSecondaryIndexes") or table.get("LocalSecondaryIndexes") or table.get("Replicas"):
        raise TallyroomError(f"table {client.table} has an index or a replica: Tallyroom needs one without")
    if table["KeySchema"] != _KEY_SCHEMA or attributes != _ATTRIBUTES:
        raise TallyroomError(f"table {client.table} must have the string keys PK and SK")
    # Recovery takes a call of its own, so the table may be from an `init` that died before it.
    if table.get("DeletionProtectionEnabled") and await _is_empty(client):
        await _turn_on_recovery(client)
    votes_per_s = float(f"{_write_units(table) / _WRITE_UNITS_PER_VOTE:.2g}")  # An estimate, so two digits.
    return Capacity(int(votes_per_s), table.get("WarmThroughput", {}).get("Status", "ACTIVE") != "ACTIVE")


async def _create(client: Client) -> None:
    request = {
        "KeySchema": _KEY_SCHEMA,
        "AttributeDefinitions": _ATTRIBUTES,
        "BillingMode": "PAY_PER_REQUEST",
        "DeletionProtectionEnabled": True,
    }
    with contextlib.suppress(Declined):  # By an earlier attempt whose reply was lost.
        await _call(client, "create_table", request, "ResourceInUseException")


async def _is_empty(client: Client) -> bool:
    return not (await _call(client, "scan", {"Limit": 1, "ConsistentRead": True}))["Items"]


async def _turn_on_recovery(client: Client) -> None:
    recovery = {"PointInTimeRecoverySpecification": {"PointInTimeRecoveryEnabled": True}}
    patience = Patience(_READY_WAIT_S)
    while True:
        with contextlib.suppress(Declined):
            backups = await _call(client, "describe_continuous_backups", {}, *_BACKUPS_NOT_READY)
            current = backups["ContinuousBackupsDescription"].get("PointInTimeRecoveryDescription", {})
            if current.get("PointInTimeRecoveryStatus") != "ENABLED":
                await _call(client, "update_continuous_backups", recovery, *_BACKUPS_NOT_READY)
            return
        await patience.wait(f"point-in-time recovery cannot be turned on yet for {client.table}")


async def _active(client: Client) -> dict[str, Any]:
    patience = Patience(_READY_WAIT_S)
    while True:
        with contextlib.suppress(Declined):  # A new table may be unknown for some seconds.
            table: dict[str, Any] = (await _call(client, "describe_table", {}, "ResourceNotFoundException"))[
                "Table"
            ]
            if table["TableStatus"] in ("ACTIVE", "UPDATING"):
                return table
        await patience.wait(f"table {client.table} is not active")


def _write_units(table: dict[str, Any]) -> int:
    if provisioned := table.get("ProvisionedThroughput", {}).get("WriteCapacityUnits"):
        return int(provisioned)
    warm = int(table.get("WarmThroughput", {}).get("WriteUnitsPerSecond") or NEW_TABLE_WRITE_UNITS)
    ceiling = int(table.get("OnDemandThroughput", {}).get("MaxWriteRequestUnits", -1))
    return min(warm, ceiling) if ceiling > 0 else warm
