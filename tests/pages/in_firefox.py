"""Uses both pages in Firefox. test_firefox.py runs this file in an environment that has Marionette.

Arguments: Firefox's path, a free port for Marionette, and two unused links.
"""

import sys

from marionette_driver import By, Wait, errors
from marionette_driver.marionette import Marionette

PREFERENCES = {
    "browser.sessionhistory.max_total_viewers": 3,  # The back-forward cache, whatever the machine's memory.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "ui.prefersReducedMotion": 1,
}
NOT_YET = (errors.NoSuchElementException, errors.JavascriptException)


class Reader:
    def __init__(self, firefox):
        self.firefox = firefox
        self.wait = Wait(firefox, timeout=60, ignored_exceptions=NOT_YET)

    def script(self, source):
        return self.firefox.execute_script(source, sandbox=None)

    def sees(self, text):
        # A script gives None when the page is left while it runs.
        self.wait.until(lambda _: text in (self.script("return document.body.innerText") or ""), message=text)

    def clicks(self, text):
        self.sees(text)
        self.wait.until(lambda _: not self.script("return document.querySelector('.settling')"))
        control = f"//*[self::button or self::a or self::label][contains(., '{text}')]"
        element = self.firefox.find_element(By.XPATH, control)
        self.firefox.execute_script("arguments[0].scrollIntoView()", [element])
        # Not element.click(), which leaves an `unload` listener that keeps the page out of the cache.
        self.firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"}).click(element).perform()

    def reviews(self, name):
        self.clicks(name)
        self.clicks("Review my choice")
        self.sees("Confirm your vote")

    def goes_back(self):
        self.script("history.back()")


def use_both_pages(firefox, abandoned_link, link):
    reader = Reader(firefox)
    firefox.navigate(abandoned_link)
    reader.reviews("Alice Example")
    reader.script("window.wasKept = true")
    reader.clicks("Turnout and results")
    reader.wait.until(lambda _: firefox.get_url().endswith("/"))  # A script would listen for `unload` too.
    for text in ("Live", "Bob Sample leads", "Ithaca"):
        reader.sees(text)
    reader.goes_back()
    reader.sees("Choose one candidate")
    assert reader.script("return window.wasKept"), "the back-forward cache is off"
    assert reader.script("return document.querySelector(':checked')") is None

    reader.reviews("Alice Example")
    reader.script(f"location.href = '{link}).'")
    reader.sees("Choose one candidate")
    reader.reviews("Bob Sample")
    reader.goes_back()
    reader.sees("Choose one candidate")
    reader.goes_back()
    reader.sees("Open your voting link to vote")
    reader.script("history.forward()")
    reader.reviews("Carol Specimen")
    reader.clicks("Cast my vote")
    reader.sees("Your vote is recorded")
    firefox.refresh()
    reader.clicks("Check this receipt")
    reader.sees("A vote with this receipt is recorded")
    reader.clicks("Turnout and results")
    reader.sees("51 votes")


def main(program, port, *links):
    firefox = Marionette(
        bin=program, port=int(port), headless=True, prefs=PREFERENCES, gecko_log="firefox.log"
    )
    try:
        firefox.start_session()
        use_both_pages(firefox, *links)
    finally:
        firefox.quit(in_app=False, clean=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
