"""replay, loadtest and demo."""

import re
import subprocess
import sys
from collections import Counter

import pytest
from uv import find_uv_bin

from ballotbox.election.election_file import read_definition
from loadtest.ballots import tallied_figures
from loadtest.geography import ELECTORS
from loadtest.issuer import stand_in_issuer
from loadtest.replay import differences, shuffled
from loadtest.results import RESULT_FIELDS, Cell, election_file, read_results
from tallyroom_kit.columns import Columns
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.sheets import Source
from tests.helpers import LIVE, ROOT, election, read_csv, real_data, refusal
from tests.ingest.test_ballots import MEETING

RESULTS = """state,city,candidate,votes
VT,Stowe,Alice Example,"1,200"
VT,STOWE,bob,30
VT,Stowe,bob,4
MA,Lee,bob,0
"""


def test_replay_into_a_running_rehearsal_twice(rig):
    rig.init(LIVE)
    with rig.serve() as server:
        for _ in range(2):
            assert "no difference" in rig.run("replay", "-", "--url", server.url, input=RESULTS)
    assert rig.tally()["candidates"] == {"alice": 2400, "bob": 68, "carol": 0}


def test_made_up_votes_never_go_to_a_real_election(embedded):
    embedded.init(LIVE, rehearsal=False)
    key = embedded.key()
    with embedded.serve() as server:
        for options in ([], ["--url", server.url], ["--url", server.url, "--key", key]):
            assert "rehearsal" in refusal(embedded, "replay", "-", *options, input=RESULTS)
            assert "rehearsal" in refusal(embedded, "loadtest", *options)
        locust = [
            sys.executable,
            "-m",
            "locust",
            "-f",
            ROOT / "loadtest/locustfile.py",
            "--headless",
            "-u1",
            "-t1",
        ]
        done = subprocess.run(
            [*locust, "-H", server.url, "--station-key", key, "SingleVoter"], capture_output=True
        )
        assert (done.returncode, b"--rehearsal" in done.stderr) == (1, True)
    assert embedded.tally()["total"] == 0


def test_shuffling_keeps_every_vote_and_the_comparison_can_fail():
    results = Counter({Cell("VT", "a", "x"): 250_001, Cell("VT", "b", "x"): 249_999, Cell("VT", "c", "x"): 1})
    cells = list(shuffled(results))
    assert differences(results, Counter(cells)) == []
    assert {cell.city for cell in cells[:100]} >= {"a", "b"}
    assert len(differences(results, Counter([*cells[1:], Cell("VT", "d", "x")]))) == 2


def test_an_ambiguous_number_of_votes_is_named_with_its_line(tmp_path):
    (path := tmp_path / "results.csv").write_text("state;candidate;votes\nVT;A;12\nVT;B;1.234\n")
    with pytest.raises(TallyroomError, match=r"line 3: .*'1\.234'"):
        read_results(Source(str(path), "utf-8"), 1)


def published(tmp_path, text, **options):
    (path := tmp_path / "results.csv").write_text(text)
    return read_results(Source(str(path), "utf-8", Columns(RESULT_FIELDS, **options)), 1)


def test_rows_that_are_no_candidate_are_left_out_and_made_up_towns_are_announced(tmp_path):
    others = ["Total Votes Cast", "Blanks", "OVERVOTES", "Under Votes", "Blank/Void", "Spoiled", "TOTALS"]
    kept = ["Don Blankenship", "Write-in Totals", "None of These Candidates"]
    results, notes = published(
        tmp_path, "state,city,candidate,votes\n" + "".join(f"VT,Stowe,{name},7\n" for name in others + kept)
    )
    assert results == {Cell("VT", "Stowe", name): 7 for name in kept}
    assert len(notes) == len(others)
    by_place = "state,Place,candidate,votes\nVT,Stowe,A,7\n"
    assert "made-up towns" in published(tmp_path, by_place).notes[0]
    assert published(tmp_path, by_place, named=[("city", "Place")]) == ({Cell("VT", "Stowe", "A"): 7}, [])


@pytest.mark.parametrize(
    ("column", "rows", "cause"),
    [
        ("x", "Stowe,A,5, TOTALS,A,5,", "line 3: 'TOTALS' is a total"),
        ("precinct", "Stowe,A,5,1 Stowe,A,5,Total", "line 3: the column 'precinct' has totals"),
        ("Office", "Stowe,A,5,Mayor Stowe,B,5,Clerk", "line 3: the column 'Office' has both"),
        ("x", "Lee,A,50, Lee,B,9, Ely,A,70, Ely,B,1, Vermont,A,120, Vermont,B,10,", "'Vermont' has the sums"),
        ("x", "Lee,A,50, Lee,B,9, Ely,A,70, Ely,B,1, Lee,Both,59, Ely,Both,71,", "'Both' has the sums"),
    ],
)
def test_results_that_would_be_doubled_or_mixed_are_refused(tmp_path, column, rows, cause):
    text = f"state,city,candidate,votes,{column}\n" + "".join(f"VT,{row}\n" for row in rows.split())
    with pytest.raises(TallyroomError, match=cause):
        published(tmp_path, text)
    if column != "x":
        assert published(tmp_path, text, ignored=[column]).results.total() == 10


def test_any_names_give_an_election_file_that_reads(tmp_path):
    names = ['Ro "Rocky" \\ Example', "A B", "a-b", "A.B", "候选人", "Другой", "x" * 100, "x" * 101]
    (path := tmp_path / "election.toml").write_text(election_file("E", dict.fromkeys(names, ""), {}), "utf-8")
    assert [candidate.name for candidate in read_definition(path).contests[0].candidates] == names


def test_vermont_2020_replays_with_no_difference_in_any_town(embedded):
    results = real_data("results-vt-2020.csv")
    embedded.run("replay", results, "--write-election", "vt.toml")
    embedded.run("init", "vt.toml", "--rehearsal")
    assert "246 towns: no difference" in embedded.run("replay", results)
    assert embedded.tally()["total"] == 367_428
    assert embedded.tally()["candidates"]["joseph-biden"] == 242_820


def test_a_sample_of_massachusetts_2020_replays_on_dynamodb(embedded):
    done = embedded.run(
        "replay", real_data("results-ma-2020.csv"), "--scale", "0.003", "--engine", "dynamodb"
    )
    assert "351 towns: no difference" in done


def test_the_state_results_of_2024_give_312_to_226(embedded):
    published = read_csv(real_data("electoral-votes.csv").read_text())
    assert {row["state"]: int(row["votes_2024"]) for row in published} == ELECTORS
    done = embedded.run(
        "replay", real_data("results-states-2024.csv"), "--scale", "0.001", "--engine", "embedded"
    )
    assert re.search(r"TRUMP .* 312 .*\nHARRIS .* 226\n", done)


def test_loadtest_checks_the_tally_against_the_acknowledged_votes(rig):
    rig.init(LIVE)
    done = rig.run("loadtest", "--seconds", "2", "--users", "20", "--processes", "2")
    assert f"Acknowledged {rig.tally()['total']:,} votes" in done
    assert re.search(r"/v1/results .*/v1/votes .*/v1/votes/batch ", done, re.DOTALL)


def test_loadtest_counts_the_answers_that_its_workers_get_after_the_time_is_up(dynamodb):
    dynamodb.init(LIVE)
    done = dynamodb.run("loadtest", "--seconds=2", "--users=100", "--processes=2", "--scenario=batch")
    assert f"Acknowledged {dynamodb.tally()['total']:,} votes" in done


def test_loadtest_fails_when_the_tally_is_not_the_acknowledged_votes(embedded):
    embedded.init(LIVE)
    key = embedded.key()
    embedded.run("backup", "stale")
    with embedded.serve() as server:
        options = ["loadtest", "--seconds", "1", "--scenario", "single", "--url", server.url, "--key", key]
        without_store = {name: value for name, value in embedded.env.items() if name != "TALLYROOM_STORE"}
        assert "Acknowledged" in embedded.run(*options, env=without_store)
        assert "not the acknowledged votes" in refusal(embedded, *options, "--store", "stale")


def test_ten_seconds_of_log_in_votes_leave_a_tally_equal_to_the_ledger(rig):
    with stand_in_issuer() as issuer:
        rig.init(election("votes_per_voter = 20", issuer.login_table))
        issuer.keys[0].write(rig.folder / "key.json")
        done = rig.run(
            "loadtest", "--scenario=audience", "--login-key=key.json", "--seconds=10", "--users=30"
        )
    total = rig.tally()["total"]
    assert total % 20 == 0
    assert f"Acknowledged {total:,} votes" in done
    assert re.search(r"Also [1-9][\d,]* resent, [1-9][\d,]* second votes refused", done)


def test_loadtest_makes_its_own_show_and_asks_for_the_key_of_another(embedded):
    assert "Acknowledged" in embedded.run(
        "loadtest", "--scenario=audience", "--engine=embedded", "--seconds=1", "--users=2"
    )
    assert "--login-key" in refusal(embedded, "loadtest", "--scenario=audience")


def test_loadtest_sends_whole_ballots_and_checks_every_figure(embedded):
    embedded.init("votes_per_voter = 2\n" + MEETING)
    assert "Acknowledged" in embedded.run("loadtest", "--seconds=2", "--users=20")
    tally = embedded.tally()
    assert all(tallied_figures(tally)[name] for name in ("council: (write-ins)", "mayor: fay", "bylaw: no"))
    assert 0 < tally["contests"]["bylaw"]["ballots"] < tally["total"]


def test_the_demo_on_dynamodb(embedded):
    assert "Checked: the tally equals" in embedded.run("demo", "--engine", "dynamodb")


def test_a_plain_install_of_the_wheel_is_lean_and_gives_a_working_demo(embedded, tmp_path):
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run(
        [*uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, ROOT], check=True
    )
    subprocess.run([*uv, "venv", "--python", sys.executable, tmp_path / "venv"], check=True)
    install = [
        *uv,
        "pip",
        "install",
        "--python",
        tmp_path / "venv",
        "--constraint",
        ROOT / "requirements.lock",
    ]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True)
    done = subprocess.run(
        [tmp_path / "venv/bin/tallyroom", "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert re.search(
        r"Results page: +http://127.*/vote#vt\..*Checked: the tally equals", done.stdout, re.DOTALL
    )
    assert list(tmp_path.glob("venv/lib/*/site-packages/tallyroom/pages/static/results.html"))
    [installed] = tmp_path.glob("venv/lib/*/site-packages")
    assert not {"benchmarks", "flask", "gevent", "locust", "pytest", "tests", "uv"} & {
        path.name for path in installed.iterdir()
    }
    for package in ("aggregator", "ballotbox", "ingest", "loadtest", "tallyroom", "tallyroom_kit"):
        assert (installed / package / "py.typed").exists()
    for words in (["loadtest"], ["demo", "--engine", "dynamodb"]):
        done = subprocess.run(
            [tmp_path / "venv/bin/tallyroom", *words], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 1
        assert re.fullmatch(r"tallyroom: .* install tallyroom\[loadtest]\n", done.stderr)
