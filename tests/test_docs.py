"""The commands in the docs work as written, and the references miss nothing."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ballotbox.election.definition import Definition
from ballotbox.election.election_file import read_definition
from loadtest.rig import free_port, outside_settings, running
from tallyroom.cli.catalogue import find_commands
from tests.helpers import ROOT, read_csv

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def follow(page, folder):
    """Runs a page's shell blocks as one script, on a free port."""
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / ".venv").symlink_to(sys.prefix)
    port = str(free_port())
    script = "".join(blocks(page, "sh")).replace("8080", port).replace("serve &", f"serve --port {port} &")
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


def test_the_election_file_reference_has_every_setting(tmp_path):
    (path := tmp_path / "election.toml").write_text(blocks("docs/election-file.md", "toml")[0])
    definition = read_definition(path)
    assert all(getattr(definition, setting) for setting in Definition.__struct_fields__)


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
