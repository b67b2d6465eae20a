"""Finds out which ballots a voter has stored already.

A stored ballot never changes or goes away, so what has been seen stays true. Where a voter has several
ballots it is remembered, and the voter's next one goes straight to the first slot that may be free.

A request moves past one of its voter's slots only after it has seen another request's ballot there. So two
copies of a request, on any two gateways, both come to the first slot that is free or holds one of them. The
table gives that slot to only one copy, and the other finds its own mark there. No two copies can both land.
"""

from collections import OrderedDict
from collections.abc import Iterable

from ballotbox.engines.table import Kind
from ballotbox.records.keys import Key
from ballotbox.records.voters import VoterRecord, first_voter_keys, voter_key, whole_votes
from ballotbox.secret import Pseudonym, ResendMark
from ballotbox.store import Store

_MARKS_REMEMBERED_MAX = 2_000_000
_MARKS_A_VOTER_COSTS = 3  # What a voter's own entry takes in memory, counted in marks.
_SLOTS_READ_AHEAD = 4


class KnownVoters:
    def __init__(self, store: Store, ballots_allowed: int) -> None:
        self._store = store
        self._allowed = ballots_allowed
        self._marks: OrderedDict[Pseudonym, tuple[ResendMark, ...]] = OrderedDict()
        self._remembered = 0

    def marks(self, voter: Pseudonym) -> tuple[ResendMark, ...]:
        """Of the voter's first ballots, as far as they are remembered."""
        return self._marks.get(voter, ())

    def remember(self, voter: Pseudonym, marks: tuple[ResendMark, ...]) -> None:
        if self._allowed == 1 or len(marks) <= len(self.marks(voter)):
            return
        if older := self._marks.pop(voter, None):
            self._remembered -= len(older) + _MARKS_A_VOTER_COSTS
        self._marks[voter] = marks
        self._remembered += len(marks) + _MARKS_A_VOTER_COSTS
        while self._remembered > _MARKS_REMEMBERED_MAX:
            self._remembered -= len(self._marks.popitem(last=False)[1]) + _MARKS_A_VOTER_COSTS

    async def later_ballots(
        self, seen: dict[Pseudonym, int], found: dict[Key, str] | None = None
    ) -> tuple[dict[Pseudonym, list[VoterRecord]], set[Pseudonym]]:
        """Each voter's whole ballots after the number already seen, and the voters with one just landing.

        `found` has the items of the next slots if a refusal has brought them, which saves the first read.
        """
        if self._allowed == 1:
            return await self._only_ballots(list(seen), found)
        later: dict[Pseudonym, list[VoterRecord]] = {}
        landing: set[Pseudonym] = set()
        voters: Iterable[Pseudonym] = seen
        ahead = 1
        while voters:
            wanted = {
                voter: self._keys(voter, seen[voter] + len(later.get(voter, ())), ahead) for voter in voters
            }
            if found is None:
                found = await self._store.get([key for some in wanted.values() for key in some], Kind.VOTER)
            whole, voters = await whole_votes(self._store, found) if found else {}, []
            for voter, keys in wanted.items() if found else ():
                for key in keys:
                    if key not in whole:
                        landing.update([voter] * (key in found))
                        break
                    later.setdefault(voter, []).append(whole[key])
                else:
                    voters += [voter] * (seen[voter] + len(later.get(voter, ())) < self._allowed)
            found, ahead = None, ahead * _SLOTS_READ_AHEAD
        return later, landing

    async def _only_ballots(
        self, voters: list[Pseudonym], found: dict[Key, str] | None
    ) -> tuple[dict[Pseudonym, list[VoterRecord]], set[Pseudonym]]:
        """With one slot a voter there is nothing to walk through, and a flood of resends costs far less."""
        owners = dict(zip(first_voter_keys(voters), voters, strict=True))
        if found is None:
            found = await self._store.get(list(owners), Kind.VOTER)
        whole = await whole_votes(self._store, found) if found else {}
        landing = {owners[key] for key in found.keys() - whole.keys()}
        return {owners[key]: [record] for key, record in whole.items()}, landing

    def _keys(self, voter: Pseudonym, seen: int, count: int) -> list[Key]:
        return [voter_key(voter, number) for number in range(seen + 1, min(seen + count, self._allowed) + 1)]
