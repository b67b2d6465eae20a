"""What DynamoDB charges, and what one partition key can take."""

import math
import time
from collections import Counter
from dataclasses import dataclass, field

from tests.hostile.wire import Call

_FOLD_PARTITIONS = ("!epochs", "!directory#", "!totals", "!checkpoints", "!board", "!lease")


def item_bytes(attributes):
    """Names and strings count in UTF-8; a number takes a byte for two digits, and one more."""
    return sum(
        len(name.encode()) + (len(value["S"].encode()) if "S" in value else (len(value["N"]) + 1) // 2 + 1)
        for name, value in attributes.items()
    )


def written_bytes(call: Call) -> list[int]:
    items = (a.get("Item") or a["Key"] | a.get("ExpressionAttributeValues", {}) for a in call.actions)
    return list(map(item_bytes, items))


def write_units(call: Call) -> list[int]:
    """For each action: a unit for each kilobyte begun, and twice that in a transaction."""
    return [math.ceil(size / 1024) * (2 if call.is_transaction else 1) for size in written_bytes(call)]


def read_units(call: Call, items) -> float:
    """A unit for each 4 KB begun: of each key in a batch, absent ones too, and of a page as a whole."""
    sizes = [item_bytes(item) for item in items]
    if call.kind == "get":
        units = sum(math.ceil(size / 4096) for size in sizes) + len(call.read_options["Keys"]) - len(sizes)
    else:
        units = max(1, math.ceil(sum(sizes) / 4096))
    return units if call.read_options.get("ConsistentRead") else units / 2


@dataclass
class Meter:
    """The bill so far. A call that is refused whole, by a throttle or an outage, is free.

    write_units      by "commit" (transactions of votes), "fold" (counters, epochs, directory, totals,
                     checkpoints, board and lease) and "other". Cancelled transactions and failed conditions
                     are included.
    cancelled_units  the part of `write_units` that wrote nothing, by the same words.
    read_units       by "voters" (batch reads of voter items), "get" (other batch reads), "query" and "scan".
    calls            requests received, by `Call.kind`.
    largest_item, largest_transaction   in bytes, of all that were sent.
    """

    write_units: Counter[str] = field(default_factory=Counter)
    cancelled_units: Counter[str] = field(default_factory=Counter)
    read_units: Counter[str] = field(default_factory=Counter)
    calls: Counter[str] = field(default_factory=Counter)
    largest_item: int = 0
    largest_transaction: int = 0

    def charge_write(self, call: Call, units: int, applied: bool):
        sizes = written_bytes(call)
        self.largest_item = max(self.largest_item, *sizes)
        self.largest_transaction = max(self.largest_transaction, sum(sizes) * call.is_transaction)
        by_fold = call.kind == "counters" or call.written[0][0].startswith(_FOLD_PARTITIONS)
        account = "commit" if call.kind == "commit" else "fold" if by_fold else "other"
        self.write_units[account] += units
        if not applied:
            self.cancelled_units[account] += units

    def charge_read(self, call: Call, items):
        of_voters = call.kind == "get" and call.read_options["Keys"][0]["PK"]["S"].startswith("@")
        self.read_units["voters" if of_voters else call.kind] += read_units(call, items)


class Partitions:
    """A bucket of write units for each partition key, which holds one second's worth."""

    def __init__(self):
        self._used: dict[str, tuple[float, float]] = {}

    def overdrawn(self, units: Counter[str], units_per_s: float) -> set[str]:
        """The keys that cannot take their units now. If there are none, the units are spent."""
        now, used = time.monotonic(), {}
        for partition, wanted in units.items():
            before, at = self._used.get(partition, (0, now))
            used[partition] = max(0, before - (now - at) * units_per_s) + wanted
        if not (over := {partition for partition, total in used.items() if total > units_per_s}):
            self._used.update((partition, (total, now)) for partition, total in used.items())
        return over
