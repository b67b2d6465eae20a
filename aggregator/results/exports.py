"""Files for the public, with small places merged: a row for each vote, and a NIST SP 1500-100 report."""

from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from aggregator.counting.tally import Tally
from aggregator.results.figures import figures_by_place, leaders_of
from aggregator.results.outcome import ContestResult
from aggregator.results.privacy import OTHER_PLACES, PublicRegion, public_places, town_title
from aggregator.results.tally_json import DecidedTally
from aggregator.results.tally_views import electors_verdict, status_text
from ballotbox.election.definition import ReportHeading
from ballotbox.election.us import STATES

Votes = list[int]
BALLOT_COLUMNS = ["state", "city", "candidate", "status"]


def _public(result: Tally) -> Iterator[PublicRegion]:
    layout = result.election.definition.layout
    regions = figures_by_place(layout, 0, result.by_region())
    return public_places(regions, lambda region: figures_by_place(layout, 0, result.by_town(region)))


def ballot_rows(result: Tally) -> Iterator[tuple[list[str], int]]:
    """Each distinct row and how often it occurs. Sorted, so that the order says nothing about any voter."""
    ids, status = (
        result.election.definition.contests[0].candidate_ids,
        status_text(result.election, result.final),
    )
    for states, host, towns in _public(result):
        parts = [
            (sorted([host, *town.guests]), town_title(town), town.figures.candidates)
            for town in towns
            if host
        ]
        for codes, city, votes in parts or [(states.places, OTHER_PLACES, states.figures.candidates)]:
            for candidate, count in sorted(zip(ids, votes, strict=True)):
                yield [" ".join(codes), city, candidate, status], count


def _typed(kind: str, **fields: object) -> dict[str, Any]:
    return {"@type": f"ElectionResults.{kind}"} | {
        ("@id" if k == "id" else k): v for k, v in fields.items() if v is not None
    }


def _text(content: str) -> dict[str, Any]:
    return _typed("InternationalizedText", Text=[_typed("LanguageString", Content=content, Language="en")])


def _units(result: Tally, with_cities: bool, scope_name: str) -> list[tuple[dict[str, Any], Votes]]:
    """Every reporting unit with its votes, the whole area first."""
    units, state_ids, state_votes = [], [], []

    def unit(name: str, title: str, kind: str, parts: list[str], other: str | None = None) -> dict[str, Any]:
        return _typed(
            "ReportingUnit",
            id=name,
            Name=_text(title),
            Type=kind,
            OtherType=other,
            ComposingGpUnitIds=parts or None,
        )

    for states, _, cities in _public(result):
        name, city_ids = "state-" + "-".join(states.places), []
        for number, group in enumerate(cities if with_cities else (), 1):
            city_ids.append(f"{name}-place-{number}")
            kind = ("other", "merged places") if town_title(group) == OTHER_PLACES else ("municipality", None)
            units.append(
                (unit(city_ids[-1], town_title(group), kind[0], [], kind[1]), group.figures.candidates)
            )
        title, several = ", ".join(STATES[code] for code in states.places), len(states.places) > 1
        other = "merged states" if several else None
        units.append(
            (unit(name, title, "other" if several else "state", city_ids, other), states.figures.candidates)
        )
        state_ids.append(name)
        state_votes.append(states.figures.candidates)
    everything = [sum(c) for c in zip(*state_votes, strict=True)] or [0] * len(
        result.election.definition.contests[0].candidates
    )
    return [(unit("area", scope_name, "other", state_ids, "election area"), everything), *units]


def _notes(result: Tally, decision: ContestResult) -> Iterator[str]:
    """The format has no field for a tie or for electors."""
    yield f"Results are {status_text(result.election, result.final)}. Places with few votes are merged."
    college, leaders = (
        decision.electors,
        leaders_of(list(decision.candidates), list(decision.candidates.values())),
    )
    if len(leaders) > 1:
        yield f"There is a tie between {' and '.join(leaders)}{' in the popular vote' if college else ''}."
    ids = result.election.definition.contests[0].candidate_ids
    if college and (verdict := electors_verdict(decision, dict(zip(ids, ids, strict=True)), result.final)):
        yield verdict
        for candidate, won in college.won.items():
            if states := [state for state, winner in college.winners.items() if winner == candidate]:
                yield f"Electors for {candidate}: {won} ({', '.join(states)})."


def nist_report(decided: DecidedTally, report: ReportHeading, with_cities: bool) -> dict[str, Any]:
    result = decided.tally
    election, definition = result.election, result.election.definition
    units = _units(result, with_cities, definition.name)
    decision = decided.contests[definition.contests[0].id]
    winners = decision.outcome.winners if result.final else []
    parties = {
        name: f"party-{n}"
        for n, name in enumerate(sorted({c.party for c in definition.contests[0].candidates if c.party}))
    }
    selections = [
        _typed(
            "CandidateSelection",
            id=f"selection-{candidate.id}",
            CandidateIds=[f"candidate-{candidate.id}"],
            VoteCounts=[
                _typed("VoteCounts", Count=votes[position], GpUnitId=unit["@id"], Type="total")
                for unit, votes in units
            ],
        )
        for position, candidate in enumerate(definition.contests[0].candidates)
    ]
    contest = _typed(
        "CandidateContest",
        id="contest",
        Name=definition.name,
        ElectionDistrictId="area",
        VotesAllowed=1,
        ContestSelection=selections,
    )
    candidates = [
        _typed(
            "Candidate",
            id=f"candidate-{c.id}",
            BallotName=_text(c.name),
            PartyId=parties.get(c.party or ""),
            PostElectionStatus="winner" if c.id in winners else None,
        )
        for c in definition.contests[0].candidates
    ]
    return _typed(
        "ElectionReport",
        Format="summary-contest",
        GeneratedDate=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        Issuer=report.issuer,
        IssuerAbbreviation=report.issuer_abbreviation,
        SequenceStart=1,
        SequenceEnd=1,
        # Only an authority can certify.
        Status="unofficial-complete" if result.final else "unofficial-partial",
        VendorApplicationId=f"Tallyroom {version('tallyroom')}",
        IsTest=election.rehearsal,
        TestType="rehearsal" if election.rehearsal else None,
        Notes=" ".join(_notes(result, decision)),
        GpUnit=[unit for unit, _ in units],
        Party=[_typed("Party", id=name, Name=_text(title)) for title, name in parties.items()] or None,
        Election=[
            _typed(
                "Election",
                Name=_text(definition.name),
                ElectionScopeId="area",
                StartDate=report.date,
                EndDate=report.date,
                Type=report.type,
                Candidate=candidates,
                Contest=[contest],
            )
        ],
    )
