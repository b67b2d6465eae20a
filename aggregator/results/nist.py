"""A NIST SP 1500-100 election report. It is for the public, so each contest's small places are merged."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from aggregator.results.exports import PublicCounts
from aggregator.results.figures import leaders_of
from aggregator.results.outcome import ContestResult
from aggregator.results.privacy import OTHER_PLACES, PublicRegion, town_title
from aggregator.results.sentences import verdict
from aggregator.results.tally_json import DecidedTally, Grouping
from aggregator.results.tally_views import status_text
from ballotbox.election.contests.contest import Contest, Figures
from ballotbox.election.contests.measure import threshold_text
from ballotbox.election.definition import Definition, ReportHeading
from ballotbox.election.places import Places

Node = dict[str, Any]
_WHOLE_AREA = "area"
# The format's own words for kinds of place. Any other level is given as an `OtherType`.
_UNIT_TYPES = {"city": "municipality"} | {
    word: word for word in ("borough", "country", "county", "precinct", "state", "town", "village", "ward")
}


def _typed(kind: str, **fields: object) -> Node:
    return {"@type": f"ElectionResults.{kind}"} | {
        ("@id" if k == "id" else k): v for k, v in fields.items() if v is not None
    }


def _text(content: str) -> Node:
    return _typed("InternationalizedText", Text=[_typed("LanguageString", Content=content, Language="en")])


def _unit(unit_id: str, title: str, level: str, parts: list[str]) -> Node:
    kind = _UNIT_TYPES.get(level)
    return _typed(
        "ReportingUnit",
        id=unit_id,
        Name=_text(title),
        Type=kind or "other",
        OtherType=None if kind else level,
        ComposingGpUnitIds=parts or None,
    )


class _Units:
    """The reporting units. Contests share one wherever they merge the same places into it."""

    def __init__(self, places: Places, with_towns: bool) -> None:
        self._places = places
        self._with_towns = with_towns
        self._ids: dict[object, str] = {}
        self._taken: Counter[str] = Counter()
        self._divisions: set[tuple[str, ...]] = set()  # Of the whole area.
        self._nodes: list[Node] = []

    def nodes(self, name: str) -> list[Node]:
        parts = list(next(iter(self._divisions))) if len(self._divisions) == 1 else []
        return [_unit(_WHOLE_AREA, name, "election area", parts), *self._nodes]

    def _id(self, meaning: object, stem: str, title: str, level: str, parts: list[str]) -> str:
        if meaning not in self._ids:
            self._taken[stem] += 1
            self._ids[meaning] = stem if self._taken[stem] == 1 else f"{stem}__{self._taken[stem]}"
            self._nodes.append(_unit(self._ids[meaning], title, level, parts))
        return self._ids[meaning]

    def district_of(self, contest: Contest) -> str:
        if not contest.districts:
            return _WHOLE_AREA
        title = ", ".join(self._places.regions.get(area, area) for area in contest.districts)
        return self._id(frozenset(contest.districts), "voters", title, "district", [])

    def of_places(self, regions: Iterator[PublicRegion]) -> dict[str, Figures]:
        places, level, figures, division = self._places, self._places.region_field, {}, []
        for group, host, towns in regions:
            stem, parts = "-".join([level or _WHOLE_AREA, *filter(None, group.places)]), []
            for number, town in enumerate(towns if self._with_towns else (), 1):
                title, meaning = town_title(town), (host, tuple(town.places), town.guests)
                kind = "merged places" if title == OTHER_PLACES else places.locality_field or ""
                parts.append(self._id(meaning, f"{stem}-place-{number}", title, kind, []))
                figures[parts[-1]] = town.figures
            if not level:
                division += parts
                continue
            title = ", ".join(places.regions[code] for code in group.places)
            kind = level if len(group.places) == 1 else "merged states" if places.is_us else "merged regions"
            division.append(self._id((tuple(group.places), tuple(parts)), stem, title, kind, parts))
            figures[division[-1]] = group.figures
        self._divisions.add(tuple(division))
        return figures


def _node_id(definition: Definition, kind: str, contest: Contest, candidate: str = "") -> str:
    """Candidate ids differ only within a contest. No id has an underscore, so these cannot collide."""
    return "-".join(filter(None, [kind, candidate])) + ("" if definition.only_contest else f"_{contest.id}")


def _count(unit: str, votes: int, round_number: int | None) -> Node:
    return _typed("VoteCounts", Count=votes, GpUnitId=unit, Type="total", Round=round_number)


def _selections(
    definition: Definition, contest: Contest, result: ContestResult, units: dict[str, Figures], final: bool
) -> Iterator[Node]:
    first = 1 if contest.method == "ranked" else None
    later = list(enumerate(result.rounds or (), 1))[1:] if final else []
    for position, candidate in enumerate(contest.candidates):
        counts = [_count(unit, figures.candidates[position], first) for unit, figures in units.items()]
        counts += [
            _count(_WHOLE_AREA, one.candidates[candidate.id], number)
            for number, one in later
            if candidate.id in one.candidates
        ]
        own, person = (
            _node_id(definition, kind, contest, candidate.id) for kind in ("selection", "candidate")
        )
        if contest.method == "measure":
            yield _typed("BallotMeasureSelection", id=own, Selection=_text(candidate.name), VoteCounts=counts)
        else:
            yield _typed("CandidateSelection", id=own, CandidateIds=[person], VoteCounts=counts)
    if contest.write_ins:
        counts = [_count(unit, figures.write_ins, first) for unit, figures in units.items()]
        own = _node_id(definition, "write-ins", contest)
        yield _typed("CandidateSelection", id=own, IsWriteIn=True, VoteCounts=counts)


def _contest(decided: DecidedTally, contest: Contest, units: _Units, counts: PublicCounts) -> Node:
    definition, district = decided.definition, units.district_of(contest)
    figures = dict.fromkeys([_WHOLE_AREA, district], decided.figures(contest.id, decided.whole))
    figures |= units.of_places(counts.merged(definition.layout.positions[contest.id]))
    result, text = decided.contests[contest.id], _text(contest.text) if contest.text else None
    shared = {
        "id": _node_id(definition, "contest", contest),
        "Name": contest.name,
        "ElectionDistrictId": district,
        "ContestSelection": list(_selections(definition, contest, result, figures, decided.tally.final)),
        "OtherCounts": [
            _typed(
                "OtherCounts",
                GpUnitId=unit,
                Overvotes=own.overvotes,
                Undervotes=own.undervotes,
                WriteIns=own.write_ins,
            )
            for unit, own in figures.items()
        ],
    }
    if contest.method == "measure":
        threshold = _text(threshold_text(contest))
        return _typed("BallotMeasureContest", **shared, FullText=text, PassageThreshold=threshold)
    return _typed(
        "CandidateContest",
        **shared,
        BallotSubTitle=text,
        VotesAllowed=contest.seats,
        NumberElected=contest.seats,
        VoteVariation="rcv" if contest.method == "ranked" else "n-of-m" if contest.seats > 1 else "plurality",
    )


def _notes(decided: DecidedTally, contests: list[Contest]) -> Iterator[str]:
    """The format has no field for a tie, for electors, or for whether a measure passed."""
    final = decided.tally.final
    yield f"Results are {status_text(decided.tally.election, final)}."
    if decided.definition.places.fields:
        yield "Places with few votes are merged."
    for contest in contests:
        result, ids = decided.contests[contest.id], {one: one for one in contest.candidate_ids}
        if not decided.definition.only_contest:
            yield f"Contest {contest.id}:"
        popular = leaders_of(contest.candidate_ids, list(result.candidates.values()))
        if result.electors and len(popular) > 1:
            yield f"There is a tie between {' and '.join(popular)} in the popular vote."
        yield from verdict(contest, result, final, ids)
        if college := result.electors:
            for candidate, won in college.won.items():
                if areas := [area for area, winner in college.winners.items() if winner == candidate]:
                    yield f"Electors for {candidate}: {won} ({', '.join(areas)})."


def nist_report(decided: DecidedTally, report: ReportHeading, by: Grouping) -> Node:
    election, definition, final = decided.tally.election, decided.definition, decided.tally.final
    contests = [contest for contest in definition.contests if contest.id in decided.contests]
    units, counts = _Units(definition.places, with_towns=by == "locality"), PublicCounts(decided.tally)
    contest_nodes = [_contest(decided, contest, units, counts) for contest in contests]
    people = [(contest, c) for contest in contests if contest.method != "measure" for c in contest.candidates]
    parties = {name: f"party-{n}" for n, name in enumerate(sorted({c.party for _, c in people if c.party}))}
    candidates = [
        _typed(
            "Candidate",
            id=_node_id(definition, "candidate", contest, c.id),
            BallotName=_text(c.name),
            PartyId=parties.get(c.party or ""),
            PostElectionStatus="winner" if final and c.id in decided.contests[contest.id].winners else None,
        )
        for contest, c in people
    ]
    ballots = _typed("BallotCounts", GpUnitId=_WHOLE_AREA, Type="total", BallotsCast=decided.whole.ballots)
    return _typed(
        "ElectionReport",
        Format="summary-contest",
        GeneratedDate=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        Issuer=report.issuer,
        IssuerAbbreviation=report.issuer_abbreviation,
        SequenceStart=1,
        SequenceEnd=1,
        # Only an authority can certify.
        Status="unofficial-complete" if final else "unofficial-partial",
        VendorApplicationId=f"Tallyroom {version('tallyroom')}",
        IsTest=election.rehearsal,
        TestType="rehearsal" if election.rehearsal else None,
        Notes=" ".join(_notes(decided, contests)),
        GpUnit=units.nodes(definition.name),
        Party=[_typed("Party", id=name, Name=_text(title)) for title, name in parties.items()] or None,
        Election=[
            _typed(
                "Election",
                Name=_text(definition.name),
                ElectionScopeId=_WHOLE_AREA,
                StartDate=report.date,
                EndDate=report.date,
                Type=report.type,
                BallotCounts=[ballots],
                Candidate=candidates or None,
                Contest=contest_nodes,
            )
        ],
    )
