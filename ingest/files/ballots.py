"""Ballots on their way from a file, each beside the row that it came from."""

import msgspec

from ballotbox.api.messages import Result, Vote
from ingest.pipeline.intake import rejection
from tallyroom_kit.errors import Invalid
from tallyroom_kit.grids import Row


class Ballots(msgspec.Struct):
    rows: list[Row]
    votes: list[Vote]  # One for each of `rows`.
    refused: list[tuple[Row, Result]] = []

    def refuse(self, errors: dict[int, Invalid]) -> None:
        """Takes out the ballots at these positions."""
        if errors:
            self.refused += [(self.rows[position], rejection(error)) for position, error in errors.items()]
            self.rows = [row for position, row in enumerate(self.rows) if position not in errors]
            self.votes = [vote for position, vote in enumerate(self.votes) if position not in errors]
