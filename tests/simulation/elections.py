"""The elections that are simulated: with one question or a long ballot, and one ballot a voter or several."""

import contextlib
from unittest import mock

from ballotbox.records import paged
from ballotbox.records.election import FORMAT, Election
from ingest.pipeline import known_voters
from tests import long_ballots
from tests.helpers import defined

CANDIDATES = ["alice", "bob"]
_ONE_QUESTION = 'candidates = [{ id = "alice", name = "Alice" }, { id = "bob", name = "Bob" }]'


def _election(contests, ballots_a_voter):
    definition = defined(f'name = "Test"\nvotes_per_voter = {ballots_a_voter}\n{contests}')
    return Election(FORMAT, "id", "", True, definition, "salt", "definition")


ELECTION = _election(_ONE_QUESTION, 1)
SEVERAL = _election(_ONE_QUESTION, 4)
LONG = _election(long_ballots.CONTESTS, 1)
LONG_AND_SEVERAL = _election(long_ballots.CONTESTS, 3)


def is_long(election):
    return len(election.definition.contests) > 1


@contextlib.contextmanager
def small_limits(election):
    """A gateway remembers only three or four voters, and a long ballot's totals and board take many pages."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(known_voters, "_MARKS_REMEMBERED_MAX", 16))
        if is_long(election):
            stack.enter_context(mock.patch.multiple(paged, _FIRST_PAGE_CHARACTERS=40, _PAGE_CHARACTERS=300))
        yield
