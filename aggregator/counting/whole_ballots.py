"""What counters cannot tell, read from the journal: whole rankings, and the names of write-ins."""

from collections import Counter
from collections.abc import Iterable

from aggregator.counting.choices import ChoiceCounts
from ballotbox.election.contests import kind_of
from ballotbox.election.contests.contest import WRITE_IN
from ballotbox.election.layout import NO_DISTRICTS, OPTION_ZERO, Layout, Packed
from ballotbox.records.journal import Entry, read_between
from ballotbox.records.votes import Destination, region_of
from ballotbox.store import Store
from tallyroom_kit.tasks import Compute, in_place
from tallyroom_kit.text import name_key

# By contest, how often each packed choice occurs, as option numbers.
WholeBallots = dict[int, Counter[tuple[int, ...]]]


async def read_whole_ballots(
    store: Store,
    layout: Layout,
    ends: list[int],
    contests: Iterable[int] | None = None,
    compute: Compute = in_place,
) -> WholeBallots:
    """Of all ballots up to a cut, for those of the contests whose kind needs them.

    Without any, it reads nothing.
    """
    asked = range(len(layout.contests)) if contests is None else contests
    packed = {
        position: Counter[str]()
        for position in asked
        if kind_of(layout.contests[position]).NEEDS_WHOLE_BALLOTS
    }
    if not packed:
        return {}
    alike = None
    if not any(contest.districts for contest in layout.contests):
        style = layout.style("", NO_DISTRICTS)
        alike = ChoiceCounts(style.length, {position: style.spans[position] for position in packed})

    def take_entry(entry: Entry) -> None:
        if alike and alike.fits(entry.marks_as_lines, entry.size):
            alike.add(entry.marks_as_lines)
            return
        for label, districts, ballot in zip(entry.labels, entry.districts, entry.marks, strict=True):
            spans = layout.style(region_of(label), districts).spans
            for position in packed.keys() & spans:
                lead = "" if ballot else chr(OPTION_ZERO + layout.lead_options[Destination.parse(label).lead])
                packed[position][lead or ballot[spans[position]]] += 1

    def take(lanes: dict[int, list[Entry]]) -> None:
        for entries in lanes.values():
            for entry in entries:
                take_entry(entry)

    def finish() -> WholeBallots:
        for position, choices in alike.by_contest().items() if alike else ():
            choices.update(packed[position])
            packed[position] = choices
        return _as_options(packed)

    await read_between(store, [], ends, take)
    return await compute(finish)


def _as_options(packed: dict[int, Counter[str]]) -> WholeBallots:
    options = bytes.maketrans(bytes(range(OPTION_ZERO, 256)), bytes(range(256 - OPTION_ZERO)))
    return {
        position: Counter(
            {tuple(choice.encode("latin-1").translate(options)): n for choice, n in choices.items()}
        )
        for position, choices in packed.items()
    }


async def read_write_ins(store: Store, layout: Layout, ends: list[int], contest: int) -> Counter[str]:
    """How often each name was written in, as it was spelled, at any rank. A mark without one has ""."""
    names, write_in = Counter[str](), chr(OPTION_ZERO + WRITE_IN)

    def take(lanes: dict[int, list[Entry]]) -> None:
        for entry in (entry for entries in lanes.values() for entry in entries):
            for label, districts, marks, named in zip(
                entry.labels, entry.districts, entry.marks, entry.write_ins, strict=True
            ):
                where = Destination.parse(label)
                style = layout.style(where.region, districts)
                if contest in style.spans and (not marks or write_in in marks[style.spans[contest]]):
                    ballot = layout.unpack(style, Packed(where.lead, marks, named))
                    names.update(mark.name for mark in ballot[contest] if mark.option == WRITE_IN)

    await read_between(store, [], ends, take)
    return names


def by_person(names: Counter[str]) -> dict[str, int]:
    """Most marks first. Spellings that differ only in case are one name, shown in the commonest of them."""
    spellings, people = dict[str, str](), Counter[str]()
    for name, count in sorted(names.items(), key=lambda pair: (-pair[1], pair[0])):
        people[spellings.setdefault(name_key(name), name)] += count
    return dict(sorted(people.items(), key=lambda pair: (-pair[1], pair[0])))
