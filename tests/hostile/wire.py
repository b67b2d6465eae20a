"""DynamoDB's JSON protocol, as far as the proxy must understand it."""

from typing import Any, NamedTuple

import msgspec

ItemKey = tuple[str, str]
_KINDS = {"PutItem": "put", "BatchGetItem": "get", "Query": "query", "Scan": "scan"}


class Reply(NamedTuple):
    status: int
    body: bytes

    @classmethod
    def of(cls, content, status=200):
        return cls(status, msgspec.json.encode(content))

    @property
    def json(self):
        return msgspec.json.decode(self.body)


def key_of(item) -> ItemKey:
    return item["PK"]["S"], item["SK"]["S"]


def wire_key(key: ItemKey):
    return {"PK": {"S": key[0]}, "SK": {"S": key[1]}}


class Call:
    """One request. Its `kind` is commit, counters, put, get, query, scan or admin."""

    def __init__(self, operation: str, body: bytes, headers: dict[str, str]):
        self.operation, self.headers = operation, headers
        self.request: dict[str, Any] = msgspec.json.decode(body)
        self.kind = _KINDS.get(operation, "admin")
        self.actions: list[dict[str, Any]] = [self.request] if self.kind == "put" else []
        self.is_transaction = operation == "TransactWriteItems"
        if self.is_transaction:
            members = self.request["TransactItems"]
            self.actions = [action for member in members for action in member.values()]
            has_epoch = any("#epoch" in action.get("ExpressionAttributeNames", ()) for action in self.actions)
            self.kind = (
                "counters" if has_epoch or not all("Put" in member for member in members) else "commit"
            )
        self.written = [key_of(action.get("Item") or action["Key"]) for action in self.actions]

    @property
    def is_read(self):
        return self.kind in ("get", "query", "scan")

    @property
    def read_options(self):
        """Where `ConsistentRead` is, and a batch's keys. Tallyroom reads one table at a time."""
        return next(iter(self.request["RequestItems"].values())) if self.kind == "get" else self.request

    def items_in(self, content):
        """The reply's own list, so that it can be edited in place."""
        return next(iter(content["Responses"].values()), []) if self.kind == "get" else content["Items"]


def error(code, status=400, **fields):
    return Reply.of({"__type": f"com.amazonaws.dynamodb.v20120810#{code}", "message": code, **fields}, status)


def server_error():
    return error("InternalServerError", 500)


def throttling_error(call: Call, limit: str, code="ThrottlingException"):
    field = "throttlingReasons" if code == "ThrottlingException" else "ThrottlingReasons"
    reason = f"Table{'Read' if call.is_read else 'Write'}{limit}"
    return error(code, **{field: [{"reason": reason, "resource": "table"}]})


def cancellation(call: Call, code: str, culprits: set[ItemKey]):
    reasons = [
        {"Code": code, "Message": code} if key in culprits else {"Code": "None"} for key in call.written
    ]
    return error("TransactionCanceledException", CancellationReasons=reasons)
