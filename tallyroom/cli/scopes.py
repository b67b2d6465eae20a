"""The options that narrow a question to some places, in the words of the election's own levels."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from aggregator.counting.queries import Zips
from aggregator.counting.tally import Tally, tally
from aggregator.results.tally_json import Scope
from ballotbox.election.places import Places
from ballotbox.records.election import Election
from ballotbox.store import Store
from tallyroom_kit.errors import TallyroomError
from tallyroom_kit.terminal import note


@Parameter(name="*")
@dataclass(frozen=True)
class Where:
    state: Annotated[str | None, Parameter(help="Only this state, by postal code or name.")] = None
    city: Annotated[str | None, Parameter(help="Only this city. It needs --state if several have one.")] = (
        None
    )
    zips: Annotated[
        str | None, Parameter(metavar="FIRST-LAST", help="Only these ZIPs, within the state or city.")
    ] = None
    region: Annotated[
        str | None, Parameter(help="Only this place of the upper level, whatever the election calls it.")
    ] = None
    locality: Annotated[str | None, Parameter(help="Only this place of the lower level.")] = None

    @property
    def zip_range(self) -> Zips | None:
        return None if self.zips is None else Zips.parse(self.zips)

    def scope(self, places: Places) -> Scope:
        region = self._given("region", self.region, places.region_field, places)
        town = self._given("locality", self.locality, places.locality_field, places)
        for option, value in (("state", self.state), ("city", self.city)):
            if value is not None and option not in places.fields:
                raise _not_a_level(option, places)
        if self.zips is not None and not places.zip_field:
            raise _not_a_level("zips", places)
        if self.zip_range and region is None and town is None:
            raise TallyroomError("--zips needs --state or --city")
        return Scope(
            None if region is None else places.region(region),
            None if town is None else places.locality(town),
            self.zips,
        )

    def _given(self, option: str, value: str | None, level: str | None, places: Places) -> str | None:
        by_name = {"state": self.state, "city": self.city}.get(level or "")
        if value is not None and not level:
            raise _not_a_level(option, places)
        if value is not None and by_name is not None:
            raise TallyroomError(f"--{option} and --{level} are the same option: give one")
        return by_name if value is None else value


EVERYWHERE = Where()


def _not_a_level(option: str, places: Places) -> TallyroomError:
    levels = {"--region": places.region_field, "--locality": places.locality_field}
    own = " and ".join(f"{name} for a {level}" for name, level in levels.items() if level)
    return TallyroomError(
        f"--{option} does not fit this election, which {f'takes {own}' if own else 'has no places'}"
    )


async def tally_of(store: Store, election: Election, scope: Scope) -> tuple[Tally, Scope]:
    """Not yet narrowed to the ZIPs. The scope comes back with a town's region and its usual spelling."""
    result, places = await tally(store, election, scope.region, scope.town), election.definition.places
    if not scope.town:
        return result, scope
    if len(regions := list(result.by_region())) > 1:
        option = "--state" if places.is_us else "--region"
        raise TallyroomError(f"there is a {scope.town} in {', '.join(regions)}: name one with {option}")
    if not regions:
        note(f"No vote has come from a {places.locality_field} spelled {scope.town}.")
        return result, scope
    [town] = result.by_town(regions[0])
    return result, Scope(regions[0] or None, town, scope.zips)
