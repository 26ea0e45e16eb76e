"""A log reduced to sums for each arm and slice of time, which is all that the model needs."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from unswayed.core.arrays import Floats
from unswayed.core.components import Component
from unswayed.core.errors import InputError
from unswayed.logs.options import MAX_ARMS

SLICES = 20


class Sums(NamedTuple):
    """Each is (slices, arms), over rewards x in the user's units with weights w = 1/propensity."""

    trials: Floats
    x: Floats
    w: Floats
    ww: Floats
    wx: Floats
    wxx: Floats

    def over(self, start: int = 0, stop: int | None = None) -> Sums:
        """The sums for each arm over a run of slices."""
        return Sums(*(values[start:stop].sum(axis=0) for values in self))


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
    window: float | None
    max_pending: int


@dataclass(frozen=True, kw_only=True)
class Log:
    """One experiment's data, and how it was read.

    Attributes:
        layout: "events", "totals" or "table".
        columns: The column that was used for each role.
        starts: Where each slice begins, as its owner would say it.
        independence: The share of the rows that is news, where neighbours repeat each other.
        served_by: The learner that made the decisions, if the log says.
        days: The time that the log covers, if it has dates.
    """

    name: str
    layout: str
    columns: dict[str, str]
    arms: list[str]
    sums: Sums
    scale: Scale
    starts: list[str]
    rows: int
    skipped: int = 0
    filtered: int = 0
    independence: float = 1.0
    served_by: Component | None = None
    service: Service | None = None
    days: float | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def effective_sample_size(self) -> float:
        """Kish's (Σw)²/Σw², less what repeats."""
        return float(self.independence * self.sums.w.sum() ** 2 / self.sums.ww.sum())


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
