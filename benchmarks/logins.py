"""Single votes with a log-in beside those with a station key, a voter's first and later ones apart.

    python -m benchmarks.logins [SECONDS]

A first vote with a log-in costs a signature check, and a later one does not. wrk sends its list of requests
round and round, so each list is made long enough that no voter comes round too often.
"""

import asyncio
import sys
from collections.abc import Callable, Iterator

import aiohttp

from benchmarks import wrk
from benchmarks.servers import ELECTION
from loadtest.issuer import SigningKey, stand_in_issuer
from loadtest.rig import scratch_rig
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.tasks import fan_out

_SECONDS = 8
_CONNECTIONS = 256
_BALLOTS_A_VOTER = 20
_RATE_MAX = 50_000  # No one process takes more single votes in a second,
_CHECKS_MAX = 15_000  # or checks more signatures.
_VOTE = '{"candidate":"bob","request_id":"@"}'
_Request = tuple[str, str]


def _measured(url: str, requests: list[_Request], rounds: int, seconds: int) -> str:
    outcome = wrk.post(url, "/v1/votes", requests, _CONNECTIONS, seconds)
    if outcome.requests > rounds * len(requests):
        raise TallyroomError("the gateway was too fast for this few voters: raise the rates in logins.py")
    return f"{outcome.rate:,.0f} votes/s, p99 {outcome.p99_ms:.0f} ms"


async def _cast_once(url: str, requests: list[_Request]) -> None:
    async def cast(request: _Request) -> None:
        headers = {"Authorization": f"Bearer {request[0]}"}
        async with session.post(
            f"{url}/v1/votes", data=request[1].replace("@", "first"), headers=headers
        ) as answer:
            answer.raise_for_status()
            await answer.read()

    async with aiohttp.ClientSession() as session:
        await fan_out(cast, requests, 64)


def _first_and_later(
    url: str, request: Callable[[str], _Request], first_rate_max: int, seconds: int
) -> Iterator[tuple[str, str]]:
    newcomers = [request(f"new-{n}") for n in range(first_rate_max * seconds)]
    yield "first votes", _measured(url, newcomers, 1, seconds)
    regulars = [request(f"regular-{n}") for n in range(_RATE_MAX * seconds // (_BALLOTS_A_VOTER - 1))]
    asyncio.run(_cast_once(url, regulars))
    yield "later votes", _measured(url, regulars, _BALLOTS_A_VOTER - 1, seconds)


def _one_kind(algorithm: str | None, seconds: int) -> Iterator[tuple[str, str]]:
    with stand_in_issuer(SigningKey.new(algorithm or "ES256")) as issuer, scratch_rig("embedded") as rig:
        rig.init(f"votes_per_voter = {_BALLOTS_A_VOTER}\n{ELECTION}\n[places]\n{issuer.login_table}")
        key = rig.key()

        def request(voter: str) -> _Request:
            return (issuer.token(voter), _VOTE) if algorithm else (key, f'{{"voter_id":"{voter}",{_VOTE[1:]}')

        with rig.serve() as server:
            yield from _first_and_later(server.url, request, _CHECKS_MAX if algorithm else _RATE_MAX, seconds)


def rates(seconds: int = _SECONDS) -> Iterator[tuple[str, str]]:
    for algorithm in (None, "ES256", "RS256"):
        for which, figure in _one_kind(algorithm, seconds):
            yield f"embedded: {f'{algorithm} log-in' if algorithm else 'station key'}, {which}", figure


if __name__ == "__main__":
    for what, figure in rates(*map(int, sys.argv[1:])):
        print(f"{what:44}{figure}", flush=True)
