"""What a capable team would write instead of Tallyroom, behind the same two vote routes.

Usage: python -m benchmarks.peers empty|redis|postgres|grouped|jsonb|dynamodb PORT [BACKEND_PORT]

`empty` stores nothing and is aiohttp's ceiling. `redis` and `postgres` answer after an fsync and
refuse a second vote. `grouped` is `postgres` with one INSERT for the single votes that arrive together.
`jsonb` is `postgres` for whole ballots, and keeps no running totals. `dynamodb` is the plain design, a
PutItem and an ADD per vote, which takes a second vote.
None of them authenticates, checks a vote's fields or hides voter ids.
"""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
import uvloop
from aiohttp import web


class Vote(msgspec.Struct, omit_defaults=True):
    voter_id: str
    state: str
    city: str
    zip: str
    candidate: str = ""
    choices: msgspec.Raw = msgspec.Raw()


class Batch(msgspec.Struct):
    votes: list[Vote]


Record = Callable[[list[Vote]], Awaitable[int]]

REDIS_SCRIPT = """
local accepted = 0
for _, v in ipairs(cjson.decode(ARGV[1])) do
  local partition = v.candidate .. '#' .. v.state .. '#' .. v.city
  if redis.call('SET', v.voter_id, partition, 'NX') then
    redis.call('ZADD', partition, 0, v.zip .. '#' .. v.voter_id)
    accepted = accepted + 1
  end
end
return accepted
"""


async def empty(port: int, stack: contextlib.AsyncExitStack) -> Record:
    async def record(votes: list[Vote]) -> int:
        return len(votes)

    return record


async def redis(port: int, stack: contextlib.AsyncExitStack) -> Record:
    from redis.asyncio import BlockingConnectionPool, Redis

    pool = BlockingConnectionPool(host="127.0.0.1", port=port, max_connections=256)
    script = Redis(connection_pool=pool).register_script(REDIS_SCRIPT)

    async def record(votes: list[Vote]) -> int:
        return int(await script(args=[msgspec.json.encode(votes)]))

    return record


async def _pool_with_table(port: int, *more_columns: str) -> Any:
    import asyncpg

    async def keep_session(connection: asyncpg.Connection) -> None:
        """Skips the pool's reset query, which would double the round trips."""

    pool = await asyncpg.create_pool(
        host="127.0.0.1", port=port, user="postgres", min_size=24, max_size=24, reset=keep_session
    )
    columns = ['voter_id text COLLATE "C" PRIMARY KEY', 'place text COLLATE "C"', 'zip text COLLATE "C"']
    await pool.execute(f"CREATE TABLE votes ({', '.join([*columns, *more_columns])})")
    await pool.execute("CREATE INDEX ON votes (place, zip)")
    return pool


def _insert_columns(*more_types: str) -> str:
    arrays = [f"${number}::{kind}[]" for number, kind in enumerate(["text"] * 3 + list(more_types), 1)]
    return f"INSERT INTO votes SELECT * FROM unnest({', '.join(arrays)}) ON CONFLICT DO NOTHING"


def _columns(votes: list[Vote]) -> tuple[list[str], list[str], list[str]]:
    places = [f"{v.candidate}#{v.state}#{v.city}" for v in votes]
    return [v.voter_id for v in votes], places, [v.zip for v in votes]


def _rows_inserted(status: str) -> int:
    return int(status.split()[-1])


async def postgres(port: int, stack: contextlib.AsyncExitStack) -> Record:
    pool = await _pool_with_table(port)
    one, many = "INSERT INTO votes VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", _insert_columns()

    async def record(votes: list[Vote]) -> int:
        ids, places, zips = _columns(votes)
        if len(votes) == 1:
            return _rows_inserted(await pool.execute(one, ids[0], places[0], zips[0]))
        return _rows_inserted(await pool.execute(many, ids, places, zips))

    return record


async def grouped(port: int, stack: contextlib.AsyncExitStack) -> Record:
    pool, statement = await _pool_with_table(port), _insert_columns() + " RETURNING voter_id"
    loop, arrived = asyncio.get_running_loop(), asyncio.Event()
    gathered: list[Vote] = []
    answers: list[asyncio.Future[int]] = []

    async def insert_whatever_has_gathered() -> None:
        while await arrived.wait():
            arrived.clear()
            votes, waiting = gathered.copy(), answers.copy()
            gathered.clear()
            answers.clear()
            new_voters = {voter_id: 1 for (voter_id,) in await pool.fetch(statement, *_columns(votes))}
            for vote, answer in zip(votes, waiting, strict=True):
                answer.set_result(new_voters.pop(vote.voter_id, 0))

    stack.callback(loop.create_task(insert_whatever_has_gathered()).cancel)

    def record(votes: list[Vote]) -> asyncio.Future[int]:
        gathered.append(votes[0])
        answers.append(loop.create_future())
        arrived.set()
        return answers[-1]

    return record


async def jsonb(port: int, stack: contextlib.AsyncExitStack) -> Record:
    pool, statement = await _pool_with_table(port, "choices jsonb"), _insert_columns("jsonb")

    async def record(votes: list[Vote]) -> int:
        choices = [str(vote.choices, "utf-8") for vote in votes]
        return _rows_inserted(await pool.execute(statement, *_columns(votes), choices))

    return record


async def dynamodb(port: int, stack: contextlib.AsyncExitStack) -> Record:
    import aioboto3
    from aiobotocore.config import AioConfig

    client = await stack.enter_async_context(
        aioboto3.Session().client(
            "dynamodb", endpoint_url=f"http://127.0.0.1:{port}", config=AioConfig(max_pool_connections=64)
        )
    )
    await client.create_table(
        TableName="plain",
        KeySchema=[{"AttributeName": "PK", "KeyType": "HASH"}, {"AttributeName": "SK", "KeyType": "RANGE"}],
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("PK", "SK")],
        BillingMode="PAY_PER_REQUEST",
    )
    slots = asyncio.Semaphore(64)

    async def write(v: Vote) -> None:
        partition = {"S": f"{v.candidate}#{v.state}#{v.city}"}
        async with slots:
            await client.put_item(
                TableName="plain",
                Item={"PK": partition, "SK": {"S": f"zip#{v.zip}#{v.voter_id}"}},
                ConditionExpression="attribute_not_exists(PK)",
            )
            await client.update_item(
                TableName="plain",
                Key={"PK": partition, "SK": {"S": "count"}},
                UpdateExpression="ADD voteCount :one",
                ExpressionAttributeValues={":one": {"N": "1"}},
            )

    async def record(votes: list[Vote]) -> int:
        await asyncio.gather(*map(write, votes))
        return len(votes)

    return record


async def serve(name: str, port: int, backend_port: int) -> None:
    async with contextlib.AsyncExitStack() as stack:
        peer = {each.__name__: each for each in (empty, redis, postgres, grouped, jsonb, dynamodb)}[name]
        record = await peer(backend_port, stack)
        decode_vote = msgspec.json.Decoder(Vote).decode
        decode_batch = msgspec.json.Decoder(Batch).decode

        async def vote(request: web.Request) -> web.Response:
            accepted = await record([decode_vote(await request.read())])
            return web.Response(body=b'{"status":"accepted"}', status=201 if accepted else 409)

        async def batch(request: web.Request) -> web.Response:
            accepted = await record(decode_batch(await request.read()).votes)
            return web.Response(body=b'{"accepted":%d}' % accepted)

        app = web.Application()
        app.add_routes([web.post("/v1/votes", vote), web.post("/v1/votes/batch", batch)])
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port, backlog=2048).start()
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 0))
