"""How soon a page shows its content in Chromium."""

import shutil
import statistics
import time

from playwright.sync_api import sync_playwright

_RUNS = 3


def first_paint_ms(*pages: tuple[str, str]) -> list[float]:
    """For each address, the median time from an empty cache until some text is on the screen."""
    medians = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for url, text in pages:
            times = []
            for _ in range(_RUNS):
                page, began = browser.new_context().new_page(), time.monotonic()
                page.goto(url, wait_until="commit")
                page.wait_for_function("text => document.body?.innerText.includes(text)", arg=text)
                times.append(1000 * (time.monotonic() - began))
                page.context.close()
            medians.append(statistics.median(times))
    return medians
