"""A restored table can hold any part of a commit, and `recover` makes each vote whole or absent.

tests/simulation/test_recovery.py has the other kinds of election, and cuts `recover` short at every write.
"""

import random
from collections import Counter

import boto3
import pytest

from aggregator.audit.comparison import audit
from aggregator.counting.recovery import mend
from ballotbox.engines.table import Kind
from ballotbox.records import journal, keys, voters
from ballotbox.records.election import raise_format
from ballotbox.records.kinds import kind_of_key
from ballotbox.records.votes import VoteKey, is_vote_key
from ballotbox.survey import survey
from tests import long_ballots
from tests.frozen import dump_table, load_table, table_name, thaw
from tests.helpers import LIVE, all_items, call, cast, open_store, refusal, vote, votes
from tests.hostile.local import cast as cast_here
from tests.hostile.local import create, gateways


def test_a_restored_table_takes_no_vote_until_its_commits_are_whole(dynamodb):
    dynamodb.init(LIVE)
    key, sent = (
        dynamodb.key(),
        [vote("a", city="Albany"), vote("b", city="Buffalo"), vote("c", city="Cohoes")],
    )
    with dynamodb.serve() as server:
        for one in sent:
            cast(server.url, key, [one])
    dynamodb.run("fold", "--once")

    def is_lost(item):
        is_voter, is_vote = item["SK"]["S"] == "voter", item["SK"]["S"].startswith("zip#")
        town = item["payload"]["S"].lower() if is_voter else item["PK"]["S"]
        is_last_entry = item["PK"]["S"].startswith("!journal") and "Cohoes" in item["payload"]["S"]
        return (is_voter and "buffalo" not in town) or (is_vote and "albany" not in town) or is_last_entry

    load_table(dynamodb, [item for item in dump_table(dynamodb) if not is_lost(item)])
    for command in (["serve", "--port", "0"], ["tally"], ["close"]):
        assert "was restored or copied" in refusal(dynamodb, *command)
    restored = dump_table(dynamodb)
    assert dynamodb.attempt("recover").returncode == 1
    assert dump_table(dynamodb) == restored

    printed = dynamodb.run("recover", "--yes")
    assert "kept: 2, of which 2 need" in printed
    assert "lost: at least 1." in printed
    with dynamodb.serve() as server:
        assert [call(server.url, "/v1/votes", one, key).status for one in sent] == [409, 409, 201]
    dynamodb.run("close")
    assert "Recounted 3 votes" in dynamodb.run("audit")
    assert "recover" in dynamodb.run("status")


def test_a_restored_format_1_table_is_told_by_its_age_and_its_broken_commits(dynamodb):
    thaw(dynamodb, "sharded")
    items = dump_table(dynamodb)
    items.remove(next(item for item in items if item["SK"]["S"] == "voter"))
    load_table(dynamodb, items)
    assert "was restored or copied" in refusal(dynamodb, "serve", "--port", "0")
    assert "kept: 1,231, of which 1 need" in dynamodb.run("recover", "--yes")
    assert "Recounted 1,231 votes" in dynamodb.run("audit")


def test_recover_stops_the_servers_of_a_table_that_was_damaged_in_place(dynamodb):
    dynamodb.init(LIVE)
    key = dynamodb.key()
    with dynamodb.serve() as server:
        cast(server.url, key, votes(5))
        voter = next(item for item in dump_table(dynamodb) if item["SK"]["S"] == "voter")
        boto3.client("dynamodb").delete_item(
            TableName=table_name(dynamodb), Key={"PK": voter["PK"], "SK": voter["SK"]}
        )
        dynamodb.run("recover", "--yes")
        assert server.process.wait(60) == 1
    assert "Recounted 5 votes" in dynamodb.run("audit")


async def test_the_command_mends_long_ballots_whose_journal_entry_is_garbled(embedded):
    await create(embedded, f'name = "Long"\nvotes_per_voter = 3\n{long_ballots.CONTESTS}')
    dice = random.Random(0)
    filled = [long_ballots.fill(dice, "NY") for _ in range(9)]
    sent = [vote(f"fan-{n % 3}", "", request_id=f"r-{n}", **one.fields) for n, one in enumerate(filled)]
    async with gateways(embedded) as [intake]:
        assert await cast_here(intake, sent) == ["accepted"] * 9
    async with open_store(embedded) as (store, _):
        await store.overwrite({journal.entry_key(journal.Slot(0, 1)): "garbled\nbeyond repair"}, Kind.ENTRY)
    assert "kept: 9," in embedded.run("recover", "--yes")
    counted = long_ballots.marks_in(embedded.tally()["contests"])
    assert counted == Counter(mark for one in filled for mark in one.marks() if " NY-" not in mark)


@pytest.mark.parametrize("name", ["crashed", "released"])
async def test_whatever_a_format_1_store_loses_every_vote_with_a_voter_or_a_vote_item_is_kept(embedded, name):
    thaw(embedded, name)
    async with open_store(embedded) as (store, election):
        election = await raise_format(store, election)
        whole = await all_items(store)
        for seed, share in enumerate([0.02, 0.5]):
            dice, spared = random.Random(seed), (keys.ELECTION_PARTITION, keys.LOG)
            left = {
                key: value for key, value in whole.items() if key.startswith(spared) or dice.random() > share
            }
            await overwrite(store, dict.fromkeys(await all_items(store)) | left)
            traced = {voters.ballot_of(key) for key in left if kind_of_key(key) == Kind.VOTER}
            traced |= {VoteKey.parse(key).ballot for key in left if is_vote_key(key)}

            findings = await survey(store, election.definition)
            assert findings.votes == len(traced), seed
            writes = [item for _, changes in findings.changes for item in changes.items()]
            await overwrite(store, dict(writes[: dice.randrange(len(writes))]))  # A run that was cut short.
            await mend(store, election, findings := await survey(store, election.definition))
            result = await audit(store, election, lambda _: lambda _: None)
            assert (result.differences, result.final) == ({}, name == "released"), seed
            assert result.votes == findings.votes == len(traced), seed
            assert set(filter(is_vote_key, await all_items(store))) <= whole.keys(), seed
            assert not (await survey(store, election.definition)).changes, seed


async def overwrite(store, items):
    for kind in Kind:
        await store.overwrite({key: value for key, value in items.items() if kind_of_key(key) == kind}, kind)
