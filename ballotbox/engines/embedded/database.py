"""How RocksDB is set up and opened."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from enum import Enum
from pathlib import Path

import rocksdict

FAMILIES = ("default", "journal", "voters", "votes")
_MIB = 1 << 20


class BadRecord(Enum):
    """What opening does at a record of a write-ahead log that fails its checksum."""

    FAIL = rocksdict.DBRecoveryMode.tolerate_corrupted_tail_records()
    STOP = rocksdict.DBRecoveryMode.point_in_time()
    SKIP = rocksdict.DBRecoveryMode.skip_any_corrupted_record()


def open_to_write(path: Path, create: bool) -> rocksdict.Rdict:
    """This discards a bad log record and all that follows it, so the store must have been inspected."""
    cache = rocksdict.Cache(32 * _MIB)
    options = _options("default", cache, writable=True)
    options.create_if_missing(create)
    options.create_missing_column_families(create)
    options.set_wal_recovery_mode(BadRecord.STOP.value)
    families = {name: _options(name, cache, writable=True) for name in FAMILIES}
    return rocksdict.Rdict(str(path), options, families)


def open_to_read(path: Path, bad_record: BadRecord, names: Iterable[str] = FAMILIES) -> rocksdict.Rdict:
    """Changes no file."""
    cache = rocksdict.Cache(32 * _MIB)
    options = _options("default", cache, writable=False)
    options.set_wal_recovery_mode(bad_record.value)
    families = {name: _options(name, cache, writable=False) for name in names}
    with _stand_in(path) as place:
        try:
            return rocksdict.Rdict(str(place), options, families, rocksdict.AccessType.read_only())
        except Exception as error:  # rocksdict raises nothing narrower.
            raise OSError(str(error).replace(f"{place}/", "")) from None


@contextlib.contextmanager
def _stand_in(path: Path) -> Iterator[Path]:
    """A directory of links to the files, which RocksDB no longer needs once it has opened them all.

    Even to read, rocksdict writes a file of settings beside the database. With no room for the links, which
    is likely if the store's disk is full, it may as well: it writes what that file already holds.
    """
    with contextlib.ExitStack() as stack:
        try:
            place = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for file in path.iterdir():
                if file.name != "rocksdict-config.json":
                    (place / file.name).symlink_to(file.absolute())
        except OSError:
            place = path
        yield place


def open_tables(tables: Iterable[Path], scratch: Path) -> rocksdict.Rdict:
    """A database of just these table files, without their manifest. A file that is damaged is left out."""
    for table in tables:
        (scratch / table.name).symlink_to(table.absolute())
    rocksdict.Rdict.repair(str(scratch), rocksdict.Options(raw_mode=True))
    return open_to_read(scratch, BadRecord.SKIP, rocksdict.Rdict.list_cf(str(scratch)))


def unlisted_tables(database: rocksdict.Rdict, path: Path) -> list[Path]:
    """The table files that the manifest does not know, which opening to write would delete."""
    listed = {Path(table["name"]).name for table in database.live_files()}
    return [table for table in path.glob("*.sst") if table.name not in listed]


def first_needed_log(database: rocksdict.Rdict) -> int:
    """Write-ahead logs with a lower number hold nothing that is not in a table file."""
    return database.property_int_value("rocksdb.min-log-number-to-keep") or 0


def count_votes(database: rocksdict.Rdict) -> int:
    """RocksDB calls it an estimate. It is off only where items were overwritten, and voters never are."""
    return database.get_column_family("voters").property_int_value("rocksdb.estimate-num-keys") or 0


def _options(family: str, cache: rocksdict.Cache, writable: bool) -> rocksdict.Options:
    options = rocksdict.Options(raw_mode=True)
    options.set_allow_concurrent_memtable_write(False)  # The vector memtable forbids it.
    options.set_max_total_wal_size(256 * _MIB)  # Bounds the time to reopen after a crash.
    options.set_keep_log_file_num(3)
    options.set_max_background_jobs(4)
    options.set_max_write_buffer_number(4)
    options.set_write_buffer_size(16 * _MIB)
    options.set_compression_type(rocksdict.DBCompressionType.none())
    blocks = rocksdict.BlockBasedOptions()
    blocks.set_block_cache(cache)
    if family == "default":
        blocks.set_bloom_filter(10, False)
    else:
        # Written once and never changed, so rewriting them to keep few files buys little.
        runs = 32 if family == "voters" else 80
        options.set_compaction_style(rocksdict.DBCompactionStyle.universal())
        universal = rocksdict.UniversalCompactOptions()
        universal.max_size_amplification_percent = 100_000
        options.set_universal_compaction_options(universal)
        options.set_level_zero_file_num_compaction_trigger(runs)
        options.set_level_zero_slowdown_writes_trigger(runs + 60)
        options.set_level_zero_stop_writes_trigger(runs + 120)
        blocks.set_block_size(8192 if family == "voters" else 32768)
    if family == "voters":
        # Nearly every look-up is of a voter who is not there.
        blocks.set_bloom_filter(12, False)
        options.set_memtable_whole_key_filtering(True)
        options.set_memtable_prefix_bloom_ratio(0.02)
        # Small memtables fit the processor's cache, and four of them make a file of a useful size.
        options.set_write_buffer_size(4 * _MIB)
        options.set_min_write_buffer_number_to_merge(4)
        options.set_max_write_buffer_number(13)
    if family == "votes" and writable:  # Every read sorts this kind of memtable again.
        options.set_memtable_factory(rocksdict.MemtableFactory.vector())
        options.set_write_buffer_size(6 * _MIB)  # It is sorted while still in the processor's cache.
        options.set_max_write_buffer_number(8)
    options.set_block_based_table_factory(blocks)
    return options
