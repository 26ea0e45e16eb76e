"""A user's table behind a DuckDB connection, whatever it was stored as."""

from __future__ import annotations

import math
import os
import re
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from unswayed.core.errors import InputError
from unswayed.logs.layout import Decimal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_THREADS = min(os.cpu_count() or 1, 4)  # each one takes its own buffers
_SPACES = r"' ' || chr(9) || chr(10) || chr(13) || chr(160)"
_GROUPED = r"[-+]?(\d+|[1-9]\d{{0,2}}([{thousands} \x{{a0}}\x{{202f}}]\d{{3}})+){fraction}"
_AMBIGUOUS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_NUMERIC = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "FLOAT", "DOUBLE", "DECIMAL")

_short = reprlib.Repr()
_short.maxstring = 60
quote_cell = _short.repr


def sql_text(text: str) -> str:
    """`text` as an SQL literal."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


@dataclass
class RawTable:
    """The table `source`, whose columns SQL knows as c0, c1, ... and never by the user's names.

    Attributes:
        name: What messages call the table.
        columns: The names as written, or "0", "1", ... where there is no header.
        place: Where the user will find the row at a position, counted from 0: "line 12".
        title_rows: Rows of text above the header, which are not read.
        rows: How many there are, where that is known before `load`.
        most_rows: A bound on that number.
        lenient: Unusable rows are not an error. They are counted in `skipped`, with `notes`.
        remedy: What an error about unusable rows tells the user to do.
        find_malformed: The lines that `load` could not split into the columns, with the reason.
    """

    name: str
    db: DuckDBPyConnection
    source: str
    columns: list[str]
    types: list[str]
    place: Callable[[int], str] = lambda position: f"row {position + 1:,}"
    has_header: bool = True
    decimal: Decimal = "."
    currency: str = ""
    title_rows: int = 0
    rows: int = 0
    most_rows: float = math.inf
    lenient: bool = False
    remedy: str = ""
    find_malformed: Callable[[], list[str]] = list
    skipped: int = 0
    notes: list[str] = field(default_factory=list)

    def text(self, column: int) -> str:
        """SQL for a cell as text without the spaces around it; NULL if that leaves nothing."""
        cell = f"c{column}::VARCHAR"
        # Trimming is slow, and few cells need it.
        clean = f"{cell} >= '!' AND {cell} < '~' AND NOT suffix({cell}, ' ')"
        return f"(CASE WHEN {clean} THEN {cell} ELSE nullif(trim({cell}, {_SPACES}), '') END)"

    def is_numeric(self, column: int) -> bool:
        """Whether the column is stored as numbers."""
        kind = self.types[column].removeprefix("U")
        return kind == "BOOLEAN" or (kind.startswith(_NUMERIC) and not kind.endswith("]"))

    def number(self, column: int, *, whole: bool = False) -> str:
        """SQL for a cell as a number, with true as 1; NULL if it is none, or is ambiguous.

        Args:
            whole: The column holds counts, so that 1,234 is above a thousand in any locale.
        """
        if self.is_numeric(column):
            return f"c{column}::DOUBLE"
        cell = self.text(column)
        plain = f"try_cast(c{column}::VARCHAR AS DOUBLE)"
        if self.currency:
            cell = f"trim(replace({cell}, '{self.currency}', ''), {_SPACES})"
        if self.decimal == ",":
            pattern = _GROUPED.format(thousands=".", fraction=r"(,\d+)?([eE][-+]?\d+)?")
            digits = f"replace(regexp_replace({cell}, '[^-+,eE0-9]', '', 'g'), ',', '.')"
            plain = "NULL"
        else:
            thousands = "," if whole or self.decimal == "." else ""
            pattern = _GROUPED.format(thousands=thousands, fraction=r"(\.\d+)?")
            digits = f"regexp_replace({cell}, '[^-+.0-9]', '', 'g')"
        number = f"""coalesce({plain}, CASE
            WHEN lower({cell}) IN ('true', 'yes') THEN 1
            WHEN lower({cell}) IN ('false', 'no') THEN 0
            WHEN regexp_full_match({cell}, '{pattern}') THEN try_cast({digits} AS DOUBLE) END)"""
        if self.decimal != "unknown":
            return number
        grouped = f"regexp_replace({cell}, '[.,]', '')::DOUBLE" if whole else "NULL"
        return f"if(regexp_full_match({cell}, '{_AMBIGUOUS}'), {grouped}, {number})"

    def is_blank(self) -> str:
        """SQL for whether a row holds nothing at all."""
        cells = ", ".join(f"c{column}::VARCHAR" for column in range(len(self.columns)))
        return f"(trim(concat({cells}), {_SPACES}) = '')"

    def load(self, expressions: str, *, limit: int, megabytes: int = 500) -> None:
        """Make the table `loaded`, whose `rowid` is each row's position.

        Args:
            limit: Refuse a table with more rows than this.
            megabytes: The memory to use before turning to the disk.
        """
        megabytes = megabytes + len(self.columns) // 2  # each column is read 2,048 rows at a time
        self.db.execute(f"SET memory_limit = '{megabytes}MB'; SET threads = {_THREADS}")
        stop = f"LIMIT {limit + 1}" * (self.most_rows > limit)  # which keeps DuckDB to one thread
        if self.rows <= limit:
            self.rows = self.db.execute(
                f"CREATE OR REPLACE TABLE loaded AS SELECT {expressions} FROM {self.source} {stop}"
            ).fetchall()[0][0]
        if self.rows > limit:
            raise InputError(f"{self.name} has more than {limit:,} rows, which is the limit")
        if malformed := self.find_malformed():
            self.reject(len(malformed), f"{self.name}, {malformed[0]}")

    def reject(self, count: int, first: str) -> None:
        """Raise for `count` unusable rows, of which `first` describes one, or count them."""
        if not self.lenient:
            remedy = f" ({count:,} such row(s); {self.remedy})" if self.remedy else ""
            raise InputError(first + remedy)
        self.skipped += count
        self.notes.append(f"Skipped {count:,} unusable row(s), the first being {first}.")

    def fault(self, position: int, column: int, complaint: str) -> str:
        """A cell's place and value: "..., which is `complaint`"."""
        cell = self.db.sql(
            f"SELECT {self.text(column)} FROM {self.source} LIMIT 1 OFFSET {position}"
        )
        value = cell.fetchall()[0][0]
        where = f"{self.name}, {self.place(position)}: column {quote_cell(self.columns[column])}"
        if value is None:
            return f"{where} is empty"
        if re.fullmatch(_AMBIGUOUS, value) and self.decimal not in (".", ","):
            complaint = "ambiguous: write 1234 or 1.2340 for 1,234 or 1.234"
        return f"{where} holds {quote_cell(value)}, which is {complaint}"
