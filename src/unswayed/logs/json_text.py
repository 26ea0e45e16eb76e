"""JSON Lines, and one JSON array of objects."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path

from duckdb import DuckDBPyConnection

from unswayed.logs.raw import MAX_COLUMNS, Malformed, RawTable
from unswayed.logs.scanning import batches_of, sql_text


def open_json(db: DuckDBPyConnection, name: str, path: Path, is_array: bool) -> RawTable:
    """A table with a column for every key that any object has."""
    form = "format = 'array'" if is_array else "format = 'newline_delimited', ignore_errors = true"
    shapes = db.sql(
        f"""SELECT json_keys(json) AS keys, count(*) AS rows
        FROM read_json_objects({sql_text(path)}, {form}) GROUP BY keys ORDER BY rows DESC, keys"""
    ).fetchall()
    keys = list(dict.fromkeys(key for shape, _ in shapes for key in shape or ()))

    def lines() -> Iterator[tuple[int, str]]:
        with path.open(encoding="utf-8") as file:
            yield from ((n, line.strip()) for n, line in enumerate(file, 1) if line.strip())

    def place(position: int) -> str:
        return f"line {next(itertools.islice(lines(), position, None))[0]:,}"

    def find_malformed() -> list[Malformed]:
        if is_array or all(shape for shape, _ in shapes):
            return []
        return [
            Malformed(*line, "one JSON object a line")
            for line in lines()
            if not _is_object(line[1])
        ]

    if not keys and (broken := find_malformed()):
        RawTable(name, [""], batches_of(db, "")).reject_lines(broken)
    # SQL's names ignore letter case, so keys that differ only in that need the slower way.
    if len({key.lower() for key in keys} - {""}) == len(keys):
        types = ", ".join(f"{sql_text(key)}: 'VARCHAR'" for key in keys[:MAX_COLUMNS])
        cells = f"read_json({sql_text(path)}, {form}, columns = {{{types}}})"
    else:
        paths = (sql_text("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
        cells = f"""(SELECT {", ".join(f"json ->> {pointer}" for pointer in paths)}
            FROM read_json_objects({sql_text(path)}, {form}))"""
    source = f"{cells} AS cells({', '.join(f'c{index}' for index in range(len(keys)))})"
    table = RawTable(name, [key.strip() for key in keys], batches_of(db, source))
    if not is_array:
        table.place, table.find_malformed = place, find_malformed
    return table


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError, RecursionError:
        return False
