"""Each rule of the protocol has a race that the ledger passes, and fails on a table that undoes the rule.

The conditions that the table itself evaluates are in `test_engine_rules.py`.
"""

from typing import NamedTuple

import pytest

from tests.simulation import flaws
from tests.simulation import scenarios as race
from tests.simulation.history import run_history
from tests.simulation.ledger import Broken

SEEDS = range(3)
SEARCHED_SEEDS_MAX = 500


class Rule(NamedTuple):
    script: object
    broken_promise: str
    flawed_table: type


RULES = {
    "a lane is added only while the polls are open": Rule(
        race.a_gateway_asks_for_a_lane_during_the_close,
        "final",
        flaws.MissesTheCloseUntilItWritesThePolls,
    ),
    "a voter item with our own nonce means accepted": Rule(
        race.the_reply_to_a_commit_is_lost, "honest", flaws.CallsAnUnknownOutcomeARefusal
    ),
    "any item of our own attempt in a refusal speaks for the whole batch": Rule(
        race.commits_are_delivered_twice, "honest", flaws.HidesThatACommitMetItsOwnCopy
    ),
    "a voter item is believed only with its journal entry": Rule(
        race.a_resend_sees_the_voter_before_the_journal_entry, "exact", flaws.ClaimsThatCommitsShowWhole
    ),
    "a voter item is believed only with its vote item": Rule(
        race.a_resend_sees_the_voter_before_the_vote_item, "exact", flaws.ClaimsThatCommitsShowWhole
    ),
    "an unknown outcome is never answered with closed": Rule(
        race.the_polls_close_on_a_commit_of_unknown_outcome, "honest", flaws.CallsAnUnknownOutcomeARefusal
    ),
    "a later request does not inherit closed from an earlier read": Rule(
        race.a_resend_joins_a_look_up_that_began_before_the_vote,
        "honest",
        flaws.repeats_its_first_read_of("voter"),
    ),
    "an epoch is proposed only once the one before is done": Rule(
        race.a_folder_finds_an_unfinished_epoch, "exact", flaws.reads_every_epoch_as("done")
    ),
    "a cut that lacks a newer lane never replaces one that has it": Rule(
        race.a_lane_is_added_and_folded_behind_a_folders_back, "exact", flaws.PutsAnEpochOverAnother
    ),
    "an epoch is put only if absent": Rule(
        race.the_winner_of_an_epoch_reaches_the_counters_first,
        "exact",
        flaws.PutsAnEpochOverAnother,
    ),
    "the loser of an epoch uses the stored cut": Rule(
        race.the_loser_of_an_epoch_reaches_the_counters_first, "exact", flaws.TellsTheLoserOfAnEpochThatItWon
    ),
    "a missing journal entry is waited for": Rule(
        race.a_query_passes_a_slot_and_sees_the_next, "exact", flaws.ClosesGapsInALane
    ),
    "directory writes only add": Rule(
        race.an_overtaken_folder_writes_the_directory, "exact", flaws.KeepsOneDirectoryPage
    ),
    "the board is computed from the epoch": Rule(
        race.a_vote_arrives_during_a_fold, "audit", flaws.PutsUnfoldedVotesOnTheBoard
    ),
    "the board is written only over an older one": Rule(
        race.an_overtaken_folder_writes_the_board, "board", flaws.drops_the_condition_on("board")
    ),
    "catching up trusts no epoch that may have been cut before the call": Rule(
        race.catching_up_meets_an_epoch_cut_by_a_fast_clock, "exact", flaws.ShowsNothingAfterTheFirstEpoch
    ),
    "a rebuilt counter is checked again": Rule(
        race.a_fold_passes_a_damaged_counter_that_is_being_rebuilt,
        "exact",
        flaws.repeats_its_first_read_of("counter"),
    ),
    "a tally adds every entry after the epoch that it read first": Rule(
        race.a_tally_reads_the_counters_just_before_a_fold, "exact", flaws.EndsALaneAtAFoldedEntry
    ),
    "a tally adds only entries after the counter's own epoch": Rule(
        race.a_tally_reads_the_counters_just_after_a_fold, "exact", flaws.ReadsCountersWithoutEpochs
    ),
    "a count by ZIP takes shards from the tail": Rule(
        race.zips_are_counted_in_shards_that_no_fold_has_listed, "exact", flaws.ReadsEntriesWithoutShards
    ),
    "an audit takes shards from the tail": Rule(
        race.an_audit_meets_shards_that_no_fold_has_listed, "audit", flaws.ReadsEntriesWithoutShards
    ),
    "a count by ZIP allows for a commit seen in part": Rule(
        race.zips_are_counted_before_the_last_vote_item_shows, "exact", flaws.ClaimsThatCommitsShowWhole
    ),
    "an audit allows for a commit seen in part": Rule(
        race.the_final_audit_begins_before_the_last_vote_item_shows, "audit", flaws.ClaimsThatCommitsShowWhole
    ),
    "an audit needs no moment at which every commit is whole": Rule(
        race.audits_run_while_some_commit_always_shows_in_part, "audit", flaws.ClaimsThatCommitsShowWhole
    ),
    "empty lanes are sealed too": Rule(
        race.the_first_commit_of_a_lane_arrives_after_the_close, "final", flaws.CommitsOverSeals
    ),
    "the close folds until an epoch is final": Rule(
        race.the_close_finds_an_unfinished_epoch, "final", flaws.reads_every_epoch_as("final")
    ),
    "an epoch is final only at the seals": Rule(
        race.a_fold_and_a_vote_come_between_closing_and_sealing, "final", flaws.reads_every_epoch_as("final")
    ),
    "a second close seals what the first left open": Rule(
        race.the_first_close_dies_before_it_seals, "final", flaws.CommitsOverSeals
    ),
    "a closed gateway still reads the voter": Rule(
        race.a_voter_resends_after_the_close, "honest", flaws.FindsNoVoters
    ),
    "a request looks at every slot that it moves past": Rule(
        race.a_resend_reaches_a_gateway_that_knows_nothing_of_the_voter,
        "one vote",
        flaws.HidesWhoseBallotIsInASlot,
    ),
    "a ballot of unknown outcome goes to the same slot again": Rule(
        race.a_later_ballot_lands_late_after_its_resend, "one vote", flaws.HidesWhoseBallotIsInASlot
    ),
    "every slot of a voter is put only if absent": Rule(
        race.gateways_race_for_a_voters_last_ballot, "one vote", flaws.CommitsOverLaterBallots
    ),
    "a forgotten voter is read again from the first slot": Rule(
        race.a_gateway_has_forgotten_the_voter, "one vote", flaws.HidesWhoseBallotIsInASlot
    ),
    "a later voter item is believed only with its journal entry": Rule(
        race.a_resend_of_a_later_ballot_sees_the_voter_before_the_journal_entry,
        "exact",
        flaws.ClaimsThatCommitsShowWhole,
    ),
    "a ballot inherits closed only if no stored one decides it": Rule(
        race.a_resend_follows_a_new_ballot_of_its_voter_after_the_close, "honest", flaws.FindsNoVoters
    ),
    "a resend mark covers the whole ballot": Rule(
        race.a_resend_changes_only_the_last_contest, "honest", flaws.LosesTheHalfOfAMarkThatCoversTheBallot
    ),
    "a marks counter is replaced only by a later epoch": Rule(
        race.an_overtaken_folder_writes_a_marks_counter, "exact", flaws.AdvancesMarksOnNoCondition
    ),
    "a marks counter gains each epoch once": Rule(
        race.a_folder_finds_a_marks_counter_that_has_its_epoch, "exact", flaws.AddsMarksAgain
    ),
    "a tally adds only marks after the counter's own epoch": Rule(
        race.a_tally_reads_a_marks_counter_just_after_a_fold, "exact", flaws.ReadsMarksWithoutEpochs
    ),
    "totals are written only over older ones": Rule(
        race.a_folder_that_is_two_epochs_behind_writes_the_totals,
        "exact",
        flaws.drops_the_condition_on("totals"),
    ),
    "each page of the board is written only over an older one": Rule(
        race.an_overtaken_folder_writes_a_page_of_the_board, "board", flaws.drops_the_condition_on("board")
    ),
    "a reader tells pages of later totals from damage": Rule(
        race.the_totals_are_replaced_between_two_pages_of_a_reading,
        "exact",
        flaws.GivesLaterPagesTheFirstPagesHeading,
    ),
    "a rebuilt marks counter is checked again": Rule(
        race.a_fold_passes_a_damaged_marks_counter_that_is_being_rebuilt,
        "exact",
        flaws.repeats_its_first_read_of("marks"),
    ),
}


def test_every_race_has_a_proof_that_it_can_fail():
    assert {rule.script for rule in RULES.values()} == set(race.SCENARIOS)


@pytest.mark.parametrize("script", race.SCENARIOS, ids=lambda script: script.__name__)
def test_the_promises_hold_when(script):
    for seed in SEEDS:
        race.play(script, seed)


@pytest.mark.parametrize("name", RULES)
def test_a_promise_breaks_without_the_rule_that(name):
    script, broken_promise, flawed_table = RULES[name]
    for seed in SEEDS:
        with pytest.raises(Broken, match=f"^{broken_promise}: "):
            race.play(script, seed, flawed_table)


@pytest.mark.parametrize(
    "name",
    [
        "a voter item with our own nonce means accepted",
        "an epoch is proposed only once the one before is done",
        "the board is written only over an older one",
        "a tally adds only entries after the counter's own epoch",
        "an epoch is put only if absent",
        "empty lanes are sealed too",
        "a request looks at every slot that it moves past",
    ],
)
def test_random_histories_find_by_themselves_that(name):
    with pytest.raises(Broken) as failure:
        for seed in range(SEARCHED_SEEDS_MAX):
            run_history(seed, RULES[name].flawed_table)
    assert failure.value.__notes__[0].startswith(f"Seed {seed}.")
