"""Moving an election on: open, extend, close, draw lots, release. There is no way back.

Why no total changes once `close` has returned. It first marks the polls closed. A lane is added only by a
write that fails once they are, so the number of lanes that it then reads is final. It puts a seal in the next
slot of each, empty ones too. A commit still on its way needs that very slot, so it either lands first, and
the seal takes the slot after it, or it fails. Last, `close` folds until a done epoch reaches every seal.
"""

from datetime import datetime
from functools import partial

import msgspec

from aggregator.counting.fold import Folder
from aggregator.counting.whole_ballots import read_whole_ballots
from aggregator.results.outcome import ContestResult, Evidence, decide
from ballotbox.election.contests import kind_of
from ballotbox.election.definition import now
from ballotbox.engines.table import Kind
from ballotbox.records import journal
from ballotbox.records.adminlog import Log, read_acts, read_log, record_act
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch, last_done_epoch
from ballotbox.records.polls import Polls, change_polls
from ballotbox.records.totals import last_totals
from ballotbox.store import Store
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.tasks import fan_out


async def open_polls(store: Store, election: Election) -> Polls:
    """A second call changes nothing."""

    def change(polls: Polls) -> Polls:
        if polls.stage != "open":
            raise TallyroomError("the election is closed, and cannot be reopened")
        if (closes_at := polls.closes_at(election)) and closes_at <= now():
            raise TallyroomError(
                f"the closing time, {closes_at.isoformat()}, has passed: run `tallyroom extend` first"
            )
        return msgspec.structs.replace(polls, opened_at=polls.opened_at or now())

    if not election.definition.opens_on_command:
        raise TallyroomError(
            'the polls open by the clock: `open` needs opens_at = "on_command" in the election file'
        )
    polls = await change_polls(store, change)
    await _record_once(store, "open")
    return polls


async def extend(store: Store, election: Election, until: datetime) -> None:
    def change(polls: Polls) -> Polls:
        closes_at = polls.closes_at(election)
        if polls.stage != "open":
            raise TallyroomError("the election is closed, and cannot be reopened")
        if closes_at is None:
            raise TallyroomError("the election has no closing time to extend: it stays open until `close`")
        if until <= now():
            raise TallyroomError(f"{until.isoformat()} has already passed")
        if until < closes_at:
            raise TallyroomError(f"{until.isoformat()} is before the closing time, {closes_at.isoformat()}")
        return msgspec.structs.replace(polls, extended_to=until)

    await change_polls(store, change)
    await record_act(store, "extend", f"until {until.isoformat()}")


async def close(store: Store, election: Election) -> Epoch:
    """No total changes once this returns. It repeats every step, since an earlier close may have died."""
    polls = await change_polls(store, _closed)
    await fan_out(partial(_seal, store), range(polls.lanes), store.traits.calls_in_flight)
    folder, patience, number = Folder(store, election), store.patience(), -1
    while not (epoch := await folder.fold()).final:
        if epoch.number == number:
            await patience.wait("the fold does not reach the seals: run `tallyroom audit`")
        number = epoch.number
    await _record_once(store, "close", f"{epoch.ballots} votes")
    return epoch


def _closed(polls: Polls) -> Polls:
    return msgspec.structs.replace(polls, stage="closed") if polls.stage == "open" else polls


async def _seal(store: Store, lane: int) -> None:
    """Takes the lane's next slot, so that any commit still on its way to it fails."""
    patience = store.patience()
    # A gateway may win the slot, but not for long: it too reads that the election is closed.
    while (head := await journal.read_head(store, lane)).last_value != journal.SEAL:
        if await store.swap(journal.entry_key(head.slot), None, journal.SEAL, Kind.ENTRY) != journal.SEAL:
            await patience.wait(f"something keeps writing to lane {lane}: stop it, and close again")


async def draw_lot(store: Store, election: Election, position: int, loser: str) -> ContestResult:
    """Logs that a candidate has lost the draw for a tie that stops a ranked count, and renews the board.

    Returns the contest as it then stands, which may be at another tie.
    """
    done, totals = await last_totals(store)
    layout = election.definition.layout
    contest = layout.contests[position]
    if not kind_of(contest).NEEDS_WHOLE_BALLOTS:
        raise TallyroomError(f"contest {contest.id} is not ranked, and only a ranked count waits for a lot")
    if not done.final:
        raise TallyroomError("a lot is drawn only on final figures: run `tallyroom close` first")
    ballots = await read_whole_ballots(store, layout, done.ends, [position])

    def standing(log: Log) -> ContestResult:
        return decide(layout, Evidence(totals.regions, True, ballots, log.lots()), [position])[contest.id]

    # The entry goes right after those that were read, so two operators cannot both settle one tie.
    while True:
        if loser not in (tied := standing(log := await read_log(store)).tied):
            found = f"the tie is between {' and '.join(tied)}" if tied else "no tie is stopping its count"
            raise TallyroomError(f"{loser} cannot lose a draw in contest {contest.id}: {found}")
        if await log.record_lot(store, contest.id, loser):
            await Folder(store, election).renew_board(done)
            return standing(await log.catch_up(store))


async def release(store: Store) -> None:
    if not (await last_done_epoch(store)).final:
        raise TallyroomError("results are released only when final: run `tallyroom close` first")
    await change_polls(store, lambda polls: msgspec.structs.replace(polls, stage="released"))
    await _record_once(store, "release")


async def _record_once(store: Store, act: str, detail: str = "") -> None:
    if all(entry.act != act for entry in await read_acts(store)):
        await record_act(store, act, detail)
