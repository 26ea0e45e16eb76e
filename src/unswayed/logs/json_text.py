"""JSON Lines, and one JSON array of objects."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from unswayed.logs.raw import MAX_COLUMNS, Malformed, RawTable
from unswayed.logs.scanning import batches_of, sql_text

_CHUNK = 2**22
_FLAT_VALUE = (
    r'"([^"\\\x00-\x1f]|\\["\\/bfnrt])*"|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?|true|false|null'
)


def open_json(db: DuckDBPyConnection, name: str, path: Path, is_array: bool) -> RawTable:
    """A table with a column for every key that any object has."""
    form = "format = 'array'" if is_array else "format = 'newline_delimited', ignore_errors = true"
    objects = f"read_json_objects({sql_text(path)}, {form})"
    query = (
        f"SELECT json_keys(json) AS keys, count(*) AS n FROM {objects} GROUP BY 1 ORDER BY -n, 1"
    )
    same = None if is_array else _keys_of_every_line(path)
    shapes = [same] if same else [shape for shape, _ in db.sql(query).fetchall()]
    keys = list(dict.fromkeys(key for shape in shapes for key in shape or ()))

    def lines() -> Iterator[tuple[int, str]]:
        with path.open(encoding="utf-8") as file:
            yield from ((n, line.strip()) for n, line in enumerate(file, 1) if line.strip())

    def place(position: int) -> str:
        return f"line {next(itertools.islice(lines(), position, None))[0]:,}"

    def find_malformed() -> list[Malformed]:
        if is_array or all(shapes):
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
        cells = (
            f"""(SELECT {", ".join(f"json ->> {pointer}" for pointer in paths)} FROM {objects})"""
        )
    source = f"{cells} AS cells({', '.join(f'c{index}' for index in range(len(keys)))})"
    table = RawTable(name, [key.strip() for key in keys], batches_of(db, source))
    if not is_array:
        table.place, table.find_malformed = place, find_malformed
    return table


def _keys_of_every_line(path: Path) -> list[str] | None:
    """The keys, if all lines have the first one's and flat values. A pattern is quick to check."""
    with path.open("rb") as file:
        keys = re.findall(r'[{,] ?"([\w -]+)":', file.readline(_CHUNK).decode(errors="replace"))
        line = ", ?".join(f'"{key}": ?({_FLAT_VALUE})' for key in keys)
        file.seek(0)
        while chunk := file.read(_CHUNK) + file.readline(_CHUNK):
            fits = (
                0 < len(keys) == len(set(keys)) <= 50
                and pc.match_substring_regex(
                    pa.array([chunk]).view(pa.string()), rf"^(\{{{line}\}}(\n|$))*$"
                )[0].as_py()
            )
            if not fits:
                return None
    return keys


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError, RecursionError:
        return False
