"""IPS, SNIPS and the doubly robust estimate, with intervals and the reach of corruption."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pydantic
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.core.validation import NonNegative, explain
from unswayed.logs.options import LARGEST, RewardRange

FEWEST_EFFECTIVE_ROWS = 30

_SMALLEST_PROPENSITY = 1e-12
_ROUNDING = 0.02  # of the mean weight, which logged propensities of two digits can cause


@dataclass(frozen=True)
class Estimate:
    """One estimate of the target policy's mean reward.

    Attributes:
        value: In the rewards' units.
        interval: The confidence interval.
        reach: The least and the greatest `value` that changing rewards by `budget` in all, within
            their range, could give. A reward model is held fixed.
    """

    value: float
    interval: tuple[float, float]
    reach: tuple[float, float]


@dataclass(frozen=True)
class Estimates:
    """What a log says of one target policy. The weights are ρ = target probability / propensity.

    Attributes:
        ips: The mean of ρ × reward. It is unbiased, and the noisiest.
        snips: The mean reward, weighted by ρ. NaN if every weight is 0.
        doubly_robust: A reward model's value, corrected by IPS on its errors; None without a model.
        effective_sample_size: (Σρ)²/Σρ².
        mean_weight: Near 1, unless the log lacks the target's choices or has wrong propensities.
        budget: The corruption that each `reach` allows for.
        problems: Why the log cannot support these estimates; empty if it can.
    """

    ips: Estimate
    snips: Estimate
    doubly_robust: Estimate | None
    rows: int
    effective_sample_size: float
    mean_weight: float
    largest_weight: float
    budget: float
    problems: list[str]

    @property
    def supported(self) -> bool:
        """Whether the log can support the estimates."""
        return not self.problems


class Options(pydantic.BaseModel, frozen=True):
    """The keywords of `estimate`, checked."""

    reward_range: RewardRange | None
    budget: NonNegative | None
    confidence: Annotated[float, pydantic.Field(ge=0.5, le=0.9999)]


def estimate(
    rewards: ArrayLike,
    propensities: ArrayLike,
    target_probabilities: ArrayLike,
    predicted: ArrayLike | tuple[ArrayLike, ArrayLike] | None = None,
    *,
    arms: ArrayLike | None = None,
    reward_range: tuple[float, float] | None = None,
    budget: float | None = None,
    confidence: float = 0.95,
) -> Estimates:
    """Estimate a target policy's mean reward from decisions that another policy made.

    Args:
        rewards: (rows,).
        propensities: (rows,) the chance that the logged arm had of being chosen.
        target_probabilities: (rows,) the chance that the target gives to the logged arm, or one
            number for all rows. With `arms`, it may be (rows, arms) or (1, arms).
        predicted: A reward model that was fitted on other rows: the pair of its predictions for
            the logged arm and for the target's choice, each (rows,). With `arms`, it may be
            (rows, arms).
        arms: (rows,) the logged arms, numbered from 0.
        reward_range: By default, the least that holds 0 and every reward; (0, 1) if all are 0.
        budget: Corruption in reward units; by default the width of the range, such as one click.
        confidence: Of the intervals.

    Examples:
        >>> rewards, propensities = [1, 0, 0, 0] * 100, [0.25, 0.25, 0.75, 0.75] * 100
        >>> found = estimate(rewards, propensities, [0.5, 0.5, 0.0, 0.0] * 100)
        >>> found.snips.value, found.effective_sample_size, found.supported
        (0.5, 200.0, True)
    """
    try:
        options = Options(reward_range=reward_range, budget=budget, confidence=confidence)
    except pydantic.ValidationError as error:
        raise explain(error, "estimate") from None
    y = _numbers("rewards", rewards, None, *(options.reward_range or (-LARGEST, LARGEST)))
    chance = _numbers("propensities", propensities, len(y), _SMALLEST_PROPENSITY, 1)
    target, model = _for_logged_arms(len(y), target_probabilities, predicted, arms)
    if (chance == 1).all() and (target < 1).any():
        raise InputError(
            "every propensity is 1: a policy that never explores leaves no trace of what other "
            "choices would have earned"
        )
    low, high = options.reward_range or (min(float(y.min()), 0.0), max(float(y.max()), 0.0))
    return _Sample(y, target / chance, low, high if high > low else 1.0, options).estimates(model)


class _Sample:
    """Rewards with their weights."""

    def __init__(
        self, y: Floats, weight: Floats, low: float, high: float, options: Options
    ) -> None:
        self.y, self.weight, self.low, self.high = y, weight, low, high
        self.rows, self.total = len(y), float(weight.sum())
        self.size = self.total**2 / float(weight @ weight) if self.total else 0.0
        self.mean_weight = self.total / self.rows
        self.weight_error = float(weight.std()) / math.sqrt(self.rows)
        self.budget = high - low if options.budget is None else options.budget
        self.z = float(stdtrit(max(self.size - 1, 1), (1 + options.confidence) / 2))
        self.moves = -self._moved(y - low), self._moved(high - y)

    def estimates(self, model: tuple[Floats, Floats] | None) -> Estimates:
        y, weight = self.y, self.weight
        snips = float(weight @ y) / self.total if self.total else math.nan
        terms = snips + weight * (y - snips) / (self.mean_weight or 1)
        robust = None
        if model is not None:
            logged, targeted = model
            robust = self._estimate(targeted + weight * (y - logged), y - logged, self.rows)
        ips, normalised = (
            self._estimate(weight * y, y, self.rows),
            self._estimate(terms, y, self.total, snips),
        )
        # When heavy rows happen to be missing, IPS is low and its own variance does not show it.
        ends = *ips.interval, *normalised.interval
        return Estimates(
            ips=dataclasses.replace(ips, interval=(min(ends), max(ends))),
            snips=normalised,
            doubly_robust=robust,
            rows=self.rows,
            effective_sample_size=self.size,
            mean_weight=self.mean_weight,
            largest_weight=float(weight.max()),
            budget=self.budget,
            problems=self._problems(),
        )

    def _estimate(
        self, terms: Floats, errors: Floats, divisor: float, value: float | None = None
    ) -> Estimate:
        """The mean of `terms`, whose noise comes from the weighted `errors`."""
        value = float(terms.mean()) if value is None else value
        if not self.total:
            return Estimate(value, (self.low, self.high), (value, value))
        # A few heavy rows can agree by chance, so they are given at least the others' spread.
        centre = self.weight @ errors / self.total
        spread = self.weight @ (errors - centre) ** 2 / self.total
        variance = max(float(terms.var()) / max(self.rows - 1, 1), float(spread) / self.size)
        down, up = (value + move / divisor for move in self.moves)
        return Estimate(value, self._interval(value, variance), (down, up))

    def _interval(self, value: float, variance: float) -> tuple[float, float]:
        """Wilson's interval at the effective size, widened for the choices that the log lacks."""
        span, shrink = self.high - self.low, self.z**2 / self.size
        share = (value - self.low) / span
        centre = (share + shrink / 2) / (1 + shrink)
        half = math.sqrt(self.z**2 * variance / span**2 + shrink**2 / 4) / (1 + shrink)
        # Weight that is missing beyond doubt could have met any reward.
        missing = 1 - self.mean_weight
        unseen = max(min(missing, 2 * (missing - 2 * self.weight_error)), 0)
        ends = (centre - half) * (1 - unseen), (centre + half) * (1 - unseen) + unseen
        low, high = (self.low + span * min(max(end, 0), 1) for end in ends)
        return min(low, value), max(high, value)

    def _moved(self, room: Floats) -> float:
        """The most that the budget adds to Σρy, being spent on the heaviest rows first."""
        open_rows = np.flatnonzero((room > 0) & (self.weight > 0))
        if not len(open_rows):
            return 0.0
        needed = min(self.budget / room[open_rows].min() + 1, len(open_rows))
        heaviest = open_rows[
            np.argpartition(-self.weight[open_rows], int(needed) - 1)[: int(needed)]
        ]
        heaviest = heaviest[np.argsort(-self.weight[heaviest])]
        spent = np.diff(np.minimum(np.cumsum(room[heaviest]), self.budget), prepend=0)
        return float(self.weight[heaviest] @ spent)

    def _problems(self) -> list[str]:
        if not self.total:
            return ["The target would never have made any of the logged choices."]
        problems = []
        if self.size < FEWEST_EFFECTIVE_ROWS:
            problems.append(
                f"The {self.rows:,} rows say as much as {self.size:.1f} of the target's own, and "
                f"at least {FEWEST_EFFECTIVE_ROWS} are needed."
            )
        if abs(self.mean_weight - 1) > 3.5 * self.weight_error + _ROUNDING:
            cause = "the propensities are wrong"
            if self.mean_weight < 1:
                cause = f"the log lacks choices that the target would make, or {cause}"
            problems.append(f"The weights average {self.mean_weight:.2g}, not 1: {cause}.")
        return problems


def _for_logged_arms(
    rows: int, target: ArrayLike, predicted: object, arms: ArrayLike | None
) -> tuple[Floats, tuple[Floats, Floats] | None]:
    """The target's chance of each logged arm, and the model's two predictions."""
    chances, model = _floats("target_probabilities", target), predicted
    if chances.ndim == 2 and arms is None:
        raise InputError("with a column of target_probabilities for each arm, give `arms` too")
    if chances.ndim == 2:
        width = chances.shape[1]
        logged = _numbers("arms", arms, rows, 0, width - 1)
        if (logged % 1).any():
            raise InputError("arms should be whole numbers")
        if len(chances) not in (1, rows) or not (
            (chances >= 0).all() and np.allclose(chances.sum(axis=1), 1, atol=1e-4)
        ):
            raise InputError(
                f"target_probabilities should have 1 or {rows:,} rows that each sum to 1"
            )
        at = np.arange(rows), logged.astype(np.int64)
        chances = np.broadcast_to(chances, (rows, width))
        if predicted is not None and not isinstance(predicted, tuple):
            if (table := _floats("predicted", predicted)).shape != chances.shape:
                raise InputError(
                    f"predicted should have the shape {chances.shape}, not {table.shape}"
                )
            model = table[at], (chances * table).sum(axis=1)
        chances = chances[at]
    chances = _numbers("target_probabilities", chances, rows, 0, 1 + 1e-9)
    if model is None:
        return chances, None
    if not (isinstance(model, tuple) and len(model) == 2):
        raise InputError(
            "predicted should be a pair: the model's rewards for the logged arms, and for the "
            "target's choices. Or give `arms`, and a column for each arm here and in "
            "target_probabilities"
        )
    first, second = (_numbers("predicted", part, rows, -LARGEST, LARGEST) for part in model)
    return chances, (first, second)


def _floats(name: str, values: object) -> Floats:
    try:
        return np.asarray(values, np.float64)
    except TypeError, ValueError:
        raise InputError(f"{name} should be an array of numbers") from None


def _numbers(name: str, values: object, rows: int | None, low: float, high: float) -> Floats:
    """One number for each row, all in a range. With `rows`, one number stands for all."""
    numbers = _floats(name, values)
    if numbers.ndim == 0 and rows:
        numbers = np.full(rows, numbers)
    if numbers.ndim != 1 or not len(numbers) or len(numbers) != (rows or len(numbers)):
        wanted = f"{rows:,} numbers, one for each reward" if rows else "a number for each decision"
        raise InputError(f"{name} should hold {wanted}; its shape is {numbers.shape}")
    if (is_bad := ~((numbers >= low) & (numbers <= high))).any():
        row = int(is_bad.argmax())
        raise InputError(
            f"{name}[{row}] is {numbers[row]:g}, and should be from {low:g} to {high:g}"
        )
    return numbers
