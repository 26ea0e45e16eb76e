"""A log reduced to sums for each arm and slice of time, which is all that the model needs."""

import dataclasses
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from unswayed.core.arrays import Floats
from unswayed.core.components import Component
from unswayed.core.errors import InputError
from unswayed.logs.options import MAX_ARMS
from unswayed.logs.raw import quote_cell
from unswayed.logs.rows import Rows
from unswayed.logs.slicing import slices_of

_MOST_NAMED = 20
_ROWS_AT_ONCE = 2**16  # few enough to stay in the cache


class Sums(NamedTuple):
    """Over rewards x in the user's units, with weights w = 1/propensity.

    Each is (slices, arms), or (slices, strata, arms).
    """

    trials: Floats
    x: Floats
    w: Floats
    ww: Floats
    wx: Floats
    wxx: Floats

    def over(self, start: int = 0, stop: int | None = None) -> Sums:
        """The sums for each arm over a run of slices."""
        return Sums(*(values[start:stop].sum(axis=0) for values in self))

    def pooled(self) -> Sums:
        """From (slices, strata, arms) to (slices, arms)."""
        return Sums(*(values.sum(axis=1) for values in self))


class Scale(NamedTuple):
    """What the rewards are."""

    low: float
    high: float
    lower_is_better: bool
    binary: bool
    name: str  # "clicks", "revenue"
    round_name: str  # "impressions"

    @property
    def span(self) -> float:
        return self.high - self.low

    def to_unit(self, reward: Floats) -> Floats:
        """Rewards as the engine sees them: in [0, 1], higher being better."""
        return (self.high - reward if self.lower_is_better else reward - self.low) / self.span

    def from_unit(self, share: Floats) -> Floats:
        """The inverse of `to_unit`."""
        return self.low + self.span * (1 - share if self.lower_is_better else share)


class Service(NamedTuple):
    """What a durable policy's replacement must keep, to work with the same calling code."""

    arms: dict[str, str | int]  # as the policy was given them, by their text
    settings: dict[str, object]  # the keywords of `Policy`


@dataclass(frozen=True, kw_only=True)
class Log:
    """One experiment's data, and how it was read.

    Attributes:
        layout: "events", "totals" or "table".
        columns: The column that was used for each role.
        unused: The other columns.
        by_stratum: Sums of shape (slices, strata, arms).
        strata: The positions in which arms were shown; one nameless one if the log has none.
        records: The rows behind the sums, unless the log is a table.
        cuts: (slices,) the time at which each slice begins.
        starts: Where each slice begins, as its owner would say it.
        independence: The share of the rows that is news, where neighbours repeat each other.
        served_by: The learner that made the decisions, if the log says.
        days: The time that the log covers, if it has dates.
        delay: The typical seconds from a decision to its reward, if the log shows them.
    """

    name: str
    layout: str
    columns: dict[str, str]
    arms: list[str]
    by_stratum: Sums
    scale: Scale
    starts: list[str]
    rows: int
    unused: list[str] = field(default_factory=list)
    strata: list[str] = field(default_factory=lambda: [""])
    records: Rows | None = field(default=None, repr=False)
    cuts: Floats = field(default_factory=lambda: np.zeros(1))
    delay: float | None = None
    skipped: int = 0
    filtered: int = 0
    independence: float = 1.0
    served_by: Component | None = None
    service: Service | None = None
    days: float | None = None
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def sums(self) -> Sums:
        """Sums of shape (slices, arms)."""
        return self.by_stratum.pooled()

    @property
    def per_day(self) -> float | None:
        """Decisions a day, if the log has dates."""
        return float(self.sums.trials.sum()) / self.days if self.days else None

    @property
    def delay_rounds(self) -> int | None:
        """How many decisions are made while a typical reward is on its way."""
        if self.delay is None or self.per_day is None:
            return None
        return round(self.delay * self.per_day / 86_400)

    def restricted(self, rows: Rows) -> Log:
        """The log with only some of its `records`, and the same arms, slices and strata."""
        sums = add_up(rows, self.cuts, self.scale)
        return dataclasses.replace(self, by_stratum=sums, records=rows, rows=len(rows))

    def limited(self) -> Log:
        """The log with each source counting for one decision a day, as it does in a `Policy`."""
        if self.records is None or self.records.source is None:
            return self
        rows = self.records
        if rows.count is None:
            rows = dataclasses.replace(rows, reward=np.clip(rows.reward, *self.scale[:2]))
        return self.restricted(rows.limited())

    def describe_columns(self) -> str:
        """Which columns were used, and which were not."""
        return describe_columns(self.columns, self.unused)

    @property
    def effective_sample_size(self) -> float:
        """Kish's (Σw)²/Σw², less what repeats."""
        return float(self.independence * self.sums.w.sum() ** 2 / self.sums.ww.sum())


def add_up(rows: Rows, cuts: Floats, scale: Scale) -> Sums:
    """Sums of shape (slices, strata, arms)."""
    low, high = scale.low, scale.high
    shape = len(cuts), 1 if rows.position is None else len(rows.position.texts), len(rows.arms)
    sums = np.zeros((len(Sums._fields), math.prod(shape)))
    step = max(_ROWS_AT_ONCE, sums.shape[1])
    for start in range(0, len(rows), step):
        part = rows.take(slice(start, start + step))
        cell = np.zeros(len(part), int) if part.time is None else slices_of(part.time, cuts)
        cell = cell if part.position is None else cell * shape[1] + part.position.codes
        cell = cell * shape[2] + part.arm
        n, x = part.trials, np.clip(part.reward, low, high) if part.count is None else part.reward
        # Totals record no spread, so take the widest that the range allows.
        xx = x * x if part.count is None else x * (low + high) - n * low * high
        w = 1.0 if part.propensity is None else 1 / part.propensity
        for total, values in zip(sums, (n, x, n * w, n * w * w, w * x, w * xx), strict=True):
            total += np.bincount(cell, values, len(total))
    return Sums(*sums.reshape(-1, *shape))


def describe_columns(used: dict[str, str], unused: list[str]) -> str:
    """A sentence on the column for each role, or none for a table, and on the other columns."""
    roles = ", ".join(f"{role} = {quote_cell(name)}" for role, name in used.items())
    others = ", ".join(map(quote_cell, unused[:_MOST_NAMED]))
    if len(unused) > _MOST_NAMED:
        others += f" and {len(unused) - _MOST_NAMED:,} more"
    return f"Columns used: {roles or 'one for each arm'}. Not used: {others or 'none'}."


def check_arms(name: str, arms: int) -> None:
    if arms > MAX_ARMS:
        raise InputError(
            f"{name} has {arms:,} arms, and an audit takes at most {MAX_ARMS:,}; "
            "check the arm column (--arm), or keep some of the rows (--where)"
        )


def range_around(least: float, greatest: float) -> tuple[float, float]:
    """A round range that holds 0 and every reward."""

    def outwards(size: float) -> float:
        if size <= 0:
            return 0.0
        step = 10.0 ** (math.floor(math.log10(size)) - 1)
        return max(size, float(f"{math.ceil(size / step - 1e-9) * step:.2g}"))

    if least >= 0 and (0.5 < greatest <= 1 or greatest == 0):
        return 0.0, 1.0
    return 0.0 - outwards(-least), outwards(greatest)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """`top / bottom`, and 0 where there is nothing to divide by."""
    quotient: Floats = np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)
    return quotient
