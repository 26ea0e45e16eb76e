"""A user's table as batches of Arrow arrays, whatever it was stored as."""

import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from unswayed.core.errors import InputError

type Array = Any  # a pyarrow.Array; pyarrow ships no types
type Batches = Callable[[Sequence[int], int | None], Iterator[list[Array]]]
# If "likely .", 1,234 could be read in two ways; if "unknown", so could 1.234.
type DecimalMark = Literal[".", ",", "likely .", "unknown"]

MAX_COLUMNS = 20_000
BATCH_ROWS = 2**17

_HEAD_ROWS, _HEAD_CELLS = 20_480, 500_000

_short = reprlib.Repr(maxstring=60)
quote_cell = _short.repr


class Malformed(NamedTuple):
    """A line that could not be split into the table's columns."""

    line: int
    text: str
    expected: str


@dataclass
class RawTable:
    """Named columns whose cells have not been interpreted yet.

    Attributes:
        name: What messages call the table.
        columns: The names as written, or "0", "1", ... where there is no header.
        batches: Given some columns and the most rows wanted, their cells in the table's order.
        place: Where the user will find the row at a position, counted from 0: "line 12".
        find_malformed: The lines that a complete pass over `batches` left out.
        decimal: The decimal mark to assume where no number shows it.
        lenient: Unusable rows are not an error. They are counted in `skipped`, with `notes`.
        remedy: What an error about unusable rows tells the user to do.
    """

    name: str
    columns: list[str]
    batches: Batches
    place: Callable[[int], str] = lambda position: f"row {position + 1:,}"
    find_malformed: Callable[[], list[Malformed]] = list
    has_header: bool = True
    decimal: DecimalMark = "."
    lenient: bool = False
    remedy: str = ""
    skipped: int = 0
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not 1 <= len(self.columns) <= MAX_COLUMNS:
            raise InputError(
                f"{self.name} should have 1 to {MAX_COLUMNS:,} columns, not {len(self.columns):,}"
            )

    @cached_property
    def head(self) -> list[Array]:
        """The first cells of each column. They can rule a role out, but never settle one."""
        width = len(self.columns)
        parts = list(self.batches(range(width), min(_HEAD_ROWS, _HEAD_CELLS // width)))
        if not parts:
            return [pa.array([], pa.string())] * width
        return [pa.concat_arrays(column) for column in zip(*parts, strict=True)]

    def listing(self, columns: Iterable[int] | None = None) -> str:
        """Columns' names, for a message."""
        names = self.columns if columns is None else [self.columns[i] for i in columns]
        return ", ".join(map(quote_cell, names[:30])) + (", ..." if len(names) > 30 else "")

    def reject(self, count: int, first: str, *, may_skip: bool = True) -> None:
        """Raise for `count` unusable rows, of which `first` describes one, or count them."""
        if not (self.lenient and may_skip):
            remedy = f"; {self.remedy}" * bool(self.remedy and may_skip)
            raise InputError(first + f" ({count:,} such row(s){remedy})" * bool(self.remedy))
        self.skipped += count
        self.notes.append(f"Skipped {count:,} unusable row(s), the first being {first}.")

    def reject_lines(self, lines: Sequence[Malformed]) -> None:
        """`reject` for malformed lines, if there are any."""
        if lines:
            line, text, expected = lines[0]
            first = f"{self.name}, line {line:,}: expected {expected}, not {quote_cell(text)}"
            self.reject(len(lines), first)

    def fault(self, position: int, column: int, complaint: str) -> str:
        """A cell's place and value: "..., which is `complaint`"."""
        for (cells,) in self.batches([column], position + 1):
            last = cells[-1:]
        value = (as_text(last)[0].as_py() or "").strip()
        where = f"{self.name}, {self.place(position)}: column {quote_cell(self.columns[column])}"
        if not value:
            return f"{where} is empty"
        return f"{where} holds {quote_cell(value)}, which is {complaint}"


def append(array: NDArray[Any], values: NDArray[Any]) -> slice:
    """Lengthen, in place, an array that nothing else views; a long column is never held twice."""
    span = slice(len(array), len(array) + len(values))
    array.resize(span.stop, refcheck=False)
    array[span] = values
    return span


def from_arrow(name: str, columns: list[str], arrays: Sequence[Array]) -> RawTable:
    """A table that is in memory already."""

    def batches(wanted: Sequence[int], limit: int | None) -> Iterator[list[Array]]:
        table = pa.table([arrays[i] for i in wanted], names=[str(i) for i in wanted])
        return (batch.columns for batch in table.slice(0, limit).to_batches(BATCH_ROWS) if batch)

    return RawTable(name, columns, batches)


def is_number(cells: Array) -> bool:
    """Whether cells are stored as numbers, with true as 1."""
    kind = cells.type
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def decoded(cells: Array) -> Array:
    """Plain cells in place of a categorical's codes or an extension type."""
    cells = getattr(cells, "storage", cells)
    return cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells


def as_text(cells: Array) -> Array:
    """Cells as they would be written in a CSV file."""
    cells = decoded(cells)
    if pa.types.is_duration(cells.type):  # whose cast would be a bare number, without its unit
        cells = cells.cast(pa.duration("us"), safe=False)
    elif not pa.types.is_nested(cells.type):
        try:
            text = cells.cast(pa.string())
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:  # such as the bytes of a UUID
            pass
        else:
            if not pa.types.is_floating(cells.type):
                return text
            text = pc.replace_substring_regex(text, r"^(-?\d+)$", r"\1.0")
            return pc.if_else(pc.equal(text, "nan"), None, text)
    return pa.array([None if c is None else str(c) for c in cells.to_pylist()], pa.string())


def trimmed(cells: Array) -> Array:
    """Cells as text without the spaces around them; "" where there is nothing."""
    return pc.utf8_trim(as_text(cells), " \t\r\n\xa0\u202f").fill_null("")


def matches(text: Array, pattern: str) -> Any:
    """A NumPy mask of the cells that match `pattern` in full, in any letter case."""
    found = pc.match_substring_regex(text, f"^(?:{pattern})$", ignore_case=True)
    return found.fill_null(False).to_numpy(zero_copy_only=False)
