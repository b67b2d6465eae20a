"""The commands in the docs work as written, and the references miss nothing."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from ballotbox.election.contests.contest import Contest
from ballotbox.election.definition import Definition, Login, ReportHeading
from ballotbox.election.election_file import definition_from
from ballotbox.election.places import PlaceLevels
from loadtest.rig import free_port, outside_settings, running
from tallyroom.cli.catalogue import find_commands
from tests.helpers import ROOT, read_csv

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def follow(page, folder):
    """Runs a page's shell blocks as one script, on a free port."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / ".venv").symlink_to(sys.prefix)
    port = str(free_port())
    script = "".join(blocks(page, "sh")).replace("8080", port).replace("serve &", f"serve --port {port} &")
    issuer_port, show = str(free_port()), folder / "examples/show.toml"
    script = re.sub(r"\b8081\b", issuer_port, script)
    show.write_text(show.read_text().replace("8081", issuer_port))
    env = outside_settings() | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "no_proxy": "*",
    }
    with running(["bash", "-ec", script + "wait"], env=env, cwd=folder, stdout=subprocess.PIPE) as shell:
        assert shell.wait(200) == 0
        return shell.stdout.read()


def test_the_readme_by_hand(tmp_path):
    printed = follow("README.md", tmp_path)
    assert re.search(r'"accepted".* 201\n.*"already_voted".* 409\n', printed)
    assert re.search(r"Alice Example +Harbour +1 +100.00%", printed)


def test_the_runbook(tmp_path):
    printed = follow("docs/runbook.md", tmp_path)
    assert "{'status': 'accepted'" in printed
    assert "Everything agrees (final)" in printed
    assert len(read_csv((tmp_path / "reminders.csv").read_text())) == 38
    assert len(read_csv((tmp_path / "ballots.csv").read_text())) == 39
    assert json.loads((tmp_path / "report.json").read_text())["Status"] == "unofficial-complete"


def test_the_audience_vote(tmp_path):
    printed = follow("docs/broadcast.md", tmp_path)
    assert '"remaining":19' in printed
    assert "20 of 25 accepted" in printed
    final = json.loads((tmp_path / "final.json").read_text())
    assert (final["candidates"], final["final"]) == ({"ana": 1, "bo": 20}, True)


def test_the_association_runbook(tmp_path):
    printed = follow("docs/association.md", tmp_path)
    for line in (
        "Voters on the roll: 12, of whom 9 voted.",
        "Ballots: 9, 75.00% of 12 eligible voters",
        "Bo Sample wins in round 2, with 5 of 9 continuing ballots",
        "Ed Mock and Flo Dummy win 2 of 2 seats.",
        "Junior captain [junior-captain]. Ballots: 2",
        "It fails: Yes has 5 of 8",
        "Jo Pattern",
    ):
        assert line in printed
    assert not re.search(r"\b(states?|city|cities|zip)\b", printed, re.IGNORECASE)
    assert "Pattern" not in (tmp_path / "marks.csv").read_text()


def test_the_election_file_reference_has_every_setting():
    short, full = map(tomllib.loads, blocks("docs/election-file.md", "toml"))
    assert definition_from(short).is_simple
    text = (ROOT / "docs/election-file.md").read_text()
    for kind, tables in [
        (Definition, [full]),
        (Contest, full["contests"]),
        (PlaceLevels, [full["places"]]),
        (Login, [full["login"]]),
        (ReportHeading, [full["report"]]),
    ]:
        # `opens_at = "on_command"` stands for the one that is left out.
        settings = set(kind.__struct_encode_fields__) - {"opens_on_command"}
        assert set().union(*tables) == settings
        assert [setting for setting in settings if f"`{setting}" not in text] == []
    assert len(definition_from(full).contests) == 4


def test_the_command_reference_has_every_command():
    reference = (ROOT / "docs/commands.md").read_text()
    commands = [entry.name for entry in find_commands()]
    assert len(commands) > 15
    assert [name for name in commands if f"`{name}" not in reference] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
