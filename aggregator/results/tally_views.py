"""A tally as CSV or a table for people. These are the operator's, so no place is merged."""

from collections.abc import Iterator

from aggregator.results.figures import SHARE_BASE, percent, standing
from aggregator.results.outcome import ContestResult
from aggregator.results.tally_json import DecidedTally, Grouping
from ballotbox.election.contests.contest import Figures
from ballotbox.records.election import Election


def status_text(election: Election, final: bool) -> str:
    return ("final" if final else "provisional") + (" rehearsal" if election.rehearsal else "")


def electors_verdict(result: ContestResult, names: dict[str, str], final: bool) -> str | None:
    """A sentence on the race for electors, if there is one."""
    college, outcome = result.electors, result.outcome
    if not college or not outcome.leaders:
        return None
    leaders, won = " and ".join(names[leader] for leader in outcome.leaders), college.won[outcome.leaders[0]]
    if outcome.tie:
        return f"{leaders} are tied in electors, with {won} each."
    if outcome.winners:
        return f"{leaders} {'wins' if final else 'leads for'} a majority of electors, with {won}."
    return f"{leaders} has the most electors, {won}, short of a majority."


class TallyView:
    def __init__(self, result: DecidedTally, by: Grouping) -> None:
        self._decided, self._result, self._scope, self._by = result, result.tally, result.scope, by
        self._definition = result.tally.election.definition
        self._contest = self._definition.contests[0]
        self._ids = self._contest.candidate_ids
        self._names = {candidate.id: candidate.name for candidate in self._contest.candidates}
        self._figures = result.figures(self._contest.id, result.whole)
        self._outcome = result.contests[self._contest.id]
        self._overall, self._electors = standing(self._contest, self._figures), self._outcome.electors
        self._status = status_text(result.tally.election, result.tally.final)

    def _places(self) -> Iterator[tuple[str, str | None, Figures]]:
        for place, counted in self._decided.places(self._by):
            yield place.region, place.locality or None, self._decided.figures(self._contest.id, counted)

    def _ranked(self, figures: Figures) -> Iterator[tuple[str, int, str, str]]:
        """Candidate, votes, share and `lead` or `tie`. Most votes first; equals by id, not list order."""
        place = standing(self._contest, figures)
        word = "tie" if len(place.leaders) > 1 else "lead"
        for candidate, count in sorted(
            zip(self._ids, figures.candidates, strict=True), key=lambda pair: (-pair[1], pair[0])
        ):
            yield (
                candidate,
                count,
                percent(count, place.total) or "",
                word if candidate in place.leaders else "",
            )

    def _electors_of(self, candidate: str, state: str | None) -> int | str:
        if not self._electors or self._by == "locality":
            return ""
        if state is None:
            return self._electors.won[candidate]
        return self._electors.by_state[state] if self._electors.winners.get(state) == candidate else 0

    def as_csv(self) -> Iterator[list[object]]:
        yield [
            "state",
            "city",
            "candidate",
            "votes",
            "name",
            "share_of_votes_counted",
            "result",
            "electors",
            "status",
        ]
        whole = (self._scope.region, self._scope.town, self._figures)
        for state, city, votes in self._places() if self._by else [whole]:
            for candidate, count, share, word in self._ranked(votes):
                won = self._electors_of(candidate, state)
                yield [state, city, candidate, count, self._names[candidate], share, word, won, self._status]

    def title(self) -> list[str]:
        scope = self._scope
        where = ", ".join(filter(None, [scope.zips and f"ZIP {scope.zips}", scope.town, scope.region]))
        rehearsal = " (REHEARSAL)" if self._result.election.rehearsal else ""
        kind = "Final" if self._result.final else "Provisional"
        return [self._definition.name + rehearsal, f"{kind} results{f' for {where}' if where else ''}"]

    def place_table(self) -> list[list[object]]:
        rows: list[list[object]] = [["State", "City", "Candidate", "Votes", "Share", "Electors", ""]]
        for state, city, votes in self._places() if self._by else ():
            for candidate, count, share, word in self._ranked(votes):
                if count:
                    won = self._electors_of(candidate, state) or ""
                    rows.append([state, city or "", self._names[candidate], count, share, won, word])
        return rows

    def candidate_table(self) -> list[list[object]]:
        parties = {candidate.id: candidate.party or "" for candidate in self._contest.candidates}
        rows: list[list[object]] = [["Candidate", "Party", "Votes", "Share", "Electors", ""]]
        for candidate, count, share, word in self._ranked(self._figures):
            won = self._electors.won[candidate] if self._electors else ""
            rows.append([self._names[candidate], parties[candidate], count, share, won, word])
        return [*rows, ["Total", "", self._overall.total, "", "", ""]]

    def summary(self) -> list[str]:
        overall = self._overall
        if not overall.total:
            return ["No votes have been counted."]
        leaders = " and ".join(self._names[leader] for leader in overall.leaders)
        measure = " in the popular vote" if self._electors else ""
        lines = [
            f"Tie between {leaders}{measure}, with {max(overall.votes):,} each."
            if len(overall.leaders) > 1
            else f"{leaders} leads{measure} by {overall.margin:,} ({overall.margin_share}).",
            f"Shares are of the {SHARE_BASE}: {overall.total:,}.",
        ]
        if college := self._electors:
            lines.append(
                f"{college.majority} of {college.total} electors are a majority; "
                f"{college.unawarded} are unawarded (tied or no votes)."
            )
        if verdict := electors_verdict(self._outcome, self._names, self._result.final):
            lines.append(verdict)
        return lines
