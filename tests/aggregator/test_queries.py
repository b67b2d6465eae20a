"""Questions about places, answered by key."""

from collections import Counter

import pytest

from aggregator.counting.queries import Zips, within_zips
from aggregator.counting.tally import tally
from ballotbox.records.counters import Counted
from tests.helpers import LIVE, cast, import_votes, open_store, read_csv, refusal, votes

FOLDED = (
    votes(300, zip="10001") + votes(7, "bob", zip="10299") + votes(5, zip="10300") + votes(4, city="York")
)
IN_THE_TAIL = (
    votes(200, zip="10002") + votes(3, "bob", city="Bronx", zip="10100") + votes(2, state="PA", city="York")
)


@pytest.fixture(scope="module")
def counted(shared_rig):
    shared_rig.init(LIVE)
    import_votes(shared_rig, FOLDED)
    with shared_rig.serve("--no-fold") as server:
        cast(server.url, shared_rig.key(), IN_THE_TAIL)
    return shared_rig


@pytest.mark.parametrize(
    ("options", "alice", "bob"),
    [
        ([], 511, 10),
        (["--state", "new york"], 509, 10),
        (["--city", "NEW YORK"], 505, 7),
        (["--state", "PA", "--city", "york"], 2, 0),
        (["--state", "TX"], 0, 0),
        (["--state", "NY", "--zips", "10002-10299"], 200, 10),
        (["--city", "New York", "--zips", "10001-10299"], 500, 7),
        (["--state", "NY", "--city", "New York", "--zips", "10300"], 5, 0),
    ],
    ids=str,
)
def test_totals_for_a_place(counted, options, alice, bob):
    result = counted.tally(*options)
    assert (result["total"], result["candidates"]) == (alice + bob, {"alice": alice, "bob": bob, "carol": 0})


def test_rows_by_state_and_city_in_every_format(counted):
    expected = Counter((v["state"], v["city"], v["candidate"]) for v in FOLDED + IN_THE_TAIL)
    assert {
        (r["state"], r["city"], r["candidate"]): r["votes"] for r in counted.tally("--by", "city")["rows"]
    } == expected
    rows = read_csv(counted.run("tally", "--by", "city", "--format", "csv"))
    assert +Counter({(r["state"], r["city"], r["candidate"]): int(r["votes"]) for r in rows}) == expected
    assert {row["status"] for row in rows} == {"provisional rehearsal"}
    assert {"state": "PA", "city": None, "candidate": "alice", "votes": 2} in counted.tally("--by", "state")[
        "rows"
    ]
    table = counted.run("tally", "--by", "city")
    assert "REHEARSAL" in table
    assert ["NY", "Bronx", "Bob", "Sample", "3", "100.00%", "lead"] in [
        line.split() for line in table.splitlines()
    ]
    assert "NY, PA" in refusal(counted, "tally", "--city", "York")


def test_votes_lists_a_candidates_votes(counted):
    rows = read_csv(counted.run("votes", "--candidate", "Alice Example", "--city", "New York"))
    assert Counter(row["zip"] for row in rows) == {"10001": 300, "10002": 200, "10300": 5}
    assert len({row["pseudonym"] for row in rows}) == 505
    rows = read_csv(counted.run("votes", "--candidate", "bob", "--state", "NY", "--zips", "10000-10200"))
    assert [(row["city"], row["zip"]) for row in rows] == [("Bronx", "10100")] * 3


async def test_a_zip_range_spans_pages_and_never_scans(embedded):
    embedded.init(LIVE)
    import_votes(embedded, votes(40_000) + votes(1, zip="10002"))
    async with open_store(embedded) as (store, election):
        store.table.scan = None
        result = await within_zips(store, await tally(store, election, "NY"), Zips("10001", "10001"))
    assert result.by_region() == {"NY": Counted(40_000, {0: [0, 0, 0, 40_000, 0, 0]})}
