"""axe-core finds nothing on the results page, in light and dark.

Tests that change the count check their own screens.
"""

from playwright.sync_api import expect

from tests.pages.accessibility import violations
from tests.pages.scenes import nudge
from tests.pages.windows import own_window

PHONE = {"width": 390, "height": 720}


@own_window()
def test_from_no_answer_through_the_states_to_a_lost_connection(page, nation):
    page.route("**/v1/results", lambda route: route.abort())
    page.goto(nation.url)
    expect(page.get_by_text("cannot be reached")).to_be_visible()
    assert violations(page) == []
    page.unroute("**/v1/results")
    nudge(page, page.get_by_role("heading", name="State by state"))
    assert violations(page) == []
    for code, name in [("VT", "Vermont"), ("CA", "California"), ("NY", "New York")]:
        page.goto(f"{nation.url}/#{code}")
        expect(page.get_by_role("heading", name=name)).to_be_visible()
        assert violations(page) == []
    page.get_by_label("Find a city").fill("falls")
    expect(page.get_by_text("Cañon Falls").first).to_be_visible()
    page.set_viewport_size(PHONE)
    assert violations(page) == []
    page.context.set_offline(True)
    expect(page.get_by_text("Connection lost")).to_be_visible()
    assert violations(page) == []


def test_25_candidates(page, crowd):
    page.goto(f"{crowd.url}/#OH")
    expect(page.get_by_text("Akron").first).to_be_visible()
    assert violations(page) == []
