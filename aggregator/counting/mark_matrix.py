"""Counts packed marks with numpy.

Ballots of one style are the rows of a matrix, and each slot is a column.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ballotbox.election.contests import kind_of
from ballotbox.election.layout import NO_DISTRICTS, OPTION_ZERO, Layout, Marks, Style
from ballotbox.records.counters import MarkCounts
from ballotbox.records.journal import Entry
from ballotbox.records.votes import Label, PlaceKey
from tallyroom_kit.errors import TallyroomError

_MARKS_AT_ONCE = 4_000_000  # Each takes 8 bytes while it is counted.


class _Rows(dict[Label, int]):
    """Numbers the places that labels lead to."""

    def __init__(self, place_of: Callable[[Label], PlaceKey]) -> None:
        self._place_of = place_of
        self.places: dict[PlaceKey, int] = {}

    def __missing__(self, label: Label) -> int:
        self[label] = self.places.setdefault(self._place_of(label), len(self.places))
        return self[label]


class _Matrix:
    """The counts of one style: a row for each place, and a column for each option of each section."""

    def __init__(self, layout: Layout, style: Style, place_of: Callable[[Label], PlaceKey]) -> None:
        self._style = style
        self._rows = _Rows(place_of)
        slots, starts, options, self._width = [], [], [], 0
        for section in style.sections:
            contest = layout.contests[position := layout.sections[section].contest]
            first = style.spans[position].start
            # The first mark of the first contest is the lead, which has counters of its own.
            for slot in range(first + (section == 0), first + kind_of(contest).counted_slots(contest)):
                slots.append(slot)
                starts.append(self._width)
                options.append(contest.options)
            self._width += contest.options
        self._slots, self._starts, self._options = (
            np.array(some, np.intp) for some in (slots, starts, options)
        )
        self._counts = np.zeros(0, np.int64)
        self._waiting_rows: list[int] = []
        self._waiting_marks: list[Marks] = []

    def add(self, labels: list[Label], marks: list[Marks]) -> None:
        if self._slots.size:
            self._waiting_rows += map(self._rows.__getitem__, labels)
            self._waiting_marks += marks
            if len(self._waiting_marks) * self._style.length >= _MARKS_AT_ONCE:
                self._count_waiting()

    def _count_waiting(self) -> None:
        if set(map(len, self._waiting_marks)) != {self._style.length}:
            raise _misfit()
        characters = np.frombuffer("".join(self._waiting_marks).encode("latin-1", "replace"), np.uint8)
        options = characters.reshape(-1, self._style.length)[:, self._slots] - np.uint8(OPTION_ZERO)
        if (options.max(axis=0) >= self._options).any():
            raise _misfit()
        cells = options + self._starts
        cells += np.array(self._waiting_rows, np.intp)[:, np.newaxis] * self._width
        counts = np.bincount(cells.ravel("K"), minlength=len(self._rows.places) * self._width)
        counts[: self._counts.size] += self._counts
        self._counts, self._waiting_rows, self._waiting_marks = counts, [], []

    def by_place(self) -> dict[PlaceKey, MarkCounts]:
        if self._waiting_marks:
            self._count_waiting()
        rows = self._counts.reshape(-1, self._width).tolist()
        return {
            place: MarkCounts(self._style.sections, rows[row]) for place, row in self._rows.places.items()
        }


class MarkMatrices:
    def __init__(self, layout: Layout, place_of: Callable[[Label], PlaceKey]) -> None:
        self._layout = layout
        self._place_of = place_of
        self._matrices: dict[tuple[int, ...], _Matrix] = {}  # By sections, which decide the style.
        self._has_one_style = (
            not any(contest.districts for contest in layout.contests) and not layout.districts
        )

    def take(self, entry: Entry) -> None:
        if self._has_one_style:
            self._matrix(self._layout.style("", NO_DISTRICTS)).add(entry.labels, entry.marks)
            return
        groups: defaultdict[tuple[str, str], tuple[list[Label], list[Marks]]] = defaultdict(lambda: ([], []))
        for label, districts, marks in zip(entry.labels, entry.districts, entry.marks, strict=True):
            if marks:
                group = groups[self._place_of(label).region, districts]
                group[0].append(label)
                group[1].append(marks)
        for where, group in groups.items():
            self._matrix(self._layout.style(*where)).add(*group)

    def _matrix(self, style: Style) -> _Matrix:
        if style.sections not in self._matrices:
            self._matrices[style.sections] = _Matrix(self._layout, style, self._place_of)
        return self._matrices[style.sections]

    def by_place(self) -> dict[PlaceKey, MarkCounts]:
        places: dict[PlaceKey, MarkCounts] = {}
        for matrix in self._matrices.values():
            for place, counts in matrix.by_place().items():
                places[place] = counts.plus(places.get(place), self._layout)
        return places


def _misfit() -> TallyroomError:
    return TallyroomError(
        "a journal entry has marks that fit no ballot of this election: run `tallyroom audit`"
    )
