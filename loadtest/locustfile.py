"""Locust scenarios: single votes, batches, viewers and readers, with resends and second votes.

    locust -f loadtest/locustfile.py --host URL --station-key KEY [SingleVoter] [BatchSender] [Reader]
    locust -f loadtest/locustfile.py --host URL --login-key FILE --login-issuer I --login-audience A Viewer

Run it only through locust: importing locust patches the interpreter, which breaks asyncio.
"""

import functools
import logging
import random
import secrets
import time
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from locust import FastHttpUser, between, events, task
from locust.env import Environment
from locust.exception import StopUser
from locust.runners import MasterRunner, WorkerRunner

from ballotbox.api.messages import BatchResult, ElectionInfo, Vote, VoteForms
from loadtest.ballots import Ballots
from loadtest.geography import ELECTORS
from loadtest.issuer import SigningKey

_ATTEMPTS_MAX = 20
_REPORT_WAIT_S = 5
_signing_key = functools.cache(SigningKey.read)
# What the gateway told this process: on a master, what it told all the workers.
ledger: Counter[str] = Counter()
figures: Counter[str] = Counter()  # Of the ballots that were accepted.


def add_options(parser: Any) -> None:
    parser.add_argument(
        "--station-key", env_var="TALLYROOM_KEY", default="", is_secret=True, help="of a rehearsal"
    )
    parser.add_argument("--login-key", default="", help="a file with the issuer's private key, as a JWK")
    parser.add_argument("--login-issuer", default="", help="as in the election's [login]")
    parser.add_argument("--login-audience", default="", help="as in the election's [login]")
    parser.add_argument("--batch-size", type=int, default=100, help="votes in each batch")
    parser.add_argument("--resends", type=float, default=0.02, help="share of requests that are sent twice")
    parser.add_argument(
        "--second-votes", type=float, default=0.02, help="share of requests whose voters try again"
    )
    parser.add_argument(
        "--ledger", include_in_web_ui=False, help="write the counts of answers to this JSON file"
    )


def hand_over_ledger(client_id: str, data: dict[str, Any]) -> None:
    data["ledger"], data["figures"] = dict(ledger), dict(figures)
    ledger.clear()
    figures.clear()


def take_ledger(client_id: str, data: dict[str, Any]) -> None:
    ledger.update(data.get("ledger", {}))
    figures.update(data.get("figures", {}))


def leave_out_viewers_without_a_login(environment: Environment, **_: object) -> None:
    """Locust runs every class when none is named."""
    options: Any = environment.parsed_options
    if not (options.login_key or options.user_classes) and Viewer in environment.user_classes:
        environment.user_classes.remove(Viewer)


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
            report = {"answers": ledger, "figures": figures, "requests": requests, "seconds": seconds}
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
    hooks.init.add_listener(leave_out_viewers_without_a_login)
    hooks.report_to_master.add_listener(hand_over_ledger)
    hooks.worker_report.add_listener(take_ledger)
    hooks.init.add_listener(
        lambda environment, **_: hooks.quit.add_listener(lambda **_: write_ledger(environment))
    )


_hook_up(events)


class Election:
    """What the gateway says of its election, and what follows from that. A process makes it once."""

    def __init__(self, described: bytes) -> None:
        info = msgspec.json.decode(described, type=ElectionInfo)
        self.is_rehearsal, self.definition = info.rehearsal, info.definition()
        self.ballots, self.forms = Ballots(self.definition), VoteForms(self.definition.places)


_election = functools.cache(Election)


def election_of(user: FastHttpUser) -> Election:
    return _election(bytes(user.client.get("/v1/election").content or b""))


class Voter(FastHttpUser):
    """Sends one vote a request, with the station key, unless a subclass says otherwise."""

    abstract = True

    def on_start(self) -> None:
        self.options: Any = self.environment.parsed_options
        self.chance = random.Random()
        self.credential = self.options.station_key
        self.election = election_of(self)
        if not self.election.is_rehearsal:
            self.refuse("These are made-up votes, so they need an election made with --rehearsal")

    def refuse(self, cause: str) -> None:
        logging.error(cause)
        self.environment.process_exit_code = 1
        raise StopUser

    def ballots(self, voter_ids: list[str], with_districts: bool = True) -> list[Vote]:
        votes, request_id = self.election.ballots.sample(len(voter_ids), with_districts), secrets.token_hex(8)
        for vote, voter_id in zip(votes, voter_ids, strict=True):
            vote.voter_id, vote.request_id = voter_id, request_id
        return votes

    def vote(self, count: int) -> None:
        run = secrets.token_hex(8)
        votes = self.ballots(voter_ids := [f"{run}-{number}" for number in range(count)])
        if self.send(votes, "accepted"):
            if self.chance.random() < self.options.resends:
                self.send(votes, "resent")
            if self.chance.random() < self.options.second_votes:
                may = self.election.definition.votes_per_voter > 1
                self.send(self.ballots(voter_ids), "accepted" if may else "already_voted")

    def send(self, votes: list[Vote], expected: str) -> bool:
        """Resends until there is an answer, so that the ledger can be exact."""
        path, body = self.request(votes)
        headers = {"Authorization": f"Bearer {self.credential}", "Content-Type": "application/json"}
        ledger["unanswered"] += len(votes)
        for attempt in range(_ATTEMPTS_MAX):
            with self.client.post(path, data=body.decode(), headers=headers, catch_response=True) as response:
                if 0 < response.status_code < 500:
                    outcomes = self.outcomes(response.status_code, response.content or b"")
                    # After a 503, the first attempt may be what stored the vote.
                    right = outcomes <= (
                        {expected, "resent"} if attempt and expected == "accepted" else {expected}
                    )
                    response.success() if right else response.failure(f"{outcomes} where {expected} was due")
                    ledger["unanswered"] -= len(votes)
                    ledger[expected if right else "wrong"] += len(votes)
                    if right and expected == "accepted":
                        figures.update(self.election.ballots.figures(votes))
                    return right
            ledger["unavailable"] += len(votes)
            time.sleep(self.chance.uniform(0.5, 1.5))
        return False

    def request(self, votes: list[Vote]) -> tuple[str, bytes]:
        return "/v1/votes", msgspec.json.encode(self.election.forms.batch_of(votes).votes[0])

    def outcomes(self, status: int, body: bytes) -> set[str]:
        return {{201: "accepted", 200: "resent", 409: "already_voted"}.get(status, str(status))}


class SingleVoter(Voter):
    weight = 16

    @task
    def cast(self) -> None:
        self.vote(1)


class Viewer(Voter):
    """Logs in, and casts every ballot that is allowed. A resend comes with a renewed token."""

    weight = 16

    def on_start(self) -> None:
        super().on_start()
        if not (self.options.login_key and self.options.login_issuer and self.options.login_audience):
            self.refuse("Viewer needs --login-key, --login-issuer and --login-audience")
        self.key = _signing_key(Path(self.options.login_key))

    def log_in(self, viewer: str) -> None:
        issuer, audience = self.options.login_issuer, self.options.login_audience
        self.credential = self.key.token(issuer, audience, viewer, jti=secrets.token_hex(4))

    @task
    def cast(self) -> None:
        self.log_in(viewer := secrets.token_hex(12))
        for _ in range(self.election.definition.votes_per_voter):
            if not self.send(votes := self.ballots([""], with_districts=False), "accepted"):
                return
            if self.chance.random() < self.options.resends:
                self.log_in(viewer)
                self.send(votes, "resent")
        if self.chance.random() < self.options.second_votes * self.election.definition.votes_per_voter:
            self.send(self.ballots([""], with_districts=False), "already_voted")


class BatchSender(Voter):
    weight = 1

    @task
    def cast(self) -> None:
        self.vote(self.options.batch_size)

    def request(self, votes: list[Vote]) -> tuple[str, bytes]:
        return "/v1/votes/batch", msgspec.json.encode(self.election.forms.batch_of(votes))

    def outcomes(self, status: int, body: bytes) -> set[str]:
        if status != 200:
            return {str(status)}
        return {
            "resent" if r.resent else r.status for r in msgspec.json.decode(body, type=BatchResult).results
        }


class Reader(FastHttpUser):
    weight = 3
    wait_time = between(0.02, 0.1)

    def on_start(self) -> None:
        places = election_of(self).definition.places
        self.regions = list(ELECTORS if places.is_us else places.regions)

    @task(20)
    def board(self) -> None:
        self.client.get("/v1/results")

    @task
    def region(self) -> None:
        if self.regions:
            self.client.get(f"/v1/results/{quote(random.choice(self.regions))}", name="/v1/results/{state}")
