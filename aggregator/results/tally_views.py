"""A tally as JSON, CSV or a table for people. These are the operator's, so no place is merged."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from aggregator.counting.tally import Tally, Votes
from aggregator.results.figures import SHARE_BASE, Decision, decide, percent, standing
from ballotbox.records.election import Election

Grouping = Literal["state", "city"] | None


class Scope(msgspec.Struct, omit_defaults=True):
    state: str | None = None
    city: str | None = None
    zips: str | None = None


def status_text(election: Election, final: bool) -> str:
    return ("final" if final else "provisional") + (" rehearsal" if election.rehearsal else "")


def electors_verdict(decision: Decision, names: dict[str, str], final: bool) -> str | None:
    """A sentence on the race for electors, if there is one."""
    college, outcome = decision.electors, decision.outcome
    if not college or not outcome.leaders:
        return None
    leaders, won = " and ".join(names[leader] for leader in outcome.leaders), college.won[outcome.leaders[0]]
    if outcome.tie:
        return f"{leaders} are tied in electors, with {won} each."
    if outcome.winners:
        return f"{leaders} {'wins' if final else 'leads for'} a majority of electors, with {won}."
    return f"{leaders} has the most electors, {won}, short of a majority."


class Report:
    def __init__(self, result: Tally, scope: Scope, by: Grouping) -> None:
        self._result, self._scope, self._by = result, scope, by
        self._definition = result.election.definition
        self._ids = self._definition.candidate_ids
        self._names = {candidate.id: candidate.name for candidate in self._definition.candidates}
        self._states = result.by_state()
        self._whole = scope == Scope()  # Part of the country decides nothing.
        self._decision = decide(self._ids, self._states, self._definition.electors if self._whole else None)
        self._overall, self._electors = self._decision.popular, self._decision.electors
        self._status = status_text(result.election, result.final)

    def _places(self) -> Iterator[tuple[str, str | None, Votes]]:
        for state, votes in self._states.items():
            if self._by == "city":
                yield from ((state, city, counts) for city, counts in self._result.by_city(state).items())
            else:
                yield state, None, votes

    def as_json(self) -> dict[str, Any]:
        overall = self._overall
        content: dict[str, Any] = {
            "total": overall.total,
            "candidates": dict(zip(self._ids, overall.votes, strict=True)),
            "name": self._definition.name,
            "status": "final" if self._result.final else "provisional",
            "final": self._result.final,
            "rehearsal": self._result.election.rehearsal,
            "scope": self._scope,
            "shares": {i: percent(n, overall.total) for i, n in zip(self._ids, overall.votes, strict=True)},
            "share_base": SHARE_BASE,
            "leaders": overall.leaders,
            "tie": len(overall.leaders) > 1,
            "margin": overall.margin,
            "margin_share": overall.margin_share,
            "electors": self._electors,
            "outcome": self._decision.outcome if self._whole else None,
        }
        if self._by:
            content["rows"] = [
                {"state": state, "city": city, "candidate": candidate, "votes": count}
                for state, city, votes in self._places()
                for candidate, count in zip(self._ids, votes, strict=True)
                if count
            ]
        return content

    def _ranked(self, votes: Votes) -> Iterator[tuple[str, int, str, str]]:
        """Candidate, votes, share and `lead` or `tie`. Most votes first; equals by id, not list order."""
        place = standing(self._ids, votes)
        word = "tie" if len(place.leaders) > 1 else "lead"
        for candidate, count in sorted(
            zip(self._ids, votes, strict=True), key=lambda pair: (-pair[1], pair[0])
        ):
            yield (
                candidate,
                count,
                percent(count, place.total) or "",
                word if candidate in place.leaders else "",
            )

    def _electors_of(self, candidate: str, state: str | None) -> int | str:
        if not self._electors or self._by == "city":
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
        whole = (self._scope.state, self._scope.city, self._overall.votes)
        for state, city, votes in self._places() if self._by else [whole]:
            for candidate, count, share, word in self._ranked(votes):
                won = self._electors_of(candidate, state)
                yield [state, city, candidate, count, self._names[candidate], share, word, won, self._status]

    def title(self) -> list[str]:
        scope = self._scope
        where = ", ".join(filter(None, [scope.zips and f"ZIP {scope.zips}", scope.city, scope.state]))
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
        parties = {candidate.id: candidate.party or "" for candidate in self._definition.candidates}
        rows: list[list[object]] = [["Candidate", "Party", "Votes", "Share", "Electors", ""]]
        for candidate, count, share, word in self._ranked(self._overall.votes):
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
        if verdict := electors_verdict(self._decision, self._names, self._result.final):
            lines.append(verdict)
        return lines
