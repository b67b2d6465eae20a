"""Made-up elections with long ballots, and votes for them."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from ballotbox.api.messages import Vote
from ballotbox.election.places import Place

_MARKED_SHARE = 0.93


class LongElection(NamedTuple):
    """Some contests are on every ballot. Each district has five more of its own."""

    everywhere: int
    districts: int = 0

    def contests(self) -> dict[str, list[str]]:
        count = self.everywhere + 5 * self.districts
        return {f"contest-{n}": [f"name-{n}-{k}" for k in range(2 + n % 5)] for n in range(count)}

    def file(self) -> str:
        lines = ['name = "Race"', 'results = "live"']
        for number, (contest, names) in enumerate(self.contests().items(), -self.everywhere):
            candidates = ", ".join(f'{{ id = "{name}", name = "{name}" }}' for name in names)
            lines += [
                "[[contests]]",
                f'id = "{contest}"',
                f'name = "{contest}"',
                f"candidates = [{candidates}]",
            ]
            lines += [f'districts = ["ward-{number // 5}"]'] * (number >= 0)
        return "\n".join(lines)

    def votes(self, places: list[Place], id_ending: str = "") -> Iterator[Vote]:
        """A place lies in one district."""
        contests = list(self.contests().items())
        for place in places:
            ballot, districts = contests[: self.everywhere], None
            if self.districts:
                first = self.everywhere + 5 * (ward := hash(place) % self.districts)
                ballot, districts = ballot + contests[first : first + 5], [f"ward-{ward}"]
            choices: dict[str, str | list[str]] = {
                contest: random.choice(names) for contest, names in ballot if random.random() < _MARKED_SHARE
            }
            yield Vote(f"{random.getrandbits(48):012x}{id_ending}", "", *place, None, choices, districts)


TWENTY_CONTESTS = LongElection(everywhere=20)
THOUSAND_CONTESTS = LongElection(everywhere=15, districts=197)
