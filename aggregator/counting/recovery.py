"""Mends a store's commits, and counts it again from its journal. Nothing else may write meanwhile."""

import itertools
from datetime import datetime

from aggregator.counting.fold import Folder
from aggregator.counting.phases import close
from ballotbox.engines.table import Kind
from ballotbox.records import keys
from ballotbox.records.adminlog import read_acts
from ballotbox.records.election import Election
from ballotbox.records.kinds import kind_of_key
from ballotbox.records.polls import Polls, change_polls
from ballotbox.store import Store
from ballotbox.survey import Findings, survey
from tallyroom_kit.tasks import fan_out

# A fold wrote these from the journal as it then was. After damage or a restore none can be trusted.
_FOLDED_PREFIXES = (keys.EPOCHS, keys.TOTALS, keys.BOARD, keys.DIRECTORY_PREFIX, keys.LEASE)


async def mend(store: Store, election: Election, findings: Findings) -> None:
    """If this is cut short, a new survey finds whatever is left to do."""
    while findings.changes:  # Where a voter has several ballots, renumbering them takes further rounds.
        for kind, changes in findings.changes:
            await store.overwrite(changes, kind)
        if election.definition.votes_per_voter == 1:
            break
        findings = await survey(store, election.definition)
    await _forget_folds(store)
    if (await _restore_polls(store, findings)).stage == "open":
        await Folder(store, election).catch_up()
    else:
        await close(store, election)


async def _forget_folds(store: Store) -> None:
    async def forget(segment: int) -> None:
        async for page in store.scan(segment):
            for kind, some in itertools.groupby(page.keys, kind_of_key):
                if kind == Kind.RECORD:
                    await store.overwrite(
                        dict.fromkeys(key for key in some if key.startswith(_FOLDED_PREFIXES)), kind
                    )
                elif kind in (Kind.LEAD_COUNTER, Kind.MARKS_COUNTER):
                    await store.overwrite(dict.fromkeys(some), kind)

    await fan_out(forget, range(store.traits.scan_segments), store.traits.scan_segments)


async def _restore_polls(store: Store, findings: Findings) -> Polls:
    """The item may be older than the journal and the log, and a closed election must not open again."""
    acts = await read_acts(store)
    details, opened_at = (
        {act.act: act.detail for act in acts},
        next((a.at for a in acts if a.act == "open"), None),
    )
    extended_to = datetime.fromisoformat(details["extend"].split()[-1]) if "extend" in details else None

    def restored(polls: Polls) -> Polls:
        stage = polls.stage
        if "release" in details:
            stage = "released"
        elif stage == "open" and (findings.sealed or "close" in details):
            stage = "closed"
        return Polls(
            stage,
            max(polls.lanes, findings.lanes),
            polls.extended_to or extended_to,
            polls.opened_at or opened_at,
        )

    return await change_polls(store, restored)
