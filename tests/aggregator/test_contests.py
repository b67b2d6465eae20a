"""Every kind of contest, from the checker to each surface, against a plain count."""

import copy
import json
import random
from collections import Counter, defaultdict

import jsonschema
import msgspec
import pytest

from aggregator.board.served import ServedBoard
from aggregator.counting import phases
from aggregator.counting.fold import Folder
from aggregator.counting.queries import Zips, ballots_of, list_votes, within_zips
from aggregator.counting.tally import tally
from aggregator.counting.whole_ballots import read_whole_ballots, read_write_ins
from aggregator.results.exports import ballot_rows
from aggregator.results.nist import nist_report
from aggregator.results.tally_json import Scope, decided, tally_json
from aggregator.results.tally_views import tally_blocks, tally_rows
from ballotbox.api.messages import VoteForms
from ballotbox.election.contests import ranked
from ballotbox.election.contests.contest import Figures, Returns
from ballotbox.election.election_file import definition_from
from ballotbox.location import Location
from ballotbox.records.polls import PollsWatch
from ingest.pipeline.intake import Intake
from ingest.pipeline.senders import Station
from tests.aggregator import plain_count
from tests.aggregator.plain_count import KINDS, PLACES, figures, marks_of, region_of
from tests.aggregator.test_outcomes import REPORT
from tests.helpers import real_data


def as_json(content):
    return json.loads(msgspec.json.encode(content))


def comparable(found, expected):
    """The parts of a contest's result that the plain count has, in its order."""
    found = {name: found[name] for name in expected} | {"winners": sorted(found["winners"])}
    found["tied"] = sorted(found["tied"])
    if "rounds" in found:
        found["rounds"] = [
            {
                "candidates": r["candidates"],
                "exhausted": r["exhausted"],
                "eliminated": sorted(r["eliminated"]),
            }
            for r in found["rounds"]
        ]
    if "electors" in found:
        found["electors"] = {name: found["electors"][name] for name in ("won", "winners")}
    return found


def records(rows):
    header, *rest = rows
    return [dict(zip(header, row, strict=True)) for row in rest]


class Count:
    """One random election in a real store."""

    def __init__(self, seed, places, kinds):
        self.chance, self.places = random.Random(seed), places
        self.settings = plain_count.random_election(self.chance, places, kinds)
        self.contests = self.settings["contests"]
        self.ballots = list(plain_count.random_ballots(self.chance, self.settings, places, 90))
        self.lots = defaultdict(list)

    def expected(self, contest):
        return plain_count.result(contest, self.ballots, self.lots[contest["id"]])

    async def run(self, setting):
        place = Location(setting)
        await place.create(definition_from(copy.deepcopy(self.settings)), rehearsal=True)
        async with place.open("vote") as (self.store, self.election):
            self.keyring = place.keyring(self.election)
            await self.cast()
            await self.check_provisional()
            await phases.close(self.store, self.election)
            await self.draw_lots()
            final = await self.counted()
            await self.check_board_and_tally(final)
            self.check_places(final)
            await self.check_export(final.tally)
            await self.check_look_ups(final.tally)
            if self.places == "us":
                await self.check_zips()
        return final

    async def counted(self):
        return await decided(self.store, await tally(self.store, self.election), Scope())

    async def cast(self):
        """Two parts are folded, and the last stays in the journal's tail."""
        intake, form = (
            Intake(self.store, self.election, self.keyring),
            VoteForms(self.election.definition.places),
        )
        for start in (0, 30, 60):
            await Folder(self.store, self.election).fold()
            sent = msgspec.convert(self.ballots[start : start + 30], list[form.vote])
            results = await intake.cast(sent, Station("key"), may_write=True)
            assert [result for result in results if result.status != "accepted"] == []
        await intake.stop()

    async def check_provisional(self):
        found = as_json(tally_json(await self.counted(), None))["contests"]
        for contest in self.contests:
            expected = self.expected(contest)
            if "rounds" in expected:
                expected |= {"winners": [], "tied": [], "tie": False, "write_ins_could_win": False}
            assert comparable(found[contest["id"]], expected) == expected, contest

    async def draw_lots(self):
        """Some ties are left standing."""
        for position, contest in enumerate(self.contests):
            while "rounds" in (now := self.expected(contest)) and now["tied"] and self.chance.random() < 0.8:
                self.lots[contest["id"]].append(loser := self.chance.choice(now["tied"]))
                result = await phases.draw_lot(self.store, self.election, position, loser)
                assert result.winners == self.expected(contest)["winners"]

    async def check_board_and_tally(self, final):
        served = ServedBoard(self.store, PollsWatch(self.store, self.election))
        await served.refresh()
        board, found = json.loads(served.document.body), as_json(tally_json(final, None))
        assert (board["total"], board["contests"]) == (found["total"], found["contests"])
        assert found["total"] == len(self.ballots)
        rows, is_simple = records(tally_rows(final, None)), self.election.definition.is_simple
        for contest in self.contests:
            expected = self.expected(contest)
            assert comparable(found["contests"][contest["id"]], expected) == expected, contest
            own = [row for row in rows if row.get("contest", contest["id"]) == contest["id"]]
            for word, named in [] if is_simple else [("win", "winners"), ("tie", "tied")]:
                assert sorted(row["candidate"] for row in own if row["result"] == word) == expected[named]

    def check_places(self, final):
        fields = PLACES[self.places][1]
        for by, shown in [("region", fields[:1]), ("locality", fields)]:
            if not shown[-1]:
                continue
            shown, expected = [field for field in shown if field], Counter()
            for ballot in self.ballots:
                for contest in self.contests:
                    for one, n in figures(contest, marks_of(contest, [ballot]))["candidates"].items():
                        expected[(*(ballot[field] for field in shown), contest["id"], one)] += n
            for rows in tally_json(final, by)["rows"], records(tally_rows(final, by)):
                found = {
                    (*(row[field] for field in shown), row.get("contest", "c0"), row["candidate"]): row[
                        "votes"
                    ]
                    for row in rows
                    if len(row["candidate"]) == 1
                }
                assert Counter(found) == expected
            assert "Alpha" in str(list(tally_blocks(final, by))) or by == "region"

    async def check_export(self, result):
        whole = await read_whole_ballots(self.store, self.election.definition.layout, result.ends)
        rows = records([row for row, count in ballot_rows(result, whole) for _ in range(count)])
        assert "Specimen" not in str(rows)
        for contest in self.contests:
            own = [row for row in rows if row.get("contest", "c0") == contest["id"]]
            if contest.get("method") == "ranked":
                assert not any(row.get(field) for row in own for field in PLACES[self.places][1])
                assert sorted(row["candidate"].split(" > ") for row in own) == sorted(
                    marks_of(contest, self.ballots)
                )
            else:
                marks = [mark for ballot in marks_of(contest, self.ballots) for mark in ballot]
                assert Counter(row["candidate"] for row in own) == Counter(marks)
            for district in {"ME-1", "ME-2"} & contest.get("electors", {}).keys():
                true = marks_of(contest, [one for one in self.ballots if district in one["districts"]])
                surely = Counter(row["candidate"] for row in own if row["elector_district"] == district)
                perhaps = Counter(row["candidate"] for row in own if district in row["elector_district"])
                assert surely <= Counter(mark for [mark] in true) <= perhaps

    async def check_look_ups(self, result):
        definition, ballot = self.election.definition, self.chance.choice(self.ballots)
        [pseudonym] = self.keyring.pseudonyms(self.keyring.receipts([ballot["voter_id"]]))
        [stored] = await ballots_of(self.store, definition, pseudonym)
        for position, contest in enumerate(self.contests[:5]):
            own, marks = stored.choices.get(contest["id"]), marks_of(contest, self.ballots)
            assert [sorted(word.split(":")[0] for word in words) for words in [own] if words is not None] == [
                sorted(mark for mark in words if mark != "undervote") for words in marks_of(contest, [ballot])
            ]
            names = await read_write_ins(self.store, definition.layout, result.ends, position)
            assert names.total() == sum(words.count("write-in") for words in marks)
            if position < 2:
                candidate = contest["candidates"][0]["id"]
                mark = definition.layout.reader(position).read(candidate, on_paper=True)
                listed = [
                    v async for some in list_votes(self.store, result, position, mark, None) for v in some
                ]
                assert len(listed) == figures(contest, marks)["candidates"][candidate]

    async def check_zips(self):
        part = await within_zips(
            self.store, await tally(self.store, self.election, "ME"), Zips("10002", "10002")
        )
        found = as_json((await decided(self.store, part, Scope("ME", None, "10002"))).contests)
        ballots = [one for one in self.ballots if (region_of(one), one["zip"]) == ("ME", "10002")]
        for contest in self.contests:
            expected = figures(contest, marks_of(contest, ballots)) | {"winners": [], "tied": []}
            assert comparable(found[contest["id"]], expected) == expected


def mixed(first, times):
    return [first, *KINDS * times, *["ranked"] * times]


async def test_every_kind_of_contest_agrees_with_a_plain_count(rig):
    await (count := Count(1, "us", mixed("seats", 10))).run(rig.env["TALLYROOM_STORE"])
    results = [count.expected(contest) for contest in count.contests]
    assert any(count.lots.values())
    assert {result.get("passed") for result in results} == {None, True, False}
    assert any(result["tie"] for result in results)


@pytest.mark.parametrize(
    ("places", "kinds"),
    [
        ("both", mixed("ranked", 4)),
        ("regions", mixed("electors", 4)),
        ("localities", mixed("measure", 4)),
        ("none", mixed("plain", 4)),
        *zip(PLACES, [[kind] for kind in KINDS], strict=True),
    ],
    ids=lambda value: value if isinstance(value, str) else f"{value[0]}-{len(value)}",
)
async def test_so_does_each_kind_of_place_and_a_contest_alone(embedded, places, kinds):
    final = await Count(f"{places}{kinds}", places, kinds).run(embedded.env["TALLYROOM_STORE"])
    if places == "none":
        shown = [nist_report(final, REPORT, None), *tally_rows(final, None), *tally_blocks(final, None)]
        assert "state" not in str(shown).lower()


async def test_the_nist_report_is_valid_and_has_every_contest(embedded):
    schema = json.loads(real_data("NIST_V2_election_results_reporting.json").read_text(encoding="utf-8"))
    final = await (count := Count(2, "both", mixed("plain", 2))).run(embedded.env["TALLYROOM_STORE"])
    jsonschema.Draft4Validator(schema).validate(report := as_json(nist_report(final, REPORT, "locality")))
    [election], units = report["Election"], {unit["@id"]: unit for unit in report["GpUnit"]}
    selections = [one for contest in election["Contest"] for one in contest["ContestSelection"]]
    ids = [
        node["@id"] for node in report["GpUnit"] + election["Candidate"] + election["Contest"] + selections
    ]
    assert len(ids) == len(set(ids))
    elected = {one["@id"] for one in election["Candidate"] if "PostElectionStatus" in one}
    for contest, node in zip(count.contests, election["Contest"], strict=True):
        expected, [others] = (
            count.expected(contest),
            [c for c in node["OtherCounts"] if c["GpUnitId"] == "area"],
        )
        assert [others[name] for name in ("WriteIns", "Undervotes", "Overvotes")] == [
            expected[name] for name in ("write_ins", "undervotes", "overvotes")
        ]
        assert node["ElectionDistrictId"] in units
        for (one, votes), selection in zip(
            expected["candidates"].items(), node["ContestSelection"], strict=False
        ):
            first = {c["GpUnitId"]: c["Count"] for c in selection["VoteCounts"] if c.get("Round", 1) == 1}
            assert (
                first["area"]
                == votes
                == sum(n for unit, n in first.items() if "-place-" not in unit and "county" in unit)
            )
            for unit, number in first.items():
                parts = units[unit].get("ComposingGpUnitIds")
                assert not parts or number == sum(first[part] for part in parts)
            for person in selection.get("CandidateIds", []):
                assert (person in elected) == (one in expected["winners"])


def test_thousands_of_small_runoffs_agree_whatever_the_order_of_the_list():
    chance, seen = random.Random(3), Counter()
    for number in range(1500):
        settings = {
            "name": "x",
            "places": {},
            "contests": [plain_count.random_contest(chance, 0, "ranked", False)],
        }
        [contest] = settings["contests"]
        contest.pop("districts", None)
        marks = marks_of(contest, plain_count.random_ballots(chance, settings, "none", 1 + number % 12))
        [rules] = definition_from(settings).contests
        words = ["undervote", "overvote", "write-in", *rules.candidate_ids]
        firsts = Figures.of(rules, [sum(own[0] == word for own in marks) for word in words])
        ballots = Counter(tuple(map(words.index, own)) for own in marks)
        found = ranked.decide(rules, Returns(firsts, True, ballots))
        expected = plain_count.decision(contest, marks)
        assert comparable(as_json(found._asdict()), expected) == expected, marks
        seen[bool(found.winners), bool(found.tied), found.write_ins_could_win] += 1
    assert len(seen) == 4
