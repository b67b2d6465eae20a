"""axe-core finds nothing on any screen of the results page, in light and dark."""

from playwright.sync_api import expect

from tests.helpers import election, votes
from tests.pages.accessibility import violations
from tests.pages.scenes import CROWD, ELECTORS, NATION, crowd_votes, nation_votes, staged

PHONE = {"width": 390, "height": 720}


def test_the_nation_its_states_and_a_lost_connection(page):
    with staged(NATION, nation_votes(), rehearsal=True) as scene:
        page.goto(scene.url)
        expect(page.get_by_role("heading", name="State by state")).to_be_visible()
        assert violations(page) == []
        for code, name in [("VT", "Vermont"), ("CA", "California"), ("NY", "New York")]:
            page.goto(f"{scene.url}/#{code}")
            expect(page.get_by_role("heading", name=name)).to_be_visible()
            assert violations(page) == []
        page.get_by_label("Find a city").fill("falls")
        expect(page.get_by_text("Cañon Falls").first).to_be_visible()
        page.set_viewport_size(PHONE)
        assert violations(page) == []
    expect(page.get_by_text("Connection lost")).to_be_visible()
    assert violations(page) == []


def test_from_no_answer_through_the_embargo_to_the_release(page):
    with staged(election("", ELECTORS)) as scene:
        page.route("**/v1/results", lambda route: route.abort())
        page.goto(scene.url)
        expect(page.get_by_text("cannot be reached")).to_be_visible()
        assert violations(page) == []
        page.unroute("**/v1/results")
        page.reload()
        expect(page.get_by_role("heading", name="No votes")).to_be_visible()
        assert violations(page) == []
        scene.cast(scene.rig.key(), [*votes(37, "bob"), *votes(23, "carol", "TX")])
        expect(page.get_by_role("heading", name="60 votes counted")).to_be_visible()
        assert violations(page) == []
        scene.rig.run("close")
        scene.rig.run("release")
        expect(page.get_by_role("heading", name="Votes by candidate")).to_be_visible()
        assert violations(page) == []


def test_25_candidates(page):
    with staged(CROWD, crowd_votes()) as scene:
        page.goto(f"{scene.url}/#OH")
        expect(page.get_by_text("Akron").first).to_be_visible()
        assert violations(page) == []
