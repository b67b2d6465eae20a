"""DynamoDB's JSON as structs, which cost a fraction of dicts to make and to read."""

from typing import TypeVar

import msgspec

from ballotbox.engines.table import stamped
from tallyroom_kit.errors import Unavailable

T = TypeVar("T")


class Text(msgspec.Struct, gc=False):
    S: str = ""


class Number(msgspec.Struct, gc=False):
    N: str = "0"


class Item(msgspec.Struct, gc=False, omit_defaults=True):
    """With only its first two fields, it serves as a key."""

    PK: Text
    SK: Text
    payload: Text | None = None
    voteCount: Number | None = None
    epoch: Number | None = None

    def value(self) -> str:
        if self.voteCount:
            return stamped(int(self.voteCount.N), int(self.epoch.N) if self.epoch else 0)
        content = self.payload.S if self.payload else ""
        return stamped(content, int(self.epoch.N)) if self.epoch else content


class Write(msgspec.Struct, gc=False, omit_defaults=True):
    TableName: str
    Item: Item
    ConditionExpression: str | None = None
    ReturnValuesOnConditionCheckFailure: str | None = None


class Put(msgspec.Struct, gc=False):
    Put: Write


class Unread(msgspec.Struct):
    Keys: list[Item]


class BatchReply(msgspec.Struct):
    Responses: dict[str, list[Item]]
    UnprocessedKeys: dict[str, Unread] = {}


class PageReply(msgspec.Struct):
    Items: list[Item]
    LastEvaluatedKey: Item | None = None


class Reason(msgspec.Struct):
    Code: str = "None"
    stored: Item | None = msgspec.field(default=None, name="Item")


class Cancellation(msgspec.Struct):
    CancellationReasons: list[Reason] = []


def decoded(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.DecodeError as error:
        raise Unavailable(f"a reply from DynamoDB cannot be read: {error}") from None
