"""One outcome on every surface, and small places hidden at the least cost."""

import datetime
import itertools
import json
import random
from collections import Counter

from aggregator.board.components import build_board, town_rows

from aggregator.counting.tally import Tally
from aggregator.results.exports import ballot_rows, nist_report
from aggregator.results.privacy import guests_of
from aggregator.results.tally_views import Report, Scope
from ballotbox.election import definition
from ballotbox.records.directory import Listing
from ballotbox.records.election import Election
from ballotbox.records.epochs import Epoch
from ballotbox.records.votes import Destination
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
REPORT = definition.Report("Example Board", "EB", datetime.date(2028, 11, 7), "general")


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


class Published:
    """All that is published of an election. `figures` pairs each row with the towns that it covers."""

    def __init__(self, towns, electors):
        people = [definition.Candidate(name, name.upper()) for name in IDS]
        rules = Election(1, "", "", False, definition.Definition("x", people, electors=electors))
        self.tally = Tally(rules, True, 0, {}, {})
        for (state, town), counts in towns.items():
            for where, count in zip((Destination(name, state, town) for name in IDS), counts, strict=True):
                self.tally.counts.setdefault(state, {})[where.partition] = count
                listing = self.tally.listings.setdefault(state, Listing())
                listing.include(listing.news([where]))
        states = self.tally.by_state()
        self.board = build_board(rules, Epoch(1, totals=states))
        self.figures = [(row, {p for p in towns if p[0] in row.places}) for row in self.board["states"].rows]
        self.own_rows = set()
        for state in (state for state, counts in states.items() if sum(counts) >= 10):
            for row in town_rows(IDS, self.tally.by_city(state), guests_of(state, states)):
                covered = {p for p in towns if p[0] in row.places or (p[0] == state and p[1] in row.places)}
                self.figures.append((row, covered))
                self.own_rows |= covered if len(row.places) == 1 else set()


def elections(seed):
    chance = random.Random(seed)
    for _ in range(400):
        towns, electors = random_election(chance)
        yield towns, electors, Published(towns, electors)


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

        outcome, college = public.board["national"].outcome, public.board["electors"].standing
        assert (outcome.leaders, outcome.winners, outcome.tie) == (first, first * wins, len(first) > 1)
        tallied = Report(public.tally, Scope(), None).as_json()
        assert (tallied["outcome"], tallied["electors"]) == (outcome, college)
        report = nist_report(public.tally, REPORT, with_cities=True)
        named = [one["@id"][-1] for one in report["Election"][0]["Candidate"] if "PostElectionStatus" in one]
        assert named == first * wins
        if electors:
            assert (college.winners, list(college.won.values())) == (carried, won)
            for name, count in zip(IDS, won, strict=True):
                assert (f"Electors for {name}: {count} " in report["Notes"]) == (count > 0)
        turnout = public.board["turnout"].by_state
        assert public.board["states"].leaders == {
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
        exported = [count for _, count in ballot_rows(public.tally)]
        assert all(exported[start : start + 3] in shown for start in range(0, len(exported), 3))
        assert sum(exported) == alike.total()
        [contest] = nist_report(public.tally, REPORT, with_cities=True)["Election"][0]["Contest"]
        columns = [[count["Count"] for count in one["VoteCounts"]] for one in contest["ContestSelection"]]
        assert all(list(unit) in shown for unit in zip(*columns, strict=True))


def test_a_stray_vote_costs_a_state_at_most_one_towns_row():
    costs = Counter()
    for (towns, electors, before), state in zip(elections(4), itertools.cycle(CODES)):
        after = Published(towns | {(state, "Stray"): [0, 1, 0]}, electors)
        lost = Counter(state for state, _ in before.own_rows - after.own_rows)
        costs[max(lost.values(), default=0)] += 1
        assert before.board["states"].leaders.keys() <= after.board["states"].leaders.keys()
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
