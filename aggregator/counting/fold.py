"""The fold: moves the journal into counters, directory, totals and board, one epoch at a time.

Why any number of folders, dying at any point, count each ballot once. An epoch is a cut through the journal,
and it is put only if absent, so all folders agree on it: one that proposed another cut uses the stored one.
Journal entries never change, so all of them work out the same sums for it. Each counter carries the last
epoch that it includes, and takes a write only for a later one, so a repeated write does nothing. Directory
pages are put only if absent, and totals and board never go over a later version. The epoch is marked done
last, and the next is proposed only after that. So every step can be repeated, any folder may finish any
epoch, and a folder that has been overtaken writes nothing that lasts. None needs a lock.
"""

import time
from collections import Counter, defaultdict

import msgspec

from aggregator.board.stored import publish_board
from aggregator.counting.sums import Destinations, Sums, regions_plus
from ballotbox.engines.table import Kind
from ballotbox.records import checkpoints, counters
from ballotbox.records.directory import Directory, Listing
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch, decode_epoch, epoch_key, last_done_epoch
from ballotbox.records.journal import read_between, read_tail
from ballotbox.records.keys import Key
from ballotbox.records.polls import read_polls
from ballotbox.records.totals import Totals, read_totals, write_totals
from ballotbox.records.votes import Destination, Label
from ballotbox.store import Store, encoded
from tallyroom_kit.errors import TallyroomError, Unavailable
from tallyroom_kit.tasks import fan_out

EPOCH_VOTES_ENOUGH = 5_000_000  # Cuts a long backlog into epochs that each show progress.
_TIMELINE_POINTS_MAX = 96
_LABELS_REMEMBERED_MAX = 1_000_000


class Folder:
    def __init__(self, store: Store, election: Election) -> None:
        self._store = store
        self._election = election
        self._layout = election.definition.layout
        # Caches of what never changes once stored. A new Folder does the same without them.
        self._totals: tuple[int, Totals] = 0, Totals()
        self._directories: dict[str, Directory] = {}
        self._destinations = Destinations()
        self._counter_keys: dict[Label, Key] = {}
        self._listed: set[Label] = set()

    async def fold(self) -> Epoch:
        """Finishes the next epoch, if there is anything for one, and returns the last done epoch."""
        store = self._store
        before = await last_done_epoch(store)
        if before.final:
            if before.totals is not msgspec.UNSET:  # Format 1 closed it, so it may have no checkpoint yet.
                await self._totals_of(before)
            return before
        if (earlier := await self._totals_of(before)) is None:
            return await last_done_epoch(store)
        key, sums, ends = epoch_key(before.number + 1), self._new_sums(earlier), None
        if (stored := await store.get_one(key)) is None:
            polls = await read_polls(store)
            ends, sealed = await read_tail(store, before.ends, polls.lanes, sums.take, EPOCH_VOTES_ENOUGH)
            final = polls.stage != "open" and sealed
            if not (sums.labels or final):
                return before
            ballots = before.ballots + sums.labels.total()
            proposal = Epoch(before.number + 1, time.time(), ends, ballots, final, done=False)
            if (stored := await store.swap(key, None, encoded(proposal))) is None:
                raise Unavailable(f"epoch {before.number + 1} could be neither written nor read")
        if (epoch := decode_epoch(stored)).done:
            return epoch
        if ends != epoch.ends:
            await read_between(store, before.ends, epoch.ends, (sums := self._new_sums(earlier)).take)
        await self._add_to_lead_counters(sums, epoch)
        await self._advance_marks_counters(sums, epoch)
        await self._extend_directory(sums, epoch)
        await self._publish(epoch, _totals_after(earlier, sums, epoch))
        done = msgspec.structs.replace(epoch, done=True)
        await store.swap(key, stored, encoded(done))
        return done

    async def catch_up(self) -> Epoch:
        """Folds until every vote that was acknowledged before the call is in a done epoch."""
        first = before = await last_done_epoch(self._store)
        while (epoch := await self.fold()).number > before.number:
            # The next epoch may have been cut before the call. The one after it cannot, whatever clocks say.
            if epoch.number > first.number + 1 and epoch.ballots - before.ballots < EPOCH_VOTES_ENOUGH:
                break
            before = epoch
        return epoch

    async def renew_board(self, done: Epoch) -> None:
        """For when no further epoch may come: another release wrote the board, or a lot has been drawn."""
        if done.number and (totals := await self._totals_of(done)):
            await self._publish(done, totals)

    def _new_sums(self, earlier: Totals) -> Sums:
        return Sums(self._layout, earlier.lane_digests, self._destinations)

    async def _totals_of(self, done: Epoch) -> Totals | None:
        """None if other folders have gone on since."""
        if self._totals[0] != done.number:
            if (totals := await read_totals(self._store, done)) is None:
                return None
            if totals.lane_digests is None:  # Format 1 kept none, so its whole journal is read once.
                await read_between(self._store, [], done.ends, (sums := Sums(self._layout, [])).take)
                totals.lane_digests = sums.lane_digests
                await self._publish(done, totals)
            self._totals = done.number, totals
        return self._totals[1]

    async def _publish(self, epoch: Epoch, totals: Totals) -> None:
        await write_totals(self._store, epoch, totals)
        self._totals = epoch.number, totals
        digest = checkpoints.ballots_digest(self._election, totals.lane_digests or [], epoch.final)
        await checkpoints.remember_cut(self._store, epoch, digest)
        await publish_board(self._store, self._election, epoch, totals)

    async def _add_to_lead_counters(self, sums: Sums, epoch: Epoch) -> None:
        if len(self._counter_keys) > _LABELS_REMEMBERED_MAX:
            self._counter_keys.clear()
            self._listed.clear()
        additions: dict[Key, int] = {}
        for label, ballots in sums.labels.items():
            if (key := self._counter_keys.get(label)) is None:
                key = self._counter_keys[label] = counters.lead_counter_key(
                    self._destinations[label][0].partition
                )
            additions[key] = additions.get(key, 0) + ballots
        await self._store.add(additions, epoch.number)

    async def _advance_marks_counters(self, sums: Sums, epoch: Epoch) -> None:
        """A counter that is behind this epoch holds exactly the earlier ones, which are all done."""
        gains = {counters.marks_counter_key(place): counts for place, counts in sums.marks.items()}
        stored, values = await self._store.get(list(gains), Kind.MARKS_COUNTER), {}
        for key, gain in gains.items():
            try:
                counts, reached = counters.checked_marks_and_epoch(stored.get(key), self._layout)
            except ValueError:
                raise TallyroomError(
                    "a marks counter is unreadable: run `tallyroom fold --rebuild`"
                ) from None
            if reached < epoch.number:
                values[key] = counters.marks_counter_value(gain.plus(counts, self._layout), epoch.number)
        await self._store.advance(values, epoch.number)

    async def _extend_directory(self, sums: Sums, epoch: Epoch) -> None:
        store, width = self._store, self._store.traits.calls_in_flight
        unlisted = [label for label in sums.labels if label not in self._listed]
        by_region: defaultdict[str, list[Destination]] = defaultdict(list)
        for where, _ in map(self._destinations.__getitem__, unlisted):
            by_region[where.region].append(where)

        async def extend(region: str) -> Listing:
            directory = self._directories.setdefault(region, Directory(region))
            await directory.read_through(store, epoch.number - 1)
            additions = directory.listing.additions(by_region[region])
            for key, page in directory.pages(additions, epoch.number).items():
                await store.swap(key, None, page)
            return additions

        for region, additions in zip(by_region, await fan_out(extend, list(by_region), width), strict=True):
            self._directories[region].listing.include(additions)
        for directory in self._directories.values():
            if directory.epoch == epoch.number - 1:
                directory.epoch = epoch.number
        self._listed.update(unlisted)


def _totals_after(earlier: Totals, sums: Sums, epoch: Epoch) -> Totals:
    timeline = (
        _thinned([*earlier.timeline, (int(epoch.at), epoch.ballots)]) if sums.labels else earlier.timeline
    )
    channels = Counter(earlier.channels) + sums.channels
    return Totals(
        regions_plus(earlier.regions, sums.by_region()), dict(channels), timeline, sums.lane_digests
    )


def _thinned(timeline: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Drops the point whose neighbours are closest in time, which keeps the rest evenly spread."""
    if len(timeline) > 1 and timeline[-1][0] <= timeline[-2][0]:
        return [*timeline[:-2], (timeline[-2][0], timeline[-1][1])]
    if len(timeline) > _TIMELINE_POINTS_MAX:
        del timeline[min(range(1, len(timeline) - 1), key=lambda i: timeline[i + 1][0] - timeline[i - 1][0])]
    return timeline
