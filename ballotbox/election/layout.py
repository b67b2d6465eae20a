"""Which contests are on a voter's ballot, and where each one's marks lie when the ballot is packed.

A packed ballot is one character for each slot of each of its contests, in the order of the election file.
Ballots with the same contests have the same *style*, and so line up as the rows of a matrix.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, NewType

from ballotbox.election.contests import kind_of
from ballotbox.election.contests.contest import FIRST_CANDIDATE, OVERVOTE, UNDERVOTE, WRITE_IN, Contest
from ballotbox.election.contests.marks import NO_MARK, Mark, MarkReader, word_for
from ballotbox.election.places import Places
from tallyroom_kit.errors import Invalid
from tallyroom_kit.text import clean_text, name_key

CONTESTS_A_BALLOT_MAX = 100
DISTRICTS_A_VOTER_MAX = 100
WRITE_IN_NAMES_MAX = 100
_USUAL_CHOICES_MAX = 4000  # For each contest.
OPTION_ZERO = ord("0")  # The character of option 0. The others follow it, within Latin-1.

Districts = NewType("Districts", str)  # A voter's, as their numbers in `Layout.districts` joined by commas.
Marks = NewType("Marks", str)  # A packed ballot, or empty if its lead says it all.
WriteIns = NewType("WriteIns", str)  # The name for each write-in mark, joined by tabs. Empty if none has one.
# A ballot's first mark in the election's first contest, which is the `candidate` of its partition key.
Lead = NewType("Lead", str)
Choices = Mapping[str, str | list[str]]

NO_DISTRICTS = Districts("")
_EVERYWHERE = ""  # No district has this name.
_NOT_ON_BALLOT = Lead("(none)")
_SIGNS = {UNDERVOTE: Lead("(undervote)"), OVERVOTE: Lead("(overvote)"), WRITE_IN: Lead("(write-in)")}


class Section(NamedTuple):
    """One row of counts by option: a whole contest, or its part in one elector district."""

    contest: int
    district: str = ""


class Style(NamedTuple):
    spans: dict[int, slice]  # By contest: where its marks are.
    sections: tuple[int, ...]  # Those that it counts in.
    order: dict[str, tuple[int, int]]  # By contest id: its place on this ballot, and in the election.
    blank: list[str]  # Each contest's undervote.
    length: int
    is_bare: bool  # It has no mark but its lead, so it is stored without marks, as in format 1.


class Packed(NamedTuple):
    lead: Lead
    marks: Marks
    write_ins: WriteIns


class _UsualChoices(dict[str | tuple[str, ...], str]):
    """One contest's packed marks, by the choice as it was sent. One that names a write-in is a `KeyError`."""

    def __init__(self, pack: Callable[[tuple[str, ...]], tuple[str, list[str]]]) -> None:
        self._pack = pack

    def __missing__(self, choice: str | tuple[str, ...]) -> str:
        marks, names = self._pack((choice,) if isinstance(choice, str) else choice)
        if any(names):
            raise KeyError(choice)
        if len(self) >= _USUAL_CHOICES_MAX:
            self.clear()
        self[choice] = marks
        return marks


class Layout:
    def __init__(self, contests: list[Contest], places: Places) -> None:
        self.contests = contests
        self.positions = {contest.id: position for position, contest in enumerate(contests)}
        self._places = places
        self._readers = [MarkReader(contest) for contest in contests]
        self.sections = [Section(position) for position in range(len(contests))]
        for position, contest in enumerate(contests):
            self.sections += [Section(position, key) for key in contest.electors if key not in places.regions]
        self.elector_sections: dict[int, dict[int, str]] = {}  # By contest, each district by its section.
        for number, section in enumerate(self.sections):
            if section.district:
                self.elector_sections.setdefault(section.contest, {})[number] = section.district
        self.widths = [contests[section.contest].options for section in self.sections]
        named = (name for contest in contests for name in (*contest.districts, *contest.electors))
        self.districts = list(dict.fromkeys(name for name in named if name not in places.regions))
        self._contests_of: dict[str, list[int]] = {}  # By district or region.
        for position, contest in enumerate(contests):
            for area in contest.districts or [_EVERYWHERE]:
                self._contests_of.setdefault(area, []).append(position)
        self._district_numbers = {name_key(name): number for number, name in enumerate(self.districts)}
        self._elector_districts = {section.district for section in self.sections}
        self._region_codes = {name_key(code) for code in places.regions}
        # By option of the first contest, and the other way round.
        self.leads = [_SIGNS[option] for option in range(FIRST_CANDIDATE)]
        self.leads += [Lead(candidate.id) for candidate in contests[0].candidates]
        self.lead_options = {lead: option for option, lead in enumerate(self.leads)}
        self.is_plain = len(self.sections) == 1 and kind_of(contests[0]).slots(contests[0]) == 1
        self.style = lru_cache(maxsize=1 << 14)(self._style)
        self._remembered_districts = lru_cache(maxsize=1 << 14)(self._districts)
        self._usual = [
            [
                _UsualChoices(partial(self._pack_contest, position, on_paper=on_paper))
                for position in range(len(contests))
            ]
            for on_paper in (False, True)
        ]

    def reader(self, contest: int) -> MarkReader:
        return self._readers[contest]

    def usual_choices(self, contest: int, on_paper: bool) -> Mapping[str | tuple[str, ...], str]:
        return self._usual[on_paper][contest]

    def voter_districts(self, region: str, names: Sequence[str]) -> Districts:
        """A district in which nothing is contested is left out: rolls list the same ones every year."""
        if len(names) > DISTRICTS_A_VOTER_MAX:
            raise Invalid("invalid_field", f"a voter has at most {DISTRICTS_A_VOTER_MAX} districts")
        return self._remembered_districts(region, *names)

    def _districts(self, region: str, *names: str) -> Districts:
        numbers = set()
        for name in names:
            key = name_key(name := clean_text("a district", name))
            if key in self._region_codes:
                field = self._places.region_field
                raise Invalid("invalid_field", f"districts names {name}, but a voter has only one {field}")
            if (number := self._district_numbers.get(key)) is not None:
                numbers.add(number)
                if (home := self.region_of(self.districts[number])) not in (None, region):
                    raise Invalid("invalid_field", f"district {name} is in {home}, and the voter is not")
        return Districts(",".join(map(str, sorted(numbers))))

    def knows_district(self, name: str) -> bool:
        return name_key(name) in self._district_numbers

    def district_names(self, districts: Districts) -> list[str]:
        return [self.districts[int(number)] for number in districts.split(",") if number]

    def region_of(self, district: str) -> str | None:
        """An elector district such as ME-2 lies in the region that its name begins with."""
        region = district.rpartition("-")[0]
        return region if district in self._elector_districts and region in self._places.regions else None

    def _style(self, region: str, districts: Districts) -> Style:
        homes, spans, length = {region, *self.district_names(districts)}, {}, 0
        for position in sorted(
            {at for home in (_EVERYWHERE, *homes) for at in self._contests_of.get(home, ())}
        ):
            contest = self.contests[position]
            spans[position] = slice(length, length := length + kind_of(contest).slots(contest))
        if len(spans) > CONTESTS_A_BALLOT_MAX:
            raise Invalid("invalid_field", f"these districts give over {CONTESTS_A_BALLOT_MAX} contests")
        sections = [*spans]
        for number in range(len(self.contests), len(self.sections)):
            if (section := self.sections[number]).contest in spans and section.district in homes:
                if (
                    self.sections[sections[-1]].district
                    and self.sections[sections[-1]].contest == section.contest
                ):
                    raise Invalid("invalid_field", "districts names two elector districts of one contest")
                sections.append(number)
        order = {self.contests[position].id: (place, position) for place, position in enumerate(spans)}
        blank = [chr(OPTION_ZERO + UNDERVOTE) * (span.stop - span.start) for span in spans.values()]
        return Style(
            spans, tuple(sections), order, blank, length, is_bare=sections in ([], [0]) and length <= 1
        )

    def pack(self, style: Style, choices: Choices, on_paper: bool) -> Packed:
        """A contest that `choices` leaves out is an undervote."""
        parts, usual, write_ins = style.blank.copy(), self._usual[on_paper], WriteIns("")
        try:
            for contest_id, choice in choices.items():
                place, position = style.order[contest_id]
                parts[place] = usual[position][choice if isinstance(choice, str) else tuple(choice)]
        except KeyError:
            parts, write_ins = self._pack_with_names(style, choices, on_paper)
        marks = "".join(parts)
        lead = self.leads[ord(marks[0]) - OPTION_ZERO] if 0 in style.spans else _NOT_ON_BALLOT
        return Packed(lead, Marks("" if style.is_bare else marks), write_ins)

    def _pack_with_names(self, style: Style, choices: Choices, on_paper: bool) -> tuple[list[str], WriteIns]:
        parts, names = style.blank.copy(), {}
        for contest_id, choice in choices.items():
            if contest_id not in self.positions:
                raise Invalid("unknown_contest", f"contest {contest_id[:40]!r} is not in this election")
            if contest_id not in style.order:
                raise Invalid("unknown_contest", f"contest {contest_id} is not on this voter's ballot")
            place, position = style.order[contest_id]
            words = (choice,) if isinstance(choice, str) else tuple(choice)
            parts[place], names[place] = self._pack_contest(position, words, on_paper)
        return parts, _joined_names(name for place in sorted(names) for name in names[place])

    def _pack_contest(self, position: int, words: tuple[str, ...], on_paper: bool) -> tuple[str, list[str]]:
        contest, read = self.contests[position], self._readers[position].read
        marks = kind_of(contest).pack(contest, [read(word, on_paper) for word in words], on_paper)
        characters = "".join(chr(OPTION_ZERO + mark.option) for mark in marks)
        return characters, [mark.name for mark in marks if mark.option == WRITE_IN]

    def unpack(self, style: Style, packed: Packed) -> dict[int, list[Mark]]:
        """By contest, every slot's mark."""
        options = [ord(character) - OPTION_ZERO for character in packed.marks]
        if style.is_bare and style.length:
            options = [self.lead_options[packed.lead]]
        names = iter(packed.write_ins.split("\t"))
        marks = [Mark(option, next(names, "") if option == WRITE_IN else "") for option in options]
        return {position: marks[span] for position, span in style.spans.items()}

    def choices(self, style: Style, packed: Packed) -> dict[str, list[str]]:
        """The ballot in the words that would cast it."""
        return {
            self.contests[position].id: [word_for(self.contests[position], m) for m in marks if m != NO_MARK]
            for position, marks in self.unpack(style, packed).items()
        }


def _joined_names(names: Iterable[str]) -> WriteIns:
    if sum(map(bool, listed := list(names))) > WRITE_IN_NAMES_MAX:
        raise Invalid("invalid_choice", f"a ballot has at most {WRITE_IN_NAMES_MAX} write-in names")
    return WriteIns("\t".join(listed).rstrip("\t"))
