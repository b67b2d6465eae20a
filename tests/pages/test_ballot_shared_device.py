"""Two voters and one browser, with its history and its back-forward cache."""

import pytest
from playwright.sync_api import expect

from tests.pages.scenes import (
    hurry,
    nudge,
)
from tests.pages.voting import (
    CHOOSE,
    CONFIRM,
    NO_LINK,
    RECORDED,
    STILL_SENDING,
    VOTES,
    back,
    cast,
    expect_unmarked_ballot,
    has_voted,
    kept,
    let_through,
    lose_the_request,
    press,
    review,
    title,
    token_of,
    vote_elsewhere,
)
from tests.pages.windows import own_window


def leave(page):
    """Follows the results link, and marks the page so that a test can tell that the browser kept it."""
    page.evaluate("window.wasKept = true")
    page.get_by_role("link", name="Turnout and results").click()
    expect(page.locator("#choose")).to_have_count(0)


@pytest.mark.parametrize("first_voted", [False, True], ids=["A did not vote", "A voted"])
@pytest.mark.parametrize("left_between", [False, True], ids=["one page", "two pages"])
@own_window()
def test_back_never_reopens_an_earlier_link(page, polls, link, second_link, first_voted, left_between):
    (cast if first_voted else review)(page, link, "Alice Example")
    expect(title(page)).to_have_text(RECORDED if first_voted else CONFIRM)
    if left_between:
        leave(page)
    review(page, second_link)
    back(page)
    expect(page.get_by_label("Bob Sample")).to_be_checked()
    expect(title(page)).to_have_text(CHOOSE)
    if left_between:
        back(page)
    for _ in ("A's review", "A's first step"):
        back(page)
        expect(title(page)).to_have_text(NO_LINK)
        expect(page.locator("#receipt, #chosen, #candidates")).to_have_text(["", "", ""])
    assert token_of(link) not in kept(page) + page.url

    page.evaluate("(steps) => history.go(steps)", 3 if left_between else 2)
    page.get_by_label("Bob Sample").check()
    press(page, "Review my choice")
    press(page, "Cast my vote")
    expect(title(page)).to_have_text(RECORDED)
    assert (has_voted(polls, link), has_voted(polls, second_link)) == (first_voted, True)


def test_back_does_not_open_a_link_whose_scripts_never_loaded(page, link, second_link):
    page.route("**/ballot.js", lose_the_request, times=1)
    page.goto(link)
    page.goto(second_link)
    page.reload()
    expect(title(page)).to_have_text(CHOOSE)
    back(page)
    expect(title(page)).to_have_text(NO_LINK)


def test_back_does_not_check_an_earlier_voters_receipt(page, link, second_link):
    cast(page, link)
    page.get_by_role("link", name="Check this receipt").click()
    expect(page.get_by_role("status")).to_contain_text("is recorded")
    page.goto(second_link)
    expect(title(page)).to_have_text(CHOOSE)
    back(page)
    expect(title(page)).to_have_text("Check a receipt")
    expect(page.get_by_role("textbox")).to_be_empty()
    assert page.url.endswith("#receipt")


@own_window()
def test_no_choice_survives_leaving_the_page(page, link):
    review(page, link)
    leave(page)
    back(page)
    assert page.evaluate("window.wasKept"), "the back-forward cache is off"
    expect_unmarked_ballot(page)

    page.get_by_label("Bob Sample").check()
    press(page, "Review my choice")
    page.reload()
    expect_unmarked_ballot(page)


def test_no_choice_survives_a_vote_in_another_tab(page, link, second_link):
    someone_else, same_voter = page.context.new_page(), page.context.new_page()
    review(page, link)
    review(someone_else, second_link)
    cast(same_voter, link)
    expect(title(page)).to_have_text("You have already voted")
    assert "Bob" not in page.content()
    expect(title(someone_else)).to_have_text(CONFIRM)


def test_no_choice_survives_a_vote_on_another_device(page, polls, link):
    review(page, link)
    vote_elsewhere(polls, link)
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(title(page)).to_have_text("You have already voted")


@pytest.mark.parametrize("left_between", [False, True], ids=["one page", "two pages"])
@own_window()
def test_the_next_voter_waits_for_a_vote_that_is_still_sending(page, polls, link, second_link, left_between):
    warnings = []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    page.route(VOTES, lose_the_request)
    cast(page, link)
    expect(title(page)).to_have_text(STILL_SENDING)
    if left_between:
        page.goto(polls.url)
        assert warnings == ["beforeunload"]
    page.goto(second_link)
    expect(title(page)).to_contain_text("Please wait")
    page.route(VOTES, let_through)
    nudge(page, page.get_by_role("heading", name=CHOOSE))
    expect_unmarked_ballot(page)
    assert (has_voted(polls, link), has_voted(polls, second_link)) == (True, False)
    assert token_of(link) not in kept(page)


@own_window()
def test_the_next_voter_is_told_of_a_vote_that_never_arrived(page, link, second_link):
    page.clock.install()
    page.route(VOTES, lose_the_request)
    cast(page, link)
    page.goto(second_link)
    hurry(page, page.get_by_text("The earlier vote is not confirmed"), step_ms=120_000)
    press(page, "Continue")
    expect_unmarked_ballot(page)
    expect(page.locator("#not-recorded")).to_be_hidden()
