"""Cells as numbers. Each is parsed alone, and the whole column then settles the decimal mark."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.logs.raw import (
    Array,
    DecimalMark,
    append,
    as_text,
    decoded,
    is_number,
    matches,
    trimmed,
)

CURRENCIES = "$€£¥₹"

_NUMBER = (
    r"[-+]?((\d+[{mark}]?\d*|[{mark}]\d+)(e[-+]?\d+)?"
    r"|[1-9]\d{{0,2}}([{other} '’\x{{a0}}\x{{202f}}]\d{{3}})+([{mark}]\d+)?)"
)
_SHOWS_POINT = r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))(e[-+]?\d+)?"
_NULLS = r"n/?a|null|none|\\n|#n/a|<na>|-+"


class Kind:
    """What a cell holds. No IntEnum, which would make NumPy widen every array it meets."""

    NUMBER = 0
    POINT = 1  # 12.5
    COMMA = 2  # 12,5
    POINT_OR_THOUSANDS = 3  # 1.234, held as 1234
    COMMA_OR_THOUSANDS = 4  # 1,234, held as 1234
    EMPTY = 5
    NULL = 6  # a word for nothing, such as NA
    MARKED = 7  # the user's mark for a failed measurement
    AMBIGUOUS = 8
    OTHER = 9


class Numbers(NamedTuple):
    """A column of numbers.

    Attributes:
        values: (cells,). Once settled, NaN wherever the kind is not NUMBER.
        kinds: (cells,) of `Kind`.
        signs: The currency and per cent signs that occur.
    """

    values: Floats
    kinds: NDArray[np.int8]
    signs: frozenset[str] = frozenset()

    @property
    def is_absent(self) -> NDArray[np.bool_]:
        """Where a cell is empty, or says that it is."""
        absent: NDArray[np.bool_] = (self.kinds == Kind.EMPTY) | (self.kinds == Kind.NULL)
        return absent

    def mark(self) -> DecimalMark | None:
        """The decimal mark that most numbers show, if any does."""
        points, commas = (np.count_nonzero(self.kinds == k) for k in (Kind.POINT, Kind.COMMA))
        return None if not points + commas else "." if points >= commas else ","

    def settled(self, elsewhere: Callable[[], DecimalMark], *, whole: bool = False) -> Numbers:
        """The numbers under one decimal mark.

        Args:
            elsewhere: The mark to use if it matters, and this column does not show it.
            whole: The column holds counts, so that 1,234 is above a thousand in any locale.
        """
        if self.kinds.max(initial=0) <= Kind.POINT:
            return self._replace(kinds=np.zeros(len(self.kinds), np.int8))
        dots, commas = self.kinds == Kind.POINT_OR_THOUSANDS, self.kinds == Kind.COMMA_OR_THOUSANDS
        mark = self.mark() or (elsewhere() if dots.any() or (commas.any() and not whole) else ".")
        outcome = np.array(
            [kind if kind >= Kind.EMPTY else Kind.NUMBER for kind in range(Kind.OTHER + 1)], np.int8
        )
        outcome[Kind.POINT if mark == "," else Kind.COMMA] = Kind.OTHER
        if mark in ("likely .", "unknown") and not whole:
            outcome[Kind.COMMA_OR_THOUSANDS] = Kind.AMBIGUOUS
            outcome[Kind.POINT_OR_THOUSANDS] = Kind.AMBIGUOUS if mark == "unknown" else Kind.NUMBER
        kinds, values = outcome[self.kinds], self.values
        fractions = commas if mark == "," else dots & (mark != "unknown")
        if fractions.any() or kinds.any():
            values = np.where(kinds, np.nan, np.where(fractions, values / 1000, values))
        return Numbers(values, kinds, self.signs)

    def check_currency(self, where: str) -> None:
        """Refuse amounts in several currencies."""
        if len(signs := sorted(self.signs - {"%"})) > 1:
            raise InputError(f"{where} mixes {' and '.join(signs)}; convert them to one currency")

    def complaint(self, position: int, otherwise: str) -> str:
        """What is wrong with a cell."""
        if self.kinds[position] == Kind.AMBIGUOUS:
            return "ambiguous: write 1234 or 1.2340 for 1,234 or 1.234"
        return otherwise


class NumberReader:
    """Collects a column's batches."""

    def __init__(self, missing: float | str | None = None) -> None:
        self._missing, self._numbers = missing, Numbers(np.zeros(0), np.zeros(0, np.int8))

    def add(self, cells: Array) -> None:
        """Parse a batch."""
        self.extend(parse_numbers(cells, self._missing))

    def extend(self, part: Numbers) -> None:
        """Take a batch that has been parsed."""
        values, kinds, signs = self._numbers
        append(values, part.values)
        append(kinds, part.kinds)
        self._numbers = Numbers(values, kinds, signs | part.signs)

    def finish(self) -> Numbers:
        """The column, not yet settled."""
        return self._numbers


def parse_numbers(cells: Array, missing: float | str | None = None) -> Numbers:
    """One batch, not yet settled. Cells that equal `missing`, as text or number, are MARKED."""
    mark = None if missing is None else str(missing).strip()
    cells = decoded(cells)
    if (numbers := _plain(cells)) is None:
        distinct = as_text(cells).dictionary_encode(null_encoding="encode")
        values, kinds, signs = _spelled(trimmed(distinct.dictionary), mark)
        codes = distinct.indices.to_numpy()
        numbers = Numbers(values[codes], kinds[codes], signs)
    if mark is not None:
        with suppress(ValueError):  # the mark may be no number
            if np.isnan(number := float(mark or "nan")):
                numbers.kinds[numbers.kinds == Kind.EMPTY] = Kind.MARKED
            numbers.kinds[numbers.values == number] = Kind.MARKED
    return numbers


def _plain(cells: Array) -> Numbers | None:
    """The quick way, for stored numbers and for text that a program wrote."""
    has_point = np.zeros(len(cells), bool)
    if pa.types.is_decimal128(cells.type) and cells.type.precision <= 15 and not cells.null_count:
        digits = np.frombuffer(cells.buffers()[1], np.int64)[2 * cells.offset :: 2][: len(cells)]
        values = pa.array(digits / 10.0**cells.type.scale)
    elif pa.types.is_decimal(cells.type):  # through text, since the direct cast can be a bit off
        values = cells.cast(pa.string()).cast(pa.float64())
    elif is_number(cells) or pa.types.is_null(cells.type):
        values = cells.cast(pa.float64(), safe=False)
    elif pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
        try:
            cells[:64].cast(pa.float64())  # a long batch is slow to fail
            values = cells.cast(pa.float64())
        except pa.ArrowInvalid:
            return None
        has_point = pc.match_substring(cells, ".").fill_null(False).to_numpy(zero_copy_only=False)
        if (
            has_point.any()
            and not matches(cells.take(has_point.nonzero()[0][:64]), _SHOWS_POINT).any()
        ):
            return None
    else:
        return None
    values = values.to_numpy(zero_copy_only=False)
    kinds = has_point.astype(np.int8)  # POINT or NUMBER
    if not np.isfinite(values).all():
        kinds[np.isnan(values)], kinds[np.isinf(values)] = Kind.EMPTY, Kind.OTHER
    return Numbers(values, kinds)


def _spelled(text: Array, mark: str | None) -> Numbers:
    """Numbers as people write them: 1.234,50 €, 4.0%, TRUE."""
    bare = pc.replace_substring_regex(text, rf"[\s\x{{a0}}\x{{202f}}]*[{CURRENCIES}%]\s*", "")
    bare = pc.utf8_trim(pc.replace_substring(bare, "−", "-"), "\xa0")
    point, comma = _with_mark(bare, ".", ","), _with_mark(bare, ",", ".")
    has_point, has_comma = np.isfinite(point), np.isfinite(comma)
    values = np.where(has_point & ~(abs(comma) > abs(point)), point, comma)
    yes, no = matches(text, "true|yes|t|y"), matches(text, "false|no|f|n")
    values[yes], values[no] = 1, 0
    percent = matches(text, r"[^%]*%")
    tests = {
        Kind.MARKED: pc.equal(text, mark or None).fill_null(False).to_numpy(zero_copy_only=False),
        Kind.EMPTY: matches(text, "|nan"),
        Kind.NULL: matches(text, _NULLS),
        Kind.NUMBER: yes | no | (has_point & (point == comma)),
        Kind.POINT_OR_THOUSANDS: (abs(comma) > abs(point)) & ~percent,
        Kind.COMMA_OR_THOUSANDS: (abs(point) > abs(comma)) & ~percent,
        Kind.COMMA: has_comma & ~(abs(comma) > abs(point)),
        Kind.POINT: has_point,
    }
    kinds = np.select(list(tests.values()), list(tests), Kind.OTHER).astype(np.int8)
    # Nobody writes thousands of per cent, so 4.125% has a decimal mark.
    values[percent] = np.where(kinds == Kind.COMMA, comma, point)[percent] / 100
    amounts = text.filter(has_point | has_comma)
    signs = {s for s in CURRENCIES + "%" if pc.any(pc.match_substring(amounts, s)).as_py()}
    return Numbers(values, kinds, frozenset(signs))


def _with_mark(text: Array, mark: str, other: str) -> Floats:
    """The numbers if `mark` is the decimal mark, and NaN where they cannot be read so."""
    fits = matches(text, _NUMBER.format(mark=mark, other=other))
    digits = pc.replace_substring_regex(text.filter(fits), f"^[+]|[^-+eE0-9{mark}]", "")
    values = np.full(len(text), np.nan)
    values[fits] = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
    return values
