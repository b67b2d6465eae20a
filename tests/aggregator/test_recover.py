"""A restored table can hold any part of a commit, and `recover` makes each vote whole or absent."""

import random

import pytest

from aggregator.audit.comparison import audit
from aggregator.counting.recovery import mend
from ballotbox.records import keys
from ballotbox.survey import survey
from tests.aggregator.test_audit import tamper
from tests.frozen import dump_table, load_table, thaw
from tests.helpers import LIVE, all_items, call, cast, import_votes, open_store, refusal, vote, votes


def test_a_restored_table_takes_no_vote_until_its_commits_are_whole(dynamodb):
    dynamodb.init(LIVE)
    key, sent = (
        dynamodb.key(),
        [vote("a", city="Albany"), vote("b", city="Buffalo"), vote("c", city="Cohoes")],
    )
    with dynamodb.serve() as server:
        for one in sent:
            cast(server.url, key, [one])

    def is_lost(item):
        is_voter, is_vote = item["SK"]["S"] == "voter", item["SK"]["S"].startswith("zip#")
        town = item["payload"]["S"].lower() if is_voter else item["PK"]["S"]
        return (is_voter and "buffalo" not in town) or (is_vote and "albany" not in town)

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
        tamper(dynamodb, {keys.key(voter["PK"]["S"], "voter"): None})
        dynamodb.run("recover", "--yes")
        assert server.process.wait(60) == 1
    assert "Recounted 5 votes" in dynamodb.run("audit")


@pytest.mark.parametrize("closed", [False, True])
async def test_whatever_items_are_lost_every_vote_with_a_voter_or_a_vote_item_is_kept(embedded, closed):
    embedded.init(LIVE)
    for city in ("Albany", "Troy", "Cañon City"):
        import_votes(embedded, votes(4, city=city) + votes(3, "bob", city=city))
    embedded.run("close") if closed else embedded.run("fold", "--once")
    async with open_store(embedded) as (store, election):
        whole = await all_items(store)
        for seed in range(40):
            dice = random.Random(seed)
            share, spared = dice.choice([0.05, 0.3, 0.7]), (keys.ELECTION, keys.LOG)
            left = {
                key: value for key, value in whole.items() if key.startswith(spared) or dice.random() > share
            }
            await store.overwrite(dict.fromkeys(await all_items(store)) | left)
            voters = {keys.pseudonym_of(key) for key in left if key.startswith(keys.VOTER_PREFIX)}
            voters |= {keys.zip_and_pseudonym(key)[1] for key in left if keys.VOTE_MARK in key}

            await mend(store, election, findings := await survey(store))
            result = await audit(store, election, lambda _: lambda _: None)
            assert (result.differences, result.final) == ({}, closed), seed
            assert result.votes == findings.votes == len(voters), seed
            kept = {key for key in await all_items(store) if keys.VOTE_MARK in key}
            assert kept <= whole.keys(), seed
            assert not (await survey(store)).changes, seed
