"""What long ballots cost on DynamoDB, and that the longest fit its limits."""

import json
import random

import pytest

from aggregator.audit.comparison import audit
from aggregator.counting.fold import Folder
from aggregator.counting.phases import close
from ballotbox.election import election_file
from ballotbox.engines.dynamodb.table import DynamoTable
from ballotbox.records.counters import MarkCounts, marks_counter_value
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.text import FIELD_BYTES_MAX
from tests.helpers import defined, open_store
from tests.hostile.capacity import Meter
from tests.hostile.local import cast, create, gateways

FULL = DynamoTable.traits.votes_per_commit
ITEM_BYTES_MAX, TRANSACTION_BYTES_MAX = 400 * 1024, 4 * 1024 * 1024
WIDE = "\U00020000"  # A letter of four bytes.


def contest(contest_id, candidates, name, candidate_name="Candidate", **settings):
    listed = ", ".join(
        f'{{ id = "{one}", name = "{candidate_name}{n:03}" }}' for n, one in enumerate(candidates)
    )
    more = "".join(
        f"{setting} = {json.dumps(value, ensure_ascii=False)}\n" for setting, value in settings.items()
    )
    return f'[[contests]]\nid = "{contest_id}"\nname = "{name}"\ncandidates = [{listed}]\n{more}'


@pytest.mark.parametrize(
    ("at_once", "sent", "towns", "units_max"),
    # As in test_units.py, a national peak has about 25 ballots for each lead counter that an epoch writes.
    [(FULL, 16 * FULL, 16, 6), (1, 5, 5, 35)],
    ids=["full batches at a national peak", "one ballot in each commit and epoch"],
)
async def test_the_write_units_of_a_ballot_of_twenty_contests(
    hostile, proxy, at_once, sent, towns, units_max
):
    kinds = [{}] * 16 + [{"seats": 3}] * 2 + [{"method": "ranked"}] * 2
    candidates, dice = ["alice", "bobby", "carol", "david"], random.Random(1)
    contests = [contest(f"c{n}", candidates, f"Contest {n}", **kind) for n, kind in enumerate(kinds)]
    await create(hostile, 'name = "Twenty contests"\n' + "".join(contests))

    def ballot(number):
        choices = {f"c{n}": dice.sample(candidates, 3 if kind else 1) for n, kind in enumerate(kinds)}
        choices["c0"] = dice.choice(candidates[:2])
        place = {"state": "NY", "city": f"Town {number % towns:04}", "zip": "10001"}
        return {"voter_id": f"voter-{number}", "request_id": f"r-{number}", "choices": choices, **place}

    async with gateways(hostile) as [intake], open_store(hostile) as (store, election):
        await cast(intake, [ballot(-1)])
        await (folder := Folder(store, election)).fold()
        proxy.meter = meter = Meter()
        for start in range(0, sent, at_once):
            assert (
                await cast(intake, list(map(ballot, range(start, start + at_once)))) == ["accepted"] * at_once
            )
            if at_once == 1:
                await folder.fold()
        assert (await folder.fold()).ballots == sent + 1
    print({account: round(units / sent, 2) for account, units in meter.write_units.items()})
    assert 4 < meter.write_units.total() / sent <= units_max


def longest(start, size):
    return start + WIDE * ((size - len(start)) // 4)


async def test_no_item_or_transaction_is_too_large_at_the_limits(hostile, proxy):
    """Ten districts each have a ballot of 100 contests. Those of the first have 100 seats each."""
    contests, districts = [], [longest(f"district {n} ", FIELD_BYTES_MAX) for n in range(10)]
    for n in range(election_file.CONTESTS_MAX):
        candidates = [f"c{number}".ljust(32, "x") for number in range(41 if n < 100 else 1)]
        settings = {"districts": [districts[n // 100]], "write_ins": True}
        settings |= {"seats": 100, "text": WIDE * 2048} if n < 100 else {}
        name, candidate_name = longest(f"Contest {n} ", 256), WIDE * 31
        contests.append(contest(f"k{n}".ljust(32, "x"), candidates, name, candidate_name, **settings))
    await create(hostile, text := 'name = "The limits"\n' + "".join(contests))
    listed = defined(text).contests
    assert sum(len(one.candidates) for one in listed) == election_file.CANDIDATES_IN_ALL_MAX

    def ballot(number):
        district = number % 10 if number >= FULL else 0
        choices = {
            one.id: [*one.candidate_ids[: one.seats - 1], "write-in:" + longest(f"{n:03} ", FIELD_BYTES_MAX)]
            for n, one in enumerate(listed[district * 100 :][:100])
        }
        place = {"state": "NY", "city": longest(f"Town {number // 10:02} ", FIELD_BYTES_MAX), "zip": "10001"}
        voter = {
            "voter_id": f"v{number}",
            "request_id": "r" * FIELD_BYTES_MAX,
            "districts": [districts[district]],
        }
        return {"choices": choices, **voter, **place}

    async with gateways(hostile) as [intake], open_store(hostile) as (store, election):
        for start in range(0, 2 * FULL, FULL):
            assert await cast(intake, list(map(ballot, range(start, start + FULL)))) == ["accepted"] * FULL
        assert (await close(store, election)).ballots == 2 * FULL
        assert not (await audit(store, election, lambda _: lambda _: None)).differences
    print(proxy.meter.largest_item, proxy.meter.largest_transaction)
    assert ITEM_BYTES_MAX / 2 < proxy.meter.largest_item <= ITEM_BYTES_MAX
    assert proxy.meter.largest_transaction <= TRANSACTION_BYTES_MAX


async def test_the_marks_counters_of_many_places_go_in_transactions_that_fit(hostile, proxy):
    await create(hostile)
    values = {
        f"*#NY#town {n}\0marks": marks_counter_value(MarkCounts((0,), [10**8] * 38_000), 1) for n in range(12)
    }
    async with open_store(hostile) as (store, _):
        await store.advance(values, 1)
    assert sum(map(len, values.values())) > TRANSACTION_BYTES_MAX >= proxy.meter.largest_transaction > 0


def test_the_marks_counter_of_any_election_that_is_taken_fits_an_item():
    """The worst is one place with every contest and elector district, and a billion marks for each option."""

    def with_elector_districts(count):
        electors = "[contests.electors]\n" + "".join(f"d{n} = 1\n" for n in range(count))
        contests = [contest("first", [f"c{n}" for n in range(100)], "First") + electors]
        for n in range(election_file.CONTESTS_MAX - 1):
            candidates = [f"c{number}" for number in range(5 if n < 904 else 4)]
            contests.append(contest(f"k{n}", candidates, f"Contest {n}", districts=[f"ward {n}"]))
        return defined('name = "The limits"\n[places]\n' + "".join(contests)).layout

    most = election_file.ELECTOR_DISTRICT_COUNTS_MAX // 103
    widths = with_elector_districts(most).widths
    fullest = MarkCounts(tuple(range(len(widths))), [10**9] * sum(widths))
    assert len(marks_counter_value(fullest, 10**9)) + 1024 < ITEM_BYTES_MAX
    with pytest.raises(TallyroomError, match="elector districts"):
        with_elector_districts(most + 1)
