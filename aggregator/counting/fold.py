"""The fold: moves the journal into counters, directory and board, one epoch at a time.

Every step can be repeated, so any process may finish any epoch and none needs a lock.
"""

import time
from collections import Counter, defaultdict
from typing import NamedTuple

import msgspec

from aggregator.board.components import publish_board
from ballotbox.records import keys
from ballotbox.records.directory import Directory, Listing
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch, decode_epoch, epoch_key, last_done_epoch
from ballotbox.records.journal import Stretch, sum_between, sum_tail
from ballotbox.records.keys import Destination, Key
from ballotbox.records.polls import read_polls
from ballotbox.store import Store, encoded
from tallyroom_kit.errors import Unavailable
from tallyroom_kit.tasks import fan_out

EPOCH_VOTES_ENOUGH = 5_000_000  # Cuts a long backlog into epochs that each show progress.
_TIMELINE_POINTS_MAX = 96
_LABELS_REMEMBERED_MAX = 1_000_000


class _Target(NamedTuple):
    counter: Key
    state: str
    candidate: int


class Folder:
    def __init__(self, store: Store, election: Election) -> None:
        self._store = store
        self._election = election
        self._positions = {name: index for index, name in enumerate(election.definition.candidate_ids)}
        # Caches of what never changes once stored. A new Folder does the same without them.
        self._directories: dict[str, Directory] = {}
        self._targets: dict[str, _Target] = {}
        self._listed: set[str] = set()

    async def fold(self) -> Epoch:
        """Finishes the next epoch, if there is anything for one, and returns the last done epoch."""
        store = self._store
        before = await last_done_epoch(store)
        if before.final:
            return before
        key, stretch = epoch_key(before.number + 1), None
        if (stored := await store.get_one(key)) is None:
            polls = await read_polls(store)
            stretch = await sum_tail(store, before.ends, polls.lanes, EPOCH_VOTES_ENOUGH)
            final = polls.stage != "open" and stretch.sealed
            if not (stretch.labels or final):
                return before
            stored = await store.swap(key, None, encoded(self._proposal(before, stretch, time.time(), final)))
            if stored is None:
                raise Unavailable(f"epoch {before.number + 1} could be neither written nor read")
        # The stored cut holds for everyone, also for a folder that proposed another.
        if (epoch := decode_epoch(stored)).done:
            return epoch
        if stretch is None or stretch.ends != epoch.ends:
            stretch = await sum_between(store, before.ends, epoch.ends)
        await self._add_to_counters(stretch.labels, epoch)
        await self._extend_directory(stretch.labels, epoch)
        await publish_board(store, self._election, epoch)
        done = msgspec.structs.replace(epoch, done=True)
        await store.swap(key, stored, encoded(done))
        return done

    async def catch_up(self) -> Epoch:
        """Folds until every vote that was acknowledged before the call is in a done epoch."""
        first = before = await last_done_epoch(self._store)
        while (epoch := await self.fold()).number > before.number:
            # The next epoch may have been cut before the call. The one after it cannot, whatever clocks say.
            if epoch.number > first.number + 1 and epoch.total - before.total < EPOCH_VOTES_ENOUGH:
                break
            before = epoch
        return epoch

    def _targets_of(self, labels: Counter[str]) -> list[_Target]:
        if len(self._targets) > _LABELS_REMEMBERED_MAX:
            self._targets.clear()
            self._listed.clear()
        known = self._targets.get
        return [known(label) or self._new_target(label) for label in labels]

    def _new_target(self, label: str) -> _Target:
        where = Destination.from_label(label)
        self._targets[label] = _Target(
            keys.counter(where.partition), where.state, self._positions[where.candidate]
        )
        return self._targets[label]

    def _proposal(self, before: Epoch, stretch: Stretch, at: float, final: bool) -> Epoch:
        totals = defaultdict(
            lambda: [0] * len(self._positions), {s: list(v) for s, v in before.totals.items()}
        )
        for (_, state, candidate), votes in zip(
            self._targets_of(stretch.labels), stretch.labels.values(), strict=True
        ):
            totals[state][candidate] += votes
        timeline = before.timeline
        if stretch.labels:
            timeline = _thinned([*timeline, (int(at), before.total + stretch.labels.total())])
        return Epoch(
            before.number + 1, at, stretch.ends, dict(sorted(totals.items())), timeline, final, done=False
        )

    async def _add_to_counters(self, labels: Counter[str], epoch: Epoch) -> None:
        sums: dict[Key, int] = {}
        for (counter, _, _), votes in zip(self._targets_of(labels), labels.values(), strict=True):
            sums[counter] = sums.get(counter, 0) + votes
        await self._store.add(sums, epoch.number)

    async def _extend_directory(self, labels: Counter[str], epoch: Epoch) -> None:
        store, width = self._store, self._store.traits.calls_in_flight
        unlisted = [label for label in labels if label not in self._listed]
        by_state: defaultdict[str, list[Destination]] = defaultdict(list)
        for destination in map(Destination.from_label, unlisted):
            by_state[destination.state].append(destination)

        async def extend(state: str) -> Listing:
            directory = self._directories.setdefault(state, Directory(state))
            await directory.read_through(store, epoch.number - 1)
            news = directory.listing.news(by_state[state])
            for key, page in directory.pages(news, epoch.number).items():
                await store.swap(key, None, page)
            return news

        for state, news in zip(by_state, await fan_out(extend, list(by_state), width), strict=True):
            self._directories[state].listing.include(news)
        for directory in self._directories.values():
            if directory.epoch == epoch.number - 1:
                directory.epoch = epoch.number
        self._listed.update(unlisted)


def _thinned(timeline: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Drops the point whose neighbours are closest in time, which keeps the rest evenly spread."""
    if len(timeline) > 1 and timeline[-1][0] <= timeline[-2][0]:
        return [*timeline[:-2], (timeline[-2][0], timeline[-1][1])]
    if len(timeline) > _TIMELINE_POINTS_MAX:
        del timeline[min(range(1, len(timeline) - 1), key=lambda i: timeline[i + 1][0] - timeline[i - 1][0])]
    return timeline
