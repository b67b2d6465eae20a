"""`init` on DynamoDB."""

import pytest

from ballotbox.engines.dynamodb import provision
from tallyroom_kit.errors import TallyroomError
from tests.helpers import LIVE, open_store
from tests.hostile.local import create
from tests.hostile.proxy import Faults
from tests.hostile.tables import attributes, boto_client, create_table, key_schema, scan, table_name
from tests.hostile.wire import Reply, wire_key

EVERYTHING = {"Projection": {"ProjectionType": "ALL"}, "IndexName": "other"}


@pytest.fixture
def boto(dynamodb_endpoint):
    return boto_client(dynamodb_endpoint)


def protections(boto, rig):
    """Deletion protection, and point-in-time recovery."""
    name = table_name(rig)
    backups = boto.describe_continuous_backups(TableName=name)["ContinuousBackupsDescription"]
    return (
        boto.describe_table(TableName=name)["Table"].get("DeletionProtectionEnabled", False),
        backups["PointInTimeRecoveryDescription"]["PointInTimeRecoveryStatus"] == "ENABLED",
    )


def test_a_new_table_is_protected_and_its_cold_capacity_is_stated(hostile, boto):
    (hostile.folder / "election.toml").write_text(LIVE)
    assert "about 950 votes a second" in hostile.run("init", "election.toml")
    assert protections(boto, hostile) == (True, True)
    table = boto.describe_table(TableName=table_name(hostile))["Table"]
    assert table["BillingModeSummary"]["BillingMode"] == "PAY_PER_REQUEST"


@pytest.mark.parametrize(
    ("settings", "votes_per_s"),
    [
        ({}, 950),
        ({"OnDemandThroughput": {"MaxWriteRequestUnits": 420}}, 100),
        (
            {
                "BillingMode": "PROVISIONED",
                "ProvisionedThroughput": {"ReadCapacityUnits": 100, "WriteCapacityUnits": 42_000},
            },
            10_000,
        ),
    ],
)
async def test_an_empty_table_is_adopted_as_it_is(hostile, boto, settings, votes_per_s):
    create_table(boto, table_name(hostile), **settings)
    assert (await create(hostile)).capacity == (votes_per_s, False)
    assert protections(boto, hostile) == (False, False)
    async with open_store(hostile) as (_, election):
        assert election.definition.name == "Test election"


@pytest.mark.parametrize(("ceiling", "units"), [(-1, 840_000), (900_000, 840_000), (50_000, 50_000)])
def test_warm_throughput_counts_up_to_the_tables_ceiling(ceiling, units):
    """The emulator does not keep this setting, so the description is written out."""
    table = {
        "ProvisionedThroughput": {"WriteCapacityUnits": 0},
        "WarmThroughput": {"WriteUnitsPerSecond": 840_000, "Status": "ACTIVE"},
        "OnDemandThroughput": {"MaxWriteRequestUnits": ceiling},
    }
    assert provision._write_units(table) == units


def test_init_says_that_a_table_is_still_being_warmed(hostile, proxy, boto, monkeypatch):
    async def as_while_warming(call):
        reply = await forward(call)
        if call.operation != "DescribeTable":
            return reply
        warming = {"WarmThroughput": {"WriteUnitsPerSecond": 4000, "Status": "UPDATING"}}
        return Reply.of({"Table": reply.json["Table"] | warming})

    create_table(boto, table_name(hostile))
    forward = proxy._forward
    monkeypatch.setattr(proxy, "_forward", as_while_warming)
    (hostile.folder / "election.toml").write_text(LIVE)
    printed = hostile.run("init", "election.toml")
    assert "about 950 votes a second" in printed and "still being warmed" in printed


async def test_a_table_with_other_data_is_refused_and_left_alone(hostile, boto, dynamodb_endpoint):
    create_table(boto, table_name(hostile), DeletionProtectionEnabled=True)
    boto.put_item(TableName=table_name(hostile), Item=wire_key(("customer", "1")))
    with pytest.raises(TallyroomError, match="holds other data"):
        await create(hostile)
    assert scan(dynamodb_endpoint, hostile) == [wire_key(("customer", "1"))]
    assert protections(boto, hostile) == (True, False)


async def test_an_election_is_never_overwritten(hostile, dynamodb_endpoint):
    await create(hostile)
    before = scan(dynamodb_endpoint, hostile)
    with pytest.raises(TallyroomError, match="already holds an election"):
        await create(hostile)
    assert scan(dynamodb_endpoint, hostile) == before


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"KeySchema": key_schema("PK"), "AttributeDefinitions": attributes(PK="S")}, "string keys"),
        ({"KeySchema": key_schema("SK", "PK")}, "string keys"),
        ({"AttributeDefinitions": attributes(PK="S", SK="N")}, "string keys"),
        ({"GlobalSecondaryIndexes": [EVERYTHING | {"KeySchema": key_schema("SK")}]}, "an index"),
        (
            {
                "LocalSecondaryIndexes": [EVERYTHING | {"KeySchema": key_schema("PK", "at")}],
                "AttributeDefinitions": attributes(PK="S", SK="S", at="S"),
            },
            "an index",
        ),
    ],
)
async def test_a_table_with_other_keys_or_an_index_is_refused(hostile, boto, settings, cause):
    create_table(boto, table_name(hostile), **settings)
    with pytest.raises(TallyroomError, match=cause):
        await create(hostile)
    assert not boto.scan(TableName=table_name(hostile))["Items"]


async def test_init_works_through_faults_at_every_step(hostile, proxy, boto, dynamodb_endpoint):
    for step in ("CreateTable", "UpdateContinuousBackups", "put"):
        proxy.once("lost_reply", step)
    proxy.faults = Faults(throttle=0.1, error_before=0.1, error_after=0.1, damaged_reply=0.1)
    await create(hostile)
    assert proxy.injected["lost_reply"] == 3 and len(proxy.injected) == 5
    assert protections(boto, hostile) == (True, True)
    partitions = sorted(item["PK"]["S"] for item in scan(dynamodb_endpoint, hostile))
    assert partitions == ["!election"] * 3 + ["!log"]  # Its item, its definition's one page, and the binding.


async def test_a_second_init_finishes_what_an_interrupted_one_began(hostile, boto, monkeypatch):
    async def die(_):
        raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(provision, "_active", die)
        await create(hostile)
    assert protections(boto, hostile) == (True, False)
    await create(hostile)
    assert protections(boto, hostile) == (True, True)
