"""axe-core finds nothing on any screen of the ballot page, in light and dark."""

from playwright.sync_api import expect

from tests.pages.accessibility import violations
from tests.pages.voting import CHOOSE, CONFIRM, RECORDED, press

# Every notice that the page has, drawn by the page's own code. They differ only in words, sign and button.
NOTICES = "async () => Object.keys((await import('./static/screens.js')).NOTICES)"
DRAW = """async (name) => (await import("./static/screens.js")).draw({ name, receipt: "0".repeat(32) }, {})"""


def check(page, shown):
    expect(page.get_by_text(shown).first).to_be_visible()
    assert violations(page) == [], shown


def test_from_the_link_to_the_checked_receipt(page, polls, link):
    page.goto(link)
    check(page, CHOOSE)
    press(page, "Review my choice")
    check(page, "Choose a candidate first")
    page.get_by_label("Alice Example").check()
    check(page, CHOOSE)
    press(page, "Review my choice")
    check(page, CONFIRM)
    press(page, "Cast my vote")
    check(page, RECORDED)
    page.get_by_role("link", name="Check this receipt").click()
    check(page, "A vote with this receipt is recorded")
    page.get_by_role("textbox").fill("nonsense")
    page.keyboard.press("Enter")
    check(page, "A receipt has 32 characters")
    page.goto(f"{polls.url}/nothing")
    check(page, "There is no page")


def test_every_notice(page, polls):
    page.goto(f"{polls.url}/vote")
    expect(page.locator("#rehearsal")).to_be_visible()
    names = page.evaluate(NOTICES)
    assert {"sending", "closed", "bad_credential"} < set(names)
    for name in names:
        page.evaluate(DRAW, name)
        assert violations(page) == [], name
