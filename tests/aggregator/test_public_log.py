"""What of the log reaches the public."""

import pytest

from aggregator.board.public_log import public_acts
from ballotbox.election.definition import now
from ballotbox.records.adminlog import Act
from tests.helpers import board_with, call, cast, election, eventually, import_votes, votes, write_csv


@pytest.mark.parametrize(
    ("stored", "before_release", "after_release"),
    [
        (
            ("import", "3 accepted, 0 already voted, 1 rejected from /srv/jo.csv"),
            [("import", "3 accepted, 0 already voted, 1 rejected")],
            None,
        ),
        (("import", "/srv/jo.csv"), [("import", "")], None),
        (
            ("tokens", "a roll of 9 voters, with leading zeros to 4 digits"),
            [("tokens", "a roll of 9 voters")],
            None,
        ),
        (("pardon v-17", "v-17"), [("other", "")], None),
        (("lot", "mayor: bo lost the draw"), [], [("lot", "mayor: bo lost the draw")]),
    ],
)
def test_only_what_is_known_to_be_safe_is_published(stored, before_release, after_release):
    for released, expected in [(False, before_release), (True, after_release or before_release)]:
        assert [(a.act, a.detail) for a in public_acts([Act(now(), *stored, "n")], released)] == expected


def test_the_route_lists_the_acts_and_how_ballots_came(embedded):
    embedded.init(election())
    import_votes(embedded, votes(3))
    with embedded.serve() as server:
        cast(server.url, embedded.run("key", "create", "Hall").strip(), votes(2, "bob"))
        embedded.run("key", "revoke", "Hall")
        key = embedded.run("key", "create", "Hall").strip()
        embedded.run(
            "import",
            write_csv(embedded.folder / "more.csv", votes(4, "carol")),
            "--url",
            server.url,
            "--key",
            key,
        )
        embedded.run("close")
        board_with(server.url, final=True)
        eventually(lambda: call(server.url, "/v1/log").json["log"][-1]["act"] == "close")
        public, board = call(server.url, "/v1/log").json, call(server.url, "/v1/results").json
    assert [(act["act"], act["detail"]) for act in public["log"]] == [
        ("init", "rehearsal"),
        ("import", "3 accepted, 0 already voted, 0 rejected"),
        ("key create", "Hall for all voters"),
        ("key revoke", "Hall"),
        ("key create", "Hall for all voters"),
        ("close", "9 votes"),
    ]
    assert public["channels"] == {"import": 3, "key Hall": 2, "key Hall #2": 4}
    status = embedded.run("status")
    assert "By key Hall: 2\n  By key Hall #2: 4\n" in status
    assert f"Checkpoint: {board['checkpoint']}\n" in status
