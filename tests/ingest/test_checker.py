import random

import msgspec
import pytest

from ballotbox.api.messages import Vote
from ballotbox.election.definition import Definition
from ballotbox.election.ids import look_alike
from ballotbox.election.places import Place
from ballotbox.election.us import zip_code, zip_codes
from ballotbox.records.journal import LINK, LOGIN
from ballotbox.secret import Keyring
from ingest.pipeline.checker import Checker, sift
from ingest.pipeline.cities import CITIES_PER_KEY, CITIES_PER_STATE_MAX, SPARE_CITIES_PER_LOGIN
from ingest.pipeline.commit import Committer
from ingest.pipeline.intake import Intake
from ingest.pipeline.senders import Station, Voter
from tallyroom_kit.errors import Invalid, TallyroomError
from tests.helpers import LIVE, defined, import_votes, open_store, vote, votes


async def test_a_key_that_fills_a_state_with_cities_locks_out_nobody_else(embedded, caplog):
    embedded.init(LIVE)
    streets = [vote(str(n), city=f"{n} Main St") for n in range(CITIES_PER_STATE_MAX - CITIES_PER_KEY)]
    import_votes(embedded, streets)

    def check(state, city, key="wild"):
        sent = [Vote("v", "bob", state, city, "10001")]
        return checker.from_station(sent, Station(f"sk.{key}", name=key)).partitions[0]

    async with open_store(embedded) as (store, election):
        checker = Checker(election.definition, Keyring(bytes(32), election.id))
        check("NY", "Never Stored", "other")
        await checker.cities.learn(store)
    for number in range(CITIES_PER_KEY):
        check("NY", f"{number} Side St")
    with pytest.raises(Invalid, match="limit of 20,000 cities"):
        check("NY", "One More")
    assert (caplog.records[-1].msg, caplog.records[-1].key) == ("too many cities", "wild")
    assert check("NY", "7 MAIN ST") == "bob#NY#7 main st"
    assert check("NJ", "One More") == "bob#NJ#one more"
    assert check("NY", "Utica", "honest") == "bob#NY#utica"

    with pytest.raises(Invalid, match="limit"):  # Many keys together are bounded too.
        for number in range(CITIES_PER_STATE_MAX):
            check("NY", f"{number} High St", f"key {number}")
    token = Voter("vt.x", "0" * 32, LINK, Place("NY", "Buffalo", "14201"))
    assert checker.from_voters([(Vote(candidate="bob"), token)]).partitions == ["bob#NY#buffalo"]
    more = [vote(f"more-{n}", city=f"Town {n}") for n in range(CITIES_PER_KEY + 1)]
    assert import_votes(embedded, more).startswith(f"{len(more)} accepted")


def test_one_log_in_cannot_use_up_the_cities_of_all():
    checker = Checker(defined(), Keyring(bytes(32), "e"))

    def check(viewer, city):
        return checker.from_voters([(Vote("", "bob", "NY", city, "10001"), Voter("log-in", viewer, LOGIN))])

    for number in range(1 + SPARE_CITIES_PER_LOGIN):
        check("wild", f"{number} Side St")
    with pytest.raises(Invalid, match="this voter has named too many"):
        check("wild", "Utica")
    assert check("honest", "Utica").partitions == check("wild", "UTICA").partitions == ["bob#NY#utica"]


def test_only_ids_that_look_like_plainer_ones_are_refused():
    alike = [
        "A\u201377",
        "A\u221277",
        "\uff11001",
        "1001\ufe0f",
        "\u0410-77",
        "o\u2019neil",
        "\ufb01n",
        "\u0661",
    ]
    assert [text for text in alike if not look_alike(text)] == []
    distinct = ["A-77", "josé-1", "JOSE\u0301", "a\u00a0b", "Иван-7", "王芳", "straße", "jo#EXT#@a.org"]
    assert [text for text in distinct if look_alike(text)] == []
    assert "EN DASH" in str(look_alike(alike[0]))


async def test_every_vote_of_a_batch_with_an_unknown_outcome_is_counted_as_such(embedded, monkeypatch):
    async def fail(*_):
        raise TallyroomError("the store is gone")

    embedded.init(LIVE)
    async with open_store(embedded) as (store, election):
        monkeypatch.setattr(Committer, "commit", fail)
        intake = Intake(store, election, Keyring(bytes(32), election.id))
        ballots = msgspec.convert(votes(1000), list[Vote])
        with pytest.raises(Invalid, match="send it again"):
            await intake.cast(ballots, Station("key"), may_write=True)
        await intake.stop()
    assert intake.meter.votes["unavailable"] == 1000


def test_a_column_gets_the_same_answers_as_its_texts_one_by_one():
    chance, definition = random.Random(5), Definition("E", [])
    plain, odd = (
        ["10001", "0042", "Ab", "x" * 128],
        ["", " 10001", "a#", "é", "E\u0301", "ẞ", "a\n", "x" * 129, "\u0663" * 5],
    )
    for _ in range(1500):
        texts = chance.choices(chance.choice([plain[:1], plain]) * 9 + odd, k=chance.randrange(20))
        for column, single in ((definition.standard_ids, definition.voter_id), (zip_codes, zip_code)):
            passed, errors = [], {}
            for position, text in enumerate(texts):
                try:
                    passed.append(single(text))
                except Invalid as error:
                    errors[position] = str(error)
            found, wrong = sift(column, texts)
            found = [text for run in found for text in run]
            assert (found, {position: str(error) for position, error in wrong.items()}) == (passed, errors)
