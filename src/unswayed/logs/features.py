"""Columns of features as one matrix of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.core.validation import check_memory
from unswayed.logs.cells import Cells
from unswayed.logs.draft import Draft
from unswayed.logs.files import open_table
from unswayed.logs.labels import Codes, Mask
from unswayed.logs.numbers import Kind
from unswayed.logs.options import ReadOptions
from unswayed.logs.raw import quote_cell

MAX_FEATURES = 2_000


def is_numeric(cells: Cells, column: int) -> bool:
    """Whether most of a column's filled cells are numbers. The others are then faults."""
    kinds = cells.numbers(column).kinds
    return bool(np.count_nonzero(kinds == Kind.OTHER) < np.count_nonzero(kinds == Kind.NUMBER))


def feature_matrix(cells: Cells, columns: Sequence[int], keep: Mask) -> tuple[list[str], Floats]:
    """Names and a (kept rows, features) array. Text gives an indicator for each of its values."""
    table = cells.table
    names: list[str] = []
    parts: list[tuple[int, Any]] = []
    for column in columns:
        name = table.columns[column]
        if is_numeric(cells, column):
            parts.append((len(names), cells.numbers(column).values[keep]))
            names.append(name)
        else:
            codes, values = cells.labels(column).take(keep).sorted_names()
            parts.append((len(names), codes))
            names += [f"{name}={value}" for value in values]
        if len(names) > MAX_FEATURES:
            raise InputError(
                f"{table.name}: with the column {quote_cell(name)} there are {len(names):,} "
                f"features, counting each value of a text, and the limit is {MAX_FEATURES:,}"
            )
    rows = int(keep.sum())
    check_memory(8 * rows * len(names), f"{len(names):,} features of {table.name}", "use fewer")
    matrix = np.zeros((rows, len(names)))
    for start, part in parts:
        if part.dtype == np.int32:
            matrix[np.arange(rows), start + part] = 1
        else:
            matrix[:, start] = part
    return names, matrix


def read_labelled(
    source: object, label: str | None = None
) -> tuple[list[str], Floats, list[str], Codes]:
    """A data set for classification, whose class is the column `label`, or else the last.

    Returns:
        The features' names, a (rows, features) array, the classes, and each row's class.
    """
    with open_table(source) as table:
        draft = Draft(table, ReadOptions())
        target = len(table.columns) - 1 if label is None else draft.find(label, "label")
        is_index = {i for i, name in enumerate(table.columns) if name in ("", "Unnamed: 0")}
        columns = [i for i in range(len(table.columns)) if i != target and i not in is_index]
        draft.cells.load([("labels", target), *(("numbers", column) for column in columns)])
        table.reject_lines(table.find_malformed())
        classes = draft.cells.labels(target)
        keep = ~draft.cells.blank_rows(classes.matching(""))
        faults = {target: classes.matching("")}
        faults |= {
            c: np.isnan(draft.cells.numbers(c).values)
            for c in columns
            if is_numeric(draft.cells, c)
        }
        for column, is_bad in faults.items():
            if (is_bad := is_bad & keep).any():
                raise InputError(table.fault(int(is_bad.argmax()), column, "not a finite number"))
        if not keep.any():
            raise InputError(f"{table.name} has no rows of data")
        codes, labels = classes.take(keep).sorted_names()
        return *feature_matrix(draft.cells, columns, keep), labels, codes
