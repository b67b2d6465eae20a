"""recover: the way on from a damaged store or a restored table."""

import asyncio
import contextlib
import sys
from pathlib import Path

import msgspec

from aggregator.audit.comparison import audit
from aggregator.counting.recovery import mend
from ballotbox.engines.embedded.files import is_store
from ballotbox.engines.embedded.spare import read_spare
from ballotbox.engines.embedded.table import open_embedded
from ballotbox.engines.identity import Identity
from ballotbox.engines.table import Kind
from ballotbox.errors import Damaged
from ballotbox.location import Location
from ballotbox.records import keys
from ballotbox.records.adminlog import read_acts, record_act
from ballotbox.records.election import Election, find_election, raise_format
from ballotbox.records.epochs import last_done_epoch
from ballotbox.store import Store, encoded
from ballotbox.survey import Findings, survey
from ingest.credentials.stations import list_keys, revoke_key
from tallyroom.cli.catalogue import command
from tallyroom.cli.options import (
    StoreSetting,
    Yes,
    location,
)
from tallyroom_kit.errors import TallyroomError, Unavailable
from tallyroom_kit.terminal import confirmed, say


@command("recover", "Running")
async def recover(*, yes: Yes = False, store_setting: StoreSetting = None) -> None:
    """Mend a damaged store, or a restored DynamoDB table."""
    place = location(store_setting)
    if await _is_sound(place):
        return say("The store is sound, so there is nothing to recover. Nothing was changed.")
    if place.directory:
        return await _recover_directory(place.directory, yes)
    return await _recover_table(place.table_address, yes)


async def _is_sound(place: Location) -> bool:
    opened = False
    try:
        async with place.open() as (store, election):
            opened = True
            return not (await audit(store, election, lambda _: lambda _: None)).differences
    except (Damaged, Unavailable, msgspec.DecodeError) as error:
        if isinstance(error, Unavailable) and not opened:
            raise
    except (ValueError, LookupError):  # An item is so garbled that the audit cannot get past it.
        if not opened:
            raise
    except TallyroomError:
        if not (opened or (place.directory and is_store(place.directory))):
            raise
    return False


async def _recover_directory(directory: Path, yes: bool) -> None:
    from ballotbox.engines.embedded.salvage import salvaging

    with salvaging(directory) as salvage:
        async with open_embedded(salvage.draft, create=False) as table:
            store = Store(table)
            await store.overwrite({**read_spare(directory)}, Kind.RECORD)
            findings = await survey(store, (election := await _election(store)).definition)
            known = salvage.watermark.votes if salvage.watermark else None
            summary = await _report(store, findings, known)
            await _ask(election, yes)
            advice = await _mend_and_log(store, election, findings, summary)
        kept = salvage.install()
    say(f"Recovered. The damaged files are in {kept}.", *advice)


async def _recover_table(name: str, yes: bool) -> None:
    from ballotbox.engines.dynamodb.binding import NOTICED_WITHIN_S, Binding
    from ballotbox.engines.dynamodb.opening import open_table

    async with open_table(name) as table:
        store, table_id, before = table.store, (await table.description()).table_id, await table.binding()
        findings = await survey(store, (election := await _election(store)).definition)
        summary = await _report(store, findings, None)
        await _ask(election, yes)
        identity = before.identity.of_a_copy() if before else Identity.new()
        await store.overwrite({keys.BINDING: encoded(Binding(identity, table_id=""))}, Kind.RECORD)
        if before and before.table_id == table_id:
            # Servers may have been at work on this very table. They stop when they see the new binding.
            await asyncio.sleep(2 * NOTICED_WITHIN_S)
            if (
                again := await survey(store, election.definition)
            ).votes != findings.votes or again.lost != findings.lost:
                summary = await _report(store, again, None)
            findings = again
        advice = await _mend_and_log(store, election, findings, summary)
        await store.overwrite({keys.BINDING: encoded(Binding(identity, table_id))}, Kind.RECORD)
    say("Recovered.", *advice)


async def _election(store: Store) -> Election:
    with contextlib.suppress(Damaged, msgspec.DecodeError):
        if election := await find_election(store):
            return election
    raise TallyroomError("the record of the election itself cannot be read, so only a backup can help")


async def _report(store: Store, findings: Findings, acknowledged: int | None) -> str:
    """Tells the operator what was found, and returns it in short for the log."""
    counted = 0
    with contextlib.suppress(msgspec.DecodeError):
        counted = (await last_done_epoch(store)).ballots - findings.seconds
    lost = max(0, findings.lost - findings.seconds, max(counted, acknowledged or 0) - findings.votes)
    say(f"Votes that can be kept: {findings.votes:,}, of which {findings.mended:,} need an item put back.")
    if findings.seconds:
        say(f"Second votes of the same voter, which will be removed: {findings.seconds:,}.")
    if acknowledged is None:
        say(f"Votes lost: at least {lost:,}. The store has no trace of any that came after its last write.")
    else:
        say(f"Votes lost: {lost:,}.")
    say(
        "A voter whose vote was lost can vote again while the polls are open, and a lost batch can be resent."
    )
    bound = "at least " if acknowledged is None else ""
    return f"{findings.votes} votes kept, {findings.mended} mended, {bound}{lost} lost"


async def _ask(election: Election, yes: bool) -> None:
    if not yes and not (sys.stdin and sys.stdin.isatty()):
        raise TallyroomError("nothing was changed: to go ahead, run `tallyroom recover --yes`")
    if not yes and not await confirmed(f"Recover {election.definition.name} as described?"):
        raise TallyroomError("nothing was changed")


async def _mend_and_log(store: Store, election: Election, findings: Findings, summary: str) -> list[str]:
    """Returns what the operator must still look at."""
    election = await raise_format(store, election)
    await record_act(store, "recover", summary)
    await mend(store, election, findings)
    # An older version of a key's item can outlive the newer one. The log has the last word.
    revoked = {act.detail: act.at for act in await read_acts(store) if act.act == "key revoke"}
    active = []
    for key in await list_keys(store):
        if not key.revoked_at and key.name in revoked and revoked[key.name] > key.created_at:
            await revoke_key(store, key.name)
        elif not key.revoked_at:
            active.append(key.name)
    advice = ["Run `tallyroom status`, and repeat any act that its log lacks, such as `extend` or `close`."]
    if active:
        advice.append(f"These station keys work. Revoke again any that you had revoked: {', '.join(active)}.")
    return advice
