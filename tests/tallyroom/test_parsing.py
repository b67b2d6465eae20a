"""The command line's grammar, and what a command imports."""

import inspect
import re

import pytest

from tallyroom.cli.catalogue import find_commands
from tallyroom.cli.parsing import parse
from tests.helpers import LIVE


def given(*words):
    call = parse(words)
    return inspect.signature(call.func).bind(*call.args, **call.keywords).arguments


@pytest.mark.parametrize(
    "line",
    [
        "--store here key create desk",
        "key --store=here create desk",
        "key create --store here desk",
        "--store elsewhere key create desk --store here",
    ],
)
def test_the_store_may_be_named_anywhere_and_the_last_one_holds(line):
    assert given(*line.split()) == {"name": "desk", "store_setting": "here"}


def test_a_command_without_a_store_ignores_one_before_its_name():
    assert given("--store", "here", "demo") == {}


@pytest.mark.parametrize("text", ["None", "null", "007", "true", "-", "-12", "", '["a"]', "a,b", "@a", "key"])
def test_text_stays_as_typed(text):
    assert given("voter", text) == {"voter_id": text}
    assert given("tally", "--city", text)["where"].city == text
    assert list(given("tokens", "--ignore", text, "roll.csv")["ignore"]) == [text]


def test_text_may_look_like_an_option():
    assert given("voter", "--", "--help") == {"voter_id": "--help"}
    assert given("tally", "--city=-h")["where"].city == "-h"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("key", "COMMAND"),
        ("serve --port 80.5", "whole number"),
        ("fold --once --rebuild", "--once"),
        ("close --ye", "--ye"),
        ("import votes.csv --column city", "FIELD=HEADER"),
        ("votes", "--candidate"),
    ],
)
def test_a_mistake_exits_with_2_and_one_line(line, cause, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(line.split())
    name = line.split()[0]
    assert re.fullmatch(
        rf"tallyroom {name}: .*{cause}.* \(see tallyroom {name} --help\)\n", capsys.readouterr().err
    )


def test_every_command_has_help(capsys):
    for entry in find_commands():
        with pytest.raises(SystemExit, match="0"):
            parse([*entry.name.split(), "-h"])
        assert entry.summary
        assert entry.summary in " ".join(capsys.readouterr().out.split())


def test_small_commands_import_no_heavy_library(embedded):
    embedded.init(LIVE)
    heavy = {"aioboto3", "aiohttp", "botocore", "locust", "openpyxl", "rocksdict"}
    for word, unneeded in (("--help", heavy | {"ballotbox"}), ("status", heavy), ("tally", heavy)):
        done = embedded.attempt(word, env=embedded.env | {"PYTHONPROFILEIMPORTTIME": "1"})
        imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
        assert done.returncode == 0
        assert "cyclopts" in imported
        assert not imported & unneeded, word
