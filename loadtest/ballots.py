"""Made-up ballots for any election, and the figures that a tally must show for them."""

import contextlib
import random
from collections import Counter
from collections.abc import Iterable
from typing import Any

from ballotbox.api.messages import Vote
from ballotbox.election.contests import kind_of
from ballotbox.election.contests.contest import Contest
from ballotbox.election.definition import Definition
from ballotbox.election.layout import NO_DISTRICTS, Style
from ballotbox.election.places import Place
from loadtest.geography import Geography, made_up_towns, town_weights
from tallyroom_kit.errors import Invalid

_LOCALITIES_A_REGION = 20
_DISTRICTS_A_VOTER = 3
_UNDERVOTE_SHARE = 0.1
_WRITE_IN_SHARE = 0.05
_WRITE_IN = "write-in:Jo Specimen"


class Ballots:
    def __init__(self, definition: Definition) -> None:
        self._definition, self._layout, places = definition, definition.layout, definition.places
        self._chance = random.Random()
        self._geography = Geography() if places.is_us else None
        self._places = [
            Place(region, town)
            for region in places.regions or [""]
            for town in (made_up_towns(region, _LOCALITIES_A_REGION) if places.locality_field else [""])
        ]
        self._weights = town_weights(len(self._places))
        only = definition.only_contest
        is_one_mark = only and self._layout.is_plain and not (only.districts or only.write_ins)
        self._candidates = only.candidate_ids if only and is_one_mark else []

    def sample(self, count: int, with_districts: bool = True) -> list[Vote]:
        """Without voter ids or request ids."""
        if self._geography:
            places = self._geography.sample(count, self._chance)
        else:
            places = self._chance.choices(self._places, self._weights, k=count)
        return [self._ballot(place, with_districts) for place in places]

    def _ballot(self, place: Place, with_districts: bool) -> Vote:
        if self._candidates:
            return Vote("", self._chance.choice(self._candidates), *place)
        most = self._chance.randint(0, _DISTRICTS_A_VOTER) if with_districts else 0
        districts, style = self._districts(place.region, most)
        contests = [self._definition.contests[position] for position in style.spans]
        choices: dict[str, str | list[str]] = {contest.id: self._marks(contest) for contest in contests}
        return Vote("", "", *place, choices=choices, districts=districts or None)

    def _districts(self, region: str, most: int) -> tuple[list[str], Style]:
        """Some that one voter of this region can have together."""
        layout, kept = self._layout, list[str]()
        style = layout.style(region, NO_DISTRICTS)
        for name in self._chance.sample(layout.districts, min(most, len(layout.districts))):
            with contextlib.suppress(Invalid):
                style = layout.style(region, layout.voter_districts(region, [*kept, name]))
                kept.append(name)
        return kept, style

    def _marks(self, contest: Contest) -> list[str]:
        count = min(kind_of(contest).slots(contest), len(contest.candidates))
        if count and self._chance.random() < _UNDERVOTE_SHARE:
            count = self._chance.randrange(count)
        marks = self._chance.sample(contest.candidate_ids, count)
        if marks and contest.write_ins and self._chance.random() < _WRITE_IN_SHARE:
            marks[self._chance.randrange(count)] = _WRITE_IN
        return marks

    def figures(self, votes: Iterable[Vote]) -> Counter[str]:
        """Worked out from the words that were sent, and so apart from the code that counts."""
        figures, contests = Counter[str](), self._definition.contests
        for vote in votes:
            if vote.choices is None:
                figures.update((f"{contests[0].id}: (ballots)", f"{contests[0].id}: {vote.candidate}"))
            for name, marks in (vote.choices or {}).items():
                counted = marks[: contests[self._layout.positions[name]].seats]  # If ranked, the first.
                words = ["(ballots)", *("(write-ins)" if mark == _WRITE_IN else mark for mark in counted)]
                figures.update(f"{name}: {word}" for word in words)
        return figures


def tallied_figures(tally: dict[str, Any]) -> Counter[str]:
    """A tally's, under the names that `Ballots.figures` gives them."""
    figures = Counter[str]()
    for name, contest in tally["contests"].items():
        counts = contest["candidates"] | {
            "(ballots)": contest["ballots"],
            "(write-ins)": contest["write_ins"],
        }
        figures.update({f"{name}: {word}": count for word, count in counts.items()})
    return figures
