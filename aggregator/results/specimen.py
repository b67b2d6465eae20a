"""The ballot as voters will see it, in plain text, for proofreading an election file before it is fixed."""

from collections.abc import Iterator

from ballotbox.election.contests.contest import Contest
from ballotbox.election.contests.measure import threshold_text
from ballotbox.election.definition import Definition


def specimen(definition: Definition) -> Iterator[str]:
    yield definition.name
    for contest in definition.contests:
        yield ""
        yield from _contest(contest, definition)
    yield ""
    yield from _rules(definition)


def _contest(contest: Contest, definition: Definition) -> Iterator[str]:
    yield f"{contest.name} [{contest.id}]"
    if contest.districts:
        areas = (definition.places.regions.get(area, area) for area in contest.districts)
        yield f"Only for voters in {', '.join(areas)}."
    yield from (contest.text or "").splitlines()
    yield _instruction(contest)
    box = "[_]" if contest.method == "ranked" else "[ ]" if contest.seats > 1 else "( )"
    for candidate in contest.candidates:
        party = f", {candidate.party}" if candidate.party else ""
        yield f"  {box} {candidate.name}{party} [{candidate.id}]"
    if contest.write_ins:
        yield from [f"  {box} Write-in: ____________"] * contest.seats
    if contest.electors:
        areas = (f"{area} {number}" for area, number in contest.electors.items())
        yield f"Decided by {sum(contest.electors.values()):,} electors: {', '.join(areas)}."


def _instruction(contest: Contest) -> str:
    if contest.method == "ranked":
        return f"Rank up to {contest.ranks}, your first choice first."
    if contest.method == "measure":
        return f"Vote for one. To pass, {contest.candidates[0].name} needs {threshold_text(contest)}."
    return f"Vote for up to {contest.seats}." if contest.seats > 1 else "Vote for one."


def _rules(definition: Definition) -> Iterator[str]:
    places, closes_at = definition.places, definition.closes_at
    yield f"Opens:    {opening_text(definition)}"
    yield f"Closes:   {closes_at.isoformat() if closes_at else 'by `tallyroom close`'}"
    yield f"Results:  public {definition.results.replace('_', ' ')}"
    yield f"Places:   {', '.join(places.fields) or 'none'}"
    yield f"Ballots:  {definition.votes_per_voter} for each voter"
    if definition.eligible:
        yield f"Eligible: {definition.eligible:,}"
    if definition.login:
        yield f"Log-in:   {definition.login.issuer}"


def opening_text(definition: Definition) -> str:
    if definition.opens_on_command:
        return "by `tallyroom open`"
    return definition.opens_at.isoformat() if definition.opens_at else "at once"
