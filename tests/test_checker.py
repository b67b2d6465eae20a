import random

import pytest

from ballotbox.api.messages import Vote
from ballotbox.definition import Definition
from ballotbox.errors import Invalid
from ballotbox.places import zip_code, zip_codes
from ballotbox.secret import Keyring
from ingest.checker import CITIES_PER_STATE_MAX, Checker, sift
from ingest.stations import Station
from tests.helpers import LIVE, import_votes, open_store, vote


async def test_a_state_takes_cities_up_to_the_limit_counting_those_already_stored(embedded):
    embedded.init(LIVE)
    import_votes(embedded, [vote(str(n), city=f"Town {n}") for n in range(CITIES_PER_STATE_MAX - 1)])
    async with open_store(embedded) as (store, election):
        checker = Checker(election.definition, Keyring(bytes(32), election.id))
        checker.from_station([Vote("v", "bob", "NY", "Never Stored", "10001")], Station("key"))
        await checker.learn_cities(store)

    def check(state, city):
        return checker.from_station([Vote("v", "bob", state, city, "10001")], Station("key"))[0].partition

    assert check("NY", "The Last") == "bob#NY#the last"
    with pytest.raises(Invalid, match="limit of 20,000 cities"):
        check("NY", "One More")
    assert check("NY", "TOWN 7") == "bob#NY#town 7"
    assert check("NJ", "One More") == "bob#NJ#one more"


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
            assert (found, {position: str(error) for position, error in wrong.items()}) == (passed, errors)
