"""Both engines give the same answers through `Table`."""

import pytest

from ballotbox.engines.table import Commit, Kind, Query
from ballotbox.records import journal, keys
from ballotbox.records.counters import lead_counter_key, marks_counter_key
from ballotbox.records.voters import voter_key
from ballotbox.records.votes import PlaceKey, VoteKey
from tests.helpers import LIVE, all_items, open_store


@pytest.fixture
async def store(rig):
    rig.init(LIVE)
    async with open_store(rig) as (store, _):
        yield store


def vote_key(voter):
    return VoteKey("alice#NY#cañon", "10001", voter).key


def entry_key(slot):
    return journal.entry_key(journal.Slot(0, slot))


def commit(*voters, slot=0):
    return Commit(
        [voter_key(voter) for voter in voters],
        [f"record of {voter}" for voter in voters],
        [vote_key(voter) for voter in voters],
        ["" if voter == "a" else f"marks of {voter}" for voter in voters],
        entry_key(slot),
        f"entry {slot}",
    )


async def test_swap_writes_only_over_what_was_expected(store):
    table, key = store.table, keys.key("!test", "é")
    assert not await table.swap(key, "something", "first", Kind.RECORD)
    assert await table.swap(key, None, "first", Kind.RECORD)
    assert not await table.swap(key, None, "second", Kind.RECORD)
    assert not await table.swap(key, "other", "second", Kind.RECORD)
    assert await table.swap(key, "first", "third", Kind.RECORD)
    assert await store.get([key, keys.key("!test", "absent")]) == {key: "third"}


async def test_a_commit_is_all_or_nothing_and_names_what_was_in_the_way(store):
    assert await store.table.commit(commit("a", "b")) is None
    before = await all_items(store)
    assert (before[vote_key("a")], before[vote_key("b")]) == ("", "marks of b")
    repeat = await store.table.commit(commit("c", "b", slot=1))
    assert repeat.existing == {voter_key("b"): "record of b"}
    taken = await store.table.commit(commit("c", slot=0))
    assert taken.existing == {entry_key(0): "entry 0"}
    assert await all_items(store) == before


async def test_a_counter_takes_each_epoch_once(store):
    counters = [lead_counter_key(f"alice#NY#town {n}") for n in range(250)]
    await store.add(dict.fromkeys(counters[::2], 3), epoch=9)
    await store.add(dict.fromkeys(counters, 3), epoch=9)
    await store.add(dict.fromkeys(counters, 4), epoch=10)
    await store.add(dict.fromkeys(counters, 100), epoch=9)
    assert await store.get(counters, Kind.LEAD_COUNTER) == dict.fromkeys(counters, "7 10")


async def test_a_marks_counter_is_replaced_only_by_a_later_epoch(store):
    counters = [marks_counter_key(PlaceKey("NY", f"town {n}")) for n in range(120)]
    await store.advance(dict.fromkeys(counters[::2], "first 9"), epoch=9)
    await store.advance(dict.fromkeys(counters, "again 9"), epoch=9)
    expected = dict.fromkeys(counters, "again 9") | dict.fromkeys(counters[::2], "first 9")
    assert await store.get(counters, Kind.MARKS_COUNTER) == expected
    await store.advance(dict.fromkeys(counters, "later 10"), epoch=10)
    await store.advance(dict.fromkeys(counters, "overtaken 9"), epoch=9)
    assert await store.get(counters, Kind.MARKS_COUNTER) == dict.fromkeys(counters, "later 10")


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
