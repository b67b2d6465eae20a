"""The rows in which the public sees one contest by place.

None names a leader that the true figures do not.
"""

import msgspec

from aggregator.results.figures import Standing, leaders_of, standing
from aggregator.results.privacy import PLACE_BALLOTS_MIN, Group, is_small, merged
from ballotbox.election.contests.contest import Contest, Figures


class PlaceRow(msgspec.Struct):
    """One place, or several merged. A merged row has no leaders where they might not be a place's own."""

    places: list[str]
    standing: Standing


class RegionRows(msgspec.Struct):
    """`leaders` has the true ones of each region that is not small, or that has electors."""

    epoch: int
    rows: list[PlaceRow]
    leaders: dict[str, list[str]]


def _leaderless(figures: Standing) -> Standing:
    return msgspec.structs.replace(figures, leaders=[], leader_share=None)


def town_rows(contest: Contest, towns: dict[str, Figures], guests: dict[str, Figures]) -> list[PlaceRow]:
    """The last row's `places` end with the codes of the guests."""

    def row(group: Group) -> PlaceRow:
        places, figures = [*group.places, *group.guests], standing(contest, group.figures)
        # A large town is merged with fewer than PLACE_BALLOTS_MIN other ballots, so a lead of that many is
        # the town's own. The test uses only the row's figures, so its result gives nothing more away.
        in_doubt = len(places) > 1 and figures.margin < PLACE_BALLOTS_MIN
        return PlaceRow(places, _leaderless(figures) if in_doubt else figures)

    return [row(group) for group in merged(towns, guests)]


def region_rows(contest: Contest, regions: dict[str, Figures], epoch: int) -> RegionRows:
    named = {
        region: leaders_of(contest.candidate_ids, figures.candidates)
        for region, figures in regions.items()
        if not is_small(figures) or region in contest.electors
    }

    def row(group: Group) -> PlaceRow:
        figures = standing(contest, group.figures)
        agreed = all(named[region] == figures.leaders for region in group.places if region in named)
        return PlaceRow(group.places, figures if agreed else _leaderless(figures))

    return RegionRows(epoch, [row(group) for group in merged(regions)], named)
