"""Several elections in one DynamoDB table."""

import pytest

from ballotbox.engines.dynamodb.keyspace import UNNAMED, KeySpace
from ballotbox.location import Location
from loadtest.rig import Rig
from tallyroom_kit.errors import TallyroomError
from tests.helpers import LIVE, import_votes, refusal, vote
from tests.hostile.tables import boto_client, scan, table_name


def named(rig, name):
    return Rig(rig.folder, rig.env | {"TALLYROOM_STORE": f"{rig.env['TALLYROOM_STORE']}/{name}"})


def test_no_command_of_one_election_counts_or_touches_another(dynamodb, dynamodb_endpoint):
    # One name begins the other, and is a candidate's id too.
    first, second = named(dynamodb, "alice"), named(dynamodb, "alice-2")
    for count, rig in enumerate([first, dynamodb, second], start=1):
        rig.init(LIVE)
        import_votes(rig, [vote(f"v-{n}", city="Either/Or") for n in range(count)])
    assert "already holds" in refusal(first, "init", "election.toml")
    assert "holds no election" in refusal(named(dynamodb, "ali"), "tally")

    def items_outside(prefix):
        return [item for item in scan(dynamodb_endpoint, dynamodb) if not item["PK"]["S"].startswith(prefix)]

    before = items_outside("alice/")
    lost = next(
        item
        for item in scan(dynamodb_endpoint, dynamodb)
        if item["PK"]["S"].startswith("alice/alice#") and item["SK"]["S"] != "count"
    )
    boto_client(dynamodb_endpoint).delete_item(
        TableName=table_name(dynamodb), Key={name: lost[name] for name in ("PK", "SK")}
    )
    first.run("close")
    assert first.attempt("audit").returncode
    assert "Votes that can be kept: 1, of which 1 need" in first.run("recover", "--yes")
    assert items_outside("alice/") == before
    for count, rig in enumerate([first, dynamodb, second], start=1):
        assert f"Recounted {count} vote" in rig.run("audit")


@pytest.mark.parametrize(
    "partition", ["!polls", "@0a", "a#NY#x/y", "a##/", "*#/#", "(#A/B#", "!directory#A/B"]
)
def test_every_key_belongs_to_one_election(partition):
    spaces, key = [UNNAMED, KeySpace("a"), KeySpace("a.b"), KeySpace("A")], f"{partition}\0sort"
    for space in spaces:
        assert [other for other in spaces if other.holds(space.item(key))] == [space]
        assert space.key(space.item(key)) == key


@pytest.mark.parametrize("name", ["", "a/b", "a/", "a#b", "!a", "a b", "é", "a\n", "a" * 65])
def test_a_bad_name_is_refused(name):
    with pytest.raises(TallyroomError, match="an election's name"):
        Location(f"dynamodb://votes/{name}")
