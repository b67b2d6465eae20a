"""Mistakes on the command line, and the care of store and secret."""

import os
import pty
import subprocess

import pytest

from ballotbox.election.election_file import read_definition
from ballotbox.records import keys
from ballotbox.records.election import FORMAT
from loadtest.rig import TALLYROOM
from tests.helpers import LIVE, import_votes, open_store, refusal, votes


def test_an_election_file_as_windows_saves_it(embedded, tmp_path):
    text, path = LIVE.replace("Test", "Élan").replace("\n", "\r\n"), tmp_path / "saved.toml"
    path.write_bytes(text.encode("utf-8-sig"))
    assert read_definition(path).name == "Élan election"
    path.write_bytes(text.encode("cp1252"))
    assert "--encoding" in refusal(embedded, "init", path)
    assert not (tmp_path / "store").exists()
    assert "Élan election" in embedded.run("init", path, "--encoding", "cp1252")


def test_a_mistake_on_the_command_line_gets_one_line(embedded):
    embedded.init(LIVE)
    for words, cause in [
        ([], "COMMAND"),
        (["count"], "count"),
        (["tally", "--by", "county"], "county"),
        (["tally", "--state", "Narnia\x1b[2J"], "control"),
        (["tally", "--zips", "10001-10299"], "--state"),
        (["tally", "--state", "NY", "--zips", "10299-10001"], "ends before"),
        (["tally", "--state", "NY", "--zips", "100"], "five-digit"),
        (["tally", "--store", "s3://bucket"], "dynamodb://TABLE"),
        (["tally", "--store", ""], "dynamodb://TABLE"),
        (["serve", "--port", "99999"], "--port"),
        (["init", "absent\n.toml"], "absent\\n.toml: No such file"),
        (["init", ".", "--store", "new"], "directory"),
        (["init", "election.toml", "--store", "."], "not empty"),
        (["init", "election.toml", "--store", "election.toml"], "election.toml"),
        (["key", "revoke", "nobody"], "no key named"),
        (["key", "create", "x", "--states", "NY,ZZ"], "ZZ"),
        (["import", "absent.csv"], "absent.csv"),
        (["import", "election.toml", "--encoding", "rot13"], "encoding"),
        (["import", "election.toml", "--url", "localhost", "--key", "k"], "--url"),
        (["extend", "tomorrow"], "not a time"),
        (["votes", "--candidate", "zed", "--city", "x"], "zed"),
        (["release"], "close"),
        (["tally", "--store", "~nobody-at-all/x"], "no store"),
        (["tokens", "-", "--base-url", "https://example.org/#"], "--base-url"),
    ]:
        assert cause in refusal(embedded, *words), words


def test_no_command_but_init_makes_a_store(rig):
    readers = [
        ["tally"],
        ["status"],
        ["audit"],
        ["export"],
        ["close"],
        ["key", "list"],
        ["serve", "--port", "0"],
    ]
    for words in readers:
        assert "tallyroom init" in refusal(rig, *words)
    assert list(rig.folder.iterdir()) == []


def test_init_never_overwrites_and_only_the_right_secret_starts_a_gateway(rig):
    rig.init(LIVE)
    import_votes(rig, votes(2))
    assert "already holds an election" in refusal(rig, "init", "election.toml")
    assert "not the election's secret" in refusal(
        rig, "serve", "--port", "0", env=rig.env | {"TALLYROOM_SECRET": "ab" * 32}
    )
    assert "64 hex digits" in refusal(rig, "serve", "--port", "0", env=rig.env | {"TALLYROOM_SECRET": "abc"})
    rig.env.pop("TALLYROOM_SECRET", None)
    (rig.folder / "store.secret").unlink(missing_ok=True)
    assert "TALLYROOM_SECRET" in refusal(rig, "serve", "--port", "0")
    assert rig.tally()["total"] == 2
    for words in (["fold", "--once"], ["audit"], ["export"], ["close"]):
        rig.run(*words)


def test_init_keeps_a_secret_file_that_exists_and_dynamodb_needs_the_variable(embedded, tmp_path):
    (tmp_path / "store.secret").write_text("cd" * 32)
    embedded.init(LIVE)
    assert (tmp_path / "store.secret").read_text() == "cd" * 32
    assert "Back it up" in embedded.run("init", "election.toml", "--store", "second")
    assert "TALLYROOM_SECRET" in refusal(embedded, "init", "election.toml", "--store", "dynamodb://table")


async def test_a_store_of_a_later_format_is_refused(embedded):
    embedded.init(LIVE)
    async with open_store(embedded) as (store, _):
        await store.update(keys.ELECTION, lambda _: f'{{"format": {FORMAT + 1}}}')
    assert f"format {FORMAT + 1}" in refusal(embedded, "tally")


def test_a_host_that_cannot_start_is_reported(embedded, tmp_path):
    embedded.init(LIVE)
    (tmp_path / "rocksdict.py").write_text("raise ImportError")
    assert "ended with status 1" in refusal(
        embedded, "tally", env=embedded.env | {"PYTHONPATH": str(tmp_path)}
    )


@pytest.mark.parametrize(("typed", "phase"), [(b"\n", "open"), (b"yes\n", "closed")])
def test_close_asks_first_on_a_terminal(embedded, typed, phase):
    embedded.init(LIVE)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    done = subprocess.run(
        [*TALLYROOM, "close"], env=embedded.env, stdin=terminal, capture_output=True, text=True
    )
    os.close(keyboard)
    os.close(terminal)
    assert "for good?" in done.stderr
    assert f"Phase:    {phase}" in embedded.run("status")
