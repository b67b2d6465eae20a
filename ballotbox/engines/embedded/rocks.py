"""The table's operations on RocksDB, over bytes. The host calls them one at a time."""

import itertools
from typing import TYPE_CHECKING, Any

import rocksdict

from ballotbox.engines.embedded.database import FAMILIES
from ballotbox.engines.embedded.wire import ABSENT, BETWEEN
from ballotbox.engines.table import Kind

if TYPE_CHECKING:
    from ballotbox.engines.embedded.voter_filter import Probe, VoterFilter

_FAMILY_OF: dict[str, str] = dict.fromkeys(Kind, "default")
_FAMILY_OF |= {Kind.VOTE: "votes", Kind.VOTER: "voters", Kind.ENTRY: "journal"}
_PAGE_BYTES = 1 << 20
_ITEMS_AT_ONCE = 256
# Each read of the votes family sorts its unflushed items, so beyond this many a flush is cheaper.
_UNSORTED_VOTES_MAX = 2000
_COUNTERS_REMEMBERED_MAX = 750_000
# In one commit. With fewer, the filter does not repay its memory, or the pause in which numpy is imported.
_FILTER_FROM_VOTERS = 400

PackedPage = tuple[bytes, bytes, bytes | None]


def _joined(values: list[bytes | None]) -> bytes:
    return BETWEEN.join([ABSENT if value is None else value for value in values])


def _put_all(batch: rocksdict.WriteBatch, keys: list[bytes], values: list[bytes]) -> None:
    for key, value in zip(keys, values, strict=True):
        batch[key] = value


class Rocks:
    def __init__(self, database: rocksdict.Rdict) -> None:
        self._db = database
        self.votes_committed = 0
        self._families = {name: self._db.get_column_family(name) for name in FAMILIES}
        self._handles = {name: self._db.get_column_family_handle(name) for name in FAMILIES}
        self._synced = rocksdict.WriteOptions()
        self._synced.sync = True
        self._unsorted_votes = 0
        self._filter: VoterFilter | None = None
        # A copy of the counters in use, since every fold and every tally reads them all again.
        self._counters: dict[bytes, bytes] = {}

    def close(self) -> None:
        self._filter = None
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

    def get(self, kind: str, packed: bytes) -> bytes:
        """A value or ABSENT for each key."""
        wanted = packed.split(BETWEEN)
        if kind == Kind.LEAD_COUNTER:
            return BETWEEN.join(self._lead_counters(wanted))
        if kind == Kind.VOTER:
            return _joined(self._stored_voters(wanted, self._probe(wanted)))
        return _joined(self._values(_FAMILY_OF[kind], wanted))

    def _probe(self, voters: list[bytes], may_begin: bool = False) -> "Probe | None":
        """None while there is no filter."""
        if not (self._filter or (may_begin and len(voters) >= _FILTER_FROM_VOTERS)):
            return None
        from ballotbox.engines.embedded.voter_filter import Probe, VoterFilter

        self._filter = self._filter or VoterFilter(self._families["voters"])
        return Probe(voters)

    def _stored_voters(self, voters: list[bytes], probe: "Probe | None") -> list[bytes | None]:
        if not (self._filter and probe) or (doubted := self._filter.maybe_stored(probe)) is None:
            return self._values("voters", voters)
        values: list[bytes | None] = [None] * len(voters)
        for position, value in zip(
            doubted, self._values("voters", [voters[at] for at in doubted]), strict=True
        ):
            values[position] = value
        return values

    def _lead_counters(self, wanted: list[bytes]) -> list[bytes]:
        if len(self._counters) > _COUNTERS_REMEMBERED_MAX:
            self._counters.clear()
        if unknown := [key for key in wanted if key not in self._counters]:
            stored = zip(unknown, self._values("default", unknown), strict=True)
            self._counters.update((key, value) for key, value in stored if value is not None)
        return list(map(self._counters.get, wanted, itertools.repeat(ABSENT)))

    def query(
        self, kind: str, first: bytes, last: bytes, descending: bool, limit: int, cursor: bytes | None
    ) -> PackedPage:
        """The keys from `first` to `last`."""
        items = self._readable(_FAMILY_OF[kind]).iter()
        if descending:
            items.seek_for_prev(cursor or last)
        else:
            items.seek(cursor or first)
        return self._page(items, first, last, descending, limit, cursor)

    def scan(self, segment: int, cursor: bytes | None) -> PackedPage:
        family = self._readable(FAMILIES[segment])
        if FAMILIES[segment] in ("voters", "votes") and (page := self._full_page(family, cursor)):
            return page
        items = family.iter()
        items.seek(cursor or b"")
        return self._page(items, b"", b"\xff", False, 0, cursor)

    @staticmethod
    def _full_page(family: rocksdict.Rdict, cursor: bytes | None) -> PackedPage | None:
        """Twice as fast as `_page`, for small items. It cannot tell the end from a read error, so it leaves
        the last page to `_page`."""
        found: list[Any] = []
        items, size = family.items(from_key=cursor + b"\0" if cursor else b""), 0
        while size < _PAGE_BYTES:
            some: list[Any] = list(itertools.chain.from_iterable(itertools.islice(items, _ITEMS_AT_ONCE)))
            if not some:
                return None
            found.append(part := (BETWEEN.join(some[::2]), BETWEEN.join(some[1::2])))
            size += len(part[0]) + len(part[1])
        return BETWEEN.join(keys for keys, _ in found), BETWEEN.join(values for _, values in found), some[-2]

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

    def swap(self, kind: str, key: bytes, old: bytes | None, new: bytes) -> bool:
        family = self._readable(_FAMILY_OF[kind])
        if family.get(key) != old:
            return False
        self._forget(kind, key)
        family.put(key, new, self._synced)
        return True

    def _forget(self, kind: str, key: bytes) -> None:
        """For a write that is not a commit or an addition, which are all that the copies in memory follow."""
        self._counters.pop(key, None)
        if kind == Kind.VOTER:
            self._filter = None

    def commit(
        self,
        voter_keys: bytes,
        voter_values: bytes,
        vote_keys: bytes,
        vote_values: bytes,
        entry_key: bytes,
        entry_value: bytes,
    ) -> bytes | None:
        """None once written; otherwise what the voters and the entry hold."""
        voters = voter_keys.split(BETWEEN)
        probe = self._probe(voters, may_begin=True)
        in_the_way = self._stored_voters(voters, probe) + self._values("journal", [entry_key])
        if any(in_the_way):
            return _joined(in_the_way)
        if self._filter and probe:
            self._filter.add(probe)
        batch = rocksdict.WriteBatch(raw_mode=True)
        batch.put(entry_key, entry_value, self._handles["journal"])
        batch.set_default_column_family(self._handles["voters"])
        _put_all(batch, voters, voter_values.split(BETWEEN))
        batch.set_default_column_family(self._handles["votes"])
        _put_all(batch, vote_keys.split(BETWEEN), vote_values.split(BETWEEN))
        self._db.write(batch, self._synced)
        self._unsorted_votes += len(voters)
        self.votes_committed += len(voters)
        return None

    def add(self, packed: bytes, sums: list[int], epoch: int) -> None:
        counters, added = packed.split(BETWEEN), {}
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value, more in zip(counters, self._lead_counters(counters), sums, strict=True):
            votes, reached = (b"0", b"0") if value is ABSENT else value.split()
            if int(reached) < epoch:
                batch[key] = added[key] = b"%d %d" % (int(votes) + more, epoch)
        self._db.write(batch, self._synced)
        self._counters.update(added)

    def advance(self, packed_keys: bytes, packed_values: bytes, epoch: int) -> None:
        counters, batch = packed_keys.split(BETWEEN), rocksdict.WriteBatch(raw_mode=True)
        stored = self._values("default", counters)
        for key, old, new in zip(counters, stored, packed_values.split(BETWEEN), strict=True):
            if old is None or int(old.rpartition(b" ")[2]) < epoch:
                batch[key] = new
        self._db.write(batch, self._synced)

    def overwrite(self, kind: str, items: dict[bytes, bytes | None]) -> None:
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key, value in items.items():
            self._forget(kind, key)
            if value is None:
                batch.delete(key, self._handles[_FAMILY_OF[kind]])
            else:
                batch.put(key, value, self._handles[_FAMILY_OF[kind]])
        self._db.write(batch, self._synced)
