"""`Table` on DynamoDB."""

from typing import Any, TypeVar

import msgspec

from ballotbox.engines.dynamodb import wire
from ballotbox.engines.dynamodb.binding import GuardedClient
from ballotbox.engines.dynamodb.client import THROTTLES, Client, Declined
from ballotbox.engines.dynamodb.keyspace import UNNAMED, KeySpace
from ballotbox.engines.table import Commit, Kind, Page, Query, Refusal, Traits, unstamped
from ballotbox.records.keys import Key
from tallyroom_kit.errors import TallyroomError

T = TypeVar("T")
_BEHIND = "attribute_not_exists(#epoch) OR #epoch < :epoch"
_ABSENT = "attribute_not_exists(PK)"
_CANCELLED = frozenset({"TransactionCanceledException"})
_CONDITION_FAILED = frozenset({"ConditionalCheckFailedException"})
_THROTTLE_REASONS = ("ThrottlingError", "ProvisionedThroughputExceeded")
# For calls that a vote waits on: it leaves time for a second attempt before the voter is told 503.
_QUICK_TIMEOUT_S = 2.5
_SCAN_TIMEOUT_S = 60


def _attributes(value: str, kind: Kind) -> dict[str, Any]:
    if kind not in (Kind.LEAD_COUNTER, Kind.MARKS_COUNTER):
        return {"payload": {"S": value}} if value else {}
    content, epoch = unstamped(value)
    held = {"voteCount": {"N": content}} if kind == Kind.LEAD_COUNTER else {"payload": {"S": content}}
    return held | {"epoch": {"N": str(epoch)}}


def _reasons(declined: Declined, actions: int) -> list[wire.Reason]:
    reasons = wire.decoded(declined.body, wire.Cancellation).CancellationReasons
    if any(reason.Code == "ValidationError" for reason in reasons):
        raise TallyroomError("DynamoDB found an item of a transaction invalid: run `tallyroom audit`")
    return reasons if len(reasons) == actions else [wire.Reason()] * actions


class DynamoTable:
    traits = Traits(
        votes_per_commit=49,  # Two items a vote and the journal entry, in at most 100 actions.
        characters_per_commit=80_000,  # At 4 bytes each, with room for the labels in an item of 400 KB.
        commits_in_flight=64,
        keys_per_call=100,
        calls_in_flight=16,
        scan_segments=8,
        fold_interval_s=5,
        refresh_interval_s=1,
        partitions_throttle=True,
        commits_show_whole=False,
    )

    def __init__(self, client: Client | GuardedClient, space: KeySpace = UNNAMED) -> None:
        self.client = client
        self._name = client.table
        self._space = space

    async def get(self, wanted: list[Key], kind: Kind) -> tuple[dict[Key, str], list[Key]]:
        request = {self._name: {"Keys": [self._space.item(key) for key in wanted], "ConsistentRead": True}}
        body = await self.client.call("batch_get_item", {"RequestItems": request}, timeout_s=_QUICK_TIMEOUT_S)
        reply = wire.decoded(body, wire.BatchReply)
        found = {self._space.key(item): item.value() for items in reply.Responses.values() for item in items}
        return found, [
            self._space.key(item) for unread in reply.UnprocessedKeys.values() for item in unread.Keys
        ]

    async def query(self, query: Query, cursor: Key | None) -> Page:
        condition, values = "PK = :partition", {":partition": {"S": self._space.prefix + query.partition}}
        if query.span:
            condition += " AND SK BETWEEN :first AND :last"
            values |= {":first": {"S": query.span[0]}, ":last": {"S": query.span[1]}}
        request: dict[str, Any] = {
            "KeyConditionExpression": condition,
            "ExpressionAttributeValues": values,
            "ScanIndexForward": not query.descending,
        }
        if query.limit:
            return await self._page(
                "query", request | {"Limit": query.limit}, cursor, timeout_s=_QUICK_TIMEOUT_S
            )
        return await self._page("query", request, cursor)

    async def scan(self, segment: int, cursor: Key | None) -> Page:
        request: dict[str, Any] = {"Segment": segment, "TotalSegments": self.traits.scan_segments}
        if prefix := self._space.prefix:  # The others' items are still read and paid for, but not sent.
            request["FilterExpression"] = "begins_with(PK, :prefix)"
            request["ExpressionAttributeValues"] = {":prefix": {"S": prefix}}
        return await self._page("scan", request, cursor, timeout_s=_SCAN_TIMEOUT_S)

    async def _page(
        self, operation: str, request: dict[str, Any], cursor: Key | None, **options: Any
    ) -> Page:
        request |= {"TableName": self._name, "ConsistentRead": True}
        if cursor:  # It keeps its prefix, since a page of a scan may end in another election.
            request["ExclusiveStartKey"] = UNNAMED.item(cursor)
        reply = wire.decoded(await self.client.call(operation, request, **options), wire.PageReply)
        last, own = reply.LastEvaluatedKey, reply.Items
        if operation == "scan":
            own = list(filter(self._space.holds, own))
        found, values = [self._space.key(item) for item in own], [item.value() for item in own]
        return Page(found, values, UNNAMED.key(last) if last else None)

    async def swap(self, key: Key, old: str | None, new: str, kind: Kind) -> bool:
        request = {
            "TableName": self._name,
            "Item": msgspec.to_builtins(self._space.item(key)) | _attributes(new, kind),
        }
        if old is None:
            request["ConditionExpression"] = _ABSENT
        else:
            expected = _attributes(old, kind)
            request["ConditionExpression"] = " AND ".join(f"#{name} = :{name}" for name in expected)
            request["ExpressionAttributeNames"] = {f"#{name}": name for name in expected}
            request["ExpressionAttributeValues"] = {f":{name}": value for name, value in expected.items()}
        try:
            await self.client.call("put_item", request, _CONDITION_FAILED)
        except Declined:
            return False
        return True

    async def commit(self, commit: Commit) -> Refusal | None:
        guarded = [*commit.voter_keys, commit.entry_key]
        actions = [
            wire.Put(wire.Write(self._name, self._space.item(key, wire.Text(value)), _ABSENT, "ALL_OLD"))
            for key, value in zip(guarded, [*commit.voter_values, commit.entry_value], strict=True)
        ]
        actions += [
            wire.Put(wire.Write(self._name, self._space.item(key, wire.Text(value) if value else None)))
            for key, value in zip(commit.vote_keys, commit.vote_values, strict=True)
        ]
        try:
            request = {"TransactItems": actions}
            await self.client.call("transact_write_items", request, _CANCELLED | THROTTLES, _QUICK_TIMEOUT_S)
        except Declined as declined:
            if declined.code in THROTTLES:
                # It never says which key. More shards cannot help against a limit of the whole table.
                one_key = b"KeyRange" in declined.body or b"hrottlingReasons" not in declined.body
                return Refusal({}, throttled=frozenset(commit.vote_keys if one_key else guarded))
            reasons = list(zip(guarded + commit.vote_keys, _reasons(declined, len(actions)), strict=True))
            return Refusal(
                {key: reason.stored.value() for key, reason in reasons if reason.stored},
                frozenset(key for key, reason in reasons if reason.Code == "TransactionConflict"),
                frozenset(key for key, reason in reasons if reason.Code in _THROTTLE_REASONS),
            )
        return None

    async def add(self, sums: dict[Key, int], epoch: int) -> dict[Key, int]:
        names, reached = {"#epoch": "epoch"}, {"N": str(epoch)}
        actions = [
            {
                "Update": {
                    "TableName": self._name,
                    "Key": self._space.item(key),
                    "UpdateExpression": "ADD voteCount :votes SET #epoch = :epoch",
                    "ConditionExpression": _BEHIND,
                    "ExpressionAttributeNames": names,
                    "ExpressionAttributeValues": {":votes": {"N": str(votes)}, ":epoch": reached},
                }
            }
            for key, votes in sums.items()
        ]
        return await self._write_counters(actions, sums)

    async def advance(self, values: dict[Key, str], epoch: int) -> dict[Key, str]:
        actions = [
            {
                "Put": {
                    "TableName": self._name,
                    "Item": msgspec.to_builtins(self._space.item(key))
                    | _attributes(value, Kind.MARKS_COUNTER),
                    "ConditionExpression": _BEHIND,
                    "ExpressionAttributeNames": {"#epoch": "epoch"},
                    "ExpressionAttributeValues": {":epoch": {"N": str(epoch)}},
                }
            }
            for key, value in values.items()
        ]
        return await self._write_counters(actions, values)

    async def _write_counters(self, actions: list[Any], changes: dict[Key, T]) -> dict[Key, T]:
        """One counter that has reached the epoch cancels the transaction, and leaves the others to do."""
        try:
            await self.client.call("transact_write_items", {"TransactItems": actions}, _CANCELLED)
        except Declined as declined:
            reasons = zip(changes, _reasons(declined, len(actions)), strict=True)
            return {key: changes[key] for key, reason in reasons if reason.Code != "ConditionalCheckFailed"}
        return {}

    async def overwrite(self, items: dict[Key, str | None], kind: Kind) -> None:
        for key, value in items.items():
            item = msgspec.to_builtins(self._space.item(key))
            if value is None:
                await self.client.call("delete_item", {"TableName": self._name, "Key": item})
            else:
                item |= _attributes(value, kind)
                await self.client.call("put_item", {"TableName": self._name, "Item": item})
