"""The table's operations on RocksDB, over bytes. The host calls them one at a time."""

import itertools

import rocksdict

from ballotbox.engines.embedded.database import FAMILIES
from ballotbox.engines.embedded.wire import ABSENT, BETWEEN
from ballotbox.records import keys

_VOTER_PREFIX = keys.VOTER_PREFIX.encode()
_JOURNAL_PREFIX = keys.JOURNAL_PREFIX.encode()
_VOTE_MARK = keys.VOTE_MARK.encode()
_COUNTER_SUFFIX = keys.COUNTER_SUFFIX.encode()
_PAGE_BYTES = 1 << 20
# Each read of the votes family sorts its unflushed items, so beyond this many a flush is cheaper.
_UNSORTED_VOTES_MAX = 2000
_COUNTERS_REMEMBERED_MAX = 750_000

PackedPage = tuple[bytes, bytes, bytes | None]


def family_of(key: bytes) -> str:
    if key.startswith(_VOTER_PREFIX):
        return "voters"
    if key.startswith(_JOURNAL_PREFIX):
        return "journal"
    return "votes" if _VOTE_MARK in key else "default"


class Rocks:
    def __init__(self, database: rocksdict.Rdict) -> None:
        self._db = database
        self.votes_committed = 0
        self._families = {name: self._db.get_column_family(name) for name in FAMILIES}
        self._handles = {name: self._db.get_column_family_handle(name) for name in FAMILIES}
        self._synced = rocksdict.WriteOptions()
        self._synced.sync = True
        self._unsorted_votes = 0
        # A copy of the counters in use, since every fold and every tally reads them all again.
        self._counters: dict[bytes, bytes] = {}

    def close(self) -> None:
        for family in self._families.values():
            family.close()
        self._handles.clear()
        self._db.close()

    def _readable(self, family: str) -> rocksdict.Rdict:
        if family == "votes" and self._unsorted_votes > _UNSORTED_VOTES_MAX:
            self._families[family].flush()
            self._unsorted_votes = 0
        return self._families[family]

    def _values(self, family: str, wanted: list[bytes]) -> list[bytes | None]:
        return self._readable(family).get(wanted)  # type: ignore[arg-type, return-value]

    def get(self, packed: bytes) -> bytes:
        """A value or ABSENT for each key."""
        return BETWEEN.join(self._read(packed.split(BETWEEN)))

    def _read(self, wanted: list[bytes]) -> list[bytes]:
        if len(self._counters) > _COUNTERS_REMEMBERED_MAX:
            self._counters.clear()
        values = list(map(self._counters.get, wanted, itertools.repeat(ABSENT)))
        if ABSENT in values:
            positions: dict[str, list[int]] = {name: [] for name in FAMILIES}
            for position, value in enumerate(values):
                if value is ABSENT:
                    positions[family_of(wanted[position])].append(position)
            for family, some in positions.items():
                stored = self._values(family, [wanted[position] for position in some]) if some else []
                for position, found in zip(some, stored, strict=True):
                    if found is not None:
                        values[position] = found
                        if wanted[position].endswith(_COUNTER_SUFFIX):
                            self._counters[wanted[position]] = found
        return values

    def query(
        self, first: bytes, last: bytes, descending: bool, limit: int, cursor: bytes | None
    ) -> PackedPage:
        """The keys from `first` to `last`, which must lie in one family."""
        items = self._readable(family_of(first)).iter()
        if descending:
            items.seek_for_prev(cursor or last)
        else:
            items.seek(cursor or first)
        return self._page(items, first, last, descending, limit, cursor)

    def scan(self, segment: int, cursor: bytes | None) -> PackedPage:
        items = self._readable(FAMILIES[segment]).iter()
        items.seek(cursor or b"")
        return self._page(items, b"", b"\xff", False, 0, cursor)

    @staticmethod
    def _page(
        items: rocksdict.RdictIter,
        first: bytes,
        last: bytes,
        descending: bool,
        limit: int,
        cursor: bytes | None,
    ) -> PackedPage:
        step = items.prev if descending else items.next
        if items.valid() and items.key() == cursor:
            step()
        found_keys, values, size = [], [], 0
        while items.valid() and first <= (key := items.key()) <= last:
            found_keys.append(key)
            values.append(value := items.value())
            size += len(key) + len(value)
            if size >= _PAGE_BYTES or len(values) == limit:
                return BETWEEN.join(found_keys), BETWEEN.join(values), key
            step()
        items.status()  # A read error also ends an iterator, and must not pass for the end.
        return BETWEEN.join(found_keys), BETWEEN.join(values), None

    def swap(self, key: bytes, old: bytes | None, new: bytes) -> bool:
        family = self._readable(family_of(key))
        if family.get(key) != old:
            return False
        self._counters.pop(key, None)
        family.put(key, new, self._synced)
        return True

    def commit(
        self, voter_keys: bytes, voter_values: bytes, vote_keys: bytes, entry_key: bytes, entry_value: bytes
    ) -> bytes | None:
        """None once written; otherwise what the voters and the entry hold."""
        voters = voter_keys.split(BETWEEN)
        if any(self._values("voters", voters)) or self._families["journal"].get(entry_key) is not None:
            return self.get(voter_keys + BETWEEN + entry_key)
        batch = rocksdict.WriteBatch(raw_mode=True)
        batch.put(entry_key, entry_value, self._handles["journal"])
        batch.set_default_column_family(self._handles["voters"])
        for key, value in zip(voters, voter_values.split(BETWEEN), strict=True):
            batch[key] = value
        batch.set_default_column_family(self._handles["votes"])
        for key in vote_keys.split(BETWEEN):
            batch[key] = b""
        self._db.write(batch, self._synced)
        self._unsorted_votes += len(voters)
        self.votes_committed += len(voters)
        return None

    def add(self, packed: bytes, sums: list[int], epoch: int) -> None:
        counters, added = packed.split(BETWEEN), {}
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value, more in zip(counters, self._read(counters), sums, strict=True):
            votes, reached = (b"0", b"0") if value is ABSENT else value.split()
            if int(reached) < epoch:
                batch[key] = added[key] = b"%d %d" % (int(votes) + more, epoch)
        self._db.write(batch, self._synced)
        self._counters.update(added)

    def overwrite(self, items: dict[bytes, bytes | None]) -> None:
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value in items.items():
            self._counters.pop(key, None)
            if value is None:
                batch.delete(key, self._handles[family_of(key)])
            else:
                batch.put(key, value, self._handles[family_of(key)])
        self._db.write(batch, self._synced)
