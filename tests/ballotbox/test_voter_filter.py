"""The filter may doubt a new voter, but must never call a stored one new."""

import contextlib
import random

from ballotbox.engines.embedded.database import open_to_write
from ballotbox.engines.embedded.rocks import Rocks
from ballotbox.engines.embedded.voter_filter import Probe, VoterFilter
from ballotbox.engines.embedded.wire import ABSENT, BETWEEN
from ballotbox.engines.table import Kind


def test_every_stored_voter_is_doubted_through_reading_in_and_many_layers_and_few_new_ones_are(tmp_path):
    dice = random.Random(1)
    with contextlib.closing(open_to_write(tmp_path, create=True)) as database:
        voters, stored = database.get_column_family("voters"), [dice.randbytes(16) for _ in range(5000)]
        for key in stored:
            voters[key] = b"voter"
        sieve, answered = VoterFilter(voters, layer_words=(256, 4096)), 0
        for _ in range(200):
            probe = Probe(new := [dice.randbytes(16) for _ in range(100)])
            sieve.add(probe)
            stored += new
            if (doubted := sieve.maybe_stored(Probe(dice.sample(stored, 100)))) is not None:
                assert doubted == list(range(100))
                answered += 1
        assert 150 < answered < 200
        assert sieve.maybe_stored(Probe(stored)) == list(range(len(stored)))
        assert len(sieve.maybe_stored(Probe([dice.randbytes(16) for _ in range(1000)]))) < 100


def test_no_voter_is_committed_twice_whenever_the_filter_begins_or_a_voter_is_written_past_it(tmp_path):
    dice, stored, slots = random.Random(2), [], iter(range(10**6))

    def commit(rocks, voters):
        packed = BETWEEN.join(voters)
        return rocks.commit(packed, packed, packed, packed, b"entry %d" % next(slots), b"entry")

    for _ in range(4):
        with contextlib.closing(Rocks(open_to_write(tmp_path, create=True))) as rocks:
            for step in range(30):
                new = [dice.randbytes(8).hex().encode() for _ in range(dice.choice((1, 10, 450)))]
                if stored:
                    repeat = dice.choice(stored[-3:] if step % 2 else stored)
                    assert commit(rocks, [*new, repeat]).split(BETWEEN) == [
                        *[ABSENT] * len(new),
                        repeat,
                        ABSENT,
                    ]
                if step == 20:
                    rocks.overwrite(Kind.VOTER, {key: key for key in new})
                else:
                    assert commit(rocks, new) is None
                stored += new
            assert rocks.get(Kind.VOTER, BETWEEN.join(stored)).split(BETWEEN) == stored
