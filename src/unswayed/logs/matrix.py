"""A table with a row for each round and a column for each arm."""

from collections import Counter
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.logs.layout import INDEX_NAMES, NOTE_NAMES, plain_name
from unswayed.logs.raw import RawTable, quote_cell, sql_text

MAX_CELLS = 100_000_000

SUMMARY_LABELS = r"(?i)(grand |sub)?(totals?|sum|mean|average|avg)( *:)?"
_DATE = r"^\d+([-/. ]\w+[-/. ]|:)\d\d"


def as_matrix(
    sheet: RawTable, missing: float | str | None = None, ignored: Collection[int] = ()
) -> tuple[list[str], Floats]:
    """The arms' names and a rounds x arms array, with NaN for empty cells and for `missing`."""
    values, empty = _cells(sheet, missing)
    rounds = np.flatnonzero(~empty.all(axis=1))
    if not len(rounds):
        raise InputError(f"{sheet.name} has no rows of data")
    # Spreadsheets leave empty cells below and beside a table.
    values, empty = values[: rounds[-1] + 1], empty[: rounds[-1] + 1]
    unused = np.asarray(empty.all(axis=0))
    if not sheet.has_header:
        unused = np.logical_and.accumulate(unused[::-1])[::-1]
    arms = [
        column
        for column, name in enumerate(sheet.columns)
        if column not in ignored
        and plain_name(name) not in NOTE_NAMES
        and not (unused[column] and not (name and sheet.has_header))
        and not _is_index(sheet, column, values)
    ]
    values = values[:, arms]
    if (unusable := np.isinf(values).any(axis=1)).any():
        row = int(unusable.argmax())
        fault = sheet.fault(row, arms[np.isinf(values[row]).argmax()], "not a finite number")
        if unusable.all():
            raise InputError(fault)
        sheet.reject(int(unusable.sum()), fault)
        values = values[~unusable]
    names = [sheet.columns[column] for column in arms]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{sheet.name} has {count} columns called {quote_cell(name)}")
    return names, np.ascontiguousarray(values)


def _cells(sheet: RawTable, missing: float | str | None) -> tuple[Floats, NDArray[np.bool_]]:
    """Every cell as a number, infinite where it is unusable; and which cells are empty."""
    width = len(sheet.columns)
    typed = all(map(sheet.is_numeric, range(width)))
    kind = "DOUBLE" if typed else "VARCHAR"
    row = ", ".join(f"c{column}::{kind}" for column in range(width))
    sheet.load(f"[{row}] AS cells", limit=MAX_CELLS // width, megabytes=8_000)
    # One long column, so that the parsing is planned once and not once for each arm.
    long = RawTable(sheet.name, sheet.db, "", ["cell"], [kind], decimal=sheet.decimal)
    marker = sql_text(str(missing).strip()) if missing is not None else "NULL"
    is_empty = "c0 IS NULL" if typed else f"{long.text(0)} IS NULL"
    is_missing = "false" if typed else f"{long.text(0)} = {marker}"
    cells = sheet.db.sql(
        f"""SELECT {is_empty} AS empty, CASE WHEN empty OR {is_missing} THEN 'nan'::DOUBLE
            ELSE coalesce({long.number(0)}, 'inf') END AS value
        FROM (SELECT unnest(cells) AS c0 FROM loaded)"""
    ).fetchnumpy()
    values = np.array(cells["value"], np.float64).reshape(-1, width)
    as_number = sheet.db.sql(f"SELECT try_cast({marker} AS DOUBLE)").fetchall()[0][0]
    values[values == as_number] = np.nan
    return values, np.asarray(cells["empty"], bool).reshape(-1, width)


def _is_index(sheet: RawTable, column: int, table: Floats) -> bool:
    """Whether a column holds times or row numbers. It is an error if that cannot be told."""
    values, name = table[:, column], sheet.columns[column]
    is_text = bool(np.isinf(values).all())
    is_named = sheet.has_header and plain_name(name) in INDEX_NAMES
    if not (is_named or is_text or column == 0):
        return False
    cell = f"trim(cells[{column + 1}]::VARCHAR)"
    dates, summary = sheet.db.sql(
        f"""SELECT bool_and(regexp_matches({cell}, '{_DATE}')),
            min(rowid) FILTER (regexp_full_match({cell}, '{SUMMARY_LABELS}')) FROM loaded"""
    ).fetchall()[0]
    if summary is not None:
        raise InputError(sheet.fault(summary, column, "a summary of other rows; remove that row"))
    steps = np.zeros(1) if np.isinf(values).any() else np.diff(values)
    is_ordered = bool((steps > 0).all() or (steps < 0).all())
    if (is_text and dates) or (is_named and (column == 0 or is_text or is_ordered)):
        return True
    counts_up = len(steps) >= 2 and (steps == 1).all() and values[0] in (0, 1)
    ticks = len(steps) >= 7 and is_ordered and ((values % 1 == 0) | (values > 1e6)).all()
    if column == 0 and (counts_up or ticks):
        raise InputError(
            f"{sheet.name}: the first column, {quote_cell(name)}, looks like a time or a row "
            "number; call it 'time' in a header row to leave it out, or move it if it is an arm"
        )
    return False
