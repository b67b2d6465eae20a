"""Packs the usual ballot while its JSON is being decoded, which takes a quarter of the time of a dict.

Where every voter has the same contests, `choices` can be decoded into a struct with a field for each contest.
A field's type is an enum whose values are the candidates' ids, and whose members are strings that hold the
packed marks. So joining a struct's fields gives the packed ballot. Every member comes from `Layout`, so no
rule is written twice. JSON that does not fit, such as a name in place of an id, goes into a dict.
"""

from enum import Enum
from typing import Any, Self

import msgspec
from msgspec.structs import astuple

from ballotbox.election.layout import NO_DISTRICTS, OPTION_ZERO, Layout, Lead, Marks


class _PackedChoice(str, Enum):  # noqa: UP042 (its value is not its text)
    def __new__(cls, word: str, marks: str) -> Self:
        member = str.__new__(cls, marks)
        member._value_ = word
        return member


class QuickChoices:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._ids = [contest.id for contest in layout.contests]
        self._leads = {chr(OPTION_ZERO + option): lead for option, lead in enumerate(layout.leads)}
        fields = []
        for position, contest in enumerate(layout.contests):
            packed = layout.usual_choices(position, on_paper=False)
            members = {f"option_{n}": (word, packed[word]) for n, word in enumerate(contest.candidate_ids)}
            one_mark: Any = _PackedChoice("Choice", members)  # type: ignore[arg-type]
            fields.append((f"contest_{position}", one_mark | tuple[str, ...], packed[()]))
        names = {field[0]: contest_id for field, contest_id in zip(fields, self._ids, strict=True)}
        self.shape = msgspec.defstruct("Choices", fields, rename=names, gc=False, forbid_unknown_fields=True)

    @classmethod
    def for_layout(cls, layout: Layout) -> Self | None:
        has_one_style = not layout.districts and not any(contest.districts for contest in layout.contests)
        return cls(layout) if has_one_style and not layout.style("", NO_DISTRICTS).is_bare else None

    def packed(self, choices: list[Any], on_paper: bool) -> tuple[list[Lead], list[Marks]] | None:
        """None unless all are of this shape, and none names a write-in."""
        if set(map(type, choices)) != {self.shape}:
            return None
        try:
            marks: list[Any] = list(map("".join, map(astuple, choices)))
        except TypeError:  # Some choice is a list of marks.
            usual = [self._layout.usual_choices(position, on_paper) for position in range(len(self._ids))]
            try:
                marks = [
                    "".join(
                        [known[c] if type(c) is tuple else c for known, c in zip(usual, fields, strict=True)]
                    )
                    for fields in map(astuple, choices)
                ]
            except KeyError:
                return None
        return [self._leads[ballot[0]] for ballot in marks], marks

    def as_dict(self, choices: Any) -> dict[str, str | list[str]]:
        return {
            contest_id: list(choice) if isinstance(choice, tuple) else choice.value
            for contest_id, choice in zip(self._ids, astuple(choices), strict=True)
            if isinstance(choice, tuple | _PackedChoice)
        }
