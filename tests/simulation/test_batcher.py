"""`Batcher` and `Turns` on plain values, in virtual time."""

import asyncio

from ingest.pipeline.batcher import Batcher, Progress
from ingest.pipeline.turns import Turns
from tests.simulation.clock import now, simulate


class Letters(str):
    """An item that takes as much room as it has letters."""

    size = property(len)

    def divided(self, size):
        return Letters(self[:size]), Letters(self[size:])


class Sink:
    """Takes a second for each attempt."""

    def __init__(self, verdict=lambda batch: Progress("progress", [])):
        self.verdict, self.attempts = verdict, []

    async def attempt(self, batch):
        self.attempts.append((now(), batch))
        await asyncio.sleep(1)
        return self.verdict(batch)

    def begun_between(self, start_s, end_s):
        return [batch for at, batch in self.attempts if start_s <= at < end_s]


def test_a_lone_item_goes_at_once_and_later_ones_gather_behind_it():
    async def script():
        batcher = Batcher(sink.attempt, batch_size=3, in_flight_max=4)
        for item in "abc":
            batcher.add(Letters(item))
            await asyncio.sleep(0.1)
        batcher.add_apart([Letters("x")])
        await asyncio.sleep(5)

    sink = Sink()
    simulate(script(), 0)
    assert sink.attempts == [(0, ["a"]), (1, ["x"]), (2, ["b", "c"])]


def test_only_full_batches_go_side_by_side_and_no_more_than_allowed():
    async def script():
        Batcher(sink.attempt, batch_size=2, in_flight_max=2).add(Letters("abcdefg"))
        await asyncio.sleep(5)

    sink = Sink()
    simulate(script(), 0)
    assert sink.begun_between(0, 1) == [["ab"], ["cd"]]
    assert "".join(item for _, batch in sink.attempts for item in batch) == "abcdefg"


def test_failures_are_retried_with_fewer_in_flight_and_progress_brings_more_back():
    def fail_at_first(batch):
        if now() < 3:
            return Progress("failure", batch)
        done.extend(batch)
        return Progress("progress", [])

    async def script():
        Batcher(sink.attempt, batch_size=1, in_flight_max=8).add(Letters("".join(map(chr, range(200)))))
        await asyncio.sleep(100)

    sink, done = Sink(fail_at_first), []
    simulate(script(), 0)
    assert sorted(map(ord, done)) == list(range(200))
    assert len(sink.begun_between(3, 4)) < 5
    assert len(sink.begun_between(20, 21)) == 8


def test_items_with_one_key_wait_for_the_first_in_order_of_arrival():
    turns = Turns()

    def enter(*items):
        return [items[position] for position in turns.enter([item[0] for item in items], items.__getitem__)]

    assert enter("a1", "b1", "a2") == ["a1", "b1"]
    assert enter("c1", "a3") == ["c1"]
    assert turns.leave("b") == {}
    assert turns.is_any_taken("ab") and not turns.is_any_taken("b")
    assert turns.leave("ca") == {1: ["a2", "a3"]}
    assert enter("a4", "b2", "c2") == ["a4", "b2", "c2"]
    assert turns.leave("abc") == {}
