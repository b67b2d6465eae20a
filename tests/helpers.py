import contextlib
import csv
import http.client
import io
import json
import os
import time
import tomllib
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest

from ballotbox.election.election_file import definition_from
from ballotbox.location import Location

ROOT = Path(__file__).resolve().parent.parent
CANDIDATES = """
[[candidates]]
id = "alice"
name = "Alice Example"
party = "Harbour"
[[candidates]]
id = "bob"
name = "Bob Sample"
[[candidates]]
id = "carol"
name = "Carol Specimen"
"""


def election(settings="", tables=""):
    return f'name = "Test election"\n{settings}\n{CANDIDATES}\n{tables}'


LIVE = election('results = "live"')


def vote(voter_id, candidate="alice", state="NY", city="New York", zip="10001", **more):  # noqa: A002
    return {"voter_id": voter_id, "candidate": candidate, "state": state, "city": city, "zip": zip, **more}


def votes(count, candidate="alice", state="NY", city="New York", zip="10001"):  # noqa: A002
    return [vote(f"{candidate}-{state}-{city}-{zip}-{n}", candidate, state, city, zip) for n in range(count)]


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def call(url, path, body=None, key=None, headers=None, method=None):
    """GET, or POST when there is a body: bytes as they are, anything else as JSON."""
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body).encode()
    headers = (headers or {}) | ({"Authorization": f"Bearer {key}"} if key else {})
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


def eventually(check, seconds=60):
    """The first true value of `check`. The limit only ends a test that has already failed."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def import_votes(rig, rows):
    return rig.run("import", write_csv(rig.folder / "ballots.csv", rows))


def open_store(rig):
    return Location(rig.env["TALLYROOM_STORE"]).open()


async def all_items(store):
    found = {}
    for segment in range(store.traits.scan_segments):
        async for page in store.scan(segment):
            found.update(zip(page.keys, page.values, strict=True))
    return found


def left_out(reason):
    """Skips a test that needs something optional, which CI must have."""
    (pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") else pytest.skip)(reason)


def real_data(name):
    """A file of public election data, which the repository does not carry."""
    path = Path(os.environ.get("ELECTION_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        left_out(f"left out: needs {name} in the folder that ELECTION_DATA names")
    return path


def refusal(rig, *words, **options):
    """The message of a command that must fail, with one line and no traceback."""
    done = rig.attempt(*words, **options)
    assert done.returncode != 0, done.stdout
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert done.stderr.startswith("tallyroom"), done.stderr
    return done.stderr


def cast(url, key, ballots):
    """Sends a batch that must all be accepted."""
    answer = call(url, "/v1/votes/batch", {"votes": ballots}, key)
    assert (answer.status, answer.json.get("accepted")) == (200, len(ballots)), answer.body[:300]


def board_with(url, **expected):
    """The board, once it shows these values."""

    def check():
        board = call(url, "/v1/results").json
        return board if expected.items() <= board.items() else None

    return eventually(check)


def defined(text=LIVE):
    """The definition that an election file gives."""
    return definition_from(tomllib.loads(text))
