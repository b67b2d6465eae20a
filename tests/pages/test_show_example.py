"""examples/show.html votes from another origin, in Chromium."""

from playwright.sync_api import expect

from loadtest.issuer import Reply, stand_in_issuer
from tests.helpers import ROOT, election


def test_a_listed_origin_votes_until_no_vote_is_left_and_another_cannot(browser, embedded):
    with stand_in_issuer() as issuer, stand_in_issuer() as stranger:
        embedded.init(election("votes_per_voter = 2", "[places]\n" + issuer.login_table))
        with embedded.serve() as server, browser.new_context() as context:
            html = (ROOT / "examples/show.html").read_text().replace("http://127.0.0.1:8080", server.url)
            issuer.replies["/"] = Reply(200, {"Content-Type": "text/html"}, html.encode())
            stranger.replies = {"/": issuer.replies["/"], "/token": issuer.reply("/token?sub=other")}
            page = context.new_page()
            status = page.get_by_role("status")
            page.goto(issuer.url)
            page.get_by_role("button", name="Alice Example").click()
            expect(status).to_have_text("Counted for Alice Example. Votes left: 1.")
            page.reload()
            expect(status).to_have_text("Votes left: 1.")

            def lose_the_answer(route):
                assert route.fetch().status == 201
                route.abort()

            page.route("**/v1/votes", lose_the_answer, times=1)
            page.get_by_role("button", name="Bob Sample").click()
            expect(status).to_have_text("Counted for Bob Sample. Votes left: 0.")
            expect(page.get_by_role("button", name="Bob Sample")).to_be_disabled()

            page = context.new_page()
            with page.expect_console_message(lambda message: "CORS" in message.text):
                page.goto(stranger.url)
            expect(page.get_by_role("status")).to_contain_text("No answer yet")
    assert embedded.tally()["candidates"] == {"alice": 1, "bob": 1, "carol": 0}
