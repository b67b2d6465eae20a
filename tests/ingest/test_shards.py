"""A key gets shards only as far as its rate needs them. The clock is simulated."""

import time

import pytest

from ingest.pipeline.shards import Shards

HOT, QUIET = "alice#TX#houston", "alice#VT#stowe"


@pytest.fixture
def clock(monkeypatch):
    now = [1_857_000_000.0]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


def shards_after(shards, clock, votes_per_s, seconds=30, share_of_fleet=1):
    used = set()
    for _ in range(seconds * 10):
        clock[0] += 0.1
        used.update(shards.pick([HOT] * (votes_per_s // 10), share_of_fleet))
    return max(used) + 1


@pytest.mark.parametrize(("votes_per_s", "needed"), [(10, 1), (490, 1), (900, 2)])
@pytest.mark.parametrize("share_of_fleet", [1, 1 / 64], ids=["alone", "after a fleet has left its lanes"])
def test_an_unthrottled_key_gets_what_its_rate_needs(clock, votes_per_s, needed, share_of_fleet):
    assert shards_after(Shards(), clock, votes_per_s, share_of_fleet=share_of_fleet) == needed


def test_a_busy_gateway_does_not_wait_for_a_throttle(clock):
    assert 10 <= shards_after(Shards(), clock, 4800) <= 20
    assert 100 <= shards_after(Shards(), clock, 4800, share_of_fleet=0.1) <= 280


def test_one_throttle_makes_a_gateway_reckon_with_its_fleet(clock):
    shards = Shards()
    assert shards_after(shards, clock, 100, share_of_fleet=0.1) == 1
    shards.throttled([HOT])
    assert shards_after(shards, clock, 100, share_of_fleet=0.1) == 6


def test_a_quiet_key_is_spared_until_the_hot_one_is_no_longer_throttled(clock):
    shards = Shards()
    shards.pick([HOT] * 100 + [QUIET] * 5, 1)
    shards.throttled([QUIET, HOT])
    shards.throttled([QUIET])
    assert set(shards.pick([QUIET] * 30, 1)) == {0}
    clock[0] += 1.5
    shards.throttled([QUIET])
    assert set(shards.pick([QUIET] * 30, 1)) == {0, 1}
