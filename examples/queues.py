"""Casts the votes that wait in an SQS queue or a Kafka topic, each message one vote as JSON.

    TALLYROOM_KEY=... python examples/queues.py GATEWAY_URL sqs QUEUE_URL
    TALLYROOM_KEY=... python examples/queues.py GATEWAY_URL kafka BROKER TOPIC   (pip install aiokafka)

A message is acknowledged only after the gateway has answered it. Without an answer `cast_many` raises, and
the broker delivers the message again. It then has the same request_id, so it counts once.
"""

import asyncio
import json
import os
import sys

import aioboto3

from tallyroom import Client


async def cast(client: Client, messages: dict[str, str | bytes]) -> list[str]:
    """Takes bodies by message id, and returns the ids of the bad ones: no JSON object, or a rejected vote."""
    votes, bad = {}, {}
    for message_id, body in messages.items():
        try:
            vote = {**json.loads(body)}
            votes[message_id] = vote | {"request_id": vote.get("request_id") or message_id}
        except (ValueError, TypeError):
            bad[message_id] = "it is not a JSON object"
    results = await client.cast_many(votes.values())
    bad |= {name: r.detail for name, r in zip(votes, results, strict=True) if r.status == "rejected"}
    for message_id, cause in bad.items():
        print(f"message {message_id} was not counted: {cause}", file=sys.stderr)
    return list(bad)


async def from_sqs(client: Client, queue_url: str, wait_s: int = 20) -> None:
    """Until the queue has been empty for `wait_s`. Bad messages are left for its dead-letter queue."""
    async with aioboto3.Session().client("sqs") as sqs:
        ask = {"QueueUrl": queue_url, "MaxNumberOfMessages": 10, "WaitTimeSeconds": wait_s}
        while messages := (await sqs.receive_message(**ask)).get("Messages"):
            bad = await cast(client, {message["MessageId"]: message["Body"] for message in messages})
            if done := [
                {"Id": str(number), "ReceiptHandle": message["ReceiptHandle"]}
                for number, message in enumerate(messages)
                if message["MessageId"] not in bad
            ]:
                await sqs.delete_message_batch(QueueUrl=queue_url, Entries=done)


async def from_kafka(client: Client, broker: str, topic: str) -> None:
    """Until it is stopped. Bad messages stay in the topic, at the offsets that were printed."""
    from aiokafka import AIOKafkaConsumer

    settings = {"group_id": "tallyroom", "enable_auto_commit": False, "auto_offset_reset": "earliest"}
    async with AIOKafkaConsumer(topic, bootstrap_servers=broker, **settings) as consumer:
        while True:
            for partition, records in (await consumer.getmany(timeout_ms=1000, max_records=5000)).items():
                await cast(client, {f"{r.partition}-{r.offset}-{r.timestamp}": r.value for r in records})
                await consumer.commit({partition: records[-1].offset + 1})


async def main(url: str, kind: str, *source: str) -> None:
    async with Client(url, os.environ["TALLYROOM_KEY"]) as client:
        await {"sqs": from_sqs, "kafka": from_kafka}[kind](client, *source)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
