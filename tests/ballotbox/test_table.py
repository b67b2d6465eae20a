"""Both engines give the same answers through `Table`."""

import pytest

from ballotbox.engines.table import Commit, Query
from ballotbox.records import keys
from tests.helpers import LIVE, all_items, open_store


@pytest.fixture
async def store(rig):
    rig.init(LIVE)
    async with open_store(rig) as (store, _):
        yield store


def commit(*voters, slot=0):
    return Commit(
        [keys.voter(voter) for voter in voters],
        [f"record of {voter}" for voter in voters],
        [keys.vote("alice#NY#cañon", "10001", voter) for voter in voters],
        keys.journal_entry(0, slot),
        f"entry {slot}",
    )


async def test_swap_writes_only_over_what_was_expected(store):
    table, key = store.table, keys.key("!test", "é")
    assert not await table.swap(key, "something", "first")
    assert await table.swap(key, None, "first")
    assert not await table.swap(key, None, "second")
    assert not await table.swap(key, "other", "second")
    assert await table.swap(key, "first", "third")
    assert await store.get([key, keys.key("!test", "absent")]) == {key: "third"}


async def test_a_commit_is_all_or_nothing_and_names_what_was_in_the_way(store):
    assert await store.table.commit(commit("a", "b")) is None
    before = await all_items(store)
    assert before[keys.vote("alice#NY#cañon", "10001", "a")] == ""
    repeat = await store.table.commit(commit("c", "b", slot=1))
    assert repeat.existing == {keys.voter("b"): "record of b"}
    taken = await store.table.commit(commit("c", slot=0))
    assert taken.existing == {keys.journal_entry(0, 0): "entry 0"}
    assert await all_items(store) == before


async def test_a_counter_takes_each_epoch_once(store):
    counters = [keys.counter(f"alice#NY#town {n}") for n in range(250)]
    await store.add(dict.fromkeys(counters[::2], 3), epoch=9)
    await store.add(dict.fromkeys(counters, 3), epoch=9)
    await store.add(dict.fromkeys(counters, 4), epoch=10)
    await store.add(dict.fromkeys(counters, 100), epoch=9)
    assert await store.get(counters) == dict.fromkeys(counters, "7 10")


async def test_a_query_keeps_to_its_partition_span_and_order_over_many_pages(store):
    big = "x" * 300_000
    for partition in ("!tes", "!test", "!test2"):
        for number in range(8):
            await store.swap(keys.key(partition, str(number)), None, big if partition == "!test" else "other")

    async def found(**options):
        return "".join(map(keys.sort_key_of, await store.items(Query("!test", **options))))

    assert len([page async for page in store.pages(Query("!test"))]) > 1
    assert await found() == "01234567"
    assert await found(descending=True) == "76543210"
    assert await found(span=("2", "6")) == "23456"
    assert await found(span=("2", "6"), descending=True, limit=2) == "65"
    assert await store.items(Query("!te")) == {}
