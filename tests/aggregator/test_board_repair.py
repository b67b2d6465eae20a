"""The stored board is a cache, and a board that stands still says so."""

import asyncio
import functools
import hashlib
import json
import types

import msgspec
import pytest

from aggregator.board import lag
from aggregator.board.contents import EDITION
from aggregator.board.served import ServedBoard
from aggregator.board.stored import RECORD, StoredBoard
from aggregator.counting.tally import as_folded, folded_totals
from ballotbox.engines.table import Kind
from ballotbox.records.counters import Counted, lead_counter_key
from ballotbox.records.epochs import Epoch, epoch_key
from ballotbox.records.polls import PollsWatch
from tallyroom_kit.errors import Unavailable
from tests.aggregator.test_board import board_of, totals_of
from tests.helpers import LIVE, board_with, call, cast, election, eventually, import_votes, open_store, votes


def tamper(rig, items, kind=Kind.RECORD):
    async def write():
        async with open_store(rig) as (store, _):
            await store.overwrite(items, kind)

    asyncio.run(write())


def as_stored(text):
    return RECORD.items((0, 0), text)


@pytest.fixture
def released(embedded):
    embedded.init(election(tables="[electors]\nWY = 3"))
    import_votes(embedded, votes(7, "alice", "WY") + votes(5, "bob", "WY") + votes(3, "bob", "GU"))
    embedded.run("close")
    embedded.run("release")
    return embedded


async def served(store, election):
    feed = ServedBoard(store, PollsWatch(store, election))
    await feed.refresh()
    return json.loads(feed.document.body)


async def test_a_board_that_is_of_another_edition_or_damaged_is_served_right(released):
    async with open_store(released) as (store, election):
        right = await served(store, election)
        assert (right["final"], right["electors"]["standing"]["winners"]) == (True, {"WY": "alice"})
        text = (await RECORD.read(store)).text.replace('"WY":"alice"', '"WY":"bob"')
        [(key, whole)] = as_stored(text).items()
        older = text.replace(f'"edition":{EDITION}', f'"edition":{EDITION - 1}')
        for stored in as_stored(older)[key], as_stored("{not JSON")[key], whole[:-1], "nonsense":
            await store.update(key, lambda _, stored=stored: stored)
            assert await served(store, election) == right


def test_the_audit_passes_an_old_board_and_a_folder_stores_it_again(released):
    tamper(released, as_stored(f'{{"edition":{EDITION - 1}}}'))
    assert "Everything agrees (final" in released.run("audit")

    async def renewed():
        async with open_store(released) as (store, _):
            return await StoredBoard(store).read()

    assert not asyncio.run(renewed())
    with released.serve():
        eventually(lambda: asyncio.run(renewed()))


def test_the_edition_changes_with_what_an_epoch_gives():
    """If this fails, raise `EDITION` before you change the digest, or stored boards stay as they were."""
    people = [{"id": "a", "name": "A"}, {"id": "b", "name": "B"}]
    totals = totals_of({"GU": [0, 3], "NY": [20, 20], "TX": [9, 90], "VT": [1, 0], "WY": [7, 6]})
    built = board_of({"candidates": people, "electors": {"WY": 3, "NY": 2, "VT": 1}}, Epoch(1), totals)
    assert (EDITION, hashlib.sha256(msgspec.json.encode(built)).hexdigest()[:12]) == (4, "1b0d90a16995")


async def test_cities_are_of_the_boards_epoch_before_that_is_marked_done(embedded):
    embedded.init(LIVE)
    import_votes(embedded, votes(12) + votes(1, state="AE"))
    async with open_store(embedded) as (store, election):
        await store.update(epoch_key(1), lambda stored: stored.replace('"done":true', '"done":false'))
        folded, totals = await folded_totals(store, board_epoch=1)
        result = await as_folded(store, election, "NY", folded, totals)
    assert result.by_town("NY") == {"New York": Counted(12, {0: [0, 0, 0, 12, 0, 0]})}
    assert list(totals.regions) == ["AE", "NY"]


def test_damaged_counters_and_a_missing_folder_reach_the_log(embedded):
    embedded.init(LIVE)
    import_votes(
        embedded, [one for state in ("NY", "OH", "TX") for one in votes(12, state=state, city="Troy")]
    )
    damage = {"NY": ("13 1", "disagree"), "OH": ("12 99", "does not exist"), "TX": ("twelve", "unreadable")}
    tamper(
        embedded,
        {lead_counter_key(f"alice#{state}#troy"): value for state, (value, _) in damage.items()},
        Kind.LEAD_COUNTER,
    )
    with embedded.serve("--no-fold") as server:

        def is_logged(state, cause):
            assert call(server.url, f"/v1/results/{state}").status == 503
            return any(
                f"of {state}" in line and cause in line for line in server.log.read_text().splitlines()
            )

        cast(server.url, embedded.key(), votes(1, state="PA"))
        for state, (_, cause) in damage.items():
            eventually(functools.partial(is_logged, state, cause))
        board_with(server.url, total=36, behind=True)
        assert "tallyroom fold" in server.log.read_text()
        embedded.run("fold", "--once")
        board_with(server.url, total=37, behind=False)


async def test_an_idle_board_is_not_behind_but_one_that_cannot_be_read_is(embedded, monkeypatch, caplog):
    embedded.init(LIVE)
    import_votes(embedded, votes(12))
    clock = types.SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(lag, "time", clock)
    now = 0
    async with open_store(embedded) as (store, election):
        feed = ServedBoard(store, PollsWatch(store, election))
        for _ in range(3):
            now += 100
            await feed.refresh()
            assert json.loads(feed.document.body)["behind"] is False

        async def refuse(*_):
            raise Unavailable("no answer")

        now += 100
        monkeypatch.setattr(store, "items", refuse)
        with pytest.raises(Unavailable):
            await feed.refresh()
    assert json.loads(feed.document.body)["behind"] is True
    assert [record.cause for record in caplog.records] == ["the board cannot be read from the store"]
