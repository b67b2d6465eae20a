import random
from collections import Counter

import pytest

from aggregator.counting.choices import ChoiceCounts

SPANS = {0: slice(0, 1), 1: slice(1, 4), 2: slice(4, 12), 3: slice(12, 21)}


@pytest.mark.parametrize("ballots", [0, 1, 2500, 520_000])
def test_choices_of_any_width_are_counted_as_a_plain_count_has_them(ballots):
    chance = random.Random(ballots)
    kinds = ["".join(chance.choices("012z\x85\xff", k=21)) for _ in range(300)]
    marks, counts = chance.choices(kinds, k=ballots), ChoiceCounts(21, SPANS)
    for start in range(0, ballots, 1000):
        counts.add("\n".join(marks[start : start + 1000]))
    assert counts.by_contest() == {at: Counter(one[span] for one in marks) for at, span in SPANS.items()}


def test_only_lines_of_full_length_fit():
    counts = ChoiceCounts(2, {0: slice(0, 2)})
    assert counts.fits("12", 1)
    assert counts.fits("12\n34", 2)
    assert not any(counts.fits(lines, 2) for lines in ("", "12\n", "\n34", "1\n234", "12\n345"))
