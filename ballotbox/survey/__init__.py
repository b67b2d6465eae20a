"""Finds the commits that are not whole, and works out the changes that make them whole. It only reads.

`damage` scans the store for what is wrong. `commits` decides which ballots stand, and `numbering` keeps a
voter's ballots in order. Both put their changes in a `plan`. Nothing may write to the store meanwhile.
"""

from ballotbox.election.definition import Definition
from ballotbox.store import Store
from ballotbox.survey.commits import mend_commits
from ballotbox.survey.damage import find_damage
from ballotbox.survey.numbering import renumber
from ballotbox.survey.plan import Findings, Plan

__all__ = ["Findings", "survey"]


async def survey(store: Store, definition: Definition) -> Findings:
    """Where a voter has several ballots, survey again after the changes, until there are none."""
    damage = await find_damage(store, definition)
    plan = Plan(store, definition, damage)
    await mend_commits(store, definition, damage, plan)
    if plan.is_empty:  # Renumbering goes by the stored commits, so they must be whole first.
        await renumber(store, definition, damage.misnumbered, plan)
    return plan.findings()
