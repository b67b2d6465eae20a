"""The vote item: one for each ballot, under `candidate#state#city` with the sort key `zip#ZIP#pseudonym`.

The candidate is the ballot's lead. The item's value holds the rest of the ballot, if there is any.
"""

from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import contains
from typing import NamedTuple, NewType, cast

from ballotbox.election.layout import Districts, Lead, Marks, Packed, WriteIns
from ballotbox.records.keys import Key
from ballotbox.secret import Pseudonym
from tallyroom_kit.text import name_key

Partition = NewType("Partition", str)  # `lead#region#locality key`. It has the counter, and shard 0.
Shard = NewType("Shard", str)  # A partition key that holds votes: a partition, then `#shard` above 0.
Label = NewType("Label", str)  # Like a shard, but with the locality as it was spelled.
LocalityKey = NewType("LocalityKey", str)  # Equal for spellings that differ only in case or spacing.
BallotId = NewType("BallotId", str)  # The voter's pseudonym, then `#number` for a ballot after the first.

ALL_ZIPS = "zip#", "zip#~"  # The span of sort keys that has every vote, also those without a ZIP.
_SORT_KEY_START = "\0zip#"
# The ASCII "substitute" character. No name can contain a control character, so names that format 1
# stored keep their keys and their meaning.
_IN_PLACE_OF_HASH = "\x1a"


def escaped(name: str) -> str:
    """A name as it stands between `#` signs."""
    return name.replace("#", _IN_PLACE_OF_HASH)


def unescaped(name: str) -> str:
    return name.replace(_IN_PLACE_OF_HASH, "#")


def locality_key(locality: str) -> LocalityKey:
    return LocalityKey(escaped(name_key(locality)))


class PlaceKey(NamedTuple):
    region: str
    locality: LocalityKey


class Destination(NamedTuple):
    """Where a ballot is stored."""

    lead: Lead
    region: str
    locality: str  # As it was spelled.
    shard_number: int = 0

    @classmethod
    def parse(cls, text: Label | Shard | Partition) -> "Destination":
        lead, region, locality, *shard = text.split("#")
        return cls(Lead(lead), region, unescaped(locality), int(shard[0]) if shard else 0)

    @property
    def label(self) -> Label:
        return Label(_sharded(f"{self.lead}#{self.region}#{escaped(self.locality)}", self.shard_number))

    @property
    def partition(self) -> Partition:
        return Partition(f"{self.lead}#{self.region}#{locality_key(self.locality)}")

    @property
    def shard(self) -> Shard:
        return shard_of(self.partition, self.shard_number)

    @property
    def place(self) -> PlaceKey:
        return PlaceKey(self.region, locality_key(self.locality))


def labels_as_typed(leads: Iterable[Lead], regions: Iterable[str], localities: Iterable[str]) -> list[Label]:
    """Nothing is checked or escaped, so each is a true label only if it equals one that is known to be."""
    parts = zip(leads, regions, localities, strict=True)
    return cast(list[Label], [f"{lead}#{region}#{locality}" for lead, region, locality in parts])


def lead_of(partition: Partition) -> Lead:
    return cast(Lead, partition[: partition.index("#")])


def region_of(text: Partition | Label) -> str:
    return text.split("#", 2)[1]


def locality_of(partition: Partition) -> LocalityKey:
    return cast(LocalityKey, partition.rpartition("#")[2])


def _sharded(text: str, number: int) -> str:
    return f"{text}#{number}" if number else text


def shard_of(partition: Partition, number: int) -> Shard:
    return Shard(_sharded(partition, number))


def shard_of_label(label: Label) -> Shard:
    """`Destination.parse(label).shard`, in half the time."""
    lead, region, locality, *number = label.split("#")
    partition = Partition(f"{lead}#{region}#{name_key(locality)}")
    return shard_of(partition, int(number[0])) if number else Shard(partition)


def spread(
    labels: list[Label], partitions: list[Partition], shard_numbers: list[int] | None
) -> tuple[list[Label], list[Shard]]:
    """The labels and partition keys of ballots that go to these shards. None means shard 0 for all."""
    if shard_numbers is None:
        return labels, cast(list[Shard], partitions)
    shards = list(map(shard_of, partitions, shard_numbers))
    return cast(list[Label], list(map(_sharded, labels, shard_numbers))), shards


def ballot_id(pseudonym: Pseudonym, number: int) -> BallotId:
    """A voter's ballots are numbered from 1."""
    return BallotId(pseudonym if number == 1 else f"{pseudonym}#{number}")


def pseudonym_and_number(ballot: BallotId) -> tuple[Pseudonym, int]:
    pseudonym, _, number = ballot.partition("#")
    return Pseudonym(pseudonym), int(number or 1)


def vote_keys(shards: Iterable[Shard], zips: Iterable[str], ballots: Iterable[BallotId]) -> list[Key]:
    made = [
        f"{shard}\0zip#{code}#{ballot}" for shard, code, ballot in zip(shards, zips, ballots, strict=True)
    ]
    return cast(list[Key], made)


def is_vote_key(key: Key) -> bool:
    return _SORT_KEY_START in key


def are_vote_keys(some: list[Key]) -> bool:
    return all(map(contains, some, repeat(_SORT_KEY_START)))


class VoteKey(NamedTuple):
    shard: Shard
    zip: str
    ballot: BallotId

    @classmethod
    def parse(cls, key: Key) -> "VoteKey":
        shard, _, rest = key.partition(_SORT_KEY_START)
        zip_code, _, ballot = rest.partition("#")
        return cls(Shard(shard), zip_code, BallotId(ballot))

    @property
    def key(self) -> Key:
        return vote_keys([self.shard], [self.zip], [self.ballot])[0]


def zip_span(first: str, last: str) -> tuple[str, str]:
    """The first and last sort key of the votes in a range of ZIPs."""
    return f"zip#{first}#", f"zip#{last}#~"


def vote_values(
    districts: Sequence[Districts], marks: Sequence[Marks], names: Sequence[WriteIns]
) -> list[str]:
    """Empty for a ballot whose key says it all."""
    if not (any(marks) or any(districts) or any(names)):
        return [""] * len(marks)
    return [f"{d}\t{m}\t{n}".rstrip("\t") for d, m, n in zip(districts, marks, names, strict=True)]


def districts_of(value: str) -> Districts:
    return cast(Districts, value.partition("\t")[0])


def decode_vote(lead: Lead, value: str) -> tuple[Districts, Packed]:
    districts, _, rest = value.partition("\t")
    marks, _, names = rest.partition("\t")
    return Districts(districts), Packed(lead, Marks(marks), WriteIns(names))
