"""The board and its routes."""

import asyncio
import contextlib
import gzip
import json
import random
import socket

import aiohttp
import msgspec
import pytest
from aiohttp import web

from aggregator.board import routes
from aggregator.board.contents import board_from
from aggregator.board.served import ServedBoard
from aggregator.board.stored import StoredBoard, publish_board
from aggregator.counting.fold import Folder
from aggregator.results.outcome import Evidence
from ballotbox.election.election_file import definition_from
from ballotbox.election.us import STATES
from ballotbox.records import keys
from ballotbox.records.counters import Counted
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch
from ballotbox.records.polls import PollsWatch
from ballotbox.records.totals import Totals
from loadtest.geography import ELECTORS, Geography
from loadtest.results import election_file
from tallyroom_kit.routing import Router
from tests.helpers import LIVE, board_with, call, cast, election, import_votes, open_store, vote, votes


def test_the_board_is_cacheable_and_merges_small_places(rig):
    rig.init(election('results = "live"', "[electors]\nNY = 28\nWY = 3\nVT = 3"))
    ballots = votes(30, city="Albany") + votes(12, "bob", city="Troy") + votes(3, "carol", city="Hamlet")
    import_votes(rig, ballots + votes(20, "bob", "WY", "Casper") + votes(2, "carol", "VT", "Stowe"))
    with rig.serve() as server:
        board = board_with(server.url, total=67)
        assert board["candidates"] == rig.tally()["candidates"]
        assert {" ".join(r["places"]): r["standing"]["votes"] for r in board["states"]["rows"]} == {
            "NY": [30, 12, 3],
            "VT WY": [0, 20, 2],
        }
        assert board["electors"]["standing"]["winners"] == {"NY": "alice", "VT": "carol", "WY": "bob"}
        assert board["turnout"]["timeline"][-1][1] == 67
        cities = call(server.url, "/v1/results/new%20york").json["cities"]
        assert [(row["places"], row["standing"]["votes"]) for row in cities] == [
            (["Albany"], [30, 0, 0]),
            (["Hamlet", "Troy"], [0, 12, 3]),
        ]
        for state, places in [("WY", [["Casper", "VT"]]), ("VT", []), ("TX", [])]:
            hidden = call(server.url, f"/v1/results/{state}").json
            assert [row["places"] for row in hidden["cities"]] == places
            assert not hidden.keys() & {"candidates", "standing"}  # Wyoming's would give Vermont's away.
        assert call(server.url, "/v1/results/XX").status == 404

        plain = call(server.url, "/v1/results")
        packed = call(server.url, "/v1/results", headers={"Accept-Encoding": "br, gzip"})
        assert (gzip.decompress(packed.body), packed.headers["Vary"]) == (plain.body, "Accept-Encoding")
        assert "public, max-age" in plain.headers["Cache-Control"]
        unchanged = {"If-None-Match": plain.headers["ETag"]}
        assert call(server.url, "/v1/results", headers=unchanged).status == 304
        cast(server.url, rig.key(), [vote("one more")])
        board_with(server.url, total=68)
        assert call(server.url, "/v1/results", headers=unchanged).status == 200


async def test_a_stream_follows_the_board_and_ends_on_shutdown(embedded):
    embedded.init(LIVE)
    key = embedded.key()
    with embedded.serve() as server:
        async with (
            aiohttp.ClientSession() as session,
            session.get(f"{server.url}/v1/results/stream") as stream,
        ):
            events = (json.loads(line[5:]) async for line in stream.content if line.startswith(b"data:"))
            assert (await anext(events))["total"] == 0
            cast(server.url, key, votes(5))
            assert (await anext(events))["candidates"]["alice"] == 5
            server.process.terminate()
            assert [event async for event in events] == []
        assert server.process.wait(60) == 0


@contextlib.asynccontextmanager
async def served(store, election):
    feed = ServedBoard(store, PollsWatch(store, election))
    await feed.refresh()
    results = routes.ResultRoutes(store, election, feed)
    await (
        runner := web.ServerRunner(web.Server(Router(results.routes()).handle), shutdown_timeout=1)
    ).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield feed, results, runner.addresses[0][1]
    finally:
        results.end_streams()
        await runner.cleanup()


async def test_more_readers_mean_no_more_reads_of_the_table(embedded):
    embedded.init(LIVE)
    import_votes(embedded, votes(20))
    async with open_store(embedded) as (store, election), served(store, election) as (_, _, port):
        calls, ask = [], store.table._call
        store.table._call = lambda *request: calls.append(request) or ask(*request)
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:

            async def read(path):
                async with session.get(path) as response:
                    return (await response.json())["total"]

            assert await asyncio.gather(*(read("/v1/results") for _ in range(100))) == [20] * 100
            assert calls == []
            assert await asyncio.gather(*(read("/v1/results/NY") for _ in range(100))) == [20] * 100
        assert 0 < len(calls) < 10


async def test_streams_get_heartbeats_and_a_reader_that_stalls_or_vanishes_is_dropped(embedded, monkeypatch):
    monkeypatch.setattr(routes, "HEARTBEAT_S", 0.02)
    monkeypatch.setattr(routes, "_SLOW_READER_S", 0.2)
    embedded.init(LIVE)
    async with open_store(embedded) as (store, election), served(store, election) as (feed, results, port):
        request = b"GET /v1/results/stream HTTP/1.1\r\nHost: x\r\n\r\n"
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(request)
        await reader.readuntil(b": heartbeat\n\n")
        with socket.create_connection(("127.0.0.1", port)) as stalled:
            stalled.sendall(request)
            while results.open_streams < 2:
                await asyncio.sleep(0.01)
            writer.transport.abort()
            for _ in range(5000):
                if not results.open_streams:
                    break
                feed.event = bytes(100_000)
                feed.announce()
                await asyncio.sleep(0.005)
        assert results.open_streams == 0


def totals_of(votes_by_state):
    return Totals({state: Counted(sum(own), {0: [0, 0, 0, *own]}) for state, own in votes_by_state.items()})


def board_of(settings, epoch, totals):
    election = Election(2, "", "", False, definition_from({"name": "x", **settings}))
    return board_from(election, epoch, totals, Evidence(totals.regions, final=False))


async def test_the_board_never_goes_back_and_a_reader_skips_items_it_does_not_know(rig):
    rig.init(LIVE)
    async with open_store(rig) as (store, election):
        await store.swap(keys.key(keys.BOARD, "exit polls"), None, "a kind from a later release")
        await publish_board(store, election, Epoch(10), totals_of({"NY": [5, 1, 0]}))
        await publish_board(store, election, Epoch(9), totals_of({"NY": [2, 1, 0]}))
        board = await StoredBoard(store).read()
    assert (board.version, board.embargoed.candidates) == ((10, 0), {"alice": 5, "bob": 1, "carol": 0})


@pytest.mark.parametrize(("candidates", "bytes_max"), [(25, 50_000), (100, 115_000)])
def test_the_largest_board_of_one_contest_stays_small(candidates, bytes_max):
    chance = random.Random(0)
    people = [{"id": f"{n:032}", "name": f"{n:040}", "party": "p" * 40} for n in range(candidates)]
    totals = totals_of({state: [chance.randrange(10**7) for _ in people] for state in STATES})
    totals.timeline = [(2 * 10**9, 10**9)] * 96
    board = board_of({"candidates": people, "electors": ELECTORS}, Epoch(10**5, 2e9), totals)
    assert len(msgspec.json.encode(board)) < bytes_max


async def test_it_holds_with_28000_cities_and_25_candidates(embedded):
    embedded.init(election_file("Wide", {f"c{n}": "" for n in range(25)}, ELECTORS))
    places = Geography().places
    import_votes(embedded, [vote(str(n), f"c{n % 25}", *p[:3]) for n, p in enumerate(places * 2)])
    async with open_store(embedded) as (store, election):
        assert (await Folder(store, election).fold()).ballots == 2 * len(places) > 55_900
    with embedded.serve() as server:
        assert board_with(server.url, total=2 * len(places))["candidates"] == embedded.tally()["candidates"]
        assert len(call(server.url, "/v1/results").body) < 100_000
        [row] = call(server.url, "/v1/results/CA").json["cities"]
        assert len(row["places"]) == sum(place.region == "CA" for place in places)
