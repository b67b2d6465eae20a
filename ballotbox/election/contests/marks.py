"""One mark of a ballot, from the words that a voter or a scanner gives for it."""

from functools import lru_cache
from typing import NamedTuple

from ballotbox.election.contests.contest import FIRST_CANDIDATE, OVERVOTE, UNDERVOTE, WRITE_IN, Contest
from tallyroom_kit.errors import Invalid
from tallyroom_kit.text import clean_text, name_key

WRITE_IN_WORD = "write-in"
_WORDS = {UNDERVOTE: "undervote", OVERVOTE: "overvote", WRITE_IN: WRITE_IN_WORD}
_PAPER_OPTIONS = {"undervote": UNDERVOTE, "overvote": OVERVOTE}


class Mark(NamedTuple):
    option: int
    name: str = ""  # Of a write-in, if it has one.

    @property
    def is_vote(self) -> bool:
        return self.option >= WRITE_IN


NO_MARK, OVERVOTED = Mark(UNDERVOTE), Mark(OVERVOTE)


class MarkReader:
    def __init__(self, contest: Contest) -> None:
        self._contest = contest
        self._candidates = {
            spelling: Mark(option)
            for option, candidate in enumerate(contest.candidates, FIRST_CANDIDATE)
            for spelling in (candidate.id, name_key(candidate.name))
        }
        self.candidate = lru_cache(maxsize=256)(self._candidate)

    def _candidate(self, text: str) -> Mark | None:
        return self._candidates.get(name_key(text))

    def read(self, text: str, on_paper: bool) -> Mark:
        """A candidate comes first, also one who is called Undervote."""
        word, colon, name = text.partition(":")
        is_write_in = name_key(word) == WRITE_IN_WORD
        if not is_write_in:
            text = clean_text("candidate", text)
        if mark := self.candidate(text):
            return mark
        if is_write_in:
            if not self._contest.write_ins:
                raise Invalid("unknown_candidate", f"contest {self._contest.id} takes no write-ins")
            return Mark(WRITE_IN, " ".join(clean_text("a write-in's name", name).split()) if colon else "")
        if on_paper and (option := _PAPER_OPTIONS.get(name_key(text))) is not None:
            return Mark(option)
        raise Invalid("unknown_candidate", f"candidate {text!r} is not in contest {self._contest.id}")


def word_for(contest: Contest, mark: Mark) -> str:
    """What `MarkReader` would read as this mark."""
    if mark.option >= FIRST_CANDIDATE:
        return contest.candidates[mark.option - FIRST_CANDIDATE].id
    return _WORDS[mark.option] + (f":{mark.name}" if mark.name else "")


def without_repeats(contest: Contest, marks: list[Mark], on_paper: bool) -> list[Mark]:
    """Paper cannot be sent back, so there a repeated mark counts once.

    Nameless write-ins are all different.
    """
    kept: dict[object, Mark] = {}
    for position, mark in enumerate(marks):
        kept.setdefault(position if mark == (WRITE_IN, "") else (mark.option, name_key(mark.name)), mark)
    if len(kept) < len(marks) and not on_paper:
        raise Invalid("invalid_choice", f"contest {contest.id} has the same mark twice")
    return list(kept.values())


def too_many(contest: Contest, most: int) -> Invalid:
    return Invalid("invalid_choice", f"contest {contest.id} takes at most {most} mark{'s' * (most > 1)}")
