"""Tables that each take away one thing that the protocol relies on.

A race that passes proves something only if it would fail without the rule that it is about. These tables
undo a rule from underneath, at the `Table` interface, so the proof does not depend on the source text.
"""

import json
import re

from msgspec.structs import replace

from aggregator.board.stored import RECORD
from ballotbox.engines.table import Refusal, stamped, unstamped
from ballotbox.records import journal, keys, voters
from ballotbox.records.counters import votes_and_epoch
from ballotbox.records.voters import VoterRecord
from ballotbox.records.votes import Destination
from tallyroom_kit.errors import Unavailable
from tests.simulation.connection import Connection
from tests.simulation.database import kind_of


class ClaimsThatCommitsShowWhole(Connection):
    def __init__(self, world):
        super().__init__(world)
        self.traits = self.traits._replace(commits_show_whole=True)


class CallsAnUnknownOutcomeARefusal(Connection):
    async def commit(self, commit):
        try:
            return await super().commit(commit)
        except Unavailable:
            return Refusal({})


class HidesThatACommitMetItsOwnCopy(Connection):
    async def commit(self, commit):
        refusal = await super().commit(commit)
        own = {*commit.voter_values, commit.entry_value}
        return Refusal({}) if refusal and own.intersection(refusal.existing.values()) else refusal


class CommitsOverSeals(Connection):
    async def commit(self, commit):
        def apply(fate, reply):
            if self._database.items.get(commit.entry_key) == journal.SEAL:
                del self._database.items[commit.entry_key]
            self._database.commit(commit, fate, reply)

        return await self._write("commit", commit.entry_key, apply)


def drops_the_condition_on(kind):
    class Flawed(Connection):
        async def swap(self, key, old, new, told):
            def apply(fate, reply):
                found = self._database.items.get(key)
                self._database.swap(key, found if kind_of(key) == kind else old, new, fate, reply)

            return await self._write("swap", key, apply)

    return Flawed


def repeats_its_first_read_of(kind):
    class Flawed(Connection):
        def __init__(self, world):
            super().__init__(world)
            self._first = {}

        async def get(self, wanted, told):
            found, unread = await super().get(wanted, told)
            for key in wanted:
                if kind_of(key) == kind and key not in unread:
                    found[key] = self._first.setdefault(key, found.get(key))
            return {key: value for key, value in found.items() if value is not None}, unread

    return Flawed


class MissesTheCloseUntilItWritesThePolls(drops_the_condition_on("polls")):
    has_written = False

    async def get(self, wanted, told):
        found, unread = await super().get(wanted, told)
        return {key: value for key, value in found.items() if self.has_written or key != keys.POLLS}, unread

    async def swap(self, key, old, new, told):
        self.has_written |= key == keys.POLLS
        return await super().swap(key, old, new, told)


class FindsNoVoters(Connection):
    async def get(self, wanted, told):
        found, unread = await super().get(wanted, told)
        return {key: value for key, value in found.items() if kind_of(key) != "voter"}, unread


class PutsAnEpochOverAnother(Connection):
    async def swap(self, key, old, new, told):
        while not (written := await super().swap(key, old, new, told)) and kind_of(key) == "epochs":
            if json.loads(new)["done"]:
                break
            old = self._database.items[key]
        return written


class TellsTheLoserOfAnEpochThatItWon(Connection):
    async def swap(self, key, old, new, told):
        return await super().swap(key, old, new, told) or kind_of(key) == "epochs"


class KeepsOneDirectoryPage(drops_the_condition_on("directory")):
    async def swap(self, key, old, new, told):
        if kind_of(key) == "directory":
            key = next(iter(self._database.partition(keys.partition_of(key))), key)
        return await super().swap(key, old, new, told)


class PutsUnfoldedVotesOnTheBoard(Connection):
    async def swap(self, key, old, new, told):
        if kind_of(key) == "board":
            board = json.loads(new.partition("\n")[2])
            board["turnout"]["total"] = len(self._world.ledger.stored)
            [new] = RECORD.items((board["turnout"]["epoch"], 0), json.dumps(board)).values()
        return await super().swap(key, old, new, told)


def _misreads(kind, change):
    def changed(key, value):
        return change(value) if kind_of(key) == kind else value

    class Flawed(Connection):
        async def get(self, wanted, told):
            found, unread = await super().get(wanted, told)
            return {key: changed(key, value) for key, value in found.items()}, unread

        async def query(self, query, cursor):
            page = await super().query(query, cursor)
            return page._replace(values=list(map(changed, page.keys, page.values)))

    return Flawed


def reads_every_epoch_as(flag):
    return _misreads("epochs", lambda value: json.dumps(json.loads(value) | {flag: True}))


def _without_shards(entry):
    for label in set(journal.Entry(entry).labels) if entry != journal.SEAL else ():
        first_shard = Destination.parse(label)._replace(shard_number=0).label
        entry = re.sub(f"(?<=\n){re.escape(label)}(?=[\n\f]|$)", first_shard, entry)
    return entry


ReadsEntriesWithoutShards = _misreads("entry", _without_shards)
ReadsCountersWithoutEpochs = _misreads("counter", lambda value: stamped(votes_and_epoch(value)[0], 0))
ReadsMarksWithoutEpochs = _misreads("marks", lambda value: stamped(unstamped(value)[0], 0))


def _hiding_the_request(value):
    return replace(VoterRecord.decode(value), resend_mark="0" * 32, nonce="another-0").encode()


class HidesWhoseBallotIsInASlot(_misreads("voter", _hiding_the_request)):
    """As if a request moved past a slot without looking at it, or went by the number of ballots alone."""

    async def commit(self, commit):
        if not (refusal := await super().commit(commit)):
            return None
        hidden = {k: _hiding_the_request(v) for k, v in refusal.existing.items() if kind_of(k) == "voter"}
        return refusal._replace(existing=refusal.existing | hidden)


class CommitsOverLaterBallots(Connection):
    """Only a voter's first slot is put on condition, so the gateway's own count is trusted for the others."""

    async def commit(self, commit):
        def apply(fate, reply):
            for key in commit.voter_keys:
                if key != voters.voter_key(voters.pseudonym_of(key)):
                    self._database.items.pop(key, None)
            self._database.commit(commit, fate, reply)

        return await self._write("commit", commit.entry_key, apply)

    async def get(self, wanted, told):
        found, unread = await super().get(wanted, told)
        return {key: value for key, value in found.items() if not key.endswith("\0voter#4")}, unread


class LosesTheHalfOfAMarkThatCoversTheBallot(Connection):
    async def commit(self, commit):
        records = map(VoterRecord.decode, commit.voter_values)
        values = [replace(record, resend_mark=record.resend_mark[:16]).encode() for record in records]
        return await super().commit(commit._replace(voter_values=values))


class AdvancesMarksOnNoCondition(Connection):
    async def advance(self, values, epoch):
        def apply(fate, reply):
            for key, value in values.items():
                self._database.put(key, value)
            reply({})

        return await self._write("advance", next(iter(values)), apply)


class AddsMarksAgain(ReadsMarksWithoutEpochs, AdvancesMarksOnNoCondition):
    """Only while it folds, so that what the ledger objects to is the stored counter."""

    is_folding = False

    async def add(self, sums, epoch):
        self.is_folding = True
        return await super().add(sums, epoch)

    async def get(self, wanted, told):
        return await (ReadsMarksWithoutEpochs if self.is_folding else Connection).get(self, wanted, told)


class GivesLaterPagesTheFirstPagesHeading(Connection):
    """As if a reader could not tell that its pages are of two versions."""

    heading = ""

    async def query(self, query, cursor):
        page = await super().query(query, cursor)
        if query.partition != keys.TOTALS or not page.values:
            return page
        if query.span[0].endswith("#000000"):
            self.heading = page.values[0].partition("\n")[0]
        return page._replace(values=[self.heading + value[value.index("\n") :] for value in page.values])


class _MisreadsLanes(Connection):
    """`read_lane` gets a page of a lane that was asked for in order, and the slot that it should start at."""

    async def query(self, query, cursor):
        page = await super().query(query, cursor)
        if query.span and query.partition.startswith(keys.JOURNAL_PREFIX):
            lane = int(query.partition.removeprefix(keys.JOURNAL_PREFIX))
            return self.read_lane(page, lane, int(query.span[0]))
        return page

    def last_done_epoch(self):
        epochs = map(json.loads, self._database.partition(keys.EPOCHS).values())
        return max((epoch for epoch in epochs if epoch["done"]), key=lambda e: e["number"], default=None)


class ClosesGapsInALane(_MisreadsLanes):
    def read_lane(self, page, lane, first):
        return page._replace(
            keys=[journal.entry_key(journal.Slot(lane, first + n)) for n in range(len(page.keys))]
        )


class EndsALaneAtAFoldedEntry(_MisreadsLanes):
    """As if a reader took its starting point from a newer epoch than its counters."""

    def read_lane(self, page, lane, first):
        epoch = self.last_done_epoch()
        folded = epoch and lane < len(epoch["ends"]) and first < epoch["ends"][lane]
        return page._replace(keys=[], values=[]) if folded else page


class ShowsNothingAfterTheFirstEpoch(_MisreadsLanes):
    """As if catching up stopped at an epoch that had been cut before it began."""

    def read_lane(self, page, lane, first):
        return page._replace(keys=[], values=[]) if first else page
