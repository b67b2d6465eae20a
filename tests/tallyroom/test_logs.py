"""What reaches the log: every cause, no flood, and nothing from a request."""

import json
import subprocess
import sys

PROGRAM = """
import asyncio, logging, types
from tallyroom_kit.routing import Router
from tallyroom_kit.logs import start_logging

VOTER = "-".join(["secret", "voter"])

async def missing_attribute(request): request.no_such_field
async def fixed_words(request): raise RuntimeError("the lane was given back twice")
async def quoting(request): int(VOTER)
async def chained(request):
    try: {}[VOTER]
    except KeyError as error: raise ValueError(VOTER) from error

async def main():
    handlers = [missing_attribute, fixed_words, quoting, chained]
    router = Router({("GET", "/" + handler.__name__): handler for handler in handlers})
    for handler in handlers * 3:
        await router.handle(types.SimpleNamespace(method="GET", path="/" + handler.__name__))
    for n in range(1000):
        cause = "denied" if n == 500 else "throttled"
        logging.getLogger("table").warning("failed", extra={"cause": f"{cause} (request id A{n:x}Z)"})

start_logging()
asyncio.run(main())
"""


def test_each_bug_and_each_cause_is_logged_without_a_flood_or_a_voters_text():
    text = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True).stderr
    entries = list(map(json.loads, text.splitlines()))
    attribute, fixed, quoting, chained = entries[:4]
    assert "no_such_field" in attribute["message"] and attribute["trace"][-1].endswith("missing_attribute")
    assert (fixed["error"], fixed["message"]) == ("RuntimeError", "the lane was given back twice")
    assert (quoting["error"], quoting["message"]) == ("ValueError", None)
    assert chained["caused_by"][0]["error"] == "KeyError"
    assert "secret-voter" not in text
    [denied] = [entry for entry in entries if "denied" in entry.get("cause", "")]
    assert denied["left_out"] and len(entries) < 30
