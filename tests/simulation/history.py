"""One random election night, decided by its seed. To repeat one: `python -m tests.simulation.history 7`."""

import asyncio
import contextlib
import sys

from ingest.pipeline.closing import SETTLED_S
from tallyroom_kit.errors import Unavailable
from tallyroom_kit.tasks import cancel, together
from tests.simulation.clock import CLOCK_ERROR_S, simulate
from tests.simulation.connection import Connection
from tests.simulation.elections import CANDIDATES, ELECTION, LONG, LONG_AND_SEVERAL, SEVERAL, small_limits
from tests.simulation.weather import Weather
from tests.simulation.world import LIKE_DYNAMODB, LIKE_EMBEDDED, Gateway, World

_NIGHT_S = 8
_LAST_WRITE_LANDS_S = 15
_PLACES = [("NY", "Albany")] * 3 + [("NY", "ALBANY"), ("NY", "Troy"), ("VT", "Stowe"), ("NH", "Keene")]
_ELECTIONS = [ELECTION, LONG, SEVERAL, ELECTION, LONG_AND_SEVERAL]


class _Night:
    def __init__(self, seed, table, election):
        self.world = world = World(seed, LIKE_EMBEDDED if seed % 8 == 7 else LIKE_DYNAMODB, table, election)
        self.dice = world.dice
        world.weather = Weather.drawn(self.dice)
        self.gateways = [self._gateway() for _ in range(self.dice.randint(1, 3))]
        self.papers = []
        self.closing = False

    async def run(self):
        world, dice = self.world, self.dice
        folders = [asyncio.create_task(self._keep_folding()) for _ in range(dice.randint(1, 3))]
        jobs = [self._client] * dice.randint(6, 14) + [self._read] * 4
        jobs += [self._crash_gateway] * dice.randint(0, 2)
        # Races need company, so things happen around a few moments. The close comes at the last.
        moments = sorted(dice.uniform(0, _NIGHT_S) for _ in range(dice.randint(2, 6)))
        plans = [self._around(dice.choice(moments), job) for job in jobs]
        plans += [self._around(moments[-1], self._close) for _ in range(dice.randint(0, 2))]
        await together(*plans)
        for folder in folders:
            if folder.done():
                folder.result()
        await cancel(folders)
        world.weather = Weather()
        await asyncio.sleep(_LAST_WRITE_LANDS_S)
        await self._resend_the_unanswered()
        await world.finish()
        return world

    def _clock_error_s(self):
        return self.dice.choice((0, 0, self.dice.uniform(-3, 3)))

    def _gateway(self):
        return Gateway(self.world, self._clock_error_s())

    async def _around(self, moment, job):
        await asyncio.sleep(moment + 2 * self.dice.random() ** 2)
        CLOCK_ERROR_S.set(self._clock_error_s())
        with contextlib.suppress(Unavailable), self.world.on_a_sound_store(job.__name__):
            await job()

    async def _until_crash(self, process, work, life_s):
        try:
            async with asyncio.timeout(life_s):
                await work
        except TimeoutError:
            self.world.ledger.note(f"{process} crashed")

    def _paper(self):
        dice = self.dice
        if self.papers and dice.random() < 0.15:
            return dice.choice(self.papers[-4:])
        voter, request_id = None, dice.choice((None, f"request-{len(self.papers)}"))
        several = self.world.ledger.ballots_allowed > 1
        if self.papers and dice.random() < (0.75 if several else 0.2):
            earlier = dice.choice(self.papers[-4:])
            voter = earlier.voter
            if several and dice.random() < 0.15:  # The same request, with another ballot.
                request_id = earlier.request_id
        self.papers.append(
            self.world.paper(voter, dice.choice(CANDIDATES), *dice.choice(_PLACES), request_id)
        )
        return self.papers[-1]

    async def _client(self):
        papers = [self._paper() for _ in range(self.dice.choice((1, 1, 1, 2, 3, 7)))]
        if self.dice.random() < 0.2:  # An impatient client sends again before it has an answer.
            await together(self._send(papers), self._send(papers))
        else:
            await self._send(papers)
        if self.dice.random() < 0.3:  # The hardest time to count a vote is just after its answer.
            await self.dice.choice((self.world.tally, self.world.count_zips))()

    async def _send(self, papers):
        for _ in range(2):
            gateway = self.dice.choice(self.gateways)
            if self.closing and self.dice.random() < 0.2:  # Gateways hear of the close late, or never.
                gateway.may_write = False
            answers = await gateway.send(*papers)
            self.world.ledger.require(self.closing or "closed" not in answers, "honest", "closed while open")
            if "unknown" not in answers:
                return
            await asyncio.sleep(self.dice.random())

    async def _crash_gateway(self):
        index = self.dice.randrange(len(self.gateways))
        self.gateways[index].connection.dead = True
        self.gateways[index] = self._gateway()
        self.world.ledger.note("gateway crashed")

    async def _keep_folding(self):
        async def fold(folder):
            while True:
                await asyncio.sleep(self.dice.uniform(0, 3))
                with contextlib.suppress(Unavailable), self.world.on_a_sound_store("a fold"):
                    if (await folder.fold()).final:
                        await asyncio.Future()

        CLOCK_ERROR_S.set(self._clock_error_s())
        while True:
            await self._until_crash("folder", fold(self.world.folder()), self.dice.uniform(1, 2 * _NIGHT_S))

    async def _read(self):
        world, first_zip = self.world, f"{10000 + self.dice.randrange(8)}"
        readings = [
            world.tally,
            world.tally,
            lambda: world.tally(state="NY"),
            lambda: world.tally(state="NY", city="albany"),
            lambda: world.count_zips(first_zip, "10020"),
            world.catch_up,
            world.read_board,
            world.audit,
            world.rebuild,
        ]
        await self.dice.choice(readings)()

    async def _close(self):
        self.closing = True
        await self._until_crash("closer", self.world.close(), self.dice.choice((self.dice.random(), 60)))
        await self.dice.choice((self._read, self.world.count_zips))()

    async def _resend_the_unanswered(self):
        """The gateways that lived through the faults must serve again with no restart."""
        ledger = self.world.ledger
        unanswered = [paper for paper, told in ledger.answers.items() if told[-1] == "unknown"]
        unanswered += self.dice.sample(self.papers, min(4, len(self.papers)))
        for gateway in self.gateways:
            answers = await gateway.send(*unanswered, self.world.paper())
            if "unknown" in answers and self.closing:  # After a close that died, "closed" has to wait.
                await asyncio.sleep(SETTLED_S)
                answers = await gateway.send(*unanswered, self.world.paper())
            ledger.require("unknown" not in answers, "progress", "503 after the faults have stopped")
            unanswered = []


async def _night(seed, table, election):
    return await _Night(seed, table, election).run()


def run_history(seed, table=Connection):
    try:
        with small_limits(election := _ELECTIONS[seed % len(_ELECTIONS)]):
            return simulate(_night(seed, table, election), seed)
    except Exception as error:
        error.add_note(f"Seed {seed}. To repeat it: python -m tests.simulation.history {seed}")
        raise


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        ended = run_history(int(argument))
        print(argument, ended.ledger.fingerprint(), dict(sorted(ended.events().items())))
