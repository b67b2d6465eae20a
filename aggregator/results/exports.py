"""The public file of votes, from which anyone can recount each contest.

Contests come one after another, and the rows of each are sorted. So nothing links one ballot's contests, and
the order says nothing about any voter.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from aggregator.counting.tally import Tally
from aggregator.counting.whole_ballots import WholeBallots
from aggregator.results.figures import figures_by_place, mark_words, other_marks
from aggregator.results.outcome import district_figures
from aggregator.results.privacy import OTHER_PLACES, PublicRegion, merged, public_places, summed, town_title
from aggregator.results.tally_views import status_text
from ballotbox.election.contests import kind_of
from ballotbox.election.contests.contest import UNDERVOTE, Contest, Figures
from ballotbox.election.definition import Definition
from ballotbox.records.counters import Counted

_NO_DISTRICT = "(none)"


class PublicCounts:
    """A whole tally's places, for any of its contests to merge in its own way."""

    def __init__(self, tally: Tally) -> None:
        self._layout = tally.election.definition.layout
        self.regions = tally.by_region()
        self.towns = {region: tally.by_town(region) for region in self.regions}

    def merged(self, contest: int) -> Iterator[PublicRegion]:
        regions = figures_by_place(self._layout, contest, self.regions)
        return public_places(regions, lambda code: figures_by_place(self._layout, contest, self.towns[code]))


class _Part(NamedTuple):
    """Ballots that are published together."""

    regions: list[str]
    town: str
    figures: Figures
    members: list[Counted]


def _columns(definition: Definition) -> list[str | None]:
    """None stands for one that this election has no use for."""
    has_places = not all(kind_of(contest).NEEDS_WHOLE_BALLOTS for contest in definition.contests)
    return [
        *(definition.places.levels[:2] if has_places else (None, None)),
        "elector_district" if definition.layout.elector_sections else None,
        None if definition.only_contest else "contest",
        "candidate",
        "status",
    ]


def ballot_rows(tally: Tally, whole_ballots: WholeBallots) -> Iterator[tuple[list[str], int]]:
    """Each distinct row and how often it occurs, beginning with the header."""
    definition, status = tally.election.definition, status_text(tally.election, tally.final)
    columns, counts = _columns(definition), PublicCounts(tally)
    yield [column for column in columns if column], 1
    for position, contest in enumerate(definition.contests):
        if kind_of(contest).NEEDS_WHOLE_BALLOTS:
            rows = _rankings(contest, whole_ballots[position])
        else:
            rows = _marks(definition, position, counts)
        for place, marks, count in rows:
            if count:
                cells = zip(columns, [*place, contest.id, marks, status], strict=True)
                yield [cell for column, cell in cells if column], count


def _rankings(contest: Contest, ballots: Counter[tuple[int, ...]]) -> Iterator[tuple[list[str], str, int]]:
    """Without a place: a ranking can be rare enough to tell a voter from their neighbours."""
    words = mark_words(contest)
    texts = {
        " > ".join(words[option] for option in ranking if option != UNDERVOTE) or words[UNDERVOTE]: count
        for ranking, count in ballots.items()
    }
    return ((["", "", ""], text, count) for text, count in sorted(texts.items()))


def _marks(
    definition: Definition, position: int, counts: PublicCounts
) -> Iterator[tuple[list[str], str, int]]:
    contest = definition.contests[position]
    for part in _parts(counts, position):
        for districts, figures in _by_district(definition, position, part):
            marks = sorted(zip(contest.candidate_ids, figures.candidates, strict=True))
            for word, count in marks + [(mark.word, mark.votes) for mark in other_marks(contest, figures)]:
                yield [" ".join(part.regions), part.town, districts], word, count


def _parts(counts: PublicCounts, position: int) -> Iterator[_Part]:
    for group, host, towns in counts.merged(position):
        if host is None:
            yield _Part(group.places, OTHER_PLACES, group.figures, [counts.regions[r] for r in group.places])
            continue
        for town in towns:
            members = [counts.towns[host][name] for name in town.places]
            members += [counts.regions[guest] for guest in town.guests]
            yield _Part(sorted([host, *town.guests]), town_title(town), town.figures, members)


def _by_district(definition: Definition, position: int, part: _Part) -> list[tuple[str, Figures]]:
    """Elector districts cut across towns, so a district's total less its towns could be a few voters.

    Each published place is therefore divided by district, and small pieces are merged as small places are.
    Every figure that is published anywhere is then still a sum of whole pieces, none of them small.
    """
    if not (pieces := district_figures(definition.layout, position, part.members)):
        return [("", part.figures)]
    if (rest := part.figures.minus(summed(pieces.values()))).ballots:
        pieces[_NO_DISTRICT] = rest
    return [(";".join(group.places), group.figures) for group in merged(dict(sorted(pieces.items())))]
