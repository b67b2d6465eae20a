"""What a DynamoDB table can take. Kept apart from the engine, which is slow to import."""

from typing import NamedTuple


class Capacity(NamedTuple):
    votes_per_s: int
    warming: bool  # Until warming ends, the table still reports its old figures.
