"""Text split into columns by DuckDB."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from unswayed.logs.raw import BATCH_ROWS, Array, Batches

_THREADS = min(os.cpu_count() or 1, 4)  # each one takes its own buffers
_BATCH_CELLS = 4_000_000


def sql_text(text: str | Path) -> str:
    """`text` as an SQL literal."""
    return "'" + str(text).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def lines_of(path: Path) -> str:
    """SQL for a table with each `line` of a file."""
    return rf"""read_csv({sql_text(path)}, columns = {{line: 'VARCHAR'}}, delim = e'\n',
        quote = '', escape = '', header = false, auto_detect = false, strict_mode = false)"""


def connect(scratch: Path) -> DuckDBPyConnection:
    """A connection that fetches no extension, and spills to the folder `scratch`."""
    db = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "threads": _THREADS,
            "temp_directory": str(scratch),
        }
    )
    return db.execute("SET enable_progress_bar = false")


def batches_of(db: DuckDBPyConnection, source: str) -> Batches:
    """The cells of `source`, whose columns SQL knows as c0, c1, ... and never by users' names."""

    def batches(columns: Sequence[int], limit: int | None) -> Iterator[list[Array]]:
        query = f"SELECT {', '.join(f'c{column}' for column in columns)} FROM {source}"
        db.execute(f"SET threads = {_THREADS if limit is None else 1}")
        rows = db.sql(query if limit is None else f"{query} LIMIT {limit}")
        reader = rows.to_arrow_reader(min(BATCH_ROWS, _BATCH_CELLS // len(columns)))
        return (batch.columns for batch in reader if batch)

    return batches
