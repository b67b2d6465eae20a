"""Both pages, with the election in a DynamoDB table."""

from playwright.sync_api import expect

from tests.helpers import LIVE, votes
from tests.pages.scenes import Scene, nudge
from tests.pages.voting import RECORDED, VOTES, cast, lose_the_reply, review, title


def test_vote_check_the_receipt_and_watch_the_count(page, dynamodb):
    dynamodb.init(LIVE)
    with dynamodb.serve() as server:
        scene, voter = Scene(dynamodb, server), page.context.new_page()
        used, late = scene.links(2)
        page.goto(server.url)
        expect(page.get_by_text("Live", exact=True)).to_be_visible()
        scene.cast(dynamodb.key(), [*votes(30, "bob", city="Ithaca"), *votes(20, "alice", city="Añejo")])

        voter.route(VOTES, lose_the_reply, times=1)
        cast(voter, used)
        nudge(voter, voter.get_by_role("heading", name=RECORDED))
        voter.get_by_role("link", name="Check this receipt").click()
        expect(voter.get_by_role("status")).to_have_text("A vote with this receipt is recorded.")
        voter.goto(used)
        expect(title(voter)).to_have_text("You have already voted")

        page.bring_to_front()
        expect(page.get_by_text("Bob Sample leads").first).to_be_visible()
        expect(page.get_by_text("Ithaca").first).to_be_visible()
        review(voter, late)
        dynamodb.run("close")
        nudge(voter, voter.get_by_role("heading", name="Voting has closed"))
        assert dynamodb.tally()["candidates"] == {"alice": 20, "bob": 31, "carol": 0}
