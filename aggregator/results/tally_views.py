"""A tally as CSV or as tables for people. These are the operator's, so no place is merged."""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

from aggregator.results.figures import SHARE_BASE, leaders_of, other_marks, percent
from aggregator.results.outcome import elector_areas
from aggregator.results.sentences import lead, names_of, turnout_text, verdict
from aggregator.results.tally_json import DecidedTally, Grouping
from ballotbox.election.contests.contest import Figures, Round
from ballotbox.election.contests.marks import WRITE_IN_WORD
from ballotbox.election.places import Place
from ballotbox.records.counters import Counted
from ballotbox.records.election import Election

Table = list[list[object]]  # The first row is the header.


class Text(NamedTuple):
    lines: list[str]


class _Line(NamedTuple):
    """One candidate, or one other kind of mark, in one place."""

    mark: str
    name: str
    votes: int
    share: str = ""
    result: str = ""
    electors: int | str = ""


def status_text(election: Election, final: bool) -> str:
    return ("final" if final else "provisional") + (" rehearsal" if election.rehearsal else "")


def tally_rows(result: DecidedTally, by: Grouping) -> Iterator[list[object]]:
    """For CSV. Only an election with several contests has `contest`, and only rankings have `round`."""
    definition, status = result.definition, status_text(result.tally.election, result.tally.final)
    has_rounds = any(contest.method == "ranked" for contest in definition.contests)
    region, locality, _ = definition.places.levels
    header = [region, locality, None if definition.only_contest else "contest", "candidate", "votes", "name"]
    header += ["share_of_votes_counted", "result", "electors", "status", "round" if has_rounds else None]
    yield [column for column in header if column]
    for view in _views(result, by):
        for place, number, line in view.csv_lines():
            cells = [*place[:2], view.contest.id, line.mark, line.votes, line.name, *line[3:], status, number]
            yield list(compress(cells, header))


def tally_blocks(result: DecidedTally, by: Grouping) -> Iterator[Text | Table]:
    """For people: what to print, with a blank line between each two."""
    definition, scope, ballots = result.definition, result.scope, result.whole.ballots
    where = ", ".join(filter(None, [scope.zips and f"ZIP {scope.zips}", scope.town, scope.region]))
    title = [
        definition.name + " (REHEARSAL)" * result.tally.election.rehearsal,
        f"{'Final' if result.tally.final else 'Provisional'} results{f' for {where}' if where else ''}",
    ]
    if definition.eligible or not definition.is_simple:
        title.append(f"Ballots: {ballots:,}{'' if where else turnout_text(definition, ballots)}")
    yield Text(title)
    for view in _views(result, by):
        yield from view.blocks()


def _views(result: DecidedTally, by: Grouping) -> Iterator["_ContestView"]:
    places = list(result.places(by))
    return (_ContestView(result, contest_id, by, places) for contest_id in result.contests)


class _ContestView:
    def __init__(
        self, decided: DecidedTally, contest_id: str, by: Grouping, places: list[tuple[Place, Counted]]
    ) -> None:
        self._decided, self._by, self._definition = decided, by, decided.definition
        self._position = self._definition.layout.positions[contest_id]
        self.contest = self._definition.contests[self._position]
        self._result, self._final = decided.contests[contest_id], decided.tally.final
        self._names = names_of(self.contest)
        self._figures = decided.figures(contest_id, decided.whole)
        self._places = [
            (place, decided.figures(contest_id, counted))
            for place, counted in places
            if self._position in counted.sections
        ]

    def _lines(self, figures: Figures, results: dict[str, str], electors: dict[str, int]) -> Iterator[_Line]:
        """Most votes first, and equals by id, not in the order of the list. Then the other marks."""
        total, counts = figures.votes, zip(self._names, figures.candidates, strict=True)
        for candidate, votes in sorted(counts, key=lambda pair: (-pair[1], pair[0])):
            share, won = percent(votes, total) or "", electors.get(candidate, "")
            yield _Line(candidate, self._names[candidate], votes, share, results.get(candidate, ""), won)
        write_ins, *blanks = other_marks(self.contest, figures)
        if self.contest.write_ins:
            yield _Line(*write_ins, percent(figures.write_ins, total) or "")
        yield from (_Line(*blank) for blank in blanks if blank.votes)

    def _leads(self, figures: Figures) -> dict[str, str]:
        """Only where the most votes is what counts."""
        if self.contest.method != "plurality" or self.contest.seats > 1:
            return {}
        leaders = leaders_of(list(self._names), figures.candidates)
        return dict.fromkeys(leaders, "tie" if len(leaders) > 1 else "lead")

    def _outcome(self) -> dict[str, str]:
        if self._definition.is_simple or self._decided.is_partial:
            return self._leads(self._figures)
        winners = dict.fromkeys(self._result.winners, "win" if self._final else "lead")
        return winners | dict.fromkeys(self._result.tied, "tie")

    def _whole_lines(self) -> Iterator[_Line]:
        """A ranked contest's outcome belongs to its last round, which may not be this one."""
        results = self._outcome() if len(self._result.rounds or ()) < 2 else {}
        return self._lines(self._figures, results, self._result.electors.won if self._result.electors else {})

    def _place_lines(self) -> Iterator[tuple[Place, _Line]]:
        for place, figures in self._places:
            electors = self._electors_in(place.region) if self._by == "region" else {}
            yield from ((place, line) for line in self._lines(figures, self._leads(figures), electors))

    def _electors_in(self, region: str) -> dict[str, int]:
        """With those of its districts."""
        if not (college := self._result.electors):
            return {}
        won = dict.fromkeys(self._names, 0)
        for area, winner in college.winners.items():
            if region in (area, self._definition.layout.region_of(area)):
                won[winner] += college.by_state[area]
        return won

    def csv_lines(self) -> Iterator[tuple[Place, int | None, _Line]]:
        first = 1 if self.contest.method == "ranked" else None
        if self._by:
            yield from ((place, first, line) for place, line in self._place_lines())
            return
        scope, rounds = self._decided.scope, self._result.rounds or []
        place = Place(scope.region or "", scope.town or "")
        yield from ((place, first, line) for line in self._whole_lines())
        for number, later in enumerate(rounds[1:], 2):
            results = self._outcome() if number == len(rounds) else {}
            continuing = sum(later.candidates.values())
            for candidate, votes in sorted(later.candidates.items(), key=lambda pair: (-pair[1], pair[0])):
                share, result = percent(votes, continuing) or "", results.get(candidate, "")
                yield place, number, _Line(candidate, self._names[candidate], votes, share, result)
            yield place, number, _Line("(exhausted)", "Exhausted", later.exhausted)

    def blocks(self) -> Iterator[Text | Table]:
        contest, result = self.contest, self._result
        if not self._definition.is_simple:
            kind = {"ranked": ", ranked", "measure": ", a measure"}.get(contest.method, "")
            seats = f", {contest.seats} seats" * (contest.seats > 1)
            yield Text([f"{contest.name} [{contest.id}]{kind}{seats}. Ballots: {result.ballots:,}"])
        tables = [self._place_table(), self._candidate_table(), self._district_table()]
        if result.rounds and len(result.rounds) > 1:
            tables.append(self._rounds_table(result.rounds))
        yield from (table for table in tables if len(table) > 1)
        yield Text(self._summary())

    def _place_table(self) -> Table:
        levels = [(level or "").replace("_", " ").capitalize() for level in self._definition.places.levels]
        rows: Table = [[*levels[:2], "Candidate", "Votes", "Share", "Electors", ""]]
        return rows + [
            [*place[:2], line.name, line.votes, line.share, line.electors or "", line.result]
            for place, line in self._place_lines()
            if line.votes
        ]

    def _candidate_table(self) -> Table:
        parties = {candidate.id: candidate.party or "" for candidate in self.contest.candidates}
        who = "Choice" if self.contest.method == "measure" else "Candidate"
        votes = "First choices" if self.contest.method == "ranked" else "Votes"
        rows: Table = [[who, "Party", votes, "Share", "Electors", ""]]
        for line in self._whole_lines():
            party = parties.get(line.mark, "")
            rows.append([line.name, party, line.votes, line.share, line.electors, line.result])
        total: list[object] = ["Total", "", self._figures.votes, "", "", ""]
        rows.insert(1 + len(parties) + self.contest.write_ins, total)  # Blanks are no part of it.
        return rows

    def _district_table(self) -> Table:
        rows: Table = [["District", "Candidate", "Votes", "Share", "Electors"]]
        if college := self._result.electors:
            areas = elector_areas(self._definition.layout, self._position, self._decided.regions)
            for district in sorted(
                areas.keys() & college.by_state.keys() - self._definition.places.regions.keys()
            ):
                won = {college.winners.get(district, ""): college.by_state[district]}
                lines = self._lines(areas[district], {}, won)
                rows += [
                    [district, one.name, one.votes, one.share, one.electors] for one in lines if one.votes
                ]
        return rows

    def _rounds_table(self, rounds: list[Round]) -> Table:
        """A row for each candidate in each round, since a column for each round would not fit a terminal."""
        rows: Table = [["Round", "Candidate", "Votes", "Share", "Gain", ""]]
        for number, (before, now) in enumerate(zip([rounds[0], *rounds], rounds, strict=False), 1):
            results = self._outcome() if number == len(rounds) else dict.fromkeys(now.eliminated, "out")
            continuing = sum(now.candidates.values()) + now.write_ins
            for candidate, votes in sorted(now.candidates.items(), key=lambda pair: (-pair[1], pair[0])):
                share, gain = percent(votes, continuing) or "", votes - before.candidates[candidate]
                rows.append(
                    [number, self._names[candidate], votes, share, gain or "", results.get(candidate, "")]
                )
            if now.write_ins:
                share = percent(now.write_ins, continuing) or ""
                rows.append([number, "Write-ins", now.write_ins, share, "", results.get(WRITE_IN_WORD, "")])
            if now.exhausted:
                rows.append(
                    [number, "Exhausted", now.exhausted, "", now.exhausted - before.exhausted or "", ""]
                )
        return rows

    def _summary(self) -> list[str]:
        contest, result, is_partial = self.contest, self._result, self._decided.is_partial
        lines = []
        if self._leads(self._figures) and not (result.write_ins and not result.electors):
            lines += lead(result, self._names)
        if self._figures.votes:
            lines.append(f"Shares are of the {SHARE_BASE}: {self._figures.votes:,}.")
        # In a simple election the lead says it all, unless electors decide.
        if not self._figures.votes or not (
            is_partial or (self._definition.is_simple and not result.electors)
        ):
            lines += verdict(contest, result, self._final)
        return lines
