"""The ballot page with several contests, and with several votes a voter."""

import pytest
from playwright.sync_api import expect

from ballotbox.election.places import Place
from tests.helpers import call, election
from tests.pages.accessibility import violations
from tests.pages.scenes import hurry, mangled_words, nudge, sideways_scroll, staged
from tests.pages.voting import (
    CHOOSE,
    CONFIRM,
    RECORDED,
    STILL_SENDING,
    TOKEN_CHECKS,
    VOTES,
    back,
    cast,
    expect_unmarked_ballot,
    has_voted,
    kept,
    let_through,
    lose_the_reply,
    lose_the_request,
    press,
    review,
    title,
    token_of,
    vote_elsewhere,
    votes_sent,
)
from tests.pages.whole_ballots import BYLAW_TEXT, CONTESTS
from tests.pages.windows import own_window


@pytest.fixture(scope="module")
def meeting():
    with staged(f'name = "Annual meeting"\nresults = "live"\n[places]\n{CONTESTS}') as scene:
        yield scene


def group(page, name):
    return page.get_by_role("group", name=name)


def expect_readable(page):
    assert violations(page) == []
    assert (sideways_scroll(page, 195), mangled_words(page)) == (0, [])
    page.set_viewport_size({"width": 390, "height": 720})


@own_window(has_touch=True)
def test_every_kind_of_contest_by_touch(page, meeting):
    sent = votes_sent(page)
    page.set_viewport_size({"width": 390, "height": 720})
    page.goto(meeting.link(Place(), ["ward-1"]))
    expect(page.locator("legend h3")).to_have_text(
        ["Chair", "Council", "Mayor", "Bylaw 4", "Ward 1 delegate"]
    )
    assert page.locator(".text").inner_text() == BYLAW_TEXT
    expect(group(page, "Bylaw 4")).to_contain_text("at least 2/3")

    chair, council, mayor = (group(page, name) for name in ("Chair", "Council", "Mayor"))
    chair.get_by_text("Ana Example").tap()
    chair.get_by_text("Leave this contest blank").tap()
    expect(chair.get_by_role("radio", checked=True)).to_have_count(0)
    for name in ("Cy Mock", "Di Dummy", "Write-in", "Flo Filler"):
        council.get_by_text(name, exact=True).tap()
    expect(council.get_by_role("checkbox", checked=True)).to_have_count(3)
    expect(council.get_by_role("alert")).to_have_text("You have chosen 3 already. Take one away first.")
    expect(council.get_by_role("alert")).to_be_in_viewport()
    for name in ("Jo Specimen", "Gus Madeup", "Ida Pretend", "Hal Invented", "Gus Madeup", "Hal Invented"):
        mayor.locator("label", has_text=name).tap()
    for _ in range(2):
        mayor.get_by_role("button", name="Move Hal Invented up").tap()
    expect(mayor.locator(".ranking li > span")).to_have_text(
        ["1st Hal Invented", "2nd Jo Specimen", "3rd Ida Pretend"]
    )
    group(page, "Bylaw 4").get_by_text("Yes", exact=True).tap()

    box = council.get_by_label("Name of your candidate")
    press(page, "Review my choices")
    expect(council.get_by_role("status")).to_contain_text("Type a name")
    expect(box).to_be_in_viewport()
    expect_readable(page)
    for typed, fault in [
        ("ed  STANDIN", "is in the list above"),
        ("é" * 65, "too long"),
        ("a\u200bb", "invisible"),
    ]:
        box.fill(typed)
        press(page, "Review my choices")
        expect(council.get_by_role("status")).to_contain_text(fault)
        expect(box).to_be_focused()
    box.fill(" Zoë  <i>Newcomer ")
    press(page, "Review my choices")
    expect(page.locator("#untouched")).to_have_text("You have chosen nothing in 1 contest.")
    expect(page.locator("#chosen .card")).to_contain_text(
        [
            "Left blank",
            "Cy MockDi DummyZoë <i>Newcomer",
            "1stHal Invented2ndJo Specimen3rdIda",
            "Yes",
            "Nothing chosen",
        ]
    )
    expect_readable(page)
    press(page, "Change Bylaw 4")
    expect(page.get_by_role("radio", name="Yes")).to_be_focused()
    expect(page.get_by_role("radio", name="Yes")).to_be_in_viewport()
    press(page, "Review my choices")
    press(page, "Cast my vote")
    expect(title(page)).to_have_text(RECORDED)
    assert "Newcomer" not in page.content() + kept(page)
    assert [body["choices"] for body in sent] == [
        {
            "chair": [],
            "council": ["cy", "di", "write-in:Zoë <i>Newcomer"],
            "mayor": ["hal", "jo", "ida"],
            "bylaw": ["yes"],
        }
    ]
    meeting.wait_for(total=1)
    counted = call(meeting.url, "/v1/results").json["contests"]
    assert (counted["council"]["write_ins"], counted["ward-1"]["undervotes"]) == (1, 1)


def test_ranking_by_keyboard_on_a_ballot_that_waits_for_its_look_up(page, meeting):
    page.route(TOKEN_CHECKS, lose_the_request)
    page.goto(meeting.link(Place()))
    expect(title(page)).to_have_text("The ballot cannot be reached")
    page.route(TOKEN_CHECKS, let_through)
    nudge(page, page.get_by_role("heading", name="Your ballot has 4 contests"))
    press(page, "Review my choices")
    expect(page.get_by_role("alert")).to_contain_text("Make a choice first")

    page.get_by_role("checkbox", name="Gus Madeup").focus()
    for key in ["Space", "Tab", "Tab", "Space", "Tab", "Tab", "Space", "Tab"]:
        page.keyboard.press(key)
    page.keyboard.type("Max")
    for key in ["Tab", "Tab", "Enter", "Enter", "Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Move Gus Madeup down")).to_be_focused()
    expect(page.locator(".ranking li > span")).to_have_text(["1st Ida Pretend", "2nd Max", "3rd Gus Madeup"])

    council = group(page, "Council")
    for line, name in enumerate(["Pat", "pat"]):
        council.get_by_role("checkbox", name="Write-in").nth(line).check()
        council.get_by_role("textbox").nth(line).fill(name)
    expect(council.get_by_role("status")).to_have_text(["", "You wrote this name twice."])
    council.get_by_role("textbox").last.fill("Sam")
    page.keyboard.press("Enter")
    expect(title(page)).to_have_text(CONFIRM)
    back(page)
    expect(council.get_by_role("textbox").last).to_have_value("Sam")
    page.reload()
    expect(page.locator("legend")).to_have_count(4)
    expect(page.locator(":checked")).to_have_count(0)


def test_a_blank_ballot_is_cast_only_on_purpose(page, polls, link):
    sent = votes_sent(page)
    review(page, link, "Leave this contest blank")
    expect(page.locator("#chosen")).to_have_text("Left blank")
    press(page, "Cast my vote")
    expect(title(page)).to_have_text(RECORDED)
    assert sent[0]["choices"] == {"main": []}


@own_window()
def test_two_elections_under_one_address(page, polls, link, meeting):
    def second_round(route):
        route.fulfill(response=route.fetch(url=route.request.url.replace(prefix, meeting.url)))

    prefix = f"{polls.url}/round-2"
    page.on("dialog", lambda dialog: dialog.accept())
    page.route(f"{prefix}/**", second_round)
    page.route(f"{prefix}/v1/results/stream", lose_the_request)
    page.route(VOTES, lose_the_request)
    cast(page, link)
    expect(title(page)).to_have_text(STILL_SENDING)
    page.goto(meeting.link(Place()).replace(meeting.url, prefix))
    expect(title(page)).to_contain_text("Please wait")
    page.unroute(VOTES)
    nudge(page, page.get_by_role("heading", name="Your ballot has 4 contests"))
    assert has_voted(polls, link)
    page.get_by_role("link", name="Turnout and results").click()
    page.get_by_role("link", name="Mayor").click()
    expect(page).to_have_title("Mayor · Annual meeting: results")
    assert page.url == f"{prefix}/#contest=mayor"
    page.unroute_all(behavior="wait")


@own_window()
def test_several_votes_from_the_opening_command_to_the_close(page):
    def vote_again(left):
        press(page, f"Cast another vote ({left} left)")
        expect_unmarked_ballot(page)
        page.get_by_label("Alice Example").check()
        press(page, "Review my choice")
        expect(page.locator("#confirm")).to_contain_text(f"This is vote {5 - left} of your 4.")
        press(page, "Cast my vote")

    with staged(election('votes_per_voter = 4\nopens_at = "on_command"')) as scene:
        link, other = scene.link(), scene.link()
        page.clock.install()
        page.goto(scene.url)
        expect(page.locator("#phase")).to_have_text("Polls are not open yet")
        page.goto(link)
        expect(page.locator("#notice-text")).to_have_text("Your ballot will appear here when it does.")
        scene.rig.run("open")
        nudge(page, page.get_by_role("heading", name=CHOOSE))
        expect(page.locator("#allowance")).to_have_text("You have 4 votes left, of 4.")

        page.route(VOTES, lose_the_reply, times=1)
        cast(page, link)
        nudge(page, page.get_by_text("You have cast 1 of your 4 votes."))
        page.reload()
        expect(page.locator("#receipt")).not_to_be_empty()
        assert violations(page) == []

        # An earlier vote must not pass for one that never arrived, nor one that did for a lost one.
        page.route(VOTES, lose_the_request)
        vote_again(3)
        hurry(page, page.get_by_text("Your vote is not confirmed yet"), step_ms=120_000)
        press(page, "Check again")
        expect(page.get_by_text("Your earlier vote is not recorded")).to_be_visible()
        page.route(VOTES, lose_the_reply)
        cast(page, link)
        expect(title(page)).to_have_text(STILL_SENDING)
        hurry(page, page.get_by_text("You have cast 2 of your 4 votes."), step_ms=120_000)
        page.route(VOTES, let_through)
        vote_again(2)
        vote_again(1)
        expect(page.locator("#notice-text")).to_contain_text("You have cast 4 of your 4 votes.")
        expect(page.locator("#vote-again")).to_be_hidden()
        assert token_of(link) not in kept(page)

        review(page, other)
        assert vote_elsewhere(scene, other).status == 201
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(page.locator("#allowance")).to_have_text("You have 3 votes left, of 4.")
        expect_unmarked_ballot(page)
        scene.rig.run("close")
        nudge(page, page.get_by_text("You have cast 1 of your 4 votes. No more votes can be cast."))
        assert scene.rig.tally()["candidates"] == {"alice": 2, "bob": 2, "carol": 1}
