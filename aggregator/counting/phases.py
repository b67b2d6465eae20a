"""Moving an election on: extend, close, release. There is no way back."""

from datetime import datetime
from functools import partial

import msgspec

from aggregator.counting.fold import Folder
from ballotbox.election.definition import now
from ballotbox.records import journal, keys
from ballotbox.records.adminlog import read_acts, record_act
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch, last_done_epoch
from ballotbox.records.polls import Polls, change_polls
from ballotbox.store import Store
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.tasks import fan_out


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
    await _record_once(store, "close", f"{epoch.total} votes")
    return epoch


def _closed(polls: Polls) -> Polls:
    return msgspec.structs.replace(polls, stage="closed") if polls.stage == "open" else polls


async def _seal(store: Store, lane: int) -> None:
    """Takes the lane's next slot, so that any commit still on its way to it fails."""
    patience = store.patience()
    # A gateway may win the slot, but not for long: it too reads that the election is closed.
    while (head := await journal.read_head(store, lane)).last_value != journal.SEAL:
        if await store.swap(keys.journal_entry(lane, head.slot), None, journal.SEAL) != journal.SEAL:
            await patience.wait(f"something keeps writing to lane {lane}: stop it, and close again")


async def release(store: Store) -> None:
    if not (await last_done_epoch(store)).final:
        raise TallyroomError("results are released only when final: run `tallyroom close` first")
    await change_polls(store, lambda polls: msgspec.structs.replace(polls, stage="released"))
    await _record_once(store, "release")


async def _record_once(store: Store, act: str, detail: str = "") -> None:
    if all(entry.act != act for entry in await read_acts(store)):
        await record_act(store, act, detail)
