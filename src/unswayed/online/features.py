"""The features that a policy declares, and users' values for them as rows of numbers.

A row has one number for each declared feature. For a category, that is its place in the list.
"""

import math
import numbers
import operator
import reprlib
import struct
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError, unknown
from unswayed.online.kernels.scaling import LARGEST, LEAST_SCALE

type Category = str | int | bool
type Declared = tuple[tuple[str, tuple[Category, ...]], ...]  # a number has no categories
type Declaration = int | Iterable[str] | Mapping[str, type | str | Iterable[Category]]
type Context = Mapping[str, Any] | ArrayLike
type PerFeature = float | Sequence[float] | Mapping[str, float]

MOST_FEATURES = 2_000  # counting each category

_LOG_COLUMNS = "decision", "time", "arm", "probability", "reward", "status", "source", "writer"
_FORMULA_STARTS = "=", "+", "-", "@"
_FORMS = 'a count, a list of names, or a dict such as {"age": float, "country": ["de", "fr"]}'


def declared(given: Any) -> Declared:
    """Any form of `features=`, or what this returned, as pairs of a name and its categories."""
    if given is None:
        return ()
    if isinstance(given, numbers.Integral) and not isinstance(given, bool):
        _check_size(int(given))
        return tuple((f"x{place}", ()) for place in range(int(given)))
    if isinstance(given, str | bytes | set | frozenset) or not isinstance(given, Iterable):
        raise ValueError(f"should be {_FORMS}")
    found = []
    for entry in given.items() if isinstance(given, Mapping) else given:
        is_pair = isinstance(entry, list | tuple) and len(entry) == 2
        name, kind = entry if is_pair else (entry, float)
        kind = kind if isinstance(given, Mapping) else kind or float
        if not (isinstance(name, str) and name and name.isprintable()):
            raise ValueError(f"a feature's name is printable text, not {reprlib.repr(name)}")
        found.append((str(name), _categories(name, kind)))
    if len(dict(found)) < len(found):
        raise ValueError(f"{Counter(name for name, _ in found).most_common()[0][0]!r} comes twice")
    if found:
        _check_size(encoded_size(tuple(found)))
    return tuple(found)


def encoded_size(features: Declared) -> int:
    """The length of the vector that a learner sees."""
    return sum(len(categories) or 1 for _, categories in features)


def log_columns(features: Declared) -> list[str]:
    """Each feature's column in the log: its name, with a prefix if that is taken."""
    taken, columns = set(_LOG_COLUMNS), []
    for name, _ in features:
        column = name
        while column.lower() in taken or column.startswith(_FORMULA_STARTS):
            column = f"feature_{column}"
        taken.add(column.lower())
        columns.append(column)
    return columns


def _check_size(size: int) -> None:
    if not 1 <= size <= MOST_FEATURES:
        raise ValueError(f"a policy takes 1 to {MOST_FEATURES:,}, counting each category")


def _categories(name: str, kind: Any) -> tuple[Category, ...]:
    if any(kind is number for number in (float, int, bool)) or (
        isinstance(kind, str) and kind == "number"
    ):
        return ()
    if isinstance(kind, str | bytes | set | frozenset) or not isinstance(kind, Iterable):
        raise ValueError(f'{name!r} should be float, "number" or a list of its categories')
    values = tuple(value.item() if isinstance(value, np.generic) else value for value in kind)
    if not values:
        raise ValueError(f"{name!r} has no categories")
    if not all(isinstance(value, str | int) for value in values):
        raise ValueError(f"the categories of {name!r} should be strings or integers")
    if min(len(set(values)), len(set(map(str, values)))) < len(values):
        raise ValueError(f"{name!r} has a category twice")
    return values


def per_feature(features: Declared, given: Any, is_scale: bool) -> tuple[float | None, ...]:
    """`centre=` or `scale=` with an entry for each feature, or empty. None is not given."""
    names = [name for name, _ in features]
    numeric = [name for name, categories in features if not categories]
    if given is None or (isinstance(given, list | tuple) and not given):
        return ()
    if isinstance(given, numbers.Real):
        given = dict.fromkeys(numeric, given)
    elif isinstance(given, Iterable) and not hasattr(given, "keys"):
        if len(given := list(given)) != len(names):
            raise ValueError(f"should have an entry for each of the {len(names):,} features")
        given = {name: x for name, x in zip(names, given, strict=True) if x is not None}
    if not (names and hasattr(given, "keys")):
        raise ValueError("should be a number, a list or a dict, and needs features=")
    least = LEAST_SCALE if is_scale else -LARGEST
    for name, value in dict(given).items():
        if name not in numeric:
            raise ValueError(str(unknown("numeric feature", str(name), numeric[:100])))
        if not (isinstance(value, numbers.Real) and least <= float(value) <= LARGEST):
            raise ValueError(f"that of {name!r} should be from {least:g} to {LARGEST:g}")
    return tuple(float(given[name]) if name in given else None for name in names)


class RowReader:
    """Checks users' features. Whatever is wrong with them is an `InputError`."""

    def __init__(self, features: Declared) -> None:
        self.names = [name for name, _ in features]
        self._codes = [
            (place, {category: code for code, category in enumerate(categories)})
            for place, (_, categories) in enumerate(features)
            if categories
        ]
        self.has_categories = bool(self._codes)
        self._pick = operator.itemgetter(*self.names) if self.names[1:] else self._pick_one
        self._pack = struct.Struct(f"{len(features)}d").pack_into

    def write(self, context: Any, out: Floats) -> None:
        """Put one context in `out`. NaN and infinities are left for `check` to find."""
        is_numbers = type(context) is np.ndarray and context.dtype.kind in "fiub"
        if is_numbers and context.shape == out.shape and not self._codes:
            out[:] = context
            return
        try:
            if type(context) is dict or self._is_named(context):
                values: Any = self._pick(context)
            else:
                values = () if isinstance(context, _UNORDERED) else context
            if len(context) != len(values):
                raise TypeError
            if self._codes:
                values = [*values]
                for place, codes in self._codes:
                    values[place] = codes[values[place]]
            self._pack(out, 0, *values)
        except LookupError, TypeError, struct.error, OverflowError:
            raise self._fault(context) from None

    def _is_named(self, context: Any) -> bool:
        """A pandas Series whose index is 0, 1, 2... is only a list."""
        return hasattr(context, "keys") and type(context.keys()).__name__ != "RangeIndex"

    def _pick_one(self, context: Any) -> tuple[Any]:
        return (context[self.names[0]],)

    def check(self, rows: Floats) -> None:
        """`rows` is (rows, features)."""
        if not (is_sound := abs(rows) <= LARGEST).all():
            row, place = np.argwhere(~is_sound)[0]
            where = f" in row {row:,}" if len(rows) > 1 else ""
            raise InputError(_not_a_number(self.names[place], rows[row, place].item(), where))

    def matrix(self, contexts: Any, count: int, each: str) -> Floats:
        """(count, features), from an array, a data frame or a list of contexts."""
        if hasattr(contexts, "columns"):
            contexts = self._table(contexts)
        if isinstance(contexts, (Mapping, *_UNORDERED)) or not isinstance(contexts, Iterable):
            raise InputError(f"expected features for each {each}, not {reprlib.repr(contexts)}")
        given = contexts if isinstance(contexts, np.ndarray) and contexts.ndim else list(contexts)
        if len(given) != count:
            raise InputError(f"expected features for {count:,} {each}s, not {len(given):,}")
        rows = np.empty((count, len(self.names)))
        is_numbers = type(given) is np.ndarray and given.dtype.kind in "biuf"
        if is_numbers and np.shape(given) == rows.shape and not self._codes:
            rows[:] = given
        else:
            for place, context in enumerate(given):
                try:
                    self.write(context, rows[place])
                except InputError as error:
                    raise InputError(f"row {place:,}: {error}") from None
        self.check(rows)
        return rows

    def _table(self, frame: Any) -> Any:
        """A frame's declared columns; it may have others."""
        if list(frame.columns) == list(range(len(self.names))):
            return frame.to_numpy()
        if missing := [name for name in self.names if name not in frame.columns]:
            raise InputError(f"the data frame has no column for the feature {missing[0]!r}")
        if self._codes:
            return zip(*(frame[name].to_list() for name in self.names), strict=True)
        return frame[self.names].to_numpy()

    def _fault(self, context: Any) -> InputError:
        names = self.names
        if self._is_named(context):
            if strangers := [key for key in context.keys() if key not in names]:  # noqa: SIM118
                return unknown("feature", str(strangers[0]), names[:100])
            if missing := [name for name in names if name not in context]:
                return InputError(f"the feature {missing[0]!r} is missing")
            context = [context[name] for name in names]
        shape = getattr(context, "shape", (len(context),) if isinstance(context, Sequence) else ())
        if isinstance(context, _UNORDERED) or not shape:
            return InputError(f"features are a dict or a list, not {reprlib.repr(context)}")
        if shape != (len(names),):
            found = f"{shape[0]:,}" if len(shape) == 1 else f"shape {shape}"
            return InputError(f"expected {len(names):,} features, not {found}")
        categories = dict(self._codes)
        for place, (name, value) in enumerate(zip(names, context, strict=True)):
            with suppress(LookupError, TypeError, OverflowError):
                math.fabs(categories[place][value] if place in categories else value)
                continue
            if place not in categories:
                return InputError(_not_a_number(name, value))
            return InputError(
                f"unknown category {reprlib.repr(value)} of the feature {name!r}; "
                f"its categories are {reprlib.repr(list(categories[place]))}"
            )
        return InputError(f"these features cannot be read: {reprlib.repr(context)}")


_UNORDERED = str, bytes, set, frozenset  # which can be listed, but not as features


def _not_a_number(name: str, value: object, where: str = "") -> str:
    advice = "; declare its categories in features=" if isinstance(value, str) else ""
    wanted = f"a finite number within ±{LARGEST:g}"
    return f"the feature {name!r}{where} should be {wanted}, not {reprlib.repr(value)}{advice}"
