"""One outcome on every surface, and small places hidden at the least cost."""

import datetime
import itertools
import json
import random
from collections import Counter
from types import SimpleNamespace

from aggregator.board.contents import board_from
from aggregator.results.exports import ballot_rows
from aggregator.results.figures import figures_by_place
from aggregator.results.nist import nist_report
from aggregator.results.outcome import Evidence, decide
from aggregator.results.place_rows import region_rows, town_rows
from aggregator.results.privacy import guests_of
from aggregator.results.tally_json import DecidedTally, Scope, tally_json
from ballotbox.election.definition import ReportHeading
from ballotbox.election.election_file import definition_from
from ballotbox.records.counters import Counted, sum_counted
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch
from ballotbox.records.totals import Totals
from tests.helpers import (
    LIVE,
    board_with,
    call,
    cast,
    election,
    eventually,
    import_votes,
    read_csv,
    real_data,
    vote,
    votes,
)

IDS = ["a", "b", "c"]
CODES = ["AE", "GU", "NY", "TX", "VT", "WY"]
REPORT = ReportHeading("Example Board", "EB", datetime.date(2028, 11, 7), "general")


def random_election(chance):
    """Votes by (state, town), and electors. Small places, near ties and ties are all common."""
    towns = {}
    for state in chance.sample(CODES, chance.randint(1, len(CODES))):
        for number in range(chance.choice([1, 1, 2, 5])):
            most = chance.choice([1, 2, 6, 7, 30])
            towns[state, f"Town {number}"] = [chance.randint(0, most) for _ in IDS]
    electors = {state: chance.randint(1, 3) for state in chance.sample(CODES, chance.choice([0, 3, 6]))}
    return {place: counts for place, counts in towns.items() if any(counts)}, electors


def added(towns, places):
    return [sum(towns[place][position] for place in places) for position in range(len(IDS))]


def ahead(counts):
    return [name for name, count in zip(IDS, counts, strict=True) if count == max(counts) > 0]


def contest_named(name, **settings):
    return {
        "id": name,
        "name": name,
        "candidates": [{"id": one, "name": one.upper()} for one in IDS],
        **settings,
    }


def tally_of(contests, towns):
    """`towns` has the counts by candidate of each section, by (state, town)."""
    rules, by_state = definition_from({"name": "x", "contests": contests}), {}
    for (state, town), sections in sorted(towns.items()):
        counted = Counted(max(map(sum, sections.values())), {n: [0, 0, 0, *c] for n, c in sections.items()})
        by_state.setdefault(state, {})[town] = counted
    regions = {state: sum_counted(own.values()) for state, own in by_state.items()}
    election = Election(2, "", "", False, rules)
    return SimpleNamespace(election=election, final=True, by_region=lambda: regions, by_town=by_state.get)


class Published:
    """All that is published of one contest. `figures` pairs each row with the towns that it covers.

    With `others`, it follows another contest, whose ballots must do nothing to make its places large.
    """

    def __init__(self, towns, electors, others=None):
        contests = [contest_named("other")] * bool(others) + [contest_named("main", electors=electors)]
        at, sections = len(contests) - 1, {place: {0: counts} for place, counts in (others or {}).items()}
        for place, counts in towns.items():
            sections.setdefault(place, {})[at] = counts
        self.tally = tally_of(contests, sections)
        layout, regions = self.tally.election.definition.layout, self.tally.by_region()
        evidence, contest = Evidence(regions, final=True), layout.contests[at]
        self.board = board_from(self.tally.election, Epoch(1), Totals(regions), evidence).embargoed
        whole = sum_counted(regions.values())
        self.decided = DecidedTally(self.tally, Scope(), regions, whole, decide(layout, evidence, [at]))
        states = figures_by_place(layout, at, regions)
        self.states = region_rows(contest, states, 1) if others else self.board.states
        self.figures = [(row, {p for p in towns if p[0] in row.places}) for row in self.states.rows]
        self.own_rows = set()
        for state in (state for state, figures in states.items() if figures.ballots >= 10):
            own = figures_by_place(layout, at, self.tally.by_town(state))
            for row in town_rows(contest, own, guests_of(state, states)):
                covered = {p for p in towns if p[0] in row.places or (p[0] == state and p[1] in row.places)}
                self.figures.append((row, covered))
                self.own_rows |= covered if len(row.places) == 1 else set()


def elections(seed):
    chance = random.Random(seed)
    for number in range(400):
        towns, electors = random_election(chance)
        others = random_election(chance)[0] | dict.fromkeys(towns, (20, 20, 20)) if number % 2 else None
        yield towns, electors, Published(towns, electors, others)


def test_every_surface_names_the_true_winners_ties_and_electors():
    kinds = Counter()
    for towns, electors, public in elections(1):
        leaders = {state: ahead(added(towns, [p for p in towns if p[0] == state])) for state, _ in towns}
        carried = {
            state: first[0] for state, first in leaders.items() if len(first) == 1 and state in electors
        }
        won = [sum(electors[state] for state in carried if carried[state] == name) for name in IDS]
        first = ahead(won if electors else added(towns, towns))
        wins = len(first) == 1 and (not electors or 2 * max(won) > sum(electors.values()))
        kinds[bool(electors), wins, len(first) > 1] += 1

        outcome, college = public.board.contests["main"].outcome, public.board.contests["main"].electors
        if len(public.board.contests) == 1:
            assert (public.board.national.outcome, public.board.electors.standing) == (outcome, college)
        assert (outcome.leaders, outcome.winners, outcome.tie) == (first, first * wins, len(first) > 1)
        tallied = tally_json(public.decided, None)
        assert (tallied["outcome"], tallied["electors"]) == (outcome, college)
        report = nist_report(public.decided, REPORT, "locality")
        named = [
            one["@id"].removesuffix("_main")[-1]
            for one in report["Election"][0]["Candidate"]
            if "PostElectionStatus" in one
        ]
        assert named == first * wins
        if electors:
            assert (college.winners, list(college.won.values())) == (carried, won)
            for name, count in zip(IDS, won, strict=True):
                assert (f"Electors for {name}: {count} " in report["Notes"]) == (count > 0)
        turnout = {state: sum(added(towns, [p for p in towns if p[0] == state])) for state in leaders}
        assert public.states.leaders == {
            state: first for state, first in leaders.items() if turnout[state] >= 10 or state in electors
        }
    assert len(kinds) == 5


def test_no_row_names_a_leader_that_the_true_figures_do_not():
    withheld = 0
    for towns, _, public in elections(2):
        for row, covered in public.figures:
            assert row.standing.votes == added(towns, covered)
            if not row.standing.leaders:
                assert len(row.places) > 1
                withheld += 1
                continue
            assert row.standing.leaders == ahead(row.standing.votes)
            for place in row.places:
                own = added(towns, [p for p in covered if place in p])
                assert sum(own) < 10 or ahead(own) == row.standing.leaders
    assert withheld


def test_no_subtraction_gives_a_small_place():
    """Figures cannot tell apart towns that are in all the same rows, so each such set must be large."""
    for towns, _, public in elections(3):
        alike = Counter()
        for place, counts in towns.items():
            alike[tuple(place in covered for _, covered in public.figures)] += sum(counts)
        assert all(count >= min(10, alike.total()) for count in alike.values())

        # The files must hold no figure that the routes do not, or one could be taken from the other.
        shown = [row.standing.votes for row, _ in public.figures] + [added(towns, towns)]
        exported = {}
        for (*place, candidate, _), count in list(ballot_rows(public.tally, {}))[1:]:
            if "other" not in place:
                exported.setdefault(tuple(place), [0, 0, 0])[IDS.index(candidate)] += count
        assert all(counts in shown for counts in exported.values())
        assert sum(map(sum, exported.values())) == alike.total()
        [contest] = nist_report(public.decided, REPORT, "locality")["Election"][0]["Contest"]
        columns = [[count["Count"] for count in one["VoteCounts"]] for one in contest["ContestSelection"]]
        assert all(list(unit) in shown for unit in zip(*columns, strict=True))


def test_an_export_gives_elector_districts_without_a_small_piece_of_any_town():
    chance, exact = random.Random(5), Counter()
    contests = [contest_named("main", electors={"ME": 2, "ME-1": 1, "ME-2": 1})]
    for _ in range(400):
        towns = {}
        for number in range(chance.randint(1, 3)):
            none, first, second = (
                [chance.randint(1, n) * bool(n > 1) for _ in IDS] for n in chance.choices([1, 2, 40], k=3)
            )
            if any(whole := [sum(counts) for counts in zip(none, first, second, strict=True)]):
                towns["ME", f"Town {number}"] = {n: c for n, c in enumerate([whole, first, second]) if any(c)}
        pieces = Counter()
        for (_, town, district, _, _), count in list(ballot_rows(tally_of(contests, towns), {}))[1:]:
            pieces[town, district] += count
        assert pieces.total() == sum(sum(sections[0]) for sections in towns.values())
        assert all(count >= min(10, pieces.total()) for count in pieces.values())
        exact[is_exact := not any(";" in district for _, district in pieces)] += 1
        if is_exact:
            in_first = sum(count for (_, district), count in pieces.items() if district == "ME-1")
            assert in_first == sum(sum(sections.get(1, [])) for sections in towns.values())
    assert min(exact[True], exact[False]) > 50


def test_a_stray_vote_costs_a_state_at_most_one_towns_row():
    costs = Counter()
    for (towns, electors, before), state in zip(elections(4), itertools.cycle(CODES)):
        after = Published(towns | {(state, "Stray"): [0, 1, 0]}, electors)
        lost = Counter(state for state, _ in before.own_rows - after.own_rows)
        costs[max(lost.values(), default=0)] += 1
        assert before.states.leaders.keys() <= after.states.leaders.keys()
    assert costs.keys() == {0, 1}


def test_three_votes_from_a_territory_do_not_change_the_winner(embedded):
    report = 'issuer = "Example Board"\nissuer_abbreviation = "EB"\ndate = 2028-11-07\ntype = "general"'
    embedded.init(election(tables=f"[electors]\nNY = 28\nFL = 30\nWY = 3\n[report]\n{report}"))
    counts = {"NY": (600, 400), "FL": (400, 550), "WY": (252, 250), "GU": (0, 3)}
    import_votes(
        embedded,
        [
            one
            for state, (a, b) in counts.items()
            for one in votes(a, "alice", state) + votes(b, "bob", state)
        ],
    )
    embedded.run("close")
    embedded.run("release")
    tallied = embedded.tally()
    assert tallied["outcome"] == {
        "decided_by": "electors",
        "leaders": ["alice"],
        "winners": ["alice"],
        "tie": False,
    }
    assert embedded.tally("--state", "FL")["outcome"] is None
    assert "Alice Example wins a majority of electors, with 31." in embedded.run("tally")
    assert "alice wins a majority" in json.loads(embedded.run("tally", "--format", "nist"))["Notes"]
    with embedded.serve() as server:
        board, wyoming = call(server.url, "/v1/results").json, call(server.url, "/v1/results/WY").json
    assert (board["national"]["outcome"], board["electors"]["standing"]) == (
        tallied["outcome"],
        tallied["electors"],
    )
    assert (wyoming["leaders"], wyoming["merged_with"]) == (["alice"], ["GU"])
    for row in board["states"]["rows"][-1], *wyoming["cities"]:
        assert (row["standing"]["votes"], row["standing"]["leaders"]) == ([252, 253, 0], [])


def test_vermont_keeps_its_towns_after_one_vote_from_abroad(embedded):
    sizes = Counter()
    for row in read_csv(real_data("results-vt-2020.csv").read_text(encoding="utf-8")):
        sizes[row["city"]] += int(row["votes"])
    embedded.init(LIVE)
    import_votes(
        embedded, [one for town, n in sizes.items() for one in votes(10 + n // 50, "bob", "VT", town)]
    )
    with embedded.serve() as server:
        assert len(call(server.url, "/v1/results/VT").json["cities"]) == len(sizes) == 246
        cast(server.url, embedded.key(), [vote("abroad", "alice", "AE", "APO")])
        board_with(server.url, total=embedded.tally()["total"])
        *alone, shared = eventually(lambda: merged_cities(server.url, "VT"))
    smallest = min(sizes, key=lambda town: (sizes[town] // 50, town))
    assert (len(alone), shared["places"]) == (245, [smallest, "AE"])
    exported = {(row["state"], row["city"]) for row in read_csv(embedded.run("export"))}
    assert exported == {("VT", town) for town in sizes if town != smallest} | {("AE VT", "(other places)")}


def merged_cities(url, state):
    answer = call(url, f"/v1/results/{state}").json
    return answer["merged_with"] and answer["cities"]
