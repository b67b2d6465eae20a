"""One scrape covers a whole `serve`, and the alert rules fit what it shows."""

import json
import re
import shutil
import subprocess

import psutil
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from loadtest.rig import free_port
from tests.helpers import LIVE, ROOT, call, cast, eventually, left_out, vote

RULES, RULE_TESTS = ROOT / "deploy" / "alerts.yml", ROOT / "tests" / "alerts.test.yml"
ALERTS = yaml.safe_load(RULES.read_text())["groups"][0]["rules"]


def promtool(*words, text=None):
    if not shutil.which("promtool"):
        left_out("left out: needs promtool, which is in Debian's prometheus package")
    done = subprocess.run(["promtool", *words], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def by_worker(url, name, **labels):
    families = text_string_to_metric_families(call(url, "/metrics").body.decode())
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return {s.labels["worker"]: s.value for s in samples if labels.items() <= s.labels.items()}


def accepted(url):
    return by_worker(url, "tallyroom_votes_total", outcome="accepted")


def worker_process(server, number):
    children = psutil.Process(server.process.pid).children()
    ours = [child for child in children if "tallyroom.server.processes" in child.cmdline()]
    return next(child for child in ours if json.loads(child.cmdline()[-1])["worker"] == number)


@pytest.mark.parametrize("private", [False, True], ids=["public port", "metrics port"])
def test_any_scrape_has_every_process_and_a_restart_resets_only_its_own(embedded, private):
    embedded.init(LIVE)
    key, port = embedded.key(), free_port()
    with embedded.serve("--workers", "2", *["--metrics-port", str(port)] * private) as server:
        url = f"http://127.0.0.1:{port}" if private else server.url
        for number in range(40):  # Each on a new connection, which either worker may get.
            cast(server.url, key, [vote(f"v-{number}")])
        before = accepted(url)
        assert sum(before.values()) == 40 and before["0"] and before["1"]
        assert [accepted(url) for _ in range(10)] == [before] * 10
        assert {call(server.url, "/metrics").status for _ in range(10)} == {404 if private else 200}
        assert by_worker(url, "process_cpu_seconds_total").keys() == {"0", "1", "fold"}
        eventually(lambda: by_worker(url, "tallyroom_fold_votes") == {"fold": 40})

        worker = worker_process(server, 1)
        if private:
            worker.suspend()
            assert by_worker(url, "tallyroom_process_up") == {"0": 1, "1": 0, "fold": 1}
            assert accepted(url) == {"0": before["0"]}
        worker.kill()
        eventually(lambda: "starting another" in server.log.read_text())
        eventually(lambda: accepted(url) == {"0": before["0"], "1": 0})
        scraped = call(url, "/metrics").body.decode()

    used = set(re.findall(r"\b(?:tallyroom|process)_\w+", " ".join(alert["expr"] for alert in ALERTS)))
    assert used and used <= set(re.findall(r"^\w+", scraped, re.MULTILINE))
    promtool("check", "metrics", text=scraped)


def test_promtool_checks_and_tests_every_alert():
    cases = yaml.safe_load(RULE_TESTS.read_text())["tests"]
    tested = {check["alertname"] for case in cases for check in case["alert_rule_test"]}
    assert tested == {alert["alert"] for alert in ALERTS}
    promtool("check", "rules", "--lint-fatal", RULES)
    promtool("test", "rules", RULE_TESTS)
