"""`tallyroom emulator`, and the example that reads its table with plain boto3."""

import itertools
import json
import shlex
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from loadtest.rig import TALLYROOM, Rig, outside_settings, running
from tests.helpers import LIVE, ROOT, import_votes, refusal, vote, votes


def example(rig, *words):
    command = [sys.executable, ROOT / "examples" / "read_table.py", *words]
    return json.loads(subprocess.run(command, env=rig.env, stdout=subprocess.PIPE, check=True).stdout)


def test_an_election_on_the_emulator_can_be_read_with_plain_boto3(tmp_path):
    with running([*TALLYROOM, "emulator"], stdout=subprocess.PIPE) as emulator:
        lines = itertools.takewhile(lambda line: "Ctrl-C" not in line, emulator.stdout)
        settings = dict(shlex.split(line)[1].split("=", 1) for line in lines if line.startswith("export "))
        settings["TALLYROOM_STORE"] += "/round-1"
        rig, port = Rig(tmp_path, outside_settings() | settings), urlsplit(settings["AWS_ENDPOINT_URL"]).port
        assert "already in use" in refusal(rig, "emulator", "--port", str(port))
        rig.init(LIVE)
        towns = [vote(f"town-{n}", "bob", "TX", f"Town {n}", "77001") for n in range(101)]
        import_votes(rig, votes(3) + votes(2, zip="10002") + votes(1, zip="10100") + votes(4, "bob") + towns)
        rig.run("close")
        city = ["votes", "alice", "NY", "New York"]
        assert example(rig, *city) == {"10001": 3, "10002": 2, "10100": 1}
        assert example(rig, *city, "10002", "10100") == {"10002": 2, "10100": 1}
        assert example(rig, "totals", "NY", "TX") == {"alice": 6, "bob": 105}
        emulator.terminate()
        assert emulator.wait() == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
