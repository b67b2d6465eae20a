"""Counts how often each choice occurs in some contests, among ballots that all have one style."""

from collections import Counter

_CHARACTERS_AT_ONCE = 4_000_000
_BALLOTS_WORTH_NUMPY = 100_000  # Fewer are counted in less time than it takes to load.
_WORD_BYTES = 8


class ChoiceCounts:
    def __init__(self, length: int, spans: dict[int, slice]) -> None:
        """`length` is of a ballot's packed marks, and `spans` has each contest's part of them."""
        self._line_length = length + 1
        self._spans = spans
        self._waiting: list[str] = []
        self._characters = 0
        self._counts = {contest: Counter[str]() for contest in spans}

    def fits(self, lines: str, ballots: int) -> bool:
        """Whether each of these ballots has its marks written out, at their full length."""
        ends = lines[self._line_length - 1 :: self._line_length]
        return len(lines) + 1 == ballots * self._line_length and ends == "\n" * (ballots - 1)

    def add(self, lines: str) -> None:
        self._waiting += lines, "\n"
        self._characters += len(lines)
        if self._characters >= _CHARACTERS_AT_ONCE:
            self._count_waiting()

    def by_contest(self) -> dict[int, Counter[str]]:
        self._count_waiting()
        return self._counts

    def _count_waiting(self) -> None:
        text, self._waiting, self._characters = "".join(self._waiting), [], 0
        starts = range(0, len(text), self._line_length)
        for contest, span in self._spans.items():
            if len(starts) >= _BALLOTS_WORTH_NUMPY and span.stop - span.start <= _WORD_BYTES:
                self._counts[contest].update(_counted_as_numbers(text, self._line_length, span))
            else:
                self._counts[contest].update([text[at + span.start : at + span.stop] for at in starts])


def _counted_as_numbers(text: str, line_length: int, span: slice) -> dict[str, int]:
    """A short choice fits one 64-bit number, and numbers are sorted far faster than texts are hashed."""
    import numpy as np

    marks = np.frombuffer(text.encode("latin-1"), np.uint8).reshape(-1, line_length)[:, span]
    words = np.zeros((len(marks), _WORD_BYTES), np.uint8)
    words[:, : marks.shape[1]] = marks
    distinct, counts = np.unique(words.view(np.uint64), return_counts=True)
    choices = (choice.decode("latin-1") for choice in distinct.view(f"S{_WORD_BYTES}").tolist())
    return dict(zip(choices, counts.tolist(), strict=True))
