"""The results page, on counts that stand still."""

import re

import pytest
from playwright.sync_api import expect

from ballotbox.election.us import STATES
from tests.helpers import LIVE, election, import_votes, vote, votes
from tests.pages.scenes import (
    HOSTILE,
    LONG,
    field,
    mangled_words,
    nudge,
    sideways_scroll,
    staged,
    tile,
)
from tests.spellings import TOWNS


def css(locator, name):
    return locator.evaluate("(element, name) => getComputedStyle(element)[name]", name)


def test_headline_gives_the_race_for_electors_and_its_status(page, nation):
    page.goto(nation.url)
    expect(page.locator("#headline")).to_have_text("Bob Sample leads in electors, short of a majority")
    expect(page.locator("#summary")).to_contain_text("Alice Example leads the popular vote by 1,394 votes")
    expect(page.locator(".runner .figure")).to_have_text(["31", "59"])
    expect(page.locator(".goal")).to_contain_text("83 to win164 electors in all, 71 not awarded")
    bobs_part = page.locator('.segment[data-key="bob"]').bounding_box()["width"]
    assert bobs_part / page.locator(".bar").bounding_box()["width"] == pytest.approx(59 / 164, abs=0.005)
    expect(page.locator("#standings .share")).to_have_text(["67.19%", "28.66%", "4.15%"])
    expect(page.locator("#status")).to_have_text("Provisional")
    expect(page.locator("#updated")).to_have_text(re.compile(r"Updated .*\d:\d\d:\d\d\s[AP]M E[SD]T"))
    expect(page.locator("#rehearsal")).to_be_visible()
    expect(page).to_have_title(re.compile("^Rehearsal"))


def test_map_tells_every_kind_of_state_apart_in_words(page, nation):
    page.goto(nation.url)
    for code, kind, words in [
        ("NY", "clear", "New York: Alice Example ahead by 40.06 pts; 28 electors"),
        ("TX", "narrow", "Texas: Bob Sample ahead by 2.00 pts; 40 electors"),
        ("OH", "tied", "Ohio: tied between Alice Example and Bob Sample; 17 electors"),
        ("VT", "merged", "Vermont: Alice Example ahead, merged with other places for privacy; 3 electors"),
        ("CA", "empty", "California: no votes; 54 electors"),
        ("GU", "clear", "Guam: Carol Specimen ahead by 100.00 pts"),
        ("AE", "clear", "Armed Forces Europe: Bob Sample ahead by 100.00 pts"),
    ]:
        expect(tile(page, code)).to_have_accessible_name(f"{words}, {code}")
        expect(tile(page, code)).to_contain_class(kind)
    expect(page.locator(".tile")).to_have_count(53)


def test_leaders_differ_in_shape_as_well_as_colour_in_light_and_dark(page, nation):
    page.goto(nation.url)
    papers, leaders = set(), [tile(page, code) for code in ("NY", "PA", "GU")]
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert len({css(state, "backgroundColor") for state in leaders}) == 3
        assert len({css(state.locator(".mark"), "clipPath") for state in leaders}) == 3
        papers.add(css(page.locator("body"), "backgroundColor"))
    assert len(papers) == 2


def test_page_knows_the_same_places_as_the_server(page, nation):
    page.goto(nation.url)
    assert page.evaluate("import('/static/places.js').then((places) => places.PLACE_NAMES)") == STATES
    tiles = page.evaluate(
        "(all) => import('/static/places.js').then(({ tiles }) => tiles(all))", list(STATES)
    )
    assert sorted(one["code"] for one in tiles) == sorted(STATES)
    assert len({(one["row"], one["column"]) for one in tiles if one["column"] < 11}) == len(STATES)


def test_state_table_sorts_by_number_and_keeps_merged_states_last(page, nation):
    page.goto(nation.url)
    table = page.locator("#states")
    totals = table.locator("tbody td:nth-child(5)")
    table.get_by_role("button", name="Votes").click()
    expect(totals).to_have_text(["3,395", "100", "40", "30", "25", "14", "0", "14"])
    table.get_by_role("button", name="Votes").click()
    expect(totals).to_have_text(["0", "14", "25", "30", "40", "100", "3,395", "14"])
    expect(table.locator('[aria-sort="ascending"]')).to_have_text("Total votes")
    table.get_by_role("button", name="Lead", exact=True).click()
    expect(table.locator("tbody th").first).to_have_text("Ohio")
    expect(table.locator("tbody th").last).to_have_text("Vermont, WyomingMerged for privacy")


def test_cities_come_a_page_at_a_time_and_can_be_searched(page, nation):
    page.goto(f"{nation.url}/#NY")
    cities, search = page.locator("#cities tbody th"), page.get_by_label("Find a city")
    expect(page.locator("#city-count")).to_have_text("Showing 10 of 133.")
    page.get_by_role("button", name="Show more").click()
    expect(cities).to_have_count(110)
    page.get_by_role("button", name="Show more").click()
    expect(cities.last).to_have_text(re.compile(r"^2,000 places, merged for privacy.{0,60} 1,997 others$"))
    search.fill("CANON")
    expect(cities).to_have_text(["Cañon Falls"])
    search.fill("hamlet 1999")
    expect(cities).to_have_text(["2,000 places, merged for privacyIncludes Hamlet 1999"])
    search.fill("Atlantis")
    expect(page.locator("#city-count")).to_contain_text("No city with votes matches")


def test_cities_that_cannot_be_read_are_asked_for_again(page, nation):
    page.route("**/v1/results/TX", lambda route: route.fulfill(status=503, json={"status": "unavailable"}))
    page.goto(f"{nation.url}/#TX")
    expect(page.locator("#city-count")).to_contain_text("cannot be read just now")
    page.unroute("**/v1/results/TX")
    nudge(page, page.get_by_role("rowheader", name="Austin"))


def test_a_late_answer_is_not_shown_under_another_state(page, nation):
    held = []
    page.route("**/v1/results/TX", lambda route: held.append(route))
    with page.expect_request("**/v1/results/TX"):
        page.goto(f"{nation.url}/#TX")
    tile(page, "OH").click()
    expect(page.locator("#cities tbody th")).to_have_text(["Akron"])
    with page.expect_request_finished(lambda request: request.url.endswith("/TX")):
        held[0].continue_()
    page.get_by_label("Find a city").fill("a")
    expect(page.locator("#cities tbody th")).to_have_text(["Akron"])


def test_a_merged_state_keeps_its_own_leader_and_its_towns(page, nation):
    page.goto(nation.url)
    expect(page.locator('#states [data-key="merged"] .leader')).to_have_text(
        ["Alice Example", "Carol Specimen"]
    )
    page.locator("#states").get_by_role("button", name="Wyoming").click()
    expect(page.locator("#state-summary")).to_contain_text("merged with those of Vermont")
    expect(page.locator("#cities tbody th")).to_have_text(["2 places, merged for privacyCody and Vermont"])
    tile(page, "VT").click()
    expect(page.locator("#state-summary")).to_contain_text("Alice Example is ahead in Vermont")
    expect(page.locator("#city-section")).to_be_hidden()


def test_a_territory_changes_no_leader_on_the_page(page):
    counts = {"NY": (60, 40), "FL": (40, 55), "WY": (27, 25), "GU": (0, 3)}
    ballots = [
        one for state, (a, b) in counts.items() for one in votes(a, "alice", state) + votes(b, "bob", state)
    ]
    with staged(election("", "[electors]\nNY = 28\nFL = 30\nWY = 3"), ballots) as scene:
        scene.rig.run("close")
        scene.rig.run("release")
        page.goto(f"{scene.url}/#WY")
        expect(page.locator("#headline")).to_have_text("Alice Example wins a majority of electors")
        expect(tile(page, "WY")).to_have_accessible_name(re.compile("Wyoming: Alice Example ahead"))
        expect(tile(page, "GU").locator(".mark")).to_have_count(0)
        expect(page.locator('#states [data-key="merged"] .leader')).to_have_text(["Alice Example"])
        expect(page.locator("#cities td.leaders")).to_have_text(["Not shown"])


def expect_arrival(page, name):
    """The state's name is focused, in the title, and on screen with no banner over it."""
    heading = page.get_by_role("heading", name=name)
    expect(heading).to_be_focused()
    expect(heading).to_be_in_viewport(ratio=1)
    expect(page).to_have_title(re.compile(name))
    assert heading.bounding_box()["y"] >= page.locator("#banners").bounding_box()["height"]


@pytest.mark.parametrize("width", [1280, 195])
def test_back_forward_and_the_address_lead_to_the_top_of_a_state(page, nation, width):
    page.set_viewport_size({"width": width, "height": 400})
    page.goto(f"{nation.url}/#NY")
    expect_arrival(page, "New York")
    page.locator("#states").get_by_role("button", name="Texas").click()
    expect_arrival(page, "Texas")
    page.go_back()
    expect_arrival(page, "New York")
    page.go_forward()
    expect_arrival(page, "Texas")
    page.get_by_role("button", name="Close").click()
    expect(page).to_have_title("Rehearsal: Test election: results")
    page.goto(f"{nation.url}/#CA")
    expect_arrival(page, "California")


def test_a_towns_row_opens_to_each_candidates_votes(page, nation):
    page.goto(f"{nation.url}/#NY")
    town = page.locator("#cities").get_by_role("button", name="New York")
    town.click()
    expect(page.locator(".breakdown li")).to_have_text(
        ["Alice Example 60 votes", "Bob Sample 20 votes", "Carol Specimen 0 votes"]
    )
    expect(town).to_be_focused()
    page.set_viewport_size({"width": 390, "height": 720})
    total = page.locator('#cities [data-key="city New York"] td').last
    assert "Total votes" in total.evaluate("(cell) => getComputedStyle(cell, '::before').content")
    town.click()
    expect(page.locator(".breakdown")).to_have_count(0)


def test_search_finds_a_town_by_any_of_its_spellings(page):
    towns = [town for town in TOWNS if len(town) > 1]
    with staged(LIVE, [vote(str(n), city=town[0]) for n, town in enumerate(towns * 10)]) as scene:
        page.goto(scene.url)
        for town in towns:
            for spelling in [*town, town[0][:-2]]:
                page.get_by_label("Find a city").fill(spelling)
                expect(page.locator("#cities tbody th")).to_have_text([town[0]])


def test_words_stay_whole_on_a_zoomed_phone(page):
    names = ["Maximiliana Featherstonehaugh", "Bartholomew Vanderplaceholder"]
    ballots = votes(1200, "c0", "MA", "Williamstown") + votes(900, "c1", "PA", "Mechanicsburg")
    with staged(field(names) + "\n[electors]\nMA = 11\nPA = 19", ballots, rehearsal=True) as scene:
        page.goto(f"{scene.url}/#MA")
        page.get_by_role("button", name="Williamstown").click()
        for width in (195, 260, 320, 360, 390, 520, 700, 810, 1000):
            assert (width, sideways_scroll(page, width), mangled_words(page)) == (width, 0, [])


def test_keyboard_reaches_a_state_its_cities_and_the_table(page, nation):
    page.goto(nation.url)
    expect(tile(page, "AK")).to_be_visible()
    for key in ["Tab", "ArrowDown", *["ArrowRight"] * 7]:
        page.keyboard.press(key)
    expect(tile(page, "NY")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="New York")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type("falls")
    expect(page.locator("#cities tbody th")).to_have_text(["Cañon Falls"])
    page.keyboard.press("Escape")  # Clears the search.
    page.keyboard.press("Escape")
    expect(page.locator("#state")).to_be_hidden()
    expect(tile(page, "NY")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator('#states [aria-sort="descending"]')).to_have_text("State")


@pytest.mark.parametrize("scene", ["nation", "crowd"])
def test_nothing_scrolls_sideways_on_a_phone(page, scene, request):
    page.goto(f"{request.getfixturevalue(scene).url}/#NY")
    expect(page.locator("#cities")).to_be_visible()
    assert [sideways_scroll(page, width) for width in (195, 260, 320, 390, 700)] == [0] * 5


def test_names_stay_text(page, crowd):
    page.goto(f"{crowd.url}/#NY")
    expect(page.locator("h1")).to_have_text(f"{HOSTILE} {LONG}")
    expect(page.locator('#standings [data-key="c0"] bdi')).to_have_text([HOSTILE, f"{HOSTILE} Party"])
    expect(page.locator("#cities tbody th")).to_have_text([HOSTILE, LONG])
    expect(page.locator("body img, body script")).to_have_count(0)
    expect(page.locator("#rehearsal")).to_be_hidden()


def test_the_policy_refuses_markup_from_strings(page, crowd):
    page.goto(crowd.url)
    refusal = """() => {
        addEventListener("securitypolicyviolation", (event) => event.stopPropagation(), { capture: true });
        try { document.body.innerHTML = "<b>bold</b>"; } catch (error) { return error.name; }
    }"""
    assert page.evaluate(refusal) == "TypeError"


def test_a_field_of_25_without_electors(page, crowd):
    page.goto(crowd.url)
    expect(page.locator("#headline")).to_have_text("Person 24 leads")
    expect(page.locator(".goal")).to_have_count(0)
    expect(page.locator("#states thead th")).to_have_text(["State", "Leader", "Share", "Lead", "Total votes"])
    marks = page.locator("#standings .mark")
    expect(marks).to_have_count(6)
    assert len({css(mark, "backgroundColor") for mark in marks.all()}) == 6
    page.get_by_role("button", name="Show all 25 candidates").click()
    expect(marks).to_have_count(25)
    expect(tile(page, "VT").locator(".mark")).to_have_attribute("data-number", "4")
    expect(page.locator("#legend")).to_contain_text("Person 3")


@pytest.mark.parametrize("names", [["Ann", "Ben", "Cy"], ["Cy", "Ben", "Ann"]])
def test_a_tie_is_a_tie_in_any_ballot_order(page, names):
    with staged(field(names), [*votes(4, "Ann"), *votes(4, "Ben"), *votes(1, "Cy")]) as scene:
        page.goto(scene.url)
        expect(page.locator("#headline")).to_have_text("Ann and Ben are tied")
        expect(page.locator("#standings li:has(.tag) .who strong")).to_have_text(["Ann", "Ben"])
        expect(page.locator("#state-summary")).to_contain_text("Cities are withheld below 10 votes")


def test_a_tie_in_electors_is_not_settled_by_the_popular_vote(page):
    tied = election('results = "live"', "[electors]\nNY = 5\nTX = 5")
    with staged(tied, [*votes(30, "alice"), *votes(10, "bob", "TX")]) as scene:
        page.goto(scene.url)
        expect(page.locator("#headline")).to_have_text("Alice Example and Bob Sample are tied in electors")


def test_one_state_shows_its_cities_at_once_and_one_vote_is_not_rounded_away(page):
    with staged(LIVE, [*votes(9999), *votes(1, "bob")]) as scene:
        page.goto(scene.url)
        expect(page.locator(".runner .figure")).to_have_text(["99.99%", "0.01%"])
        expect(page.locator("#cities tbody th")).to_have_text(["New York"])
        expect(page.locator("#map")).to_be_hidden()
        assert page.locator('.segment[data-key="bob"]').bounding_box()["width"] >= 1
        import_votes(scene.rig, votes(11_000, city="Albany"))
        expect(page.locator("#standings .share")).to_have_text([">99.99%", "<0.01%", "0.00%"])
        assert "100.00%" not in page.locator(".lede").inner_text()
