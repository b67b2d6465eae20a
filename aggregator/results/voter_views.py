"""What the operator is told of one voter."""

from collections.abc import Iterator
from typing import Any

from aggregator.counting.queries import CastBallot
from ballotbox.election.definition import Definition

Facts = dict[str, Any]


def voter_facts(
    definition: Definition, voter_id: str, receipt: str, ballots: list[CastBallot], reveal: bool
) -> Facts:
    """Where a voter may cast several ballots they are listed.

    Otherwise the one ballot's facts are at the top.
    """
    facts: Facts = {"voter_id": voter_id, "voted": bool(ballots)}
    each = [_ballot_facts(definition, ballot, reveal) for ballot in ballots]
    proof = {"receipt": receipt} if ballots else {}
    if definition.votes_per_voter > 1:
        return facts | proof | {"remaining": definition.votes_per_voter - len(ballots), "ballots": each}
    return facts | (each[0] if each else {}) | proof


def _ballot_facts(definition: Definition, ballot: CastBallot, reveal: bool) -> Facts:
    facts: Facts = dict(definition.places.named(ballot.place))
    if definition.layout.districts:
        facts["districts"] = ballot.districts
    if reveal:
        if (only := definition.only_contest) and only.method != "ranked" and only.seats == 1:
            facts["candidate"] = next(iter(ballot.choices.get(only.id, [])), None)
        facts["choices"] = ballot.choices
    return facts


def fact_lines(facts: Facts, indent: str = "") -> Iterator[str]:
    for name, value in facts.items():
        if name == "ballots":
            for number, ballot in enumerate(value, 1):
                yield f"ballot {number}"
                yield from fact_lines(ballot, "  ")
        elif name != "choices":
            yield f"{indent}{name + ':':10} {_text(value)}"
        elif "candidate" not in facts:
            yield f"{indent}choices:"
            yield from (f"{indent}  {contest}: {_text(marks)}" for contest, marks in value.items())


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or value == []:
        return "(none)"
    return "; ".join(value) if isinstance(value, list) else str(value)
