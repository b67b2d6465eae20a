"""Each rule of the protocol has a race that the ledger passes with the rule, and fails without it.

The conditions that the table itself evaluates are in `test_engine_rules.py`.
"""

from typing import NamedTuple

import pytest

from tests.simulation import scenarios as race
from tests.simulation.history import run_history
from tests.simulation.ledger import Broken
from tests.simulation.mutation import Edit, mutated

SEEDS = range(3)
SEARCHED_SEEDS_MAX = 500
AUDIT, FOLD, PHASES, TALLY = (f"aggregator.{name}" for name in ("audit", "fold", "phases", "tally"))
COMMIT, JOURNAL, LANES = "ingest.commit", "ballotbox.journal", "ingest.lanes"
_FINAL_WITHOUT_SEALS = Edit(FOLD, " and stretch.sealed", "")
_SHARDS_OF_THE_TAIL_IGNORED = Edit(
    TALLY, ".news(destinations)", ".news(d._replace(shard=0) for d in destinations)"
)


class Rule(NamedTuple):
    script: object
    broken_promise: str
    edits: tuple[Edit, ...]


def rule(script, broken_promise, *edits):
    return Rule(script, broken_promise, edits)


RULES = {
    "a lane is added only while the polls are open": rule(
        race.a_gateway_asks_for_a_lane_during_the_close,
        "final",
        Edit(LANES, '+ more) if polls.stage == "open"', "+ more) if True"),
        Edit(LANES, '] if polls.stage == "open"', "] if True"),
    ),
    "a voter item with our own nonce means accepted": rule(
        race.the_reply_to_a_commit_is_lost, "honest", Edit(COMMIT, " in ballot.unsure_nonces", " in ()")
    ),
    "any item of our own attempt in a refusal speaks for the whole batch": rule(
        race.commits_are_delivered_twice,
        "honest",
        Edit(COMMIT, "if own_copy_won", "if own_copy_won and ballot.voter_key in refusal.existing"),
    ),
    "a voter item is believed only with its journal entry": rule(
        race.a_resend_sees_the_voter_before_the_journal_entry,
        "exact",
        Edit("ballotbox.voters", "keys.journal_entry(record.lane, record.slot)", "key"),
    ),
    "a voter item is believed only with its vote item": rule(
        race.a_resend_sees_the_voter_before_the_vote_item,
        "exact",
        Edit("ballotbox.voters", "record.vote_key(key)", "key"),
    ),
    "an unknown outcome is never answered with closed": rule(
        race.the_polls_close_on_a_commit_of_unknown_outcome,
        "honest",
        Edit(COMMIT, '"unknown" if ballot.unsure_nonces', '"unknown" if False'),
    ),
    "a later request does not inherit closed from an earlier read": rule(
        race.a_resend_joins_a_look_up_that_began_before_the_vote,
        "honest",
        Edit("ingest.batcher", "ballot.request is not leader.request", "False"),
    ),
    "an epoch is proposed only once the one before is done": rule(
        race.a_folder_finds_an_unfinished_epoch,
        "exact",
        Edit(
            FOLD,
            "last_done_epoch(store)",
            "store.last(keys.EPOCHS); before = decode_epoch(before[1]) if before else Epoch()",
        ),
    ),
    # Either of two things keeps a lane from dropping out: the order of the reads, or the longer list.
    "an epoch is cut from lanes read after the one before": rule(
        race.a_lane_is_added_and_folded_behind_a_folders_back,
        "exact",
        Edit(
            FOLD,
            "last_done_epoch(store)",
            "read_polls(store); early = before; before = await last_done_epoch(store)",
        ),
        Edit(FOLD, "polls.lanes", "early.lanes"),
        Edit(JOURNAL, "max(lanes, len(starts))", "lanes"),
    ),
    "an epoch is put only if absent": rule(
        race.the_winner_of_an_epoch_reaches_the_counters_first,
        "exact",
        Edit(FOLD, "swap(key, None, encoded(", "update(key, lambda _: encoded("),
    ),
    "the loser of an epoch uses the stored cut": rule(
        race.the_loser_of_an_epoch_reaches_the_counters_first,
        "exact",
        Edit(FOLD, "stretch.ends != epoch.ends", "False"),
    ),
    "a missing journal entry is waited for": rule(
        race.a_query_passes_a_slot_and_sees_the_next,
        "exact",
        Edit(
            JOURNAL,
            "key != keys.journal_entry(self._lane, self.slot)",
            "setattr(self, 'slot', int(keys.sort_key_of(key)))",
        ),
    ),
    "directory writes only add": rule(
        race.an_overtaken_folder_writes_the_directory,
        "exact",
        Edit(FOLD, "pages(news, epoch.number)", "pages(news, 1)"),
        Edit(FOLD, "swap(key, None, page)", "update(key, lambda _: page)"),
    ),
    "the board is computed from the epoch": rule(
        race.a_vote_arrives_during_a_fold,
        "audit",
        Edit(
            FOLD,
            "await publish_board(store, self._election, epoch)",
            "from aggregator.tally import tally; live = (await tally(store, self._election)).by_state(); "
            "await publish_board(store, self._election, msgspec.structs.replace(epoch, totals=live))",
        ),
    ),
    "the board is written only over an older one": rule(
        race.an_overtaken_folder_writes_the_board,
        "board",
        Edit("aggregator.board", "> epoch.number", "== epoch.number"),
    ),
    "catching up trusts no epoch that may have been cut before the call": rule(
        race.catching_up_meets_an_epoch_cut_by_a_fast_clock,
        "exact",
        Edit(FOLD, "first.number + 1", "first.number"),
    ),
    "a rebuilt counter is checked again": rule(
        race.a_fold_passes_a_damaged_counter_that_is_being_rebuilt,
        "exact",
        Edit("aggregator.rebuild", "repaired.add(", "checked.add(key); repaired.add("),
    ),
    "a tally reads the last done epoch first": rule(
        race.a_tally_reads_the_counters_just_before_a_fold,
        "exact",
        Edit(TALLY, "_read_unfolded(store, done,", "_read_unfolded(store, await last_done_epoch(store),"),
    ),
    "a tally adds only entries after the done epoch": rule(
        race.a_tally_reads_the_counters_just_before_a_fold, "exact", Edit(TALLY, "= done.ends", "= []")
    ),
    "a tally adds only entries after the counter's own epoch": rule(
        race.a_tally_reads_the_counters_just_after_a_fold,
        "exact",
        Edit(TALLY, "ahead.get(partition, 0)", "0"),
    ),
    "a count by ZIP takes shards from the tail": rule(
        race.zips_are_counted_in_shards_that_no_fold_has_listed, "exact", _SHARDS_OF_THE_TAIL_IGNORED
    ),
    "an audit takes shards from the tail": rule(
        race.an_audit_meets_shards_that_no_fold_has_listed, "audit", _SHARDS_OF_THE_TAIL_IGNORED
    ),
    "a count by ZIP allows for a commit seen in part": rule(
        race.zips_are_counted_before_the_last_vote_item_shows,
        "exact",
        Edit("aggregator.queries", "store.traits.commits_show_whole", "True"),
    ),
    "an audit allows for a commit seen in part": rule(
        race.the_final_audit_begins_before_the_last_vote_item_shows,
        "audit",
        Edit(AUDIT, "store.traits.commits_show_whole", "True"),
    ),
    "an audit's second look keeps its scan apart from its tallies": rule(
        race.audits_run_while_some_commit_always_shows_in_part,
        "audit",
        Edit(AUDIT, "margin_s=_SETTLE_S", "margin_s=await asyncio.sleep(_SETTLE_S, 0)"),
    ),
    # Without the second edit, the close would wait in vain for the seal and never return.
    "empty lanes are sealed too": rule(
        race.the_first_commit_of_a_lane_arrives_after_the_close,
        "final",
        Edit(PHASES, "last_value != journal.SEAL", "last_value not in (journal.SEAL, None)"),
        _FINAL_WITHOUT_SEALS,
    ),
    "the close folds until an epoch is final": rule(
        race.the_close_finds_an_unfinished_epoch, "final", Edit(PHASES, "fold()).final", "fold()).done")
    ),
    "an epoch is final only at the seals": rule(
        race.a_fold_and_a_vote_come_between_closing_and_sealing, "final", _FINAL_WITHOUT_SEALS
    ),
    "a second close repeats every step": rule(
        race.the_first_close_dies_before_it_seals,
        "final",
        Edit(
            PHASES,
            "await change_polls(store, _closed)",
            "await change_polls(store, lambda same: same); was = polls.stage; "
            "polls = await change_polls(store, _closed)",
        ),
        Edit(PHASES, "range(polls.lanes)", "range(polls.lanes if was == 'open' else 0)"),
        _FINAL_WITHOUT_SEALS,
    ),
}


@pytest.mark.parametrize("script", race.SCENARIOS, ids=lambda script: script.__name__)
def test_the_promises_hold_when(script):
    for seed in SEEDS:
        race.play(script, seed)


@pytest.mark.parametrize("name", RULES)
def test_a_promise_breaks_without_the_rule_that(name):
    script, broken_promise, edits = RULES[name]
    with mutated(*edits):
        for seed in SEEDS:
            with pytest.raises(Broken, match=f"^{broken_promise}: "):
                race.play(script, seed)


@pytest.mark.parametrize(
    "name",
    [
        "a voter item with our own nonce means accepted",
        "an epoch is proposed only once the one before is done",
        "the board is written only over an older one",
        "a tally adds only entries after the counter's own epoch",
        "an epoch is put only if absent",
        "empty lanes are sealed too",
    ],
)
def test_random_histories_find_by_themselves_that(name):
    with mutated(*RULES[name].edits), pytest.raises(Broken) as failure:
        for seed in range(SEARCHED_SEEDS_MAX):
            run_history(seed)
    assert failure.value.__notes__[0].startswith(f"Seed {seed}.")


def test_an_edit_whose_text_is_gone_says_so():
    with (
        pytest.raises(pytest.fail.Exception, match="0 times, not once"),
        mutated(Edit(FOLD, "no such text", "")),
    ):
        pass
