"""Bounds the localities of a region, since each one costs counters and a row in every tally."""

import logging
from collections import Counter, defaultdict

from ballotbox.election.places import Places
from ballotbox.records.directory import Directory
from ballotbox.records.totals import last_totals
from ballotbox.records.votes import LocalityKey, locality_key
from ballotbox.secret import Receipt
from ballotbox.store import Store
from ingest.pipeline.senders import Station
from tallyroom_kit.errors import Invalid
from tallyroom_kit.tasks import fan_out

log = logging.getLogger(__name__)
CITIES_PER_STATE_MAX = 20_000
# One key can fill a state with nonsense. So that the others can go on, a key that has named fewer new
# cities than a large state has may pass the limit, as far as the ceiling.
CITIES_PER_KEY = 2_000
SPARE_CITIES_PER_LOGIN = 5
_CITIES_CEILING = 2 * CITIES_PER_STATE_MAX


class CityLimit:
    """A local import never calls `learn`: it counts its own cities only, so no key can stop it."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._cities: defaultdict[str, set[LocalityKey]] = defaultdict(set)
        self._directories: dict[str, Directory] = {}
        self._added: Counter[tuple[str, str]] = Counter()  # By credential and state.
        self._added_by_login: defaultdict[Receipt, set[tuple[str, LocalityKey]]] = defaultdict(set)

    def admit(self, state: str, city: str, sender: Station) -> None:
        if (city_key := locality_key(city)) in (cities := self._cities[state]):
            return
        has_had_its_share = self._added[sender.credential, state] >= CITIES_PER_KEY
        if len(cities) >= (CITIES_PER_STATE_MAX if has_had_its_share else _CITIES_CEILING):
            log.warning("too many cities", extra={"state": state, "key": sender.name, "cities": len(cities)})
            where, what = state or "the election", "cities" if self._places.is_us else "of them"
            detail = f"{self._places.locality_field} is new, and {where} already has the limit of "
            detail += f"{CITIES_PER_STATE_MAX:,} {what}"
            raise Invalid("too_many_cities", detail)
        cities.add(city_key)
        self._added[sender.credential, state] += 1
        if len(cities) == CITIES_PER_STATE_MAX:
            log.warning("a state has reached the limit of cities", extra={"state": state, "key": sender.name})

    def charge_login(self, state: str, city: str, voter: Receipt, ballots: int) -> None:
        """All log-ins share one limit, and a vote uses it up even if it is then refused as one too many.

        So between two rounds of `learn` a voter may name one new city for each of their ballots, and a few
        more.
        """
        if (city_key := locality_key(city)) not in self._cities[state]:
            added = self._added_by_login[voter]
            if len(added) >= ballots + SPARE_CITIES_PER_LOGIN and (state, city_key) not in added:
                detail = f"{self._places.locality_field} is new, and this voter has named too many new ones"
                raise Invalid("too_many_cities", detail)
            added.add((state, city_key))

    async def learn(self, store: Store) -> None:
        """Counts the cities that other processes have added towards the limit."""
        epoch, totals = await last_totals(store)

        async def learn(state: str) -> None:
            directory = self._directories.setdefault(state, Directory(state))
            await directory.read_through(store, epoch.number)

        await fan_out(learn, list(totals.regions), store.traits.calls_in_flight)
        self._added_by_login.clear()
        # Afresh, so that the cities of votes that were never stored stop counting.
        self._cities = defaultdict(set, {s: set(d.listing.localities) for s, d in self._directories.items()})
