"""Locust scenarios: single votes, batches and readers, with skewed geography, resends and second votes.

    locust -f loadtest/locustfile.py --host URL --station-key KEY [SingleVoter] [BatchSender] [Reader]

Run it only through locust: importing locust patches the interpreter, which breaks asyncio.
"""

import logging
import random
import secrets
import time
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
from locust import FastHttpUser, between, events, task
from locust.env import Environment
from locust.exception import StopUser
from locust.runners import MasterRunner, WorkerRunner

from ballotbox.api.messages import Batch, BatchResult, ElectionInfo, Vote
from loadtest.geography import ELECTORS, Geography

_ATTEMPTS_MAX = 20
_REPORT_WAIT_S = 5
geography = Geography()
# What the gateway told this process: on a master, what it told all the workers.
ledger: Counter[str] = Counter()


def add_options(parser: Any) -> None:
    parser.add_argument(
        "--station-key", env_var="TALLYROOM_KEY", default="", is_secret=True, help="of a rehearsal"
    )
    parser.add_argument("--batch-size", type=int, default=100, help="votes in each batch")
    parser.add_argument("--resends", type=float, default=0.02, help="share of requests that are sent twice")
    parser.add_argument(
        "--second-votes", type=float, default=0.02, help="share of requests whose voters try again"
    )
    parser.add_argument(
        "--ledger", include_in_web_ui=False, help="write the counts of answers to this JSON file"
    )


def hand_over_ledger(client_id: str, data: dict[str, Any]) -> None:
    data["ledger"] = dict(ledger)
    ledger.clear()


def write_ledger(environment: Environment) -> None:
    options: Any = environment.parsed_options
    if not isinstance(environment.runner, WorkerRunner):
        logging.info("Answers: %s", dict(ledger))
        if options.ledger:
            requests = {
                name: [entry.num_requests, *map(entry.get_response_time_percentile, (0.5, 0.95, 0.99))]
                for (name, _), entry in environment.stats.entries.items()
            }
            seconds = (environment.stats.last_request_timestamp or 0) - environment.stats.start_time
            report = {"answers": ledger, "requests": requests, "seconds": seconds}
            Path(options.ledger).write_bytes(msgspec.json.encode(report))


def wait_for_workers_before_quitting(environment: Environment, **_: object) -> None:
    """A master gives its workers only half a second to report, and would miss the answers still to come."""
    if isinstance(environment.runner, MasterRunner):
        master: Any = environment.runner
        quit_at_once = master.quit

        def stop_and_quit() -> None:
            master.stop(send_stop_to_client=False)
            master.send_message("quit")  # Each worker finishes its requests, reports, and leaves.
            deadline = time.monotonic() + environment.stop_timeout + _REPORT_WAIT_S
            while master.worker_count and time.monotonic() < deadline:
                time.sleep(0.1)
            quit_at_once()

        master.quit = stop_and_quit


def _hook_up(hooks: Any) -> None:
    hooks.init_command_line_parser.add_listener(add_options)
    hooks.init.add_listener(wait_for_workers_before_quitting)
    hooks.report_to_master.add_listener(hand_over_ledger)
    hooks.worker_report.add_listener(lambda client_id, data: ledger.update(data.get("ledger", {})))
    hooks.init.add_listener(
        lambda environment, **_: hooks.quit.add_listener(lambda **_: write_ledger(environment))
    )


_hook_up(events)


class Voter(FastHttpUser):
    abstract = True

    def on_start(self) -> None:
        self.options: Any = self.environment.parsed_options
        self.chance = random.Random()
        self.headers = {
            "Authorization": f"Bearer {self.options.station_key}",
            "Content-Type": "application/json",
        }
        election = msgspec.json.decode(self.client.get("/v1/election").content or b"", type=ElectionInfo)
        if not election.rehearsal:
            logging.error("These are made-up votes, so they need an election made with --rehearsal")
            self.environment.process_exit_code = 1
            raise StopUser
        self.candidates = [candidate.id for candidate in election.contests[0].candidates]

    def vote(self, count: int) -> None:
        run = secrets.token_hex(8)
        votes = [
            Vote(
                f"{run}-{number}",
                self.chance.choice(self.candidates),
                place.region,
                place.locality,
                place.zip,
                run,
            )
            for number, place in enumerate(geography.sample(count, self.chance))
        ]
        if self.send(votes, "accepted"):
            if self.chance.random() < self.options.resends:
                self.send(votes, "resent")
            if self.chance.random() < self.options.second_votes:
                again = {"candidate": self.chance.choice(self.candidates), "request_id": f"{run}-again"}
                self.send([msgspec.structs.replace(vote, **again) for vote in votes], "already_voted")

    def send(self, votes: list[Vote], expected: str) -> bool:
        """Resends until there is an answer, so that the ledger can be exact."""
        path, body = self.request(votes)
        ledger["unanswered"] += len(votes)
        for attempt in range(_ATTEMPTS_MAX):
            with self.client.post(
                path, data=body.decode(), headers=self.headers, catch_response=True
            ) as response:
                if 0 < response.status_code < 500:
                    outcomes = self.outcomes(response.status_code, response.content or b"")
                    # After a 503, the first attempt may be what stored the vote.
                    right = outcomes <= (
                        {expected, "resent"} if attempt and expected == "accepted" else {expected}
                    )
                    response.success() if right else response.failure(f"{outcomes} where {expected} was due")
                    ledger["unanswered"] -= len(votes)
                    ledger[expected if right else "wrong"] += len(votes)
                    return right
            ledger["unavailable"] += len(votes)
            time.sleep(self.chance.uniform(0.5, 1.5))
        return False

    def request(self, votes: list[Vote]) -> tuple[str, bytes]:
        raise NotImplementedError

    def outcomes(self, status: int, body: bytes) -> set[str]:
        raise NotImplementedError


class SingleVoter(Voter):
    weight = 16

    @task
    def cast(self) -> None:
        self.vote(1)

    def request(self, votes: list[Vote]) -> tuple[str, bytes]:
        return "/v1/votes", msgspec.json.encode(votes[0])

    def outcomes(self, status: int, body: bytes) -> set[str]:
        return {{201: "accepted", 200: "resent", 409: "already_voted"}.get(status, str(status))}


class BatchSender(Voter):
    weight = 1

    @task
    def cast(self) -> None:
        self.vote(self.options.batch_size)

    def request(self, votes: list[Vote]) -> tuple[str, bytes]:
        return "/v1/votes/batch", msgspec.json.encode(Batch(votes))

    def outcomes(self, status: int, body: bytes) -> set[str]:
        if status != 200:
            return {str(status)}
        return {
            "resent" if r.resent else r.status for r in msgspec.json.decode(body, type=BatchResult).results
        }


class Reader(FastHttpUser):
    weight = 3
    wait_time = between(0.02, 0.1)

    @task(20)
    def board(self) -> None:
        self.client.get("/v1/results")

    @task
    def state(self) -> None:
        self.client.get(f"/v1/results/{random.choice(list(ELECTORS))}", name="/v1/results/{state}")
