"""One contest's figures in one place, fit to announce: shares, leaders and margins."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from ballotbox.election.contests.contest import (
    FIRST_CANDIDATE,
    OVERVOTE,
    UNDERVOTE,
    WRITE_IN,
    Contest,
    Figures,
)
from ballotbox.election.contests.marks import Mark, word_for
from ballotbox.election.definition import Definition
from ballotbox.election.layout import Layout
from ballotbox.records.counters import Counted

SHARE_BASE = "votes counted"


class Standing(msgspec.Struct):
    """`votes` is in the order of the contest's candidates. More than one leader is a tie for first."""

    total: int  # The votes for candidates and write-ins, which is the base of every share.
    votes: list[int]
    leaders: list[str]
    leader_share: str | None
    margin: int
    margin_share: str | None
    ballots: int
    write_ins: int
    undervotes: int
    overvotes: int


def percent(part: int, whole: int) -> str | None:
    """Never 0% for some votes, nor 100% for less than all."""
    if not whole:
        return None
    text = f"{100 * part / whole:.2f}%"
    if text == "0.00%" and part:
        return "<0.01%"
    if text == "100.00%" and part != whole:
        return ">99.99%" if part < whole else ">100.00%"
    return text


def turnout_share(definition: Definition, ballots: int) -> str | None:
    """Of all the ballots that eligible voters may cast. None if the election does not say how many."""
    return percent(ballots, (definition.eligible or 0) * definition.votes_per_voter)


def leaders_of(ids: list[str], counts: list[int]) -> list[str]:
    most = max(counts)
    return sorted(name for name, count in zip(ids, counts, strict=True) if count == most and most)


def standing(contest: Contest, figures: Figures) -> Standing:
    total, (first, second) = figures.votes, sorted([*figures.candidates, 0], reverse=True)[:2]
    return Standing(
        total,
        figures.candidates,
        leaders_of(contest.candidate_ids, figures.candidates),
        percent(first, total),
        first - second,
        percent(first - second, total),
        figures.ballots,
        figures.write_ins,
        figures.undervotes,
        figures.overvotes,
    )


class OtherMark(NamedTuple):
    word: str
    title: str
    votes: int


def mark_words(contest: Contest) -> list[str]:
    """By option. A word such as `undervote` goes in brackets if it is also a candidate's id."""
    ids = contest.candidate_ids
    words = (word_for(contest, Mark(option)) for option in range(FIRST_CANDIDATE))
    return [f"({word})" if word in ids else word for word in words] + ids


def other_marks(contest: Contest, figures: Figures) -> list[OtherMark]:
    words = mark_words(contest)
    return [
        OtherMark(words[WRITE_IN], "Write-ins", figures.write_ins),
        OtherMark(words[UNDERVOTE], "Undervotes", figures.undervotes),
        OtherMark(words[OVERVOTE], "Overvotes", figures.overvotes),
    ]


def figures_of(layout: Layout, contest: int, counted: Counted) -> Figures:
    return Figures.of(layout.contests[contest], counted.sections.get(contest))


def figures_by_place(layout: Layout, contest: int, places: Mapping[str, Counted]) -> dict[str, Figures]:
    """Of the places where some ballot had this contest."""
    return {
        name: figures_of(layout, contest, counted)
        for name, counted in places.items()
        if contest in counted.sections
    }
