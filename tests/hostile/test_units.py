"""The plan's units for each vote, against what the proxy meters through a real gateway and fold."""

import random

import pytest

from ballotbox.engines.dynamodb.table import DynamoTable
from loadtest import plan
from tests.helpers import call, election, vote
from tests.hostile.capacity import Meter

FULL = DynamoTable.traits.votes_per_commit
REQUEST = 10 * FULL
# As few votes for each counter write as at a national peak, and names of the usual length.
COUNTERS, SENT = 160, 8 * REQUEST


def ballots(repeats):
    dice, sent = random.Random(1), []
    for number in range(SENT):
        # Of an earlier request, since a gateway settles repeats within one without the table.
        earlier = number - number % REQUEST
        voter = dice.randrange(-REQUEST, earlier) if dice.random() < repeats else number
        candidate, city = ("alice", "carol")[number % 2], f"Town {dice.randrange(COUNTERS // 2):04}"
        sent.append(
            vote(sent[voter]["voter_id"] if 0 <= voter < number else f"v{voter}", candidate, "NY", city)
        )
    return sent


@pytest.mark.parametrize(("repeats", "write_units_max"), [(0, 4.4), (0.05, 5)])
def test_the_plan_agrees_with_the_meter(hostile, proxy, repeats, write_units_max):
    hostile.init(election())
    key, sent = hostile.key(), ballots(repeats)
    with hostile.serve("--no-fold") as (url, *_):
        opening = [vote(f"v{number}") for number in range(-REQUEST, 0)]
        assert call(url, "/v1/votes/batch", {"votes": opening}, key).json["accepted"] == REQUEST
        proxy.meter = meter = Meter()
        answers = [
            call(url, "/v1/votes/batch", {"votes": sent[start : start + REQUEST]}, key).json
            for start in range(0, SENT, REQUEST)
        ]
    hostile.run("fold", "--once")
    counted = sum(answer["accepted"] for answer in answers)
    assert sum(answer["already_voted"] for answer in answers) == SENT - counted
    assert 1 - counted / SENT == pytest.approx(repeats, abs=0.01)

    planned = plan.units_per_vote(FULL, 1 - counted / SENT, COUNTERS / counted)
    written, cancelled = meter.write_units.total() / counted, meter.cancelled_units.total() / counted
    read = meter.read_units.total() / counted
    print(f"metered {written:.3f} write units a vote ({cancelled:.3f} cancelled) and {read:.3f} read units")
    print(f"planned {planned.write:.3f} and {planned.read:.3f}")
    assert 4 < written <= write_units_max
    # The commits in flight at the first repeat are lost once, which only a run this short notices.
    assert meter.cancelled_units.total() <= REQUEST * planned.write
    assert written - cancelled == pytest.approx(planned.write, abs=0.06)
    assert read == pytest.approx(planned.read, abs=0.15)
