"""How the engine reads DynamoDB's less usual answers."""

import pytest

from ballotbox.engines.dynamodb.client import NoSuchTable, open_client
from ballotbox.engines.dynamodb.table import DynamoTable
from ballotbox.engines.table import Commit, Refusal
from ballotbox.records import journal, voters, votes
from tallyroom_kit.errors import TallyroomError, Unavailable
from tests.hostile import wire

VOTER, VOTE = voters.voter_key("p"), votes.VoteKey("alice#NY#troy", "12180", "p").key
ENTRY = journal.entry_key(journal.Slot(0, 0))
COMMIT = Commit([VOTER], ["voter"], [VOTE], [""], ENTRY, "entry")


@pytest.fixture
def commit_answered(hostile, proxy, monkeypatch):
    async def commit(reply):
        async def answer(call):
            proxy.meter.calls[call.kind] += 1
            return reply

        monkeypatch.setattr(proxy, "_answer", answer)
        async with open_client("votes") as client:
            return await DynamoTable(client).commit(COMMIT)

    return commit


@pytest.mark.parametrize(
    "reply",
    [
        wire.error("TransactionInProgressException"),
        wire.error("RequestTimeoutException", 408),
        wire.error("ServiceUnavailable", 503),
        wire.Reply(502, b"<html><body>Bad Gateway</body></html>"),
        wire.Reply(500, b""),
    ],
)
async def test_a_passing_failure_is_unknown_and_botocore_never_resends(commit_answered, proxy, reply):
    with pytest.raises(Unavailable):
        await commit_answered(reply)
    assert proxy.meter.calls == {"commit": 1}


@pytest.mark.parametrize(
    ("code", "cause"), [("AccessDeniedException", "AccessDenied"), ("ResourceNotFoundException", "no table")]
)
async def test_a_lasting_failure_names_its_cause(commit_answered, code, cause):
    with pytest.raises(TallyroomError, match=cause) as caught:
        await commit_answered(wire.error(code))
    assert not isinstance(caught.value, Unavailable)
    assert isinstance(caught.value, NoSuchTable) == (code == "ResourceNotFoundException")


async def test_a_throttle_without_reasons_may_be_a_hot_key(commit_answered):
    assert VOTE in (await commit_answered(wire.error("ThrottlingException"))).throttled


async def test_a_cancellation_without_reasons_blames_nobody(commit_answered):
    assert await commit_answered(wire.error("TransactionCanceledException")) == Refusal({})


async def test_a_reply_that_fails_its_checksum_is_not_believed(hostile, proxy):
    proxy.once("damaged_reply", "admin")
    async with open_client("votes") as client:
        with pytest.raises(Unavailable, match="damaged"):
            await client.call("list_tables", {})
