"""Made-up elections exactly as a release wrote them. These files never change.

`crashed` is a RocksDB directory whose processes were killed with votes still unfolded. `released` is one that
was closed and released. `sharded` is the items of a DynamoDB table in which busy cities have shards. Those
three are of format 1. `long` is a crashed directory of format 2, with every kind of contest. The JSON file of
each has its secret, keys, tokens and true count.
"""

import gzip
import json
import tarfile
from pathlib import Path

import boto3

FOLDER = Path(__file__).parent


def thaw(rig, name):
    """Puts a frozen store in the rig's place, and returns its facts."""
    facts = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    rig.env["TALLYROOM_SECRET"] = facts["secret"]
    if name == "sharded":
        load_table(rig, json.loads(gzip.decompress((FOLDER / "sharded.items.json.gz").read_bytes())))
    else:
        with tarfile.open(FOLDER / f"{name}.tar.gz") as archive:
            archive.extractall(rig.env["TALLYROOM_STORE"], filter="data")
    return facts


def table_name(rig):
    return rig.env["TALLYROOM_STORE"].removeprefix("dynamodb://")


def dump_table(rig):
    pages = boto3.client("dynamodb").get_paginator("scan").paginate(TableName=table_name(rig))
    return [item for page in pages for item in page["Items"]]


def load_table(rig, items):
    """Makes the rig's table anew from raw items, as a restore does."""
    client, name = boto3.client("dynamodb"), table_name(rig)
    if name in client.list_tables(ExclusiveStartTableName=name[:-1])["TableNames"]:
        client.update_table(TableName=name, DeletionProtectionEnabled=False)
        client.delete_table(TableName=name)
    client.create_table(
        TableName=name,
        KeySchema=[{"AttributeName": "PK", "KeyType": "HASH"}, {"AttributeName": "SK", "KeyType": "RANGE"}],
        AttributeDefinitions=[{"AttributeName": key, "AttributeType": "S"} for key in ("PK", "SK")],
        BillingMode="PAY_PER_REQUEST",
    )
    for start in range(0, len(items), 25):
        puts = [{"PutRequest": {"Item": item}} for item in items[start : start + 25]]
        client.batch_write_item(RequestItems={name: puts})
