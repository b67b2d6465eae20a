"""Both pages in Firefox, through Mozilla's Marionette, since Playwright drives only a Firefox of its own."""

import shutil
import sys
from pathlib import Path

from uv import find_uv_bin

from loadtest.rig import free_port, running
from tests.helpers import LIVE, left_out, votes
from tests.pages.scenes import staged
from tests.pages.voting import has_voted

# It needs an old psutil, so it stays out of the lock.
_DRIVER = "marionette-driver==3.8.0"


def test_two_voters_in_one_tab_and_the_live_count(tmp_path):
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        left_out("left out: this test needs firefox-esr or firefox on PATH")
    with staged(LIVE, [*votes(30, "bob", city="Ithaca"), *votes(20, "alice", city="Añejo")]) as scene:
        links = scene.links(2)
        python = [
            find_uv_bin(),
            "tool",
            "run",
            "--quiet",
            "--python",
            sys.executable,
            "--with",
            _DRIVER,
            "python",
        ]
        script = Path(__file__).with_name("in_firefox.py")
        with running([*python, "-P", script, firefox, str(free_port()), *links], cwd=tmp_path) as driver:
            assert driver.wait() == 0
        assert [has_voted(scene, link) for link in links] == [False, True]
        assert scene.rig.tally()["candidates"] == {"alice": 20, "bob": 30, "carol": 1}
