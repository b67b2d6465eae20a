"""The results page with several contests, each kind of contest, and other places or none."""

import re

import pytest
from playwright.sync_api import expect

from ballotbox.election.places import Place
from tests.helpers import call, eventually
from tests.pages.accessibility import violations
from tests.pages.scenes import INSECURE_HOST, mangled_words, nudge, sideways_scroll, staged, tile
from tests.pages.whole_ballots import (
    COUNTIES,
    NATIONWIDE,
    ballots,
    contest,
    county_ballots,
    nationwide_ballots,
)
from tests.pages.windows import own_window


def expect_sound(page, never=r"\b(states?|city|cities)\b"):
    """Nothing for axe to find, no word out of place, and none broken on a zoomed phone."""
    assert violations(page) == []
    words = page.locator("body").inner_text()
    assert not re.search(f"(?i){never}|NaN|null|undefined|false|Secret Name", words), words
    assert (sideways_scroll(page, 195), mangled_words(page)) == (0, [])
    page.set_viewport_size({"width": 1280, "height": 900})


def visit(page, name):
    if page.locator("#all-contests").is_visible():
        page.get_by_role("link", name="All contests").click()
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.locator("#contest-name")).to_be_focused()
    expect(page).to_have_title(re.compile(name))


def footing(page):
    return page.locator("#standings .footing dl div")


@own_window()
def test_every_kind_in_counties_from_the_embargo_to_the_release(page):
    with staged(COUNTIES, county_ballots()) as scene:
        headline = page.locator("#headline")
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.goto(f"{scene.url}/#contest=mayor")
        expect(headline).to_have_text("100 ballots counted")
        expect(page.locator("#turnout")).to_have_text("Turnout 25.00% of 400 eligible voters")
        expect(page.locator("#states tbody tr")).to_have_text(["Kent65", "Sussex35"])
        assert "Gus" not in page.content()
        page.get_by_role("button", name="Copy checkpoint").click()
        expect(page.locator("#copied")).to_contain_text("Copied")
        checkpoint = call(scene.url, "/v1/results").json["checkpoint"]
        assert (
            page.evaluate("navigator.clipboard.readText()")
            == page.locator("#checkpoint").inner_text()
            == checkpoint
        )
        expect_sound(page)

        scene.rig.run("close")
        scene.rig.run("release")
        expect(headline).to_have_text("Hal Invented wins in round 3")
        expect(page.locator(".rounds > li").last.locator(".standings li")).to_have_text(
            ["Hal InventedWinner54 +15", "Gus Madeup40"]
        )
        expect(page.locator(".rounds > li > p")).to_contain_text(
            [
                "First choices",
                "4 ballots from Write-ins",
                "21 ballots from Ida Pretend and Jo Specimen",
                "Exhausted: 6 +6",
            ]
        )
        expect(page.locator("#states thead")).to_contain_text("CountyMost first choices")
        log = call(scene.url, "/v1/log").json["log"]
        expect(page.locator("#log bdi")).to_have_text([entry["detail"] for entry in reversed(log)])
        expect_sound(page)

        visit(page, "Council")
        expect(headline).to_have_text("Cy Mock and Di Dummy win 2 of 3 seats")
        expect(page.locator(".seat")).to_have_text(
            [
                "ElectedCy Mock80 votes",
                "ElectedDi Dummy75 votes",
                "Not awardedTied: Ed Standin and Flo Filler",
            ]
        )
        expect(footing(page)).to_have_text(
            ["Write-ins0", "Votes left blank47", "Votes lost to overvotes18", "Ballots with this contest100"]
        )
        expect_sound(page)

        visit(page, "Bylaw 4")
        expect(headline).to_have_text("The measure fails")
        expect(page.locator(".runner .figure")).to_have_text(["65.00%", "35.00%"])
        line = page.locator(".bar").evaluate(
            "(bar) => parseFloat(getComputedStyle(bar, '::after').left) / bar.clientWidth"
        )
        assert line == pytest.approx(2 / 3, abs=0.005)
        expect_sound(page)

        visit(page, "Chair")
        expect(footing(page)).to_have_text(
            ["Write-ins15", "Blank10", "Overvotes6", "Ballots with this contest100"]
        )
        expect(page.locator("#states td.leaders")).to_have_text(
            ["Ana Example", "Ana ExampleWrite-ins together have 15 votes"]
        )
        page.get_by_role("button", name="Sussex").click()
        assert page.url.endswith("#contest=chair&place=Sus")
        page.reload()
        page.get_by_label("Find a precinct").fill("ea")
        page.get_by_role("button", name="East").click()
        expect(page.locator(".breakdown li")).to_have_text(
            ["Ana Example 0 votes", "Bo Sample 0 votes", "Write-ins 15", "Blank 10"]
        )
        expect(page.locator("#map")).to_be_hidden()
        expect_sound(page)
        page.go_back()
        page.go_back()
        expect(page.get_by_role("link", name="Chair")).to_be_focused()
        expect(page.locator("#contests strong")).to_have_text(
            [
                "Ana Example finishes first",
                re.compile("2 of 3 seats"),
                re.compile("^Hal"),
                "The measure fails",
                "No votes were cast",
            ]
        )
        expect_sound(page)


def test_no_places_and_outcomes_that_name_no_winner(page):
    contests = [
        contest("tied", "Tied race", "Ana Example, Bo Sample, Cy Mock", method="ranked"),
        contest("open", "Open race", "Ana Example", write_ins=True),
        contest("even", "Even measure", method="measure"),
        contest("blank", "Ignored race", "Ana Example, Bo Sample"),
    ]
    cast = ballots(
        (4, {"choices": {"tied": ["ana"], "open": "ana", "even": "yes"}}),
        (3, {"choices": {"tied": ["bo"], "open": "write-in:Secret Name", "even": "no"}}),
        (2, {"choices": {"tied": ["cy", "bo"], "open": "write-in"}}),
        (1, {"choices": {"tied": ["cy", "bo"], "even": "no"}}),
    )
    with staged('name = "Club"\nresults = "live"\n[places]\n' + "".join(contests), cast) as scene:
        page.goto(scene.url.replace("127.0.0.1", INSECURE_HOST) + "/#contest=nothing")
        expect(page.locator("#unknown-contest")).to_contain_text("has no contest “nothing”")
        expect(page.locator("#contests strong")).to_have_text(
            [
                "No winner until the count is final",
                "Write-ins could take this seat",
                "The measure is failing so far, on a tie",
                "Nobody has any votes",
            ]
        )
        page.get_by_role("button", name="Copy checkpoint").click()  # Plain HTTP has no clipboard.
        assert page.evaluate("String(getSelection())") == call(scene.url, "/v1/results").json["checkpoint"]
        visit(page, "Tied race")
        expect(page.locator(".tag, .rounds")).to_have_count(0)
        expect_sound(page, never=r"\b(states?|city|cities|places?)\b")
        scene.rig.run("close")
        expect(page.locator("#headline")).to_have_text("Bo Sample and Cy Mock are tied for last place")
        scene.rig.run("lot", "tied", "cy")
        expect(page.locator("#headline")).to_have_text("Bo Sample wins in round 2")
        scene.rig.run("release")
        expect(page.locator("#log strong").get_by_text("Lot")).to_be_visible()


@own_window()
def test_towns_without_regions_and_a_log_that_folds_do_not_fetch(page):
    text = 'name = "Club"\nresults = "live"\n[places]\nlocality = "area"\n' + contest(
        "chair", "Chair", "Ana Example, Bo Sample"
    )
    with staged(text) as scene:
        key, asked = scene.rig.key(), []
        eventually(lambda: "key" in str(call(scene.url, "/v1/log").json["log"]))
        page.on("request", lambda request: request.url.endswith("/log") and asked.append(request))
        page.clock.install(time=0)
        page.clock.pause_at(3600)
        page.goto(scene.url)
        cast = ballots((12, {"area": "Hill", "candidate": "ana"}), (24, {"area": "Dale", "candidate": "bo"}))
        for end in (12, 24, 36):
            scene.cast(key, cast[end - 12 : end])
            expect(page.locator("#summary")).to_contain_text(f"of {end} counted")
        assert len(asked) == 1
        page.clock.resume()
        nudge(page, page.locator('#cities [data-key="city Dale"]').get_by_text("24", exact=True))
        page.get_by_label("Find an area").fill("hill")
        expect(page.locator("#cities tbody th")).to_have_text(["Hill"])
        expect_sound(page)


def test_a_thousand_contests_and_electors_by_district(page):
    with staged(NATIONWIDE, nationwide_ballots()) as scene:
        page.goto(scene.url)
        expect(page.locator("#contest-count")).to_have_text("Showing 36 of 1,000.")
        expect(tile(page, "ME")).to_have_accessible_name("Maine: 70 ballots, ME")
        page.get_by_role("button", name="Show more").click()
        expect(page.get_by_role("link", name="Seat 36", exact=True)).to_be_focused()
        search, found = page.get_by_label("Find a contest"), page.locator("#contests h3")
        for typed, names in [
            ("mock998", ["Seat 998"]),
            ("D412", ["Seat 412"]),
            ("example", ["President"]),
            ("zzz", []),
        ]:
            search.fill(typed)
            expect(found).to_have_text(names)
        search.fill("seat 77")
        expect(found.first).to_have_text("Seat 77")
        visit(page, "Seat 77")
        expect(page.locator("#cities tbody th")).to_have_text(["Portland"])
        expect(page.locator("#state-summary")).to_contain_text("50 ballots counted. Di Dummy has 100.00%")
        page.go_back()
        expect(search).to_have_value("seat 77")

        page.goto(f"{scene.url}/#contest=president&place=me")
        expect(page.locator("#headline")).to_have_text("Ana Example leads for a majority of electors")
        expect(page.locator(".runner .figure")).to_have_text(["6", "5"])
        expect(page.locator("#districts li")).to_have_text(
            ["ME-1 1 electorAna Example", "ME-2 1 electorBo Sample"]
        )
        expect(tile(page, "ME")).to_have_accessible_name(
            re.compile("Ana Example ahead.*; 2 electors and 2 by district")
        )
        expect(page.locator(".tile")).to_have_count(51)
        expect(page.locator("#cities tbody th")).to_have_text(["Portland", "Bangor"])
        expect(page.get_by_role("heading", name="Maine")).to_be_in_viewport()
        expect_sound(page, never="county")


def test_regions_without_towns_where_one_has_no_contest(page):
    places = '[places]\nregion = "branch"\n[places.regions]\nN = "North"\n"Ö" = "East"\nS = "South"\n'
    chair = contest("hidden", "Chair", "Ana Example, Bo Sample", districts=["N", "Ö"], write_ins=True)
    cast = ballots(
        (12, {"branch": "N", "choices": {"hidden": "ana"}}),
        (10, {"branch": "Ö", "choices": {"hidden": "write-in"}}),
    )
    with staged(f'name = "Union"\nresults = "live"\n{places}{chair}', cast) as scene:
        page.goto(scene.url)
        page.get_by_role("button", name="East").click()
        page.reload()
        expect(page.locator("#state-summary")).to_contain_text("Write-ins together have 10 votes")
        expect(page.locator("#states-title")).to_have_text("Branch by branch")
        expect(page.locator("#city-section")).to_be_hidden()
        expect_sound(page)
        page.goto(scene.link(Place("S")))
        expect(page.get_by_role("heading", name="There is nothing on your ballot")).to_be_visible()
        page.goto(scene.link(Place("N")))
        page.get_by_label("Bo Sample").check()
        page.keyboard.press("Enter")
        expect(page.locator("#chosen")).to_have_text("ChairBo Sample")
        expect(page.locator("#choose")).to_be_hidden()  # The contest's id is also a property of the form.
