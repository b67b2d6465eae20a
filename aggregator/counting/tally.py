"""The tally: counters by concurrent batch reads, plus the journal entries not yet in them. Read-only."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass

from ballotbox.election.towns import town_key
from ballotbox.engines.table import Query, votes_and_epochs
from ballotbox.records import keys
from ballotbox.records.directory import Directory, Listing, city_of
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch, decode_epoch, last_done_epoch, newest_epochs
from ballotbox.records.journal import sum_between, sum_tail
from ballotbox.records.keys import Destination
from ballotbox.records.polls import read_polls
from ballotbox.store import Store
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.tasks import fan_out

Votes = list[int]  # In the order of the election's candidates.


def summed(rows: list[Votes], candidates: int) -> Votes:
    return [sum(column) for column in zip(*rows, strict=True)] or [0] * candidates


@dataclass
class Tally:
    election: Election
    final: bool
    folded_at: float
    counts: dict[str, dict[str, int]]  # By state, then by partition.
    listings: dict[str, Listing]  # By state.

    def by_state(self) -> dict[str, Votes]:
        ids = self.election.definition.candidate_ids
        states = {}
        for state, counts in sorted(self.counts.items()):
            votes = dict.fromkeys(ids, 0)
            for partition, count in counts.items():
                votes[partition[: partition.index("#")]] += count
            if any(votes.values()):
                states[state] = list(votes.values())
        return states

    def by_city(self, state: str) -> dict[str, Votes]:
        """The towns that have votes, each under one of its spellings, in alphabetical order."""
        positions = {name: index for index, name in enumerate(self.election.definition.candidate_ids)}
        names = self.listings.get(state, Listing()).town_names()
        towns: defaultdict[str, Votes] = defaultdict(lambda: [0] * len(positions))
        for partition, count in self.counts.get(state, {}).items():
            if count:
                candidate, _, city = partition.split("#")
                towns[names[city]][positions[candidate]] += count
        return {name: towns[name] for name in sorted(towns, key=keys.city_key)}


async def tally(
    store: Store, election: Election, state: str | None = None, city: str | None = None, verify: bool = True
) -> Tally:
    """Every vote acknowledged before the call, once. `state` is a postal code, and `city` needs it."""
    # This comes first: the directory and counters read after it hold at least this epoch.
    done = await last_done_epoch(store)
    town = city and town_key(city)
    result, ahead = await _read_counters(store, election, done, state, town)
    counts, listings = result.counts, result.listings
    unfolded: Counter[tuple[str, str]] = Counter()
    for epoch, labels in await _read_unfolded(store, done, max(ahead.values(), default=0)):
        seen: defaultdict[str, list[Destination]] = defaultdict(list)
        for label, votes in labels.items():
            where = Destination.from_label(label)
            if state in (None, where.state) and (not town or town_key(where.city) == town):
                seen[where.state].append(where)
                unfolded[where.state, where.candidate] += votes
                partition, in_state = where.partition, counts.setdefault(where.state, {})
                if epoch is None or ahead.get(partition, 0) < epoch:
                    in_state[partition] = in_state.get(partition, 0) + votes
        for name, destinations in seen.items():
            listing = listings.setdefault(name, Listing())
            listing.include(listing.news(destinations))

    if verify and not city:
        _verify(result, done, unfolded)
    return result


async def as_folded(store: Store, election: Election, state: str, board_epoch: int) -> tuple[Tally, Epoch]:
    """A state's counters as they stand, and the last epoch that is wholly in them.

    It spares each gateway the journal's tail. A fold writes counters and directory before the board, so the
    board's epoch is wholly in them even before it is marked done.
    """
    epochs = await newest_epochs(store)
    folded = next((epoch for epoch in epochs if epoch.done or epoch.number == board_epoch), Epoch())
    result, ahead = await _read_counters(store, election, folded, state, None)
    if not ahead:
        _verify(result, folded, Counter())
    elif all(epoch.number < max(ahead.values()) for epoch in await newest_epochs(store)):
        raise TallyroomError(
            f"a counter of {state} is at an epoch that does not exist: run `tallyroom audit`"
        )
    return result, folded


async def _read_counters(
    store: Store, election: Election, done: Epoch, state: str | None, town: str | None
) -> tuple[Tally, dict[str, int]]:
    """Also returns the epoch of each counter that a later fold than `done` has reached."""
    listings = await _read_listings(store, [name for name in done.totals if state in (None, name)], done)
    counts: dict[str, dict[str, int]] = {}
    ahead: dict[str, int] = {}
    partitions = {name: _partitions(listing, town) for name, listing in listings.items()}
    wanted = {name: list(map(keys.counter, some)) for name, some in partitions.items()}
    stored = await store.get(list(itertools.chain.from_iterable(wanted.values())))
    for name, some in partitions.items():
        try:
            votes, epochs = votes_and_epochs(map(stored.get, wanted[name]))
            counts[name] = dict(zip(some, votes, strict=True))
        except ValueError:
            raise TallyroomError(f"a counter of {name} is unreadable: run `tallyroom audit`") from None
        if max(epochs, default=0) > done.number:
            ahead |= {p: epoch for p, epoch in zip(some, epochs, strict=True) if epoch > done.number}
    return Tally(election, done.final, done.at, counts, listings), ahead


def _partitions(listing: Listing, town: str | None) -> list[str]:
    if not town:
        return list(listing.shards)
    cities = listing.cities_of_town(town)
    return [partition for partition in listing.shards if city_of(partition) in cities]


async def _read_listings(store: Store, states: list[str], done: Epoch) -> dict[str, Listing]:
    async def read(state: str) -> Listing:
        directory = Directory(state)
        await directory.read_through(store, done.number)
        return directory.listing

    return dict(zip(states, await fan_out(read, states, store.traits.calls_in_flight), strict=True))


async def _read_unfolded(store: Store, done: Epoch, newest: int) -> list[tuple[int | None, Counter[str]]]:
    """The journal after `done`: each epoch up to `newest` apart, then the rest."""
    stretches: list[tuple[int | None, Counter[str]]] = []
    starts = done.ends
    if newest > done.number:
        later = await store.items(Query(keys.EPOCHS, (keys.numbered(done.number + 1), keys.numbered(newest))))
        for epoch in map(decode_epoch, later.values()):
            stretches.append((epoch.number, (await sum_between(store, starts, epoch.ends)).labels))
            starts = epoch.ends
    if not done.final:
        stretches.append((None, (await sum_tail(store, starts, (await read_polls(store)).lanes)).labels))
    return stretches


def _verify(result: Tally, done: Epoch, unfolded: Counter[tuple[str, str]]) -> None:
    """The epoch's own totals are a second count, so a damaged counter cannot pass for a result."""
    ids, states = result.election.definition.candidate_ids, result.by_state()
    nothing = [0] * len(ids)
    for state in result.listings:
        folded = zip(ids, done.totals.get(state, nothing), strict=True)
        if states.get(state, nothing) != [votes + unfolded[state, name] for name, votes in folded]:
            raise TallyroomError(f"the counters of {state} disagree with the journal: run `tallyroom audit`")
