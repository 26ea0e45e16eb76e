"""How a table of text is laid out, judged from its first rows.

DuckDB's sniffer is not used for this: it takes a ragged first row for a title, and drops it.
"""

import csv
import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from _csv import Reader

Row = Sequence[str]
Decimal = Literal[".", ",", "likely .", "unknown"]

TIME_NAMES = frozenset(
    {"time", "timestamp", "ts", "t", "date", "datetime", "day", "hour", "minute", "week"}
    | {"event_time", "event_timestamp", "event_date", "created_at", "round", "step"}
)
INDEX_NAMES = TIME_NAMES | {"", "index", "idx", "id", "row", "unnamed_0"}
NOTE_NAMES = frozenset({"note", "notes", "remark", "remarks", "comment", "comments"})

_CURRENCIES = "$€£¥₹"
_VALUE = re.compile(r"[-+]?[.,]?\d[\d.,\s]*(e[-+]?\d+)?|true|false|nan|n/?a|null", re.IGNORECASE)
_TELLING = (  # numbers that can be read in only one way
    r"[-+]?(0{mark}\d+|[\d{other}\s]*\d{mark}(\d{{1,2}}|\d{{4,}})|\d{{4,}}{mark}\d+"
    r"|[1-9]\d{{0,2}}([{other}]\d{{3}}){{2}})"
)
_POINT = re.compile(_TELLING.format(mark=r"\.", other=","))
_COMMA = re.compile(_TELLING.format(mark=",", other="."))


def plain_name(name: str) -> str:
    """A column's name without its letter case, spaces and punctuation: "Item ID" is item_id."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").casefold()


def filled(row: Row) -> list[str]:
    """The cells that hold something."""
    return [cell.strip() for cell in row if cell.strip()]


def split(lines: Sequence[str] | Iterator[str], separator: str) -> Reader:
    """The rows of `lines`."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in split(lines, separator) if len(row) > 1)
        return max(widths.values(), default=0)

    # In a tie, a comma is more likely to be a decimal mark than a semicolon is.
    best = max("\t;|,", key=agreement)
    return best if agreement(best) else " "


def find_header(rows: Sequence[Row]) -> int | None:
    """Which row names the columns, below any title or export details; None if none does."""
    cells = [filled(row) for row in rows]
    is_wide = statistics.median_high(len(row) for row in cells if row) > 2

    def is_data(row: list[str]) -> bool:
        values = [bool(_VALUE.fullmatch(_bare(cell))) for cell in row]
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
    if row[0].strip() and plain_name(row[0]) in INDEX_NAMES:
        return True
    names, start = filled(row), 0 if row[0].strip() else 1
    counting = ([str(first + arm) for arm in range(len(names))] for first in (0, 1))
    if len(names) < 2 or names not in counting:
        return False
    whole = {cell for other in below for cell in filled(other[start:]) if cell.isdigit()}
    return not whole or (len(names) > 2 and whole <= {"0", "1"})


def find_decimal(rows: Sequence[Row], separator: str) -> Decimal:
    """The decimal mark. If "likely .", 1,234 is ambiguous; if "unknown", so is 1.234."""
    cells = [_bare(cell) for row in rows for cell in filled(row)]
    if any(map(_POINT.fullmatch, cells)):
        return "."
    if any(map(_COMMA.fullmatch, cells)):
        return ","
    return "." if separator == "," else "unknown" if separator == ";" else "likely ."


def find_currency(rows: Sequence[Row]) -> str:
    """The first currency sign beside a number, or "". Amounts with another stay unreadable."""
    amounts = (cell for row in rows for cell in filled(row) if _VALUE.fullmatch(_bare(cell)))
    return next((sign for cell in amounts for sign in _CURRENCIES if sign in cell), "")


def _bare(cell: str) -> str:
    return cell.strip(_CURRENCIES).strip()
