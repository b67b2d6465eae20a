"""Makes one batch of the single votes that arrive in the same turn of the event loop.

Checking a batch costs little more than checking one vote. Nothing waits for company: a lone vote goes on in
the very next turn.
"""

import asyncio
import time
from typing import Any

from ballotbox.api.messages import Result, Vote
from ingest.pipeline.intake import Intake
from ingest.pipeline.senders import Station, Voter

_Group = tuple[list[Any], list[asyncio.Future[Result]]]  # What was sent, and who waits for each answer.


class Gathering:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._loop = asyncio.get_running_loop()
        self._groups: dict[tuple[Station | None, bool], _Group] = {}
        self._casting: set[asyncio.Task[None]] = set()

    def from_station(self, vote: Vote, station: Station, may_write: bool) -> asyncio.Future[Result]:
        return self._join(vote, station, may_write)

    def from_voter(self, vote: Vote, voter: Voter, may_write: bool) -> asyncio.Future[Result]:
        return self._join((vote, voter), None, may_write)

    def _join(self, sent: object, station: Station | None, may_write: bool) -> asyncio.Future[Result]:
        if (group := self._groups.get((station, may_write))) is None:
            group = self._groups[station, may_write] = [], []
            self._casting.add(task := self._loop.create_task(self._cast(station, may_write)))
            task.add_done_callback(self._casting.discard)
        group[0].append(sent)
        group[1].append(answer := self._loop.create_future())
        return answer

    async def _cast(self, station: Station | None, may_write: bool) -> None:
        (sent, answers), began = self._groups.pop((station, may_write)), time.monotonic()
        try:
            if station:
                results = await self._intake.cast_each(sent, station, may_write)
            else:
                results = await self._intake.cast_for_voters(sent, may_write)
        except Exception as error:
            for answer in answers:
                if not answer.done():
                    answer.set_exception(error)
            return
        self._intake.meter.answer_seconds.observe(time.monotonic() - began, len(answers))
        for answer, result in zip(answers, results, strict=True):
            if not answer.done():  # A handler that was cancelled has cancelled it.
                answer.set_result(result)
