"""The ballot page, from the link to the receipt."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.helpers import call
from tests.pages.scenes import (
    CROWD,
    HOSTILE,
    INSECURE_HOST,
    sideways_scroll,
    staged,
)
from tests.pages.voting import (
    CHOOSE,
    CONFIRM,
    RECORDED,
    back,
    cast,
    kept,
    lose_the_request,
    press,
    review,
    title,
    token_of,
    vote_elsewhere,
    votes_sent,
)
from tests.pages.windows import own_window

PHONE = {"width": 390, "height": 720}


@pytest.fixture(scope="module")
def crowded_polls():
    with staged(CROWD) as scene:
        yield scene


def test_choose_confirm_and_check_the_receipt(page, polls, link):
    token, before, addresses = token_of(link), polls.rig.tally()["candidates"], []
    page.on("request", lambda request: addresses.append(f"{request.url} {request.headers.get('referer')}"))
    review(page, link, "Alice Example")
    expect(page.locator("#rehearsal")).to_be_visible()
    page.get_by_role("button", name="Change my choice").click()
    page.get_by_label("Bob Sample").check()
    press(page, "Review my choice")
    expect(page.locator("#chosen")).to_have_text("Bob Sample")
    page.get_by_role("button", name="Cast my vote").click()
    expect(title(page)).to_have_text(RECORDED)

    assert polls.rig.tally()["candidates"] == before | {"bob": before["bob"] + 1}
    receipt = page.locator("#receipt").text_content()
    assert call(polls.url, f"/v1/receipts/{receipt}").status == 200
    assert token not in page.url + kept(page)
    assert "bob" not in kept(page)
    assert page.context.cookies() == []
    assert "Bob" not in page.content()
    page.get_by_role("link", name="Check this receipt").click()
    expect(page.get_by_role("status")).to_have_text("A vote with this receipt is recorded.")
    loggable = " ".join([*addresses, polls.server.log.read_text()])
    assert token not in loggable
    assert receipt not in loggable


def test_a_receipt_can_be_typed_in_later(page, polls, link):
    receipt = vote_elsewhere(polls, link).json["receipt"]
    page.goto(polls.url)
    page.get_by_role("link", name="Check a receipt").click()
    for typed, verdict in [
        (f" {receipt[:4]} {receipt[4:].upper()}", "A vote with this receipt is recorded"),
        ("0" * 32, "No vote with this receipt is recorded"),
        (f"<{polls.url}/vote#receipt={receipt}>.", "A vote with this receipt is recorded"),
        ("../election", "A receipt has 32 characters"),
    ]:
        page.get_by_label("Receipt").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text(verdict)
    page.route("**/v1/receipts", lose_the_request)
    page.get_by_label("Receipt").fill(receipt)
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("cannot be checked just now")


def test_by_keyboard_alone(page, link):
    sent = votes_sent(page)
    page.goto(link)
    expect(page.get_by_role("heading", name=CHOOSE)).to_be_focused()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("alert")).to_have_text("Choose a candidate first.")
    expect(page.get_by_role("radio").first).to_be_focused()
    for key in ("ArrowDown", "ArrowDown", "Tab", "Tab", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name=CONFIRM)).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=RECORDED)).to_be_focused()
    assert [body["choices"] for body in sent] == [{"main": ["carol"]}]


def test_a_double_click_sends_one_vote(page, link):
    sent = votes_sent(page)
    review(page, link)
    page.get_by_role("button", name="Cast my vote").dblclick()
    page.locator("#cast").dispatch_event("click")
    expect(title(page)).to_have_text(RECORDED)
    assert len(sent) == 1


@own_window()
def test_works_on_plain_http_and_without_storage(page, link):
    page.add_init_script("Object.defineProperty(window, 'sessionStorage', { get() { throw Error('no'); } })")
    cast(page, link.replace("127.0.0.1", INSECURE_HOST))
    expect(title(page)).to_have_text(RECORDED)
    assert page.evaluate("[isSecureContext, typeof crypto.randomUUID]") == [False, "undefined"]


def test_25_candidates_with_hostile_and_long_names_on_a_phone(page, crowded_polls):
    page.goto(crowded_polls.link())
    expect(page.get_by_role("radio")).to_have_count(25)
    expect(page.locator("#candidates strong").first).to_have_text(HOSTILE)
    expect(page.locator("body img, body script")).to_have_count(0)
    assert sideways_scroll(page) == 0
    page.get_by_role("radio").nth(1).check()
    press(page, "Review my choice")
    assert sideways_scroll(page) == 0
    press(page, "Cast my vote")
    expect(title(page)).to_have_text(RECORDED)
    assert sideways_scroll(page) == 0


def test_the_receipt_outlasts_a_reload_and_says_in_print_where_to_check_it(page, polls, link):
    cast(page, link)
    expect(title(page)).to_have_text(RECORDED)
    receipt = page.locator("#receipt").text_content()
    page.reload()
    expect(title(page)).to_have_text(RECORDED)
    page.emulate_media(media="print")
    expect(page.get_by_text(receipt)).to_be_visible()
    expect(page.get_by_text(f"Check it at {polls.url}/vote#receipt")).to_be_visible()
    expect(page.get_by_role("heading", name="Test election")).to_be_visible()


@own_window()
def test_repeated_taps_on_review_cannot_also_cast(page, crowded_polls):
    sent = votes_sent(page)
    page.set_viewport_size(PHONE)
    page.clock.install()
    page.goto(crowded_polls.link())
    page.get_by_role("radio").nth(1).check()
    page.clock.pause_at(datetime.now(UTC) + timedelta(minutes=1))
    page.get_by_role("button", name="Review my choice").click()
    button = page.locator("#cast")
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for _ in range(4):
        page.clock.run_for(450)
        page.mouse.click(*middle)
    assert (title(page).inner_text(), sent) == (CONFIRM, [])
    page.clock.run_for(1000)
    page.mouse.click(*middle)
    expect(title(page)).to_have_text(RECORDED)


def test_on_a_long_ballot_what_matters_is_in_view(page, crowded_polls):
    page.set_viewport_size(PHONE)
    page.goto(crowded_polls.link())
    for control in (page.get_by_role("radio").nth(12), page.get_by_role("button", name="Review my choice")):
        control.press("Enter")
        expect(page.get_by_text("Choose a candidate first.")).to_be_in_viewport(ratio=1)
    ticked = page.get_by_role("radio").nth(15)
    ticked.check()
    for return_to_the_list in (lambda: press(page, "Change my choice"), lambda: back(page)):
        press(page, "Review my choice")
        expect(page.get_by_role("heading", name=CONFIRM)).to_be_in_viewport(ratio=1)
        return_to_the_list()
        expect(ticked).to_be_in_viewport(ratio=1)
        expect(ticked).to_be_focused()
