"""Mends a store's commits, and counts it again from its journal. Nothing else may write meanwhile."""

from datetime import datetime

from aggregator.counting.fold import Folder
from aggregator.counting.phases import close
from ballotbox.records import keys
from ballotbox.records.adminlog import read_acts
from ballotbox.records.election import Election
from ballotbox.records.polls import Polls, change_polls
from ballotbox.store import Store
from ballotbox.survey import Findings
from tallyroom_kit.tasks import fan_out

# A fold wrote these from the journal as it then was. After damage or a restore none can be trusted.
_FOLDED_PREFIXES = (keys.EPOCHS, keys.BOARD, keys.directory(""), keys.LEASE)


async def mend(store: Store, election: Election, findings: Findings) -> None:
    """If this is cut short, a new survey finds whatever is left to do."""
    await store.overwrite(findings.changes)
    await _forget_folds(store)
    if (await _restore_polls(store, findings)).stage == "open":
        await Folder(store, election).catch_up()
    else:
        await close(store, election)


async def _forget_folds(store: Store) -> None:
    async def forget(segment: int) -> None:
        async for page in store.scan(segment):
            await store.overwrite(dict.fromkeys(filter(_is_folded, page.keys)))

    await fan_out(forget, range(store.traits.scan_segments), store.traits.scan_segments)


def _is_folded(key: keys.Key) -> bool:
    return key.startswith(_FOLDED_PREFIXES) if key[0] == "!" else key.endswith(keys.COUNTER_SUFFIX)


async def _restore_polls(store: Store, findings: Findings) -> Polls:
    """The item may be older than the journal and the log, and a closed election must not open again."""
    details = {act.act: act.detail for act in await read_acts(store)}
    extended_to = datetime.fromisoformat(details["extend"].split()[-1]) if "extend" in details else None

    def restored(polls: Polls) -> Polls:
        stage = polls.stage
        if "release" in details:
            stage = "released"
        elif stage == "open" and (findings.sealed or "close" in details):
            stage = "closed"
        return Polls(stage, max(polls.lanes, findings.lanes), polls.extended_to or extended_to)

    return await change_polls(store, restored)
