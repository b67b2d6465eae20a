"""Made-up elections with every kind of contest, and their ballots."""

import itertools
import json


def contest(contest_id, name, people="", **settings):
    """Each person's id is their first name."""
    candidates = [
        f'{{ id = "{person.split()[0].lower()}", name = "{person}" }}'
        for person in people.split(", ")
        if person
    ]
    lines = [
        f"{key} = {json.dumps(value)}" for key, value in {"id": contest_id, "name": name, **settings}.items()
    ]
    return "\n".join(
        ["[[contests]]", *lines, *[f"candidates = [{', '.join(candidates)}]"] * bool(people), ""]
    )


BYLAW_TEXT = "Shall the yearly meeting move from <b>March</b> to May?\nIt takes effect next year."
CONTESTS = "".join(
    [
        contest("chair", "Chair", "Ana Example, Bo Sample", write_ins=True),
        contest("council", "Council", "Cy Mock, Di Dummy, Ed Standin, Flo Filler", seats=3, write_ins=True),
        contest(
            "mayor",
            "Mayor",
            "Gus Madeup, Hal Invented, Ida Pretend, Jo Specimen",
            method="ranked",
            ranks=3,
            write_ins=True,
        ),
        contest("bylaw", "Bylaw 4", method="measure", passes_with="2/3", text=BYLAW_TEXT),
        contest("ward-1", "Ward 1 delegate", "Kit Fiction, Lou Token", districts=["ward-1"]),
    ]
)
COUNTIES = f"""
name = "Annual meeting"
eligible = 400
[places]
region = "county"
locality = "precinct"
[places.regions]
KEN = "Kent"
Sus = "Sussex"
{CONTESTS}"""


def ballots(*runs):
    """From pairs of a count and the fields that so many ballots share."""
    numbers = itertools.count()
    return [{"voter_id": f"b-{next(numbers)}", **fields} for count, fields in runs for _ in range(count)]


def county_ballots():
    """Gus leads on first choices, and Hal wins on Ida's. Ed and Flo tie for the last seat. Yes has 65%."""

    def run(count, county, precinct, chair, council, mayor, bylaw):
        choices = {"chair": chair, "council": council.split(), "mayor": mayor.split(), "bylaw": bylaw}
        return count, {"county": county, "precinct": precinct, "choices": choices}

    return ballots(
        run(40, "KEN", "North", "ana", "cy di ed", "gus", "yes"),
        run(25, "KEN", "South", "bo", "cy di flo", "hal gus", "yes"),
        run(15, "Sus", "East", "write-in:Secret Name", "cy flo", "ida hal", "no"),
        run(10, "Sus", "East", [], "di", "hal", "no"),
        run(6, "Sus", "West", "overvote", "overvote", "ida", "no"),
        run(4, "Sus", "West", "ana", "", "write-in hal", "no"),
    )


# A president by electors, two of them by district, and a race in each of 999 districts.
NATIONWIDE = "".join(
    [
        'name = "General election"\nresults = "live"\n',
        contest("president", "President", "Ana Example, Bo Sample"),
        'electors = { ME = 2, "ME-1" = 1, "ME-2" = 1, NH = 4, VT = 3 }\n',
        *[
            contest(f"seat-{n}", f"Seat {n}", f"Cy Mock{n}, Di Dummy", districts=[f"d{n}"])
            for n in range(1, 1000)
        ],
    ]
)


def nationwide_ballots():
    def run(count, state, city, districts, **choices):
        return count, {
            "state": state,
            "city": city,
            "zip": "04101",
            "districts": districts,
            "choices": choices,
        }

    return ballots(
        run(50, "ME", "Portland", ["ME-1", "d77"], president="ana", **{"seat-77": "di"}),
        run(20, "ME", "Bangor", ["ME-2"], president="bo"),
        run(30, "NH", "Concord", [], president="bo"),
        run(12, "VT", "Barre", [], president="ana"),
    )
