"""Runs axe-core, the accessibility checker, on the screen that a page shows."""

import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.helpers import left_out

_PACKAGE = "axe-core@4.14.1"
_RULES_OF_COLOUR = {
    "runOnly": ["color-contrast", "link-in-text-block"]
}  # The schemes differ in nothing else.
_RUN = """async (options) => {
    const { violations, passes } = await axe.run({ resultTypes: ["violations"], ...options });
    const lines = violations.map(({ id, nodes }) =>
        `${id} in ${nodes.length} places, first at ${nodes[0].target}: ${nodes[0].failureSummary}`);
    return { lines, passed: passes.length };
}"""


@functools.cache
def _source():
    if not (npm := shutil.which("npm")):
        left_out("left out: the accessibility tests need npm on PATH, which fetches axe-core")
    options = ["--silent", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([npm, "install", *options, "--prefix", folder, _PACKAGE], check=True)
        return Path(folder, "node_modules/axe-core/axe.min.js").read_text(encoding="utf-8")


def violations(page):
    """One line for each of axe's default rules (WCAG A and AA, and best practice) that is broken."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(_source())  # The page's security policy would refuse a script element.
    found = []
    for scheme, options in [("dark", _RULES_OF_COLOUR), ("light", {})]:
        page.emulate_media(color_scheme=scheme)
        report = page.evaluate(_RUN, options)
        assert report["passed"], "axe found nothing to check"
        found += [f"{scheme}: {line}" for line in report["lines"]]
    return found
