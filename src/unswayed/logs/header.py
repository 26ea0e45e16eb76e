"""Which row of a spreadsheet or a text file names the columns."""

import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from unswayed.core.errors import InputError
from unswayed.logs import names
from unswayed.logs.numbers import CURRENCIES

type Row = Sequence[str]

MAX_TITLE_ROWS = 10_000

_VALUE = re.compile(r"[-+]?[.,]?\d[\d.,\s]*(e[-+]?\d+)?%?|true|false|nan|n/?a|null", re.IGNORECASE)
_LIKE_THE_REST = 200  # rows of data after which no header is expected


class Header(NamedTuple):
    """The columns' names, or "0", "1", ... if no row has them."""

    columns: list[str]
    skip: int  # rows before the data
    notes: list[str]


def find_header(name: str, rows: Sequence[Row]) -> Header:
    """The row that names the most roles, or else the fullest row of names above the numbers."""
    used = [index for index, row in enumerate(rows) if any(cell.strip() for cell in row)]
    if not used:
        raise InputError(f"{name} is empty")
    header = naming_roles(rows)
    if header is None:
        header = _above_numbers(rows)
    if header is None:
        return Header([str(index) for index in range(len(rows[used[0]]))], 0, [])
    titles = used.index(header)
    notes = [f"{titles:,} row(s) above the header were not read."] * bool(titles)
    return Header([cell.strip() for cell in rows[header]], header + 1, notes)


def naming_roles(rows: Sequence[Row]) -> int | None:
    """The first of the rows that name the most of arm, reward and count, and at least two."""
    best, most, widest, run = None, 1, 0, 0
    for index, row in enumerate(rows):
        cells = _filled(row)
        if len(cells) < 2:
            continue
        run = run + 1 if len(cells) <= widest else 0
        widest = max(widest, len(cells))
        if any(map(_is_value, cells)):
            if best is not None and len(cells) >= len(_filled(rows[best])) > 2:
                break  # the data have begun
        elif len(cells) > (0 if best is None else len(_filled(rows[best])) - 1):
            found = (
                any(names.rank(r, c) is not None for c in cells) for r in ("arm", "reward", "count")
            )
            if (roles := sum(found)) > most:
                best, most = index, roles
        if run > _LIKE_THE_REST and (widest > 2 or best is not None):
            break
    return best


def _above_numbers(rows: Sequence[Row]) -> int | None:
    cells = [_filled(row) for row in rows]
    is_wide = statistics.median_high(len(row) for row in cells if row) > 2

    def is_data(row: list[str]) -> bool:
        values = [_is_value(cell) for cell in row]
        return any(values) and not (is_wide and values == [False, True])  # "Rows exported, 512"

    first = next((index for index, row in enumerate(cells) if is_data(row)), len(rows))
    above = [index for index in range(first) if cells[index]]
    if (
        first + 1 < len(rows)
        and all(len(cells[index]) < len(cells[first]) for index in above)
        and _names_arms_by_number(rows[first], rows[first + 1 :])
    ):
        return first
    return max(above, key=lambda index: len(set(cells[index])), default=None)


def _names_arms_by_number(row: Row, below: Sequence[Row]) -> bool:
    """Whether `row` is a header such as "time,101,102", or pandas' default "0,1,2"."""
    if row[0].strip() and names.plain_name(row[0]) in names.INDEXES:
        return True
    cells, start = _filled(row), 0 if row[0].strip() else 1
    counting = ([str(first + arm) for arm in range(len(cells))] for first in (0, 1))
    if len(cells) < 2 or cells not in counting:
        return False
    whole = {cell for other in below for cell in _filled(other[start:]) if cell.isdigit()}
    return not whole or (len(cells) > 2 and whole <= {"0", "1"})


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def _is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell.strip(CURRENCIES).strip()))
