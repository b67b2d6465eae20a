"""`import` beside two databases that load the same file with a primary key, and check nothing else."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import asyncpg
import uvloop
from uv import find_uv_bin

from benchmarks.commands import roll_lines, timed
from benchmarks.servers import ELECTION, backend
from loadtest.rig import scratch_rig

_ROWS = 2_000_000
_COLUMNS = "voter_id text, candidate text, state text, city text, zip text"
_DUCKDB = f"""
import duckdb, time
began, database = time.perf_counter(), duckdb.connect("votes.duckdb")
database.execute("SET enable_progress_bar = false")
database.execute("CREATE TABLE votes ({_COLUMNS}, PRIMARY KEY (voter_id))")
database.execute("INSERT OR IGNORE INTO votes SELECT * FROM read_csv('rows.csv', all_varchar = true)")
database.close()
print(time.perf_counter() - began)
"""


async def _copy_and_insert(port: int, rows: Path) -> float:
    """Through a staging table, since COPY itself cannot pass over a second vote."""
    connection = await asyncpg.connect(host="127.0.0.1", port=port, user="postgres")
    await connection.execute(
        f"CREATE UNLOGGED TABLE staging ({_COLUMNS});"
        'CREATE TABLE votes (voter_id text COLLATE "C" PRIMARY KEY, place text COLLATE "C",'
        ' zip text COLLATE "C");'
        "CREATE INDEX ON votes (place, zip)"
    )
    began = time.perf_counter()
    await connection.copy_to_table("staging", source=rows, format="csv", header=True)
    await connection.execute(
        "INSERT INTO votes SELECT voter_id, candidate || '#' || state || '#' || city, zip FROM staging"
        " ON CONFLICT DO NOTHING"
    )
    seconds = time.perf_counter() - began
    await connection.close()
    return seconds


def beside_databases() -> Iterator[tuple[str, str]]:
    with scratch_rig("embedded") as rig:
        rig.init(ELECTION)
        with (rows := rig.folder / "rows.csv").open("w") as file:
            file.writelines(roll_lines(_ROWS))
        yield f"import of {_ROWS:,} rows", f"{(ours := timed(rig, 'import', 'rows.csv')[0]):.1f} s"
        with backend("postgres") as port:
            theirs = uvloop.run(_copy_and_insert(port, rows))
        yield "PostgreSQL, COPY and insert", f"{theirs:.1f} s, so {theirs / ours:.2f}x"
        command = [find_uv_bin(), "run", "--quiet", "--no-project", "--isolated", "--python", sys.executable]
        theirs = float(
            subprocess.check_output([*command, "--with=duckdb", "python", "-c", _DUCKDB], cwd=rig.folder)
        )
        yield "DuckDB", f"{theirs:.1f} s, so {theirs / ours:.2f}x"
