"""The audit finds each kind of damage."""

import asyncio
import random

import pytest

from aggregator.audit import comparison
from aggregator.audit.comparison import audit
from aggregator.counting.tally import tally
from ballotbox.records import counters, journal, keys, voters
from ballotbox.records.epochs import epoch_key
from ballotbox.records.journal import Slot
from ballotbox.records.paged import PagedRecord
from ballotbox.records.votes import PlaceKey, VoteKey, is_vote_key
from ballotbox.store import Store
from tests.aggregator.tampering import LONG, long_ballot, tamper, tampered
from tests.frozen import thaw
from tests.helpers import LIVE, all_items, cast, import_votes, open_store, refusal, votes

ALBANY, TROY = "alice#NY#albany", "bob#NY#troy"
KENT, KENT_MARKS = "ana#KEN#4", "*#KEN#4"
ENTRY = journal.entry_key(Slot(0, 0))


@pytest.fixture(autouse=True)
def no_waiting_for_partial_commits(monkeypatch):
    monkeypatch.setattr(comparison, "PARTIAL_COMMIT_MAX_S", 0)


def a_stranger_in(partition):
    return VoteKey(partition, "10001", "f" * 32).key


async def audited(store, election):
    return await audit(store, election, lambda _: lambda _: None)


async def check_each(store, election, items, cases):
    for changes, expected in cases:
        async with tampered(store, items, changes):
            assert set((await audited(store, election)).differences) == expected, changes


def rewritten(items, partition, name, old, new):
    """A paged record with other content, and the checksum to match."""
    heading, _, text = items[keys.key(partition, f"{name}#000000")].partition("\n")
    return PagedRecord(partition, name).items(heading.split()[:2], text.replace(old, new))


def close_with_two_cities(rig):
    rig.init(LIVE)
    import_votes(rig, votes(12, city="Albany") + votes(11, "bob", city="Troy"))
    rig.run("close")


async def test_each_kind_of_damage_is_named(rig):
    close_with_two_cities(rig)
    async with open_store(rig) as (store, election):
        items = await all_items(store)
        a_vote = min(key for key in items if key.startswith(ALBANY) and is_vote_key(key))
        a_voter = next(key for key, value in items.items() if key[0] == "@" and value.startswith("bob"))
        counter, swapped = counters.lead_counter_key(TROY), ("12,11,0]", "11,12,0]")
        moved = items[ENTRY].replace("bob#NY#Troy", "alice#NY#Albany", 1)
        pseudonym = voters.pseudonym_of(a_voter)
        cases = [
            ({}, set()),
            ({a_stranger_in(TROY): ""}, {TROY}),
            ({a_stranger_in("carol#TX#waco"): ""}, {"carol#TX#waco"}),
            ({a_vote: None}, {ALBANY}),
            ({a_vote: None, a_vote.replace(ALBANY, TROY): ""}, {ALBANY, TROY}),
            ({a_vote: None, a_vote.replace("#10001#", "#10002#"): ""}, {ALBANY}),
            ({a_voter: None}, {TROY}),
            ({a_voter: None, a_voter + "s": items[a_voter]}, {TROY, f"@{pseudonym} voters"}),
            ({a_voter + "#2": items[a_voter]}, {TROY, f"@{pseudonym} voter#2"}),
            ({counter: "12 1"}, {TROY}),
            ({counter: "11 9"}, {TROY}),
            ({counter: None}, {TROY}),
            ({counters.lead_counter_key("carol#TX#waco"): "1 1"}, {"carol#TX#waco"}),
            ({ENTRY: moved}, {ALBANY, TROY, "epoch 2"}),
            ({ENTRY: None}, {ALBANY, TROY, "!journal#0"}),
            ({journal.entry_key(Slot(0, 1)): None}, {"!journal#0"}),
            ({epoch_key(1): None}, {"!epochs"}),
            ({keys.key("!directory#NY", f"{keys.numbered(1)}#000000"): None}, {ALBANY, TROY}),
            (rewritten(items, keys.TOTALS, "even", *swapped), {"epoch 2", "board"}),
            (rewritten(items, keys.TOTALS, "even", '"import"', '"link"'), {"epoch 2", "board"}),
            (rewritten(items, keys.BOARD, "board", '"alice":12', '"alice":13'), {"board"}),
        ]
        await check_each(store, election, items, cases)


@pytest.fixture
def long_ballots(embedded):
    embedded.init(LONG)
    with embedded.serve() as server:
        key = embedded.key()
        cast(server.url, key, [long_ballot(f"v{n}") for n in range(5)])
        for request in ("second", "third"):
            cast(server.url, key, [long_ballot("v0", request)])
    embedded.run("close")
    return embedded


async def test_each_kind_of_damage_to_long_ballots_is_named(long_ballots):
    async with open_store(long_ballots) as (store, election):
        items = await all_items(store)
        a_vote = min(filter(is_vote_key, items))
        districts, marks, _ = items[a_vote].split("\t")
        second, third = (next(key for key in items if key.endswith(f"voter#{n}")) for n in (2, 3))
        fourth, mark = third.replace("#3", "#4"), voters.VoterRecord.decode(items[third]).resend_mark
        counter, last = (
            counters.marks_counter_key(PlaceKey("KEN", "4")),
            f"epoch {(await tally(store, election)).done.number}",
        )
        no_for_yes, second_choice = marks[:-1] + chr(ord(marks[-1]) + 1), marks[:3] + "0" + marks[4:]
        counts, epoch = counters.marks_and_epoch(items[counter])
        counts.counts.reverse()

        def renumbered(voter, number):
            """The same ballot under another number, in all three places."""
            old = voters.ballot_of(voter)
            new = f"{old[:-1]}{number}"
            record = voters.VoterRecord.decode(items[voter])
            vote, entry = record.vote_key(voter), journal.entry_key(record.slot)
            return {voter: None, voters.voter_key_of(new): items[voter], vote: None} | {
                vote.replace(old, new): items[vote],
                entry: items[entry].replace(old, new),
            }

        def named(key):
            return key.replace("\0", " ")

        cases = [
            ({}, set()),
            ({a_vote: items[a_vote].replace(marks, no_for_yes)}, {KENT}),
            ({a_vote: items[a_vote].replace(marks, second_choice)}, {KENT}),
            ({a_vote: items[a_vote].replace(districts, "1", 1)}, {KENT}),
            ({a_vote: items[a_vote].replace("Jo", "Al")}, {KENT}),
            ({a_vote: ""}, {KENT}),
            ({ENTRY: items[ENTRY].replace(marks, no_for_yes, 1)}, {KENT, KENT_MARKS, last}),
            ({ENTRY: items[ENTRY].replace(marks, second_choice, 1)}, {KENT, last}),
            ({ENTRY: items[ENTRY].replace(marks, "~" * len(marks), 1)}, {KENT, "journal", "board"}),
            ({ENTRY: items[ENTRY].replace("\f0\n", "\f1\n", 1)}, {KENT, last}),
            ({ENTRY: items[ENTRY].replace("Jo", "Al", 1)}, {KENT, last}),
            ({counter: counters.marks_counter_value(counts, epoch)}, {KENT_MARKS}),
            ({counter: None}, {KENT_MARKS}),
            ({counter: "[[0 1"}, {"tally", named(counter)}),
            ({third: items[third].replace(mark, "0" * 32)}, {KENT}),
            ({second: None}, {KENT, named(third)}),
            (renumbered(third, 4), {named(fourth), last}),
        ]
        await check_each(store, election, items, cases)


async def test_any_garbled_ballot_or_counter_is_a_difference_and_no_item_ends_the_audit(long_ballots):
    chance = random.Random(1)
    async with open_store(long_ballots) as (opened, election):
        store, items = Store(opened.table, patience_s=0.01), await all_items(opened)
        for key, value in items.items():
            at = chance.randrange(len(value))
            for garbled in (
                "",
                "null",
                value[:at],
                f"{value[:at]}\tx{value[at:]}",
                f"{value[:at]}\n#\f{value[at:]}",
            ):
                async with tampered(store, items, {key: garbled}):
                    found = await audited(store, election)
                if not key.startswith("!") or key.startswith(keys.JOURNAL_PREFIX):
                    assert found.differences, (key, garbled)


async def test_a_sound_store_needs_one_scan_whichever_format_wrote_it(embedded):
    thaw(embedded, "crashed")
    import_votes(embedded, votes(3, city="Newtown"))
    scans = []
    async with open_store(embedded) as (store, election):
        found = await audit(store, election, lambda items: scans.append(items) or (lambda _: None))
    assert (found.differences, found.votes, len(scans)) == ({}, 1234, 1)
    assert found.channels == {"import": 3, "unknown": 1231}


async def test_an_election_too_large_to_hold_at_once_gives_the_same_answers(embedded, monkeypatch):
    embedded.init(LIVE)
    ballots = [
        vote for state in ("NY", "TX", "CA") for vote in votes(2, state=state) + votes(1, "bob", state)
    ]
    import_votes(embedded, ballots)
    with embedded.serve("--no-fold") as server:
        cast(server.url, embedded.key(), votes(4, "carol", "TX") + votes(1, "bob", "OH"))
    async with open_store(embedded) as (store, election):
        whole = await tally(store, election)
        monkeypatch.setattr("aggregator.counting.regions.PARTITIONS_AT_ONCE", 1)
        monkeypatch.setattr("aggregator.audit.bookkeeping._LABELS_AT_ONCE", 1)
        assert dict((await tally(store, election)).regions) == dict(whole.regions)
        strangers = {"bob#TX#new york", "bob#CA#new york", "bob#WY#cody"}
        cases = [({}, set()), ({a_stranger_in(partition): "" for partition in strangers}, strangers)]
        await check_each(store, election, await all_items(store), cases)


def damage(rig, changes):
    async def write():
        async with open_store(rig) as (store, _):
            await tamper(store, changes)

    asyncio.run(write())


def test_a_damaged_counter_stops_the_tally_and_can_be_rebuilt(rig):
    close_with_two_cities(rig)
    damage(rig, {counters.lead_counter_key(TROY): "500 99", counters.lead_counter_key(ALBANY): None})
    done = rig.attempt("audit")
    assert done.returncode == 1
    assert f"{TROY}: 11 vote items" in done.stdout
    assert "audit" in refusal(rig, "tally")
    assert "Counters rebuilt: 2" in rig.run("fold", "--rebuild")
    assert rig.tally()["candidates"] == {"alice": 12, "bob": 11, "carol": 0}
    assert "By import: 23\nEverything agrees (final" in rig.run("audit")


async def test_before_the_close_an_audit_is_provisional_and_still_finds_damage(rig):
    rig.init(LIVE)
    with rig.serve("--no-fold") as server:
        cast(server.url, rig.key(), votes(30))
        assert "Everything agrees (provisional" in rig.run("audit")
    async with open_store(rig) as (store, election):
        await check_each(store, election, {}, [({a_stranger_in(TROY): ""}, {TROY})])
