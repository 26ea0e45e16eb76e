"""Read users' tables: CSV, TSV, JSON Lines (each also gzipped), Parquet, xlsx and data frames."""

from __future__ import annotations

import csv
import datetime
import glob
import itertools
import json
import os
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.logs import layout
from unswayed.logs.matrix import as_matrix
from unswayed.logs.plain_text import copy_text
from unswayed.logs.raw import RawTable, quote_cell, sql_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MAX_COLUMNS = 20_000

_HEAD_LINES, _LONGEST_LINE = 200, 2_000_000
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,  # until `RawTable.load`, so that a look at the first rows reads no others
}


def read_matrix(
    path: str | os.PathLike[str], missing: float | str | None = None
) -> tuple[list[str], Floats]:
    """The arms' names and a rounds x arms array, with NaN for empty cells and for `missing`.

    A time or index column is left out; one that only looks like it is an error.
    """
    with open_table(path) as sheet:
        return as_matrix(sheet, missing)


@contextmanager
def open_table(
    source: object, name: str = "the data frame", *, lenient: bool = False
) -> Iterator[RawTable]:
    """A path, or a pandas, Polars or Arrow table that messages call `name`, as a `RawTable`."""
    import duckdb

    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
    with (
        tempfile.TemporaryDirectory(prefix="unswayed-") as scratch,
        duckdb.connect(config=_SETTINGS | {"temp_directory": scratch}) as db,
    ):
        db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        db.execute("SET memory_limit = '500MB'")  # the rest goes to the scratch folder
        try:
            if isinstance(source, str | os.PathLike):
                sheet = _open_file(db, name, Path(scratch), lenient)
            else:
                sheet = _open_frame(db, name, source)
            sheet.lenient = lenient
            yield sheet
        except (duckdb.InvalidInputException, duckdb.OperationalError) as error:
            reason = str(error).splitlines()[0].partition("Error: ")[2]
            reason = reason.replace(f' in file "{Path(scratch, "text")}"', "")
            raise InputError(f"{name} cannot be read: {reason}") from None


def _open_file(db: DuckDBPyConnection, name: str, scratch: Path, lenient: bool) -> RawTable:
    path = Path(name).expanduser()
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if kind in (".xlsx", ".xlsm", ".xls", ".ods"):
            return _open_workbook(db, name, path)
        if kind in (".parquet", ".pq"):
            path.open("rb").close()  # the system names a missing or locked file better than DuckDB
            pattern = sql_text(glob.escape(str(path.resolve())))
            sheet = _open_typed(db, name, f"read_parquet({pattern}, hive_partitioning = false)")
            (sheet.rows,) = db.sql(f"SELECT count(*) FROM {sheet.source}").fetchall()[0]
            sheet.most_rows = sheet.rows
            return sheet
        copy = scratch / "text"
        lines = copy_text(name, path, copy)
        with copy.open(encoding="utf-8") as text:
            head = list(filter(None, (text.readline(_LONGEST_LINE) for _ in range(_HEAD_LINES))))
        if not "".join(head).strip():
            raise InputError(f"{name} is empty")
        if kind in (".jsonl", ".ndjson", ".json"):
            sheet = _open_json_lines(db, name, copy, head, lenient)
        else:
            sheet = _open_separated(db, name, copy, head)
        sheet.most_rows = lines
        return sheet
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{name} cannot be read: {reason}") from None


def _open_typed(
    db: DuckDBPyConnection, name: str, table: str, columns: list[str] | None = None
) -> RawTable:
    relation = db.sql(f"FROM {table}")
    columns = _checked(name, columns or relation.columns)
    aliases = ", ".join(f"c{index}" for index in range(len(columns)))
    types = [str(kind) for kind in relation.types]
    return RawTable(name, db, f"{table} AS cells({aliases})", columns, types)


def _open_frame(db: DuckDBPyConnection, name: str, frame: Any) -> RawTable:
    import pandas as pd

    if isinstance(frame, np.ndarray) and frame.ndim == 2:
        frame = pd.DataFrame(frame)
    if isinstance(frame, pd.DataFrame):
        if any(level is not None for level in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        columns = [str(column) for column in frame.columns]
        db.register("frame", frame.set_axis([f"c{i}" for i in range(len(columns))], axis=1))
        return _open_typed(db, name, "frame", columns)
    if not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(f"expected a path or a pandas or Polars frame, not {type(frame).__name__}")
    db.register("frame", frame)
    return _open_typed(db, name, "frame")


def _open_json_lines(
    db: DuckDBPyConnection, name: str, copy: Path, head: list[str], lenient: bool
) -> RawTable:
    def complaint(number: int, line: str) -> str:
        return f"line {number:,}: expected one JSON object a line, not {quote_cell(line.strip())}"

    keys: dict[str, None] = {}
    for number, line in enumerate(head, 1):
        try:
            keys.update(dict.fromkeys(json.loads(line.strip() or "{}").keys()))
        except ValueError, AttributeError, RecursionError:
            if not lenient:
                raise InputError(f"{name}, {complaint(number, line)}") from None

    def place(position: int) -> str:
        with copy.open(encoding="utf-8") as text:
            numbers = (number for number, line in enumerate(text, 1) if line.strip())
            return f"line {next(itertools.islice(numbers, position, None)):,}"

    def find_malformed() -> list[str]:
        lines = rf"""read_csv({sql_text(str(copy))}, columns = {{line: 'VARCHAR'}}, delim = e'\n',
            quote = '', escape = '', header = false, auto_detect = false, strict_mode = false,
            parallel = false)"""
        broken = db.sql(
            f"""FROM (SELECT row_number() OVER (), line FROM {lines})
            WHERE trim(line) <> '' AND NOT (json_valid(line) AND ltrim(line) LIKE '{{%')"""
        )
        return [complaint(*row) for row in broken.fetchall()]

    columns = ", ".join(f"{sql_text(key)}: 'VARCHAR'" for key in _checked(name, list(keys)))
    options = f"columns = {{{columns}}}, ignore_errors = {lenient}"
    table = f"read_ndjson({sql_text(str(copy))}, {options})"
    sheet = _open_typed(db, name, table, [key.strip() for key in keys])
    sheet.place, sheet.find_malformed = place, find_malformed if lenient else list
    return sheet


def _open_separated(db: DuckDBPyConnection, name: str, copy: Path, head: list[str]) -> RawTable:
    separator = layout.find_separator(head)
    rows = list(layout.split(head, separator))
    sheet, skip = _laid_out(db, name, rows, separator)
    width = len(sheet.columns)

    def records() -> Iterator[tuple[int, list[str]]]:
        with copy.open(encoding="utf-8") as text:
            reader, line = layout.split(text, separator), 1
            for row in reader:
                yield line, row
                line = reader.line_num + 1

    def place(position: int) -> str:
        lines = (
            line
            for line, row in itertools.islice(records(), skip, None)
            if len(row) >= width and not any(row[width:])
        )
        return f"line {next(itertools.islice(lines, position, None)):,}"

    def find_malformed() -> list[str]:
        rejects = db.sql("SELECT DISTINCT line, csv_line FROM reject_errors ORDER BY line")
        return [
            f"line {line:,}: expected {width} cells, not {quote_cell(text.strip())}"
            for line, text in rejects.fetchall()
            if text.strip(f"\n\t {separator}")
        ]

    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(width))
    sheet.source = f"""read_csv({sql_text(str(copy))}, columns = {{{columns}}}, skip = {skip},
        delim = '{separator}', quote = '"', escape = '"', header = false, auto_detect = false,
        store_rejects = true)"""
    sheet.place, sheet.find_malformed = place, find_malformed
    return sheet


def _open_workbook(db: DuckDBPyConnection, name: str, path: Path) -> RawTable:
    import pandas as pd
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        pages = [
            book.get_sheet_by_name(page.name, load_merged_cells=False)
            for page in book.sheets_metadata
            if page.visible == SheetVisibleEnum.Visible
        ]
    except CalamineError as error:
        raise InputError(f"{name} cannot be read as a workbook: {error}") from None
    tables = [page for page in pages if page.width > 1 and page.height > 1]
    if len(tables) > 1:
        names = ", ".join(quote_cell(page.name) for page in tables)
        raise InputError(f"{name} has tables on several sheets ({names}); save the one to read")
    if not tables:
        raise InputError(f"{name} has no rows of data")
    top = (tables[0].start or (0, 0))[0]
    cells = tables[0].to_python()
    # Cells that are stored as numbers are written out like those that are stored as text.
    texts = [[cell for cell in row if isinstance(cell, str)] for row in cells[:_HEAD_LINES]]
    mark = layout.find_decimal(texts, ",")
    rows = [[_as_text(cell, mark) for cell in row] for row in cells]
    sheet, skip = _laid_out(db, name, rows[:_HEAD_LINES], ",")
    kept = [index for index in range(skip, len(rows)) if any(rows[index])]
    aliases = [f"c{index}" for index in range(len(sheet.columns))]
    db.register("cells", pd.DataFrame([rows[i] for i in kept], columns=aliases, dtype=object))
    sheet.place = lambda position: f"row {top + kept[position] + 1:,}"
    sheet.decimal = mark
    return sheet


def _as_text(cell: object, mark: str) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else str(cell).replace(".", mark)
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def _laid_out(
    db: DuckDBPyConnection, name: str, head: Sequence[layout.Row], separator: str
) -> tuple[RawTable, int]:
    """A sheet of text cells, and how many rows come before its data."""
    used = [index for index, row in enumerate(head) if layout.filled(row)]
    if not used:
        raise InputError(f"{name} is empty")
    header = layout.find_header(head)
    if header is None:
        skip, columns = 0, [str(index) for index in range(len(head[used[0]]))]
    else:
        skip, columns = header + 1, [cell.strip() for cell in head[header]]
    sheet = RawTable(name, db, "cells", _checked(name, columns), ["VARCHAR"] * len(columns))
    sheet.has_header = header is not None
    sheet.decimal = layout.find_decimal(head[skip:], separator)
    sheet.currency = layout.find_currency(head[skip:])
    sheet.title_rows = sum(index < skip - 1 for index in used)
    return sheet, skip


def _checked(name: str, columns: list[str]) -> list[str]:
    if not 1 <= len(columns) <= MAX_COLUMNS:
        raise InputError(f"{name} should have 1 to {MAX_COLUMNS:,} columns, not {len(columns):,}")
    return columns
