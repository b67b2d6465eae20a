"""The fold keeps going in a fleet, whatever happens to the table or to the lease's holder."""

import asyncio

from aggregator.counting.fold_schedule import Folding
from ballotbox.records.epochs import last_done_epoch
from ballotbox.store import Store
from tallyroom_kit.tasks import cancel
from tests.helpers import open_store, votes
from tests.hostile.local import cast, create, gateways, until
from tests.hostile.proxy import Faults


async def folded(store, total):
    async with asyncio.timeout(60):
        while (done := await last_done_epoch(store)).ballots < total:
            await asyncio.sleep(0.05)
    return done.ballots


async def test_folding_outlasts_an_outage_and_the_death_of_the_lease_holder(hostile, proxy, caplog):
    await create(hostile)
    async with gateways(hostile) as [intake], open_store(hostile) as (store, election):
        hasty = Store(store.table, patience_s=0.05)
        hasty.traits = store.traits._replace(fold_interval_s=0.3)
        first = asyncio.create_task(Folding(hasty, election).run())
        await cast(intake, votes(3))
        assert await folded(store, 3) == 3

        proxy.faults = Faults(outage="reset")
        await until(lambda: "chore failed" in caplog.text)
        proxy.faults = Faults()
        await cast(intake, votes(4, "bob"))
        assert await folded(store, 7) == 7

        await cancel([first])  # Its lease is left to run out.
        second = asyncio.create_task(Folding(hasty, election).run())
        await cast(intake, votes(5, "carol"))
        assert await folded(store, 12) == 12
        await cancel([second])
