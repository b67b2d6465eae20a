"""Random elections, and a slow, plain count of them. It shares no code with the product."""

from collections import Counter
from fractions import Fraction

REGIONS = {"ME": "Maine", "NY": "New York", "GU": "Guam"}
PLACES = {
    "us": (None, ["state", "city"]),
    "both": ({"region": "county", "locality": "precinct", "regions": REGIONS}, ["county", "precinct"]),
    "regions": ({"region": "county", "regions": REGIONS}, ["county", None]),
    "localities": ({"locality": "precinct"}, [None, "precinct"]),
    "none": ({}, [None, None]),
}
KINDS = ["ranked", "seats", "measure", "electors", "plain"]
THRESHOLDS = {"2/3": Fraction(2, 3), "50%": Fraction(1, 2), "33.5%": Fraction(67, 200), "1/1": 1}


def random_contest(chance, number, kind, has_regions):
    """Few votes and few candidates, so that ties and near ties are common."""
    ids = chance.sample("abcdef", 2 if kind == "measure" else chance.randint(3, 6))
    contest = {"id": f"c{number}", "name": f"Contest {number}"}
    contest["candidates"] = [{"id": one, "name": f"Person {one.upper()}"} for one in ids]
    if kind != "electors" and chance.random() < 0.6:
        contest["districts"] = chance.sample(
            ["w1", "w2", "w3", "w4", *["GU"] * has_regions], chance.randint(1, 2)
        )
    if kind == "measure":
        return (
            contest | {"method": kind} | chance.choice([{}, {"passes_with": chance.choice(list(THRESHOLDS))}])
        )
    contest["write_ins"] = chance.random() < 0.5
    if kind == "ranked":
        contest |= {
            "method": kind,
            "ranks": chance.randint(1, 5),
            "overvote": chance.choice(["skip", "exhaust"]),
        }
        contest |= chance.choice([{}, {"skipped_ranks_max": 0}, {"skipped_ranks_max": 1}])
    elif kind == "seats":
        contest["seats"] = chance.randint(2, 3)
    elif kind == "electors":
        areas = ["ME-1", "ME-2", *["ME", "NY"] * has_regions]
        contest["electors"] = {area: chance.randint(1, 2) for area in areas}
    return contest


def random_election(chance, places, kinds):
    table, (region, _) = PLACES[places]
    contests = [random_contest(chance, n, kind, bool(region)) for n, kind in enumerate(kinds)]
    settings = {"name": "Random", "results": "live", "contests": contests}
    return settings if table is None else settings | {"places": table}


def random_ballots(chance, settings, places, count):
    """As a station sends them, with all that paper can have."""
    region_field, locality_field = PLACES[places][1]
    for number in range(count):
        region = chance.choices(list(REGIONS), [12, 7, 1])[0] if region_field else ""
        town = chance.choices(["Alpha", "Beta", "Gamma #3"], [10, 8, 1])[0]
        ballot = {"voter_id": f"v-{number}", region_field: region, locality_field: town}
        ballot.pop(None, None)
        ballot |= {"zip": chance.choice(["10001", "10002"])} if places == "us" else {}
        ballot["districts"] = chance.choices(["w1", "w2", "w3", "w4"], [9, 3, 2, 1])
        if region in ("ME", "") and chance.random() < 0.95:
            ballot["districts"].append("ME-1" if (town == "Alpha") == (chance.random() < 0.9) else "ME-2")
        yield ballot | {
            "choices": {
                contest["id"]: _random_marks(chance, contest)
                for contest in settings["contests"]
                if has(ballot, region, contest) and chance.random() < 0.9
            }
        }


def _random_marks(chance, contest):
    words = [candidate["id"] for candidate in contest["candidates"]] * 3 + [
        "undervote",
        "undervote",
        "overvote",
    ]
    words += ["write-in", "write-in:Jo Specimen", "write-in:Max Muster"] * contest.get("write_ins", False)
    most = contest.get("ranks") or contest.get("seats", 1)
    return chance.choices(words, k=chance.choice([most, chance.randint(0, most)]))


def region_of(ballot):
    return ballot.get("state") or ballot.get("county") or ""


def has(ballot, region, contest):
    return "districts" not in contest or bool({region, *ballot["districts"]} & set(contest["districts"]))


def counted_marks(contest, words):
    """One for each seat or, if ranked, the order in which the ballot counts."""
    if contest.get("method") == "ranked":
        return _ranking(contest, words)
    seats = contest.get("seats", 1)
    if "overvote" in words:
        return ["overvote"] * seats
    votes = [word.split(":")[0] for word in set(words) - {"undervote", "write-in"}]
    votes += ["write-in"] * words.count("write-in")
    return votes + ["undervote"] * (seats - len(votes))


def _ranking(contest, words):
    order, skipped, blank = [], 0, "undervote"
    for word in (word.split(":")[0] for word in words):
        skipped = skipped + 1 if word == "undervote" else 0
        if skipped > contest.get("skipped_ranks_max", 99):
            break
        if word == "overvote":
            blank = word
            if contest["overvote"] == "exhaust":
                break
        elif word != "undervote" and word not in order:
            order.append(word)
    return order or [blank]


def marks_of(contest, ballots):
    return [
        counted_marks(contest, ballot["choices"].get(contest["id"], []))
        for ballot in ballots
        if has(ballot, region_of(ballot), contest)
    ]


def figures(contest, marks):
    counts = Counter(mark for own in marks for mark in own[: contest.get("seats", 1)])
    return {
        "ballots": len(marks),
        "candidates": {one["id"]: counts[one["id"]] for one in contest["candidates"]},
        "write_ins": counts["write-in"],
        "undervotes": counts["undervote"],
        "overvotes": counts["overvote"],
    }


def seats_won(counts, seats):
    """A winner is seated however the write-ins divide, and however ties fall."""
    votes = counts["candidates"]

    def as_good(one):
        return sum(other >= votes[one] for other in votes.values())

    def better(one):
        return sum(other > votes[one] for other in votes.values())

    return {
        "winners": sorted(
            c for c, n in votes.items() if n and as_good(c) + counts["write_ins"] // n <= seats
        ),
        "tied": sorted(c for c, n in votes.items() if n and better(c) < seats < as_good(c)),
    }


def measure(contest, counts):
    (yes_id, yes), (no_id, no) = counts["candidates"].items()
    needed = THRESHOLDS.get(contest.get("passes_with"))
    passed = yes > no if needed is None else yes > 0 and yes >= needed * (yes + no)
    tied = sorted([yes_id, no_id]) if needed is None and yes == no > 0 else []
    return {
        "passed": passed,
        "tied": tied,
        "winners": [] if tied or not yes + no else [yes_id if passed else no_id],
    }


def _votes(marks, running):
    firsts = Counter(next((mark for mark in own if mark in running), None) for own in marks)
    return {one: firsts[one] for one in running}


def _step(votes):
    """Who has won, who goes out, or else who is tied for last."""
    winners = [one for one, count in votes.items() if 2 * count > sum(votes.values())]
    if winners or not any(votes.values()):
        return winners, [], []
    for bar in sorted(set(votes.values()), reverse=True):
        below = sorted(one for one, count in votes.items() if count < bar)
        if below and sum(votes[one] for one in below) < bar:
            return [], below, []
    return [], [], sorted(one for one, count in votes.items() if count == min(votes.values()))


def _write_ins_can_win(marks, running):
    winners, out, tied = _step(_votes(marks, running))
    if "write-in" in out or not (out or tied):
        return winners == ["write-in"]
    choices = [out] if out else [[one] for one in tied if one != "write-in"]
    return any(_write_ins_can_win(marks, running - set(losers)) for losers in choices)


def runoff(counts, marks, lots):
    running, rounds, lots = {*counts["candidates"], "write-in"}, [], list(lots)
    blocked = _write_ins_can_win(marks, running)
    running -= set() if counts["write_ins"] else {"write-in"}
    while True:
        winners, out, tied = _step(votes := _votes(marks, running))
        if blocked:
            winners, out, tied = [], [], []
        elif "write-in" in running and not winners:
            out, tied = ["write-in"], []
        elif tied and lots:
            out, tied = [lots.pop(0)], []
        exhausted = sum(counts["candidates"].values()) + counts["write_ins"] - sum(votes.values())
        votes.pop("write-in", None)
        rounds.append({"candidates": votes, "exhausted": exhausted, "eliminated": out})
        if not out:
            return {"winners": winners, "tied": tied, "rounds": rounds, "write_ins_could_win": blocked}
        running -= set(out)


def electors(contest, ballots):
    won, carried = {one["id"]: 0 for one in contest["candidates"]}, {}
    for area, number in contest["electors"].items():
        own = [ballot for ballot in ballots if area in (region_of(ballot), *ballot["districts"])]
        for winner in seats_won(figures(contest, marks_of(contest, own)), 1)["winners"]:
            won[winner] += number
            carried[area] = winner
    first = sorted(one for one, number in won.items() if number == max(won.values()) > 0)
    return {
        "winners": [one for one in first if 2 * won[one] > sum(contest["electors"].values())],
        "tied": first if len(first) > 1 else [],
        "electors": {"won": won, "winners": carried},
    }


def decision(contest, marks, lots=()):
    """Of a contest without electors, once it is final."""
    counts = figures(contest, marks)
    if contest.get("method") == "ranked":
        return runoff(counts, marks, lots)
    if contest.get("method") == "measure":
        return measure(contest, counts)
    return seats_won(counts, contest.get("seats", 1))


def result(contest, ballots, lots=()):
    marks = marks_of(contest, ballots)
    decided = electors(contest, ballots) if "electors" in contest else decision(contest, marks, lots)
    return figures(contest, marks) | decided | {"tie": bool(decided["tied"])}
