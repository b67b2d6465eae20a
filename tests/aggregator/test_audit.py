"""The audit finds each kind of damage, done behind Tallyroom's back with the engine's own tools."""

import asyncio

import boto3
import pytest

from aggregator.audit.comparison import audit
from ballotbox.engines.embedded.database import open_to_write
from ballotbox.engines.embedded.rocks import Rocks, family_of
from ballotbox.records import keys
from tests.helpers import LIVE, all_items, cast, import_votes, open_store, refusal, votes

ALBANY, TROY = "alice#NY#albany", "bob#NY#troy"


def tamper(rig, changes):
    """Writes each value, or deletes the item for None."""
    if (setting := rig.env["TALLYROOM_STORE"]).startswith("dynamodb://"):
        table = boto3.resource("dynamodb").Table(setting.removeprefix("dynamodb://"))
        for key, value in changes.items():
            item = {"PK": keys.partition_of(key), "SK": keys.sort_key_of(key)}
            if value is None:
                table.delete_item(Key=item)
            elif key.endswith(keys.COUNTER_SUFFIX):
                table.put_item(
                    Item=item | dict(zip(("voteCount", "epoch"), map(int, value.split()), strict=True))
                )
            else:
                table.put_item(Item=item | ({"payload": value} if value else {}))
        return
    rocks = Rocks(open_to_write(rig.folder / "store" / "rocksdb", create=False))
    for key, value in changes.items():
        family = rocks._families[family_of(key.encode())]
        family.delete(key.encode()) if value is None else family.put(key.encode(), value.encode())
    rocks.close()


async def differences(rig):
    async with open_store(rig) as (store, election):
        return set((await audit(store, election, lambda _: lambda _: None)).differences)


@pytest.fixture
def closed(rig):
    rig.init(LIVE)
    import_votes(rig, votes(12, city="Albany") + votes(11, "bob", city="Troy"))
    rig.run("close")

    async def read():
        async with open_store(rig) as (store, _):
            return await all_items(store)

    return rig, asyncio.run(read())


def test_each_kind_of_damage_is_named(closed, monkeypatch):
    monkeypatch.setattr("aggregator.audit.comparison.PARTIAL_COMMIT_MAX_S", 0.01)
    rig, items = closed
    a_vote = min(key for key in items if key.startswith(ALBANY + keys.VOTE_MARK))
    a_voter = next(key for key, value in items.items() if key[0] == "@" and value.startswith("bob"))
    entry, epoch, board = (
        keys.journal_entry(0, 0),
        keys.key(keys.EPOCHS, keys.numbered(1)),
        keys.key(keys.BOARD, "national"),
    )

    for changes, expected in [
        ({}, set()),
        ({keys.vote(TROY, "10001", "f" * 32): ""}, {TROY}),
        ({keys.vote("carol#TX#waco", "10001", "f" * 32): ""}, {"carol#TX#waco"}),
        ({a_vote: None}, {ALBANY}),
        ({a_vote: None, a_vote.replace(ALBANY, TROY): ""}, {ALBANY, TROY}),
        ({a_vote: None, a_vote.replace("10001", "10002"): ""}, {ALBANY}),
        ({a_voter: None}, {TROY}),
        ({keys.counter(TROY): "12 1"}, {TROY}),
        ({keys.counter(TROY): None}, {TROY}),
        ({entry: items[entry].replace("bob#NY#Troy", "alice#NY#Albany", 1)}, {ALBANY, TROY, "epoch 1"}),
        ({epoch: items[epoch].replace("[12,11,0]", "[11,12,0]")}, {"epoch 1", "epoch 2"}),
        ({board: items[board].replace("[12,11,0]", "[11,12,0]")}, {"board national"}),
    ]:
        tamper(rig, changes)
        assert asyncio.run(differences(rig)) == expected, changes
        tamper(rig, {key: items.get(key) for key in changes})


def test_a_damaged_counter_stops_the_tally_and_can_be_rebuilt(closed):
    rig, _ = closed
    assert "Everything agrees (final" in rig.run("audit")
    tamper(rig, {keys.counter(TROY): "500 99", keys.counter(ALBANY): None})
    done = rig.attempt("audit")
    assert done.returncode == 1
    assert f"{TROY}: 11 vote items" in done.stdout
    assert "audit" in refusal(rig, "tally")
    assert "Counters rebuilt: 2" in rig.run("fold", "--rebuild")
    assert rig.tally()["candidates"] == {"alice": 12, "bob": 11, "carol": 0}
    rig.run("audit")


def test_before_the_close_an_audit_is_provisional_and_still_finds_damage(rig, monkeypatch):
    monkeypatch.setattr("aggregator.audit.comparison.PARTIAL_COMMIT_MAX_S", 0.01)
    rig.init(LIVE)
    with rig.serve("--no-fold") as server:
        cast(server.url, rig.key(), votes(30))
        assert "Everything agrees (provisional" in rig.run("audit")
    tamper(rig, {keys.vote(TROY, "10001", "f" * 32): ""})
    assert asyncio.run(differences(rig)) == {TROY}
