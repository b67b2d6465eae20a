"""Voting links as mail programs and people hand them over."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from loadtest.rig import scratch_rig
from tests.helpers import LIVE, call
from tests.pages.scenes import Scene, nudge
from tests.pages.voting import (
    CHOOSE,
    NO_LINK,
    RECORDED,
    TOKEN_CHECKS,
    kept,
    let_through,
    lose_the_request,
    press,
    review,
    title,
    token_of,
    vote_elsewhere,
)


def test_a_used_link_says_so_at_once(page, polls, link):
    receipt = vote_elsewhere(polls, link).json["receipt"]
    page.goto(link)
    expect(title(page)).to_have_text("You have already voted")
    expect(page.locator("#receipt")).to_have_text(receipt)


def test_a_link_used_while_the_ballot_is_open(page, polls, link):
    review(page, link)
    assert vote_elsewhere(polls, link).status == 201
    press(page, "Cast my vote")
    expect(title(page)).to_have_text("You have already voted")
    assert "bob" not in kept(page)


def test_waits_for_a_server_that_cannot_be_reached(page, link):
    page.route("**/v1/election", lose_the_request)
    page.goto(link)
    expect(title(page)).to_have_text("The ballot cannot be reached")
    page.route("**/v1/election", let_through)
    nudge(page, page.get_by_role("heading", name=CHOOSE))


def test_a_link_that_was_changed_on_the_way_opens_the_ballot(page, polls, link):
    token = token_of(link)
    for address in [
        *[f"/vote#{token}{tail}" for tail in (".", ")", "%3E", "?utm_source=x", "&a=b", "/", "#top")],
        f"/vote#{token[:40]}%0D%0A{token[40:]}",
        f"/vote#{token.replace('.', '%2E')}",
        f"/vote?utm_source=x#{token}",
        f"/vote?utm_source=x%23{token}",
        *[
            f"{path}{token}"
            for path in ("/vote/#", "/Vote#", "//vote#", "/vote%23", "/vote/%23", "/vote%2523")
        ],
        f"/vote%23{token}).?utm_source=x",
    ]:
        page.goto(f"{polls.url}/static/icon.svg")
        page.goto(polls.url + address)
        expect(title(page), address).to_have_text(CHOOSE)
        assert page.url == f"{polls.url}/vote"
    page.get_by_label("Bob Sample").check()
    press(page, "Review my choice")
    press(page, "Cast my vote")
    expect(title(page)).to_have_text(RECORDED)
    page.goto(f"{polls.url}/vote%23receipt={page.locator('#receipt').text_content()}")
    expect(page.get_by_role("status")).to_have_text("A vote with this receipt is recorded.")


def test_a_bad_link_is_refused_on_opening(page, polls, link):
    with scratch_rig("embedded") as rehearsal:
        rehearsal.init(LIVE)
        [of_another_election] = Scene(rehearsal, polls.server).links(1)
    token = token_of(link)
    page.goto(f"{polls.url}/vote")
    expect(title(page)).to_have_text(NO_LINK)
    wrongly_signed = token[:-1] + ("1" if token.endswith("0") else "0")
    for fragment in (
        "nonsense",
        "vt.%E2%82.b",
        token[:30],
        token[:-5],
        wrongly_signed,
        token_of(of_another_election),
    ):
        page.goto(f"{polls.url}/vote#receipt")
        expect(title(page)).to_have_text("Check a receipt")
        page.goto(f"{polls.url}/vote#{fragment}")
        expect(title(page), fragment).to_have_text("This voting link is not valid")


def test_a_browser_gets_a_page_for_any_address_and_a_program_gets_json(page, polls):
    for path in ("/vot", "/index.html", "/a/b/c/", "/static/missing.html", "/voters"):
        assert call(polls.url, path).json["status"] == "not_found"
        assert page.goto(polls.url + path).status == 404
        expect(page.get_by_role("heading")).to_have_text("There is no page at this address")
        assert page.get_by_role("link", name="Turnout and results").evaluate("a => a.href") == f"{polls.url}/"


def test_a_redirect_holds_nothing_but_the_ballots_address(polls):
    answer = call(polls.url, "/vote" + quote("#vt.a\r\nSet-Cookie: é"))
    assert answer.headers["Location"] == "./vote#vt.a%0D%0ASet-Cookie%3A%20%C3%A9"
    assert answer.headers["Cache-Control"] == "no-store"


def test_a_look_up_that_hangs_does_not_hold_the_ballot_back(page, polls, link):
    vote_elsewhere(polls, link)
    held = []
    page.route(TOKEN_CHECKS, lambda route: held.append(route))
    page.goto(link)
    expect(title(page)).to_have_text(CHOOSE)
    held[0].continue_()  # The page is still waiting for it, so it did not need the request to time out.
    expect(title(page)).to_have_text("You have already voted")


@pytest.mark.parametrize("script", ["ballot.js", "dom.js"])
def test_a_script_that_fails_to_load_leaves_advice(page, link, script):
    page.route(f"**/{script}", lose_the_request, times=1)
    page.goto(link)
    expect(page.get_by_text("reload the page")).to_be_visible()
    page.reload()
    expect(title(page)).to_have_text(CHOOSE)
