"""Changes to a store that are made behind Tallyroom's back."""

import contextlib

from ballotbox.records.kinds import kind_of_key
from tests.helpers import all_items

LONG = """
name = "Annual meeting"
votes_per_voter = 3
[places]
region = "county"
locality = "precinct"
[places.regions]
KEN = "Kent"
ESS = "Essex"
[[contests]]
id = "council"
name = "Council"
seats = 2
write_ins = true
candidates = [{ id = "ana", name = "Ana" }, { id = "bo", name = "Bo" }, { id = "cy", name = "Cy" }]
[[contests]]
id = "mayor"
name = "Mayor"
method = "ranked"
candidates = [{ id = "di", name = "Di Example" }, { id = "ed", name = "Ed Sample" }]
[[contests]]
id = "park"
name = "Park"
method = "measure"
districts = ["ward-1", "ward-2"]
"""


def long_ballot(voter, request="r", precinct="4", ward="ward-1"):
    choices = {"council": ["ana", "write-in:Jo Specimen"], "mayor": ["di", "ed"], "park": "yes"}
    place = {"county": "KEN", "precinct": precinct, "districts": [ward]}
    return {"voter_id": voter, "request_id": request, "choices": choices} | place


async def tamper(store, changes):
    """Writes each value, or deletes the item for None."""
    for key, value in changes.items():
        await store.overwrite({key: value}, kind_of_key(key))


@contextlib.asynccontextmanager
async def tampered(store, items, changes):
    assert all(items.get(key) != value for key, value in changes.items()), "this changes nothing"
    await tamper(store, changes)
    yield
    await tamper(store, {key: items.get(key) for key in changes})


async def replace_everything(store, items):
    before = await all_items(store)
    await tamper(store, {key: items.get(key) for key in before | items if before.get(key) != items.get(key)})
