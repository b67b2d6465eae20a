"""A ballot with every kind of contest, and a plain count of it that shares no code with the product.

A voter in Vermont has only the first contest, and one in New Hampshire has all but the first.
"""

from collections import Counter
from typing import NamedTuple

CONTESTS = """
[[contests]]
id = "president"
name = "President"
write_ins = true
districts = ["NY", "TX", "VT"]
electors = { NY = 2, "NY-1" = 1, "NY-2" = 1, TX = 3, VT = 1 }
candidates = [{ id = "alice", name = "Alice" }, { id = "bob", name = "Bob" }]

[[contests]]
id = "council"
name = "Council"
seats = 2
write_ins = true
districts = ["ward-1"]
candidates = [{ id = "cy", name = "Cy" }, { id = "di", name = "Di" }, { id = "ed", name = "Ed" }]

[[contests]]
id = "mayor"
name = "Mayor"
method = "ranked"
districts = ["NY", "TX", "NH"]
candidates = [{ id = "flo", name = "Flo" }, { id = "gus", name = "Gus" }, { id = "hal", name = "Hal" }]

[[contests]]
id = "bylaw"
name = "Bylaw"
method = "measure"
districts = ["NY", "TX", "NH"]
"""
_COUNTED_MARKS = {"president": 1, "council": 2, "mayor": 1, "bylaw": 1}


class Filled(NamedTuple):
    districts: tuple[str, ...]
    choices: tuple[tuple[str, tuple[str, ...]], ...]  # Every contest of the voter's, with its marks.

    @property
    def fields(self):
        """As a vote has them."""
        choices = {contest: list(marks) for contest, marks in self.choices}
        return {"districts": list(self.districts), "choices": choices}

    @property
    def lead(self):
        """What stands for the candidate in its vote item's key."""
        if "president" not in dict(self.choices):
            return "(none)"
        [mark] = self._counted("president")
        return mark if mark in ("alice", "bob") else f"({mark})"

    def _counted(self, contest):
        marks, wanted = dict(self.choices)[contest], _COUNTED_MARKS[contest]
        if marks == ("overvote",):
            return ["overvote"] * wanted
        return [*(mark.partition(":")[0] for mark in marks), *["undervote"] * wanted][:wanted]

    def marks(self):
        """What it adds to a count: `contest mark`, and `contest district mark` in an elector district."""
        counted = [f"{contest} {mark}" for contest, _ in self.choices for mark in self._counted(contest)]
        districts = [district for district in self.districts if district.startswith("NY-")]
        return counted + [f"president {district} {self._counted('president')[0]}" for district in districts]


def fill(dice, state):
    districts, choices = [], {}
    if state != "NH":
        marks = [["alice"], ["alice"], ["alice"], ["bob"], ["bob"], [], ["overvote"], ["write-in:Jo"]]
        choices["president"] = dice.choice(marks)
    if state == "NY":
        districts += dice.choice((["NY-1"], ["NY-2"], []))
    if state != "VT":
        if dice.random() < 0.5:
            districts.append("ward-1")
            choices["council"] = dice.sample(["cy", "di", "ed", "write-in:Zoë"], dice.randint(0, 2))
        choices["mayor"] = dice.sample(["flo", "gus", "hal"], dice.randint(0, 3))
        choices["bylaw"] = dice.choice((["yes"], ["no"], []))
    return Filled(tuple(districts), tuple((contest, tuple(marks)) for contest, marks in choices.items()))


def marks_in(contests):
    """The figures of a result's `contests`, under the names that `Filled.marks` gives."""
    counts = Counter()
    for contest, figures in contests.items():
        others = {
            mark: figures[f"{mark.replace('-', '_')}s"] for mark in ("write-in", "undervote", "overvote")
        }
        counts.update({f"{contest} {mark}": n for mark, n in (figures["candidates"] | others).items() if n})
    return counts


def round_among(continuing, ballots):
    """The votes of these candidates for mayor, once the others are out."""
    rankings = (dict(ballot.choices).get("mayor", ()) for ballot in ballots)
    tops = Counter(next((mark for mark in ranking if mark in continuing), None) for ranking in rankings)
    return {candidate: tops[candidate] for candidate in continuing}
