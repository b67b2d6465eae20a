"""What a voter does on the ballot page."""

from playwright.sync_api import expect

from tests.helpers import call

CHOOSE = "Choose one candidate"
CONFIRM = "Confirm your vote"
RECORDED = "Your vote is recorded"
NO_LINK = "Open your voting link to vote"
STILL_SENDING = "Still sending your vote"
VOTES = "**/v1/votes"
TOKEN_CHECKS = "**/v1/token"


def title(page):
    return page.get_by_role("heading", level=2)


def press(page, name):
    """By key, since a click would wait out the guard against a second tap."""
    page.get_by_role("button", name=name).press("Enter")


def review(page, link, name="Bob Sample"):
    page.bring_to_front()  # Chromium slows a tab that is behind another.
    page.goto(link)
    page.get_by_label(name).check()
    press(page, "Review my choice")


def cast(page, link, name="Bob Sample"):
    review(page, link, name)
    press(page, "Cast my vote")


def back(page):
    """Playwright's own go_back waits for a load, which a page from the back-forward cache does not have."""
    entry = page.evaluate("navigation.currentEntry.key")
    page.go_back(wait_until="commit")
    page.wait_for_function("(left) => navigation.currentEntry.key !== left", arg=entry)


def expect_unmarked_ballot(page):
    expect(title(page)).to_have_text(CHOOSE)
    expect(page.get_by_role("radio", checked=True)).to_have_count(0)
    expect(page.locator("#chosen")).to_be_empty()


def votes_sent(page):
    """A list that grows by the body of each vote that the page sends."""
    sent = []
    page.on("request", lambda request: request.url.endswith("/votes") and sent.append(request.post_data_json))
    return sent


def kept(page):
    """All that the browser stores for the page, as text."""
    return page.evaluate("JSON.stringify([{ ...sessionStorage }, { ...localStorage }, history.state])")


def let_through(route):
    route.continue_()


def lose_the_request(route):
    route.abort()


def lose_the_reply(route):
    route.fetch()
    route.abort()


def token_of(link):
    return link.partition("#")[2]


def vote_elsewhere(scene, link):
    return call(scene.url, "/v1/votes", {"candidate": "carol", "request_id": "elsewhere"}, token_of(link))


def has_voted(scene, link):
    return call(scene.url, "/v1/token", key=token_of(link)).json["voted"]
