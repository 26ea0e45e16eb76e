"""A log while it is being read: the roles so far, the rows still in play, and what is in doubt."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.logs import names
from unswayed.logs.cells import Cells
from unswayed.logs.labels import Labels, Mask, encode
from unswayed.logs.options import MAX_GROUPS, ReadOptions
from unswayed.logs.raw import RawTable, quote_cell


@dataclass
class Draft:
    """What the steps of reading share.

    Attributes:
        roles: The column for each role. While `questions` are open, some are only guesses.
        extras: Columns that the user named for other uses, under the flag that named them.
        questions: What only the user can settle. They are all asked in one error.
        keep: (rows,) which rows are decisions to use.
        reward: (rows,) each row's reward, or the sum of `count` of them.
        is_pooled: Only a column that is named as the experiment is asked about.
        filters: The columns that `--where` tests.
        events: With a column of kinds of event: the rows that are decisions, or None if all are,
            and the kinds that are rewards.
    """

    table: RawTable
    options: ReadOptions
    roles: dict[str, int] = field(default_factory=dict)
    extras: dict[int, str] = field(default_factory=dict)
    questions: list[str] = field(default_factory=list)
    keep: Mask = field(init=False)
    reward: Floats = field(init=False)
    count: Floats | None = None
    propensity: Floats | None = None
    is_pooled: bool = False
    delay: float | None = None
    filters: set[int] = field(default_factory=set)
    events: tuple[Mask | None, list[str]] = field(init=False)

    @cached_property
    def cells(self) -> Cells:
        """The table's columns, read on demand."""
        return Cells(self.table, self.options.missing)

    @property
    def free(self) -> dict[int, str]:
        """The columns that have no use yet, with their names."""
        taken = {*self.roles.values(), *self.extras}
        return {i: name for i, name in enumerate(self.table.columns) if i not in taken}

    @property
    def features(self) -> list[int]:
        """The columns that describe each visit."""
        return [column for column, flag in self.extras.items() if flag == "--features"]

    def name(self, role: str) -> str:
        """What the column in a role is called."""
        return self.table.columns[self.roles[role]]

    def find(self, name: str, flag: str) -> int:
        """The column that the user called `name`, in any letter case."""
        columns = list(enumerate(self.table.columns))
        found = [i for i, column in columns if column == name] or [
            i for i, column in columns if names.plain_name(column) == names.plain_name(name)
        ]
        if len(found) != 1:
            raise InputError(
                f"{flag}: {self.table.name} has {len(found) or 'no'} columns called "
                f"{quote_cell(name)}; its columns are {self.table.listing()}"
            )
        return found[0]

    def may_be_category(self, column: int) -> bool:
        """Whether the first cells leave it possible that a column has few values."""
        head = self.table.head[column]
        if pa.types.is_temporal(head.type) or pa.types.is_nested(head.type):
            return False
        if len(encode(head).dictionary) > MAX_GROUPS:
            return False
        values = self.cells.head_numbers(column).values
        return not (np.nan_to_num(values, posinf=0, neginf=0) % 1).any()

    def categories(self) -> dict[int, Labels]:
        """The free columns that have few values, none of them a fraction."""
        columns = [column for column in self.free if self.may_be_category(column)]
        self.cells.load(("labels", column) for column in columns)
        found = {column: self.cells.labels(column) for column in columns}
        return {
            column: labels for column, labels in found.items() if len(labels.texts) <= MAX_GROUPS
        }

    def leave_out(self, rows: Mask, note: str = "") -> int:
        """Drop rows. With a `note`, in which {} is their number, count them as skipped."""
        if count := int(np.count_nonzero(rows := rows & self.keep)):
            self.keep &= ~rows
            if note:
                self.table.skipped += count
                self.table.notes.append(note.replace("{}", f"{count:,}", 1))
        return count

    def kept[T: np.ndarray](self, values: T) -> T:
        """An array's entries for the rows still in play."""
        return values if self.keep.all() else values[self.keep]  # type: ignore[return-value]

    def kept_labels(self, labels: Labels) -> Labels:
        """`kept` for labels."""
        return labels._replace(codes=self.kept(labels.codes))
