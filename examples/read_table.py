"""Reads an election from its DynamoDB table with plain boto3. See docs/deploying.md.

    python read_table.py votes alice NY "New York"                # a city's votes for one candidate
    python read_table.py votes alice NY "New York" 10001 10099    # those in a range of ZIPs
    python read_table.py totals NY TX                             # by candidate, over these states

It takes the table from TALLYROOM_STORE. Counters and the list of shards are as new as the last fold, so
they are complete after `tallyroom close`.
"""

import json
import os
import sys
import time
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any

import boto3
from boto3.dynamodb.conditions import ConditionBase, Key

TABLE, _, NAME = os.environ["TALLYROOM_STORE"].removeprefix("dynamodb://").partition("/")
PREFIX = f"{NAME}/" if NAME else ""
dynamodb = boto3.resource("dynamodb")


def query(condition: ConditionBase) -> Iterator[dict[str, Any]]:
    request = {"KeyConditionExpression": condition, "ConsistentRead": True}
    while True:
        page = dynamodb.Table(TABLE).query(**request)
        yield from page["Items"]
        if "LastEvaluatedKey" not in page:
            return
        request["ExclusiveStartKey"] = page["LastEvaluatedKey"]


def shards_by_key(state: str) -> dict[str, int]:
    """Every `candidate#state#city` that has votes. Most have one shard, which is the key itself."""
    shards: dict[str, int] = {}
    for page in query(Key("PK").eq(f"{PREFIX}!directory#{state}")):
        shards |= json.loads(page["payload"])["shards"]
    return shards


def votes(candidate: str, state: str, city: str, first: str = "00000", last: str = "99999") -> Iterator[str]:
    """The ZIP of each vote."""
    city_key = unicodedata.normalize("NFC", " ".join(city.split()).casefold()).replace("#", "\x1a")
    key = f"{candidate}#{state}#{city_key}"
    in_range = Key("SK").between(f"zip#{first}#", f"zip#{last}#~")
    for shard in range(shards_by_key(state).get(key, 1)):
        for item in query(Key("PK").eq(PREFIX + (f"{key}#{shard}" if shard else key)) & in_range):
            yield item["SK"].split("#")[1]


def totals(*states: str) -> Counter[str]:
    """The sum of the counters: one for each candidate and city, however many shards it has."""
    unread = [{"PK": PREFIX + key, "SK": "count"} for state in set(states) for key in shards_by_key(state)]
    sums: Counter[str] = Counter()
    while unread:
        reply = dynamodb.batch_get_item(RequestItems={TABLE: {"Keys": unread[-100:], "ConsistentRead": True}})
        del unread[-100:]
        for item in reply["Responses"].get(TABLE, []):
            if "voteCount" in item:
                sums[item["PK"].removeprefix(PREFIX).partition("#")[0]] += int(item["voteCount"])
        if left := reply.get("UnprocessedKeys"):  # A busy table answers in part, with no error.
            unread += left[TABLE]["Keys"]
            time.sleep(0.1)
    return sums


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["votes", *where] if len(where) in (3, 5):
            print(json.dumps(Counter(votes(*where)), sort_keys=True))
        case ["totals", *states] if states:
            print(json.dumps(totals(*states), sort_keys=True))
        case _:
            sys.exit(__doc__)
