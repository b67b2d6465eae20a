"""A checkpoint is what docs/format.md says, holds while the store is honest, and fails any forgery."""

import asyncio
import hashlib
import json

import pytest

from aggregator.audit.checkpoint import find_covered
from aggregator.audit.comparison import audit
from aggregator.counting.recovery import mend
from ballotbox.records import journal, keys
from ballotbox.records.adminlog import record_act
from ballotbox.records.checkpoints import Checkpoint, latest_checkpoint
from ballotbox.records.election import find_election
from ballotbox.records.journal import Slot
from ballotbox.records.paged import PagedRecord
from ballotbox.records.votes import is_vote_key
from ballotbox.survey import survey
from tallyroom_kit.errors import TallyroomError
from tests.aggregator.tampering import replace_everything, tamper
from tests.frozen import thaw
from tests.helpers import LIVE, all_items, import_votes, open_store, refusal, votes
from tests.test_docs import follow

ENTRY, SEAL = (journal.entry_key(Slot(0, number)) for number in (0, 1))


def by_the_docs(items):
    """From the raw items, with none of Tallyroom's code."""

    def s(*lines):
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()

    def chain(values):
        return s(chain(values[:-1]), values[-1]) if values else ""

    def under(start):
        return [items[key] for key in sorted(items) if key.startswith(start)]

    election = json.loads(items["!election\0definition"])
    definition = "".join(page.partition("\n")[2] for page in under(f"!election\0pages#{election['id']}#"))
    epoch = json.loads(under("!epochs\0")[-1]) if under("!epochs\0") else {"ends": [], "final": False}
    lanes = {lane: under(f"!journal#{lane}\0")[:end] for lane, end in enumerate(epoch["ends"]) if end}
    ballots = sum(entry.split("\f")[0].count("\n") for entries in lanes.values() for entry in entries)
    of_ballots = s(
        *(election[field] for field in ("salt", "id", "secret_fingerprint")),
        s(definition),
        "rehearsal" if election["rehearsal"] else "real",
        "final" if epoch["final"] else "provisional",
        *(f"{lane} {chain(entries)}" for lane, entries in lanes.items()),
    )
    text = f"tallyroom-1:{ballots}:" + s(of_ballots, chain(under("!log\0")))
    return f"{text}:{s(text)[:6]}"


async def saved(store, election):
    line = await latest_checkpoint(store, election)
    assert line == by_the_docs(await all_items(store))
    return line


async def covered(store, line):
    """The plain audit must pass, so that only the checkpoint can tell."""
    found = await audit(store, election := await find_election(store), lambda _: lambda _: None)
    assert not found.differences
    return await find_covered(store, election, Checkpoint.parse(line), found.votes)


async def count_again(store):
    """What `recover` does, and what a forger would do to make every item agree with the journal."""
    election = await find_election(store)
    await mend(store, election, await survey(store, election.definition))


async def test_checkpoints_hold_for_an_honest_store_and_fail_a_consistent_forgery(embedded):
    embedded.init(LIVE)
    async with open_store(embedded) as (store, election):
        empty = await saved(store, election)
        import_votes(embedded, votes(3) + votes(2, "bob"))
        early = await saved(store, election)
        embedded.run("close")
        final = await saved(store, election)
        await record_act(store, "reveal", "one voter's choice")
        assert len({empty, early, final, await saved(store, election)}) == 4

        items = await all_items(store)
        a_voter = min(key for key in items if key[0] == "@")
        await tamper(store, {max(filter(is_vote_key, items)): None, a_voter: None})
        await count_again(store)
        found = [(await covered(store, line))[:3] for line in (empty, early, final)]
        assert found == [(False, 1, 3), (False, 2, 2), (True, 3, 1)]

        def everywhere(old, new):
            return {key.replace(old, new): value.replace(old, new) for key, value in items.items()}

        pages = PagedRecord(keys.ELECTION_PARTITION, f"pages#{election.id}")
        import_act = keys.key(keys.LOG, keys.numbered(1))
        one_more = journal.entry_value("forger-0", ["bob#NY#Troy"], ["f" * 32], ["12180"])
        for forgery, still_hold in [
            (everywhere("bob#NY", "carol#NY"), [empty]),
            (everywhere(a_voter[1:33], "f" * 32), [empty]),
            (everywhere("5 import", "5 link"), [empty]),
            (everywhere('"rehearsal":true', '"rehearsal":false'), []),
            (items | pages.items((0, 0), election.definition_text.replace("Bob Sample", "Bo")), []),
            (items | {import_act: items[import_act].replace("5 accepted", "4 accepted")}, [empty]),
            ({key: value for key, value in items.items() if key != import_act}, [empty]),
            (items | {SEAL: one_more}, [empty, early]),
            ({k: v for k, v in items.items() if k[0] == "!" and k != ENTRY}, [empty]),
        ]:
            await replace_everything(store, forgery)
            await count_again(store)
            for line in (empty, early, final):
                if line in still_hold:
                    await covered(store, line)
                else:
                    with pytest.raises(TallyroomError, match=r"not as they were|the store holds"):
                        await covered(store, line)
        await replace_everything(store, everywhere("bob#NY", "carol#NY"))
        await count_again(store)
    done = embedded.attempt("audit", "--checkpoint", final)
    assert (done.returncode, done.stdout.startswith("checkpoint: the ballots")) == (1, True)


def test_a_pasted_line_is_read_and_a_mistyped_one_is_told_from_a_forgery():
    line = (checkpoint := Checkpoint(12, "0123456789abcdef" * 4)).line
    for pasted in (f" {line}\r\n", f'"{line.upper()}"', f"> {line[:40]}\n> {line[40:60]} \u200b{line[60:]}"):
        assert Checkpoint.parse(pasted) == checkpoint
    for at in range(len(line)):
        for slip in (
            line[:at] + line[at + 1 :],
            line[:at] + ("7" if line[at] != "7" else "8") + line[at + 1 :],
        ):
            with pytest.raises(TallyroomError, match="Nothing was checked"):
                Checkpoint.parse(slip)


@pytest.mark.parametrize(("engine", "name"), [("embedded", "released"), ("dynamodb", "sharded")])
def test_a_store_of_format_1_has_checkpoints_from_its_upgrade_on(request, engine, name):
    rig = request.getfixturevalue(engine)
    thaw(rig, name)
    assert json.loads(rig.run("status", "--format", "json"))["checkpoint"] is None
    rig.run("close")

    async def read():
        async with open_store(rig) as opened:
            return await saved(*opened)

    assert "Stored in format 1: 1,231 ballots" in rig.run("audit", "--checkpoint", asyncio.run(read()))
    assert "not a whole checkpoint" in refusal(rig, "audit", "--checkpoint", "")


def test_the_page_for_observers(tmp_path):
    printed = follow("docs/observers.md", tmp_path)
    assert "Ballots: 0 covered, 3 later" in printed
    assert "The checkpoint holds. It is final" in printed
    assert printed.count("Everything agrees (final)") == 2
