"""A table with a row for each round and a column for each arm."""

from collections import Counter
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.logs import names
from unswayed.logs.cells import Cells
from unswayed.logs.files import open_table
from unswayed.logs.numbers import Kind, NumberReader, Numbers
from unswayed.logs.raw import Array, RawTable, as_text, decoded, is_number, quote_cell
from unswayed.logs.times import DATE
from unswayed.logs.totals import AVERAGE, TOTAL

MAX_CELLS = 100_000_000

_SUMMARY = f"{TOTAL}|{AVERAGE}"


def read_matrix(source: object, missing: float | str | None = None) -> tuple[list[str], Floats]:
    """The arms' names and a rounds x arms array, with NaN for empty cells and for `missing`.

    A time or index column is left out; one that only looks like it is an error.
    """
    with open_table(source) as table:
        return as_matrix(table, missing)


def as_matrix(
    table: RawTable, missing: float | str | None = None, ignored: Collection[int] = ()
) -> tuple[list[str], Floats]:
    """`read_matrix` for an open table."""
    numbers = _cells(table, missing)
    table.reject_lines(table.find_malformed())
    kinds = numbers.kinds.reshape(-1, len(table.columns))
    empty = (kinds == Kind.EMPTY) | ((kinds == Kind.MARKED) & (missing == ""))
    values = numbers.values.reshape(kinds.shape)
    values[(kinds != Kind.NUMBER) & (kinds != Kind.EMPTY) & (kinds != Kind.MARKED)] = np.inf
    rounds = np.flatnonzero(~empty.all(axis=1))
    if not len(rounds):
        raise InputError(f"{table.name} has no rows of data")
    # Spreadsheets leave empty cells below and beside a table.
    values, empty = values[: rounds[-1] + 1], empty[: rounds[-1] + 1]
    if _ends_with_total(values):
        table.notes.append(
            f"The last row, {table.place(len(values) - 1)}, is a total and was left out."
        )
        values, empty = values[:-1], empty[:-1]
    unused = np.asarray(empty.all(axis=0))
    if not table.has_header:
        unused = np.logical_and.accumulate(unused[::-1])[::-1]
    arms = [
        column
        for column, name in enumerate(table.columns)
        if column not in ignored
        and names.plain_name(name) not in names.NOTES
        and not (unused[column] and not (name and table.has_header))
        and not _is_index(table, column, values[:, column])
    ]
    values = values[:, arms]
    if (unusable := np.isinf(values).any(axis=1)).any():
        row = int(unusable.argmax())
        column = arms[np.isinf(values[row]).argmax()]
        complaint = numbers.complaint(row * len(table.columns) + column, "not a finite number")
        fault = table.fault(row, column, complaint)
        table.reject(int(unusable.sum()), fault, may_skip=not unusable.all())
        values = values[~unusable]
    found = [table.columns[column] for column in arms]
    for name, count in Counter(found).items():
        if count > 1:
            raise InputError(f"{table.name} has {count} columns called {quote_cell(name)}")
    return found, np.ascontiguousarray(values)


def _cells(table: RawTable, missing: float | str | None) -> Numbers:
    """Every cell, row by row."""
    width, whole, cells = len(table.columns), NumberReader(), 0
    for batch in table.batches(range(width), None):
        if (cells := cells + width * len(batch[0])) > MAX_CELLS:
            raise InputError(
                f"{table.name} has more than {MAX_CELLS // width:,} rows, which is the limit"
            )
        part = NumberReader(missing)
        for run in _runs(batch):
            part.add(run)
        values, kinds, signs = part.finish()
        shape = width, len(batch[0])
        whole.extend(
            Numbers(values.reshape(shape).T.ravel(), kinds.reshape(shape).T.ravel(), signs)
        )
    numbers = whole.finish()
    numbers.check_currency(table.name)
    return numbers.settled(lambda: table.decimal)


def _runs(batch: list[Array]) -> list[Array]:
    """Short columns of text end to end, so that they are parsed at once and not one by one."""
    batch = [decoded(cells) for cells in batch]
    if len(batch[0]) > 2_000 or any(map(is_number, batch)):
        return batch
    return [pa.concat_arrays([as_text(cells) for cells in batch])]


def _ends_with_total(values: Floats) -> bool:
    """Whether the last row is the sum of the others, beyond what chance would do."""
    last = np.isfinite(values[-1])
    if len(values) < (3 if np.isinf(values[-1]).any() else 10) or last.sum() < 2:
        return False
    others = values[:-1, last]
    is_sum = np.allclose(
        np.nansum(np.where(np.isinf(others), 0, others), axis=0), values[-1, last], rtol=1e-4
    )
    return bool(is_sum and ((others != 0).sum(axis=0) > 1).any())


def _is_index(table: RawTable, column: int, values: Floats) -> bool:
    """Whether a column holds times or row numbers. It is an error if that cannot be told."""
    name, is_text = table.columns[column], bool(np.isinf(values).all())
    is_named = table.has_header and names.plain_name(name) in names.INDEXES
    if not (is_named or is_text or column == 0):
        return False
    are_dates = False
    if np.isinf(values).any():
        labels = Cells(table).labels(column).take(np.arange(len(values)))
        if (is_summary := labels.matching(_SUMMARY)).any():
            complaint = "a summary of other rows; remove that row"
            raise InputError(table.fault(int(is_summary.argmax()), column, complaint))
        are_dates = bool(labels.matching(f"{DATE}|").all())
    steps = np.zeros(1) if np.isinf(values).any() else np.diff(values)
    is_ordered = bool((steps > 0).all() or (steps < 0).all())
    if (is_text and are_dates) or (is_named and (column == 0 or is_text or is_ordered)):
        return True
    counts_up = len(steps) >= 2 and (steps == 1).all() and values[0] in (0, 1)
    ticks = len(steps) >= 7 and is_ordered and ((values % 1 == 0) | (values > 1e6)).all()
    if column == 0 and (counts_up or ticks):
        raise InputError(
            f"{table.name}: the first column, {quote_cell(name)}, looks like a time or a row "
            "number; call it 'time' in a header row to leave it out, or move it if it is an arm"
        )
    return False
