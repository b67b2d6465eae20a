"""Files of whole ballots: contests in columns, ballots without ids, and JSON lines."""

import json
import signal
import subprocess

import pytest

from ingest.files.ballot_sheet import open_ballot_sheet
from ingest.files.headers import ballot_columns
from loadtest.rig import TALLYROOM
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.sheets import Source
from tests.helpers import LIVE, defined, election, eventually, read_csv, real_data, refusal, vote
from tests.tallyroom_kit.test_sheets import workbook

CLUB = """
name = "Club"
[places]
[[contests]]
id = "mayor"
name = "The Mayor"
method = "ranked"
skipped_ranks_max = 0
write_ins = true
candidates = [{ id = "bo", name = "Bo" }, { id = "cy", name = "Cy" }, { id = "di", name = "Di" }]
[[contests]]
id = "park"
name = "Park"
method = "measure"
districts = ["north"]
[[contests]]
id = "council"
name = "Council"
seats = 2
candidates = [{ id = "ana", name = "Ana A" }, { id = "ben", name = "Ben" }, { id = "uwi", name = "Uwi" }]
"""
CHOICES = {"mayor": ["cy", "bo"], "council": ["ana", "ben"]}


async def read(tmp_path, content, *named, batch=None, election_file=CLUB):
    """Each row's choices, or why it was refused."""
    (path := tmp_path / "ballots").write_bytes(content if isinstance(content, bytes) else content.encode())
    source = Source(str(path), "utf-8", ballot_columns(definition := defined(election_file), named, []))
    with open_ballot_sheet(source, definition, None, batch) as sheet:
        [ballots] = [ballots async for ballots in sheet.read()]
    return [one.choices for one in ballots.votes] + [result.detail for _, result in sorted(ballots.refused)]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("voter_id,mayor,,,council,\nv,cy,bo,,ana,ben", []),
        ("Title\nCouncil;the  mayor;Voter ID;COUNCIL;The Mayor;x;;\nBen;Cy;v;ana a;Bo;di;;\n", []),
        ("voter_id,mayor,Unnamed: 2,Council,Council.1,,,\nv,cy,bo,ana,ben,,,\n", []),
        (
            "voter_id,2,1,council,\nv,bo,cy,ana,ben\nvoter_id,2,1,council,\n",
            [("mayor", "1"), ("The Mayor", "2")],
        ),
        (workbook([["voter_id", "mayor", None, "council"], ["v", "cy", "bo", "ana", "ben"]]), []),
    ],
    ids=["empty titles", "repeated titles", "pandas", "named and joined", "workbook"],
)
async def test_every_layout_gives_the_same_ballot(tmp_path, content, named):
    assert await read(tmp_path, content, *named) == [CHOICES]


@pytest.mark.parametrize(
    ("ranks", "cells", "counted"),
    [
        ("", "bo,bo,bo,bo", "bo"),
        ("", "cy,,bo,di", ["cy", "bo", "di"]),
        ("", "cy,bo,di,UWI", ["cy", "bo", "di"]),
        ("ranks = 2", "cy,,cy,bo", ["cy", "bo"]),
        ("ranks = 2", "cy,bo,di,", "overvote"),
    ],
)
async def test_spare_rank_columns_do_not_spoil_a_ranking(tmp_path, ranks, cells, counted):
    election_file = CLUB.replace("skipped_ranks_max = 0", ranks)
    content = f"voter_id,council,mayor,mayor,mayor,mayor\nv,ana,{cells}\n"
    assert await read(tmp_path, content, election_file=election_file) == [
        {"mayor": counted, "council": "ana"}
    ]


async def test_marks_as_paper_has_them(tmp_path):
    rows = [
        "UWI,,,UWI,,",
        ",bo,,ana,ben,uwi",
        "bo,bo,cy,ana,ana,ben",
        "overvote,di,,undervote,,",
        "#N/A,,,,,",
    ]
    assert await read(tmp_path, "mayor,,,council,,\n" + "\n".join([*rows, ",,,,,", ""]), batch="b") == [
        {"mayor": "write-in", "council": "uwi"},
        {"mayor": [], "council": "overvote"},
        {"mayor": ["bo", "cy"], "council": ["ana", "ben"]},
        {"mayor": "di", "council": []},
        "a cell holds #N/A, which a spreadsheet shows in place of a value",
        "the row is empty: if it is a blank ballot, write undervote in it",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("voter_id,council,Council 2\nv,ana,ben\n", "more marks of council"),
        ("voter_id,council,Ward\nv,ana,North\n", "--column 'districts=Ward'"),
        ("voter_id,council,mayor\nv,ana,bo\nvoter_id,mayor,council\n", "line 3: a second header"),
        ("voter_id,candidate\nv,ana\n", "--column mayor=HEADER"),
    ],
)
async def test_columns_that_could_give_a_wrong_count_stop_the_file(tmp_path, content, cause):
    with pytest.raises(TallyroomError, match=cause):
        await read(tmp_path, content)


def reasons(rig, name="rejects.csv"):
    return [row["reason"] for row in read_csv((rig.folder / name).read_text())]


def test_a_ballot_has_the_contests_of_its_districts_and_no_others(embedded):
    embedded.init(CLUB)
    (embedded.folder / "roll.csv").write_text("voter_id,districts\na,North; school-3\nb,\nc,north\nd,\n")
    made = embedded.attempt("tokens", "roll.csv")
    assert "no contest uses: school-3." in made.stderr
    words = ["import", "-", "--roll=roll.csv", "--rejects=rejects.csv"]
    embedded.attempt(*words, input="voter_id,mayor,council\na,bo,ana\nb,bo,\n")
    assert "contest park is on this ballot, and has no column" in reasons(embedded)[0]
    text = "voter_id,mayor,council,park,districts\na,,,yes,\nc,,,,\nd,,,no,\nd,,,no,north\n"
    assert embedded.attempt(*words, input=text).stdout.startswith("2 accepted, 0 already voted, 2 rejected")
    assert reasons(embedded) == [
        "contest park is not on this voter's ballot",
        "districts is not the voter's: line 5 of the roll has none",
    ]
    park = embedded.tally()["contests"]["park"]
    assert (park["ballots"], park["candidates"], park["undervotes"]) == (2, {"yes": 1, "no": 0}, 1)


@pytest.mark.parametrize("route", ["store", "url"])
def test_an_anonymous_batch_counts_once(embedded, route):
    embedded.init(CLUB)
    text = "mayor,council\nbo,ana\nzed,ana\n" + "cy,ben\n" * 1200
    with embedded.serve() as server:
        options = ["--url", server.url, "--key", embedded.key()] if route == "url" else []

        def run(name, text):
            done = embedded.attempt(
                "import", "-", "--anonymous", name, "--rejects=rejects.csv", *options, input=text
            )
            return done.stdout + done.stderr

        assert run("box 1", text).startswith("1201 accepted, 0 already voted, 1 rejected")
        corrected = (embedded.folder / "rejects.csv").read_text().replace("zed", "di")
        assert "as the batch 'box 1'" in run("box 2", "Copy\n\n" + text.replace(",", ";").replace("bo", "Bo"))
        changed = text.replace("zed", "bo")[:-4] + "ana\n"
        assert "line 1203 differs from row 1202" in run("box 1", changed)
        assert "of the batch 'box 1'" in run("box 2", corrected)
        assert run("box 1", corrected).startswith("1 accepted")
        assert run("Box 1", text.replace("zed", "di")).startswith("0 accepted, 1202 already voted")
        for box in "34":
            assert run(box, f"mayor,council,box\ndi,ana,{box}\n").startswith("1 accepted")
    assert embedded.tally()["contests"]["mayor"]["candidates"] == {"bo": 1, "cy": 1200, "di": 3}
    assert "has voter ids" in refusal(
        embedded, "import", "-", "--anonymous=b", input="voter_id,mayor\nv,bo\n"
    )


def test_several_ballots_a_voter_need_their_request_ids(embedded):
    embedded.init(election("votes_per_voter = 2", "[places]"))
    assert "lacks request_id" in refusal(embedded, "import", "-", input="voter_id,candidate\nv,bob\n")
    embedded.run("import", "-", input="voter_id,candidate,request_id\nv,bob,1\n")
    text = "voter_id,candidate,request_id\nv,bob,1\nv,bob,2\nv,bob,3\nw,bob,1\nw,alice,1\nw,bob,\n"
    for options in (["--dry-run"], []):
        assert (
            "2 accepted, 3 already voted, 1 rejected"
            in embedded.attempt("import", "-", *options, input=text).stdout
        )
    assert embedded.tally()["candidates"]["bob"] == 3


@pytest.mark.parametrize("route", ["store", "url"])
def test_json_lines_are_stored_as_they_arrive(embedded, route):
    embedded.init(LIVE)
    with embedded.serve() as server:
        words = [
            *TALLYROOM,
            "import",
            "-",
            "--format=jsonl",
            "--rejects",
            str(embedded.folder / "rejects.csv"),
        ]
        words += ["--url", server.url, "--key", embedded.key()] if route == "url" else []
        with subprocess.Popen(words, env=embedded.env, stdin=subprocess.PIPE, text=True) as process:
            lines = ["\ufeff" + json.dumps(vote("a")), "", "{", json.dumps(vote("x" * 1_000_000)), "[]"]
            process.stdin.write("\r\n".join([*lines, json.dumps(vote("b")), '{"voter_id": "c", ']))
            process.stdin.flush()
            eventually(lambda: embedded.tally()["total"] == 2)
            eventually(lambda: len(reasons(embedded)) == 3)
            assert "longer than" in reasons(embedded)[1]
            process.stdin.write('"candidate": "bob", "state": "NY", "city": "Troy", "zip": "12180"}\n')
            process.stdin.flush()
            eventually(lambda: embedded.tally()["total"] == 3)
            if route == "store":
                process.send_signal(signal.SIGTERM)
            else:
                process.stdin.close()
            assert process.wait(60) == 1
    if route == "store":
        assert "stopped part of the way: " in embedded.run("status")


def test_rhode_islands_export_as_published(rig):
    rig.init(real_data("election-ri-2018.toml").read_text())
    naming = ["--column=voter_id=Cast Vote Record", "--column=districts=Ballot Style"]
    assert rig.run("import", real_data("ballots-ri-2018.csv"), *naming).startswith("534 accepted")
    expected, counted = json.loads(real_data("counts-ri-2018.json").read_text()), rig.tally()["contests"]
    assert len(expected) == 31
    assert {c: {field: counted[c][field] for field in figures} for c, figures in expected.items()} == expected


@pytest.mark.parametrize(
    ("rule", "frey", "dehn"), [("", 46716, 34971), ("skipped_ranks_max = 1", 46704, 34970)]
)
def test_the_ranked_ballots_of_minneapolis(embedded, rule, frey, dehn):
    text = real_data("election-minneapolis-2017.toml").read_text()
    embedded.init(text.replace("ranks = 3", f"ranks = 3\n{rule}"))
    words = ["import", real_data("ballots-minneapolis-2017.csv.gz"), "--anonymous=2017", "--ignore=Count"]
    naming = [f"--column=mayor={rank} Choice" for rank in ("1st", "2nd", "3rd")]
    assert embedded.run(*words, *naming).startswith("105928 accepted")
    last = embedded.tally()["contests"]["mayor"]["rounds"][-1]
    assert last["candidates"] == {"jacob-frey": frey, "raymond-dehn": dehn}
