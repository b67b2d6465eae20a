"""Keeps an id that a spreadsheet took for a number from becoming a second voter.

`123` and `000123` are two voters, and only a roll can show that both exist. Without one, a file's row is
rejected when anything suggests that it is another spelling of a known number.
"""

from ballotbox.api.messages import Vote
from ballotbox.election.ids import KEEP_ISSUED_ID
from ballotbox.secret import Keyring
from ballotbox.store import Store
from ingest.files.cells import may_be_respelled, respelled_number
from ingest.files.issued import numbers_among, padded_digits, read_issued_ids, who_voted
from ingest.files.scratch import IdSet, Spool
from tallyroom_kit.errors import Invalid

_PADDED_DIGITS_MAX = 12  # Each length costs a read for every number in a file.
_DIGITS_MAX = 32
_ADVICE = "If they are two voters, give --roll with a roll that has both"
_TWIN_HAS_VOTED = f"voter_id differs only in leading zeros, or in `.0`, from one that has voted. {_ADVICE}"
_TWIN_IN_FILE = f"voter_id differs only in leading zeros from that of an earlier row. {_ADVICE}"


def _twins(number: str, lengths: set[int] | range) -> list[str]:
    """The other ways to write it that have one of these lengths."""
    bare = number.lstrip("0") or "0"
    return [bare.zfill(length) for length in lengths if len(bare) <= length != len(number)]


class NumbersInFile:
    def __init__(self) -> None:
        self._seen = IdSet()
        # Most files never have both zeros and two lengths, and so never need to look a number up.
        self._not_yet_indexed: Spool[list[str]] | None = Spool(list[str])
        self._lengths: set[int] = set()
        self._has_zeros = False

    def twins(self, voter_ids: list[str]) -> dict[int, Invalid]:
        """By position, the ids whose number an earlier row wrote with more or fewer zeros."""
        if not (numbers := _short_numbers(voter_ids)):
            return {}
        self._lengths.update(map(len, numbers))
        self._has_zeros = self._has_zeros or bool(padded_digits(numbers))
        if self._not_yet_indexed:
            if not (self._has_zeros and len(self._lengths) > 1):
                self._not_yet_indexed.add(numbers)
                return {}
            for earlier in self._not_yet_indexed:
                self._seen.add(earlier)
            self._not_yet_indexed = None
        twins = {number: _twins(number, self._lengths) for number in numbers}
        seen, errors = self._seen.among(twin for spellings in twins.values() for twin in spellings), {}
        for at, text in enumerate(voter_ids):
            if text in twins:
                if seen.isdisjoint(twins[text]):
                    seen.add(text)
                else:
                    errors[at] = Invalid("invalid_field", _TWIN_IN_FILE)
        self._seen.add(seen)
        return errors


def _short_numbers(voter_ids: list[str]) -> list[str]:
    numbers = numbers_among(voter_ids)
    if max(map(len, numbers), default=0) > _DIGITS_MAX:
        return [number for number in numbers if len(number) <= _DIGITS_MAX]
    return numbers


class NumericIds:
    """Compares a file's ids with the store, if there is one."""

    def __init__(self, keyring: Keyring, store: Store | None, store_has_votes: bool = True) -> None:
        self._keyring = keyring
        self._store = store
        self._store_has_votes = store_has_votes

    async def sift(
        self, votes: list[Vote], take_respelled: bool = False
    ) -> tuple[list[Vote], dict[int, Invalid]]:
        """The votes that may go on, and by position what is wrong with the others."""
        ids = [vote.voter_id.strip() for vote in votes]
        numbers = set(_short_numbers(ids))
        others = ids if may_be_respelled(ids) and not take_respelled else []
        doubts = {text: f"{cause}. {KEEP_ISSUED_ID}" for text in others if (cause := respelled_number(text))}
        if self._store and numbers:
            doubts |= await self._lost_zeros(self._store, numbers)
        if not doubts:
            return votes, {}
        if self._store:
            # Such a voter is told so. A rejection would have the id corrected, and the vote counted again.
            for voter_id in await who_voted(self._store, self._keyring, doubts):
                del doubts[voter_id]
        errors = {at: Invalid("invalid_field", doubts[text]) for at, text in enumerate(ids) if text in doubts}
        return [vote for at, vote in enumerate(votes) if at not in errors], errors

    async def _lost_zeros(self, store: Store, numbers: set[str]) -> dict[str, str]:
        digits = (await read_issued_ids(store)).padded_digits
        too_short = (
            f"voter_id may have lost its leading zeros, since the roll pads ids to {digits} digits: "
            "save that column as text, or give that roll with --roll"
        )
        doubts = {number: too_short for number in numbers if len(number) < digits} if digits else {}
        if self._store_has_votes:
            twins = [f"{number}.0" for number in numbers]
            bare = [number.lstrip("0") or "0" for number in numbers]
            for length in range(min(map(len, bare)), _PADDED_DIGITS_MAX + 1):
                pairs = zip(bare, numbers, strict=True)
                twins += [b.zfill(length) for b, number in pairs if len(b) <= length != len(number)]
            if voted := await who_voted(store, self._keyring, twins):
                lengths = range(1, _PADDED_DIGITS_MAX + 1)
                twinned = (n for n in numbers if not voted.isdisjoint([*_twins(n, lengths), f"{n}.0"]))
                doubts = dict.fromkeys(twinned, _TWIN_HAS_VOTED) | doubts
        return doubts
