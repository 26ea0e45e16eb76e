"""Whole columns as labels, numbers or times, each read once."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal

from unswayed.core.errors import InputError
from unswayed.core.validation import check_memory
from unswayed.logs.labels import LabelReader, Labels, Mask
from unswayed.logs.numbers import Kind, NumberReader, Numbers, parse_numbers
from unswayed.logs.options import MAX_ROWS
from unswayed.logs.raw import DecimalMark, RawTable, matches, trimmed
from unswayed.logs.times import TimeReader, Times

type Form = Literal["labels", "numbers", "times"]

_WORKING_BYTES = 24  # for each row, beyond the columns themselves


class Cells:
    """A table's columns on demand. `load` reads several in one pass over the table."""

    def __init__(self, table: RawTable, missing: float | str | None = None) -> None:
        self.table, self._missing = table, missing
        self.rows = 0  # known after the first `load`
        self._read: dict[tuple[Form, int], Any] = {}
        self._settled: dict[tuple[int, bool], Numbers] = {}

    def load(self, wanted: Iterable[tuple[Form, int]]) -> None:
        """Read these columns in these forms, unless that has been done."""
        readers = {key: self._reader(*key) for key in wanted if key not in self._read}
        if not readers:
            return
        columns, rows = sorted({column for _, column in readers}), 0
        for batch in self.table.batches(columns, None):
            if (rows := rows + len(batch[0])) > MAX_ROWS:
                raise InputError(
                    f"{self.table.name} has more than {MAX_ROWS:,} rows, which is the limit"
                )
            check_memory(_WORKING_BYTES * rows, self.table.name, "read a part of it")
            arrays = dict(zip(columns, batch, strict=True))
            for (_, column), reader in readers.items():
                reader.add(arrays[column])
        self.rows = rows
        self._read |= {key: reader.finish() for key, reader in readers.items()}

    def _reader(self, form: Form, column: int) -> LabelReader | NumberReader | TimeReader:
        if form == "numbers":
            return NumberReader(self._missing)
        return LabelReader() if form == "labels" else TimeReader(self.table.columns[column])

    def _get(self, form: Form, column: int) -> Any:
        self.load([(form, column)])
        return self._read[form, column]

    def labels(self, column: int) -> Labels:
        """A column as labels."""
        labels: Labels = self._get("labels", column)
        return labels

    def times(self, column: int) -> Times:
        """A column as times."""
        times: Times = self._get("times", column)
        return times

    def numbers(self, column: int, *, whole: bool = False) -> Numbers:
        """A column as numbers; `whole` if it holds counts."""
        if (column, whole) not in self._settled:
            numbers: Numbers = self._get("numbers", column)
            is_plain = self.table.decimal == "." and Kind.COMMA_OR_THOUSANDS not in numbers.kinds
            settled = numbers.settled(lambda: "." if is_plain else self._mark, whole=whole)
            self._settled[column, whole] = settled
        return self._settled[column, whole]

    def head_numbers(self, column: int) -> Numbers:
        """The first cells as numbers, not settled."""
        return parse_numbers(self.table.head[column], self._missing)

    @cached_property
    def _mark(self) -> DecimalMark:
        """The decimal mark, if the numbers in all the other columns agree on one."""
        columns = range(len(self.table.columns))
        self.load(("numbers", column) for column in columns)
        marks = {self._read["numbers", column].mark() for column in columns} - {None}
        return marks.pop() if len(marks) == 1 else self.table.decimal

    def blank_rows(self, among: Mask) -> Mask:
        """Which of the rows in the mask `among` hold nothing at all."""
        blank, start = among.copy(), 0
        if not blank.any():
            return blank
        for batch in self.table.batches(range(len(self.table.columns)), None):
            rows = blank[start : start + len(batch[0])].nonzero()[0]
            for cells in batch if len(rows) else ():
                blank[start + rows] &= matches(trimmed(cells.take(rows)), "")
            start += len(batch[0])
        return blank
