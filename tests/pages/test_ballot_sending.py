"""A vote that meets a bad network, an outage or the close."""

import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from loadtest.rig import scratch_rig
from tests.helpers import LIVE, call, election, eventually
from tests.pages.scenes import (
    Scene,
    hurry,
    nudge,
    staged,
)
from tests.pages.voting import (
    CHOOSE,
    RECORDED,
    STILL_SENDING,
    TOKEN_CHECKS,
    VOTES,
    cast,
    kept,
    let_through,
    lose_the_reply,
    lose_the_request,
    press,
    review,
    title,
    votes_sent,
)
from tests.pages.windows import own_window

REFUSAL = {"status": "invalid_json", "detail": "the body is not JSON"}


FAULTS = [
    lose_the_reply,
    lose_the_request,
    lambda route: route.fulfill(status=503, json={"status": "unavailable", "detail": "send it again"}),
    lambda route: route.fulfill(status=200, body="<h1>Sign in to this network</h1>"),
    lambda route: route.fulfill(status=400, body="<h1>Bad Request</h1>"),
    lambda route: route.fulfill(status=400, json={"status": "incomplete_body", "detail": "cut short"}),
]


def test_an_unanswered_vote_is_sent_again_unchanged(page, polls):
    sent = votes_sent(page)
    for fault in FAULTS:
        sent.clear()
        page.route(VOTES, fault, times=1)
        cast(page, polls.link())
        nudge(page, page.get_by_role("heading", name=RECORDED))
        assert sent == [sent[0], sent[0]]
        assert "bob" not in kept(page)


@own_window()
def test_a_request_that_hangs_is_sent_again(page, link):
    page.clock.install()
    page.route(VOTES, lambda route: None)
    cast(page, link)
    hurry(page, page.get_by_text(STILL_SENDING))
    page.route(VOTES, let_through)
    nudge(page, page.get_by_role("heading", name=RECORDED))


def test_a_reload_in_the_middle_ends_in_the_receipt(page, link):
    sent = votes_sent(page)
    page.route(VOTES, lose_the_reply)
    cast(page, link)
    expect(title(page)).to_have_text(STILL_SENDING)
    page.reload()
    expect(title(page)).to_have_text(STILL_SENDING)
    assert "Bob" not in page.content()
    page.route(VOTES, let_through)
    nudge(page, page.get_by_role("heading", name=RECORDED))
    assert len({body["request_id"] for body in sent}) == 1
    assert "bob" not in kept(page)


@own_window()
def test_a_vote_that_is_never_answered_is_forgotten(page, link):
    page.clock.install()
    page.route(VOTES, lose_the_request)
    cast(page, link)
    hurry(page, page.get_by_text("Your vote is not confirmed yet"), step_ms=120_000)
    assert "bob" not in kept(page)
    press(page, "Check again")
    expect(title(page)).to_have_text(CHOOSE)
    expect(page.get_by_text("Your earlier vote is not recorded")).to_be_visible()


@pytest.mark.parametrize(
    "refusal",
    [{"status": 400, "json": REFUSAL}, {"status": 403, "body": "<h1>Forbidden</h1>"}],
    ids=["gateway", "proxy"],
)
def test_a_stored_vote_whose_resend_is_refused_is_recorded(page, link, refusal):
    page.route(VOTES, lambda route: route.fulfill(**refusal))
    page.route(VOTES, lose_the_reply, times=1)
    cast(page, link)
    nudge(page, page.get_by_role("heading", name=RECORDED))
    expect(page.locator("#receipt")).not_to_be_empty()


def test_a_refused_resend_waits_for_a_look_up(page, link):
    sent = votes_sent(page)
    page.route(VOTES, lambda route: route.fulfill(status=400, json=REFUSAL))
    page.route(VOTES, lose_the_reply, times=1)
    page.route(TOKEN_CHECKS, lose_the_request)
    cast(page, link)
    eventually(lambda: page.evaluate("dispatchEvent(new Event('online'))") and len(sent) > 2)
    expect(title(page)).to_have_text(STILL_SENDING)
    page.route(TOKEN_CHECKS, let_through)
    nudge(page, page.get_by_role("heading", name=RECORDED))


def test_a_vote_that_is_refused_and_not_stored_says_why(page, link):
    page.route(VOTES, lambda route: route.fulfill(status=400, json=REFUSAL))
    cast(page, link)
    expect(title(page)).to_have_text("Your vote was not recorded")
    expect(page.locator("#notice-text")).to_contain_text(REFUSAL["detail"])


@own_window()
def test_check_again_after_an_outage_and_the_close(page):
    voters = {"is recorded": page, "was not recorded": page.context.new_page()}
    page.clock.install()
    with scratch_rig("embedded") as rig:
        rig.init(LIVE)
        with rig.serve() as server:
            links = [Scene(rig, server).link() for _ in voters]
            for voter, link, fault in zip(
                voters.values(), links, (lose_the_reply, lose_the_request), strict=True
            ):
                voter.route(VOTES, lose_the_request)
                voter.route(VOTES, fault, times=1)
                cast(voter, link)
                expect(title(voter)).to_have_text(STILL_SENDING)
        for voter in voters.values():
            hurry(voter, voter.get_by_text("Your vote is not confirmed yet"), step_ms=120_000)
            press(voter, "Check again")
            expect(title(voter)).to_have_text("The ballot cannot be reached")
        rig.run("close")
        with rig.serve("--port", str(urlsplit(server.url).port)):
            for verdict, voter in voters.items():
                nudge(voter, voter.locator("#notice").get_by_text(re.compile(f"Your vote .*{verdict}")))
        assert rig.tally()["total"] == 1


@own_window()
def test_before_the_polls_open(page):
    with staged(election("opens_at = 2099-11-03T06:00:00-05:00")) as scene:
        page.clock.install()
        page.goto(scene.link())
        expect(title(page)).to_have_text("Voting has not opened yet")
        expect(page.locator("#notice-text")).to_contain_text(re.compile(r"Nov 3, 2099, 6:00\sAM EST"))
        opened = call(scene.url, "/v1/election").json | {"phase": "open"}
        page.route("**/v1/election", lambda route: route.fulfill(json=opened))
        hurry(page, page.get_by_text(CHOOSE), step_ms=1000)
        page.get_by_label("Bob Sample").check()
        press(page, "Review my choice")
        page.unroute("**/v1/election")
        press(page, "Cast my vote")  # The server knows better.
        expect(title(page)).to_have_text("Voting has not opened yet")


def test_around_the_close(page):
    with staged(LIVE) as scene:
        stored, lost, slow, absent = (scene.link() for _ in range(4))
        lost_page, slow_page = page.context.new_page(), page.context.new_page()
        page.route(VOTES, lose_the_reply)
        lost_page.route(VOTES, lose_the_request)
        for voter, link in ((page, stored), (lost_page, lost)):
            cast(voter, link)
            expect(title(voter)).to_have_text(STILL_SENDING)
        review(slow_page, slow)
        scene.rig.run("close")
        eventually(lambda: call(scene.url, "/v1/election").json["phase"] == "closed")
        for voter in (page, lost_page):
            voter.route(VOTES, let_through)

        press(slow_page, "Cast my vote")
        expect(slow_page.locator("#notice-text")).to_contain_text("before the close, and was not recorded")
        nudge(page, page.get_by_role("heading", name=RECORDED))
        nudge(lost_page, lost_page.get_by_text("No vote is recorded for you so far"))
        page.goto(absent)
        expect(title(page)).to_have_text("Voting has closed")
        expect(page.locator("#notice-text")).to_contain_text("No vote is recorded for you")
        assert scene.rig.tally()["total"] == 1


@own_window()
def test_an_open_page_follows_the_closing_time_and_its_extensions(page):
    with scratch_rig("embedded") as rig:
        rig.init(election("closes_at = 2098-11-03T20:00:00-05:00"))
        with rig.serve() as server:
            page.clock.install()
            review(page, Scene(rig, server).link())
            ended = call(server.url, "/v1/election").json | {"phase": "ended"}
            page.route("**/v1/election", lambda route: route.fulfill(json=ended))
            hurry(page, page.get_by_role("heading", name="Voting has closed"))
            assert "Bob" not in page.content()
            page.route("**/v1/election", let_through)
            hurry(page, page.get_by_role("heading", name=CHOOSE))
            page.get_by_label("Bob Sample").check()
            rig.run("extend", "2099-11-03T20:00:00-05:00")
            hurry(page, page.get_by_text("Voting closes Nov 3, 2099"))
            expect(page.get_by_label("Bob Sample")).to_be_checked()
