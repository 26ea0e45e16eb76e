"""Arms whose means never change."""

from dataclasses import field
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from unswayed._jit.across_runs import lanewise
from unswayed._jit.distributions import beta, gaussian
from unswayed.bandits.environments.base import Environment
from unswayed.bandits.game import MAX_ARMS, Game
from unswayed.core.arrays import Floats, Ints
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Finite, Probability


def _check_arms(means: tuple[float, ...]) -> tuple[float, ...]:
    if not 2 <= len(means) <= MAX_ARMS:
        raise ValueError(f"should cover 2 to {MAX_ARMS:,} arms, not {len(means):,}")
    return means


Means = Annotated[tuple[Probability, ...], AfterValidator(_check_arms)]
Moderate = Annotated[Finite, Field(ge=-1e30, le=1e30)]


class Stationary(Environment):
    """A base for environments that are described by one mean for each arm."""

    means: Means

    @property
    def arms(self) -> int:
        return len(self.means)

    def start(self, game: Game) -> Floats:
        return np.array(self.means)

    def totals(self, game: Game, rounds: Ints) -> Floats:
        return np.outer(rounds, self.means)


class Bernoulli(Stationary):
    """Each arm pays 1 with the probability in `means`, and otherwise 0."""

    @staticmethod
    @lanewise
    def pull(means: Floats, run: int, t: int, arm: int, stream: Stream) -> tuple[float, float]:
        return 1.0 * (uniform(stream) < means[arm]), means[arm]


class Fixed(Stationary):
    """Each arm always pays its entry in `means`."""

    @staticmethod
    @lanewise
    def pull(means: Floats, run: int, t: int, arm: int, stream: Stream) -> tuple[float, float]:
        return means[arm], means[arm]


class Beta(Stationary):
    """Continuous rewards in [0, 1], drawn from Beta distributions with the given `means`.

    Args:
        concentration: α + β. The variance is mean · (1 − mean) / (concentration + 1).
    """

    concentration: Annotated[float, Field(ge=0.1, le=1e9)] = 10.0

    def start(self, game: Game) -> Floats:
        means = np.array(self.means)
        return np.stack([means, self.concentration * means, self.concentration * (1 - means)], 1)

    @staticmethod
    def pull(arms: Floats, run: int, t: int, arm: int, stream: Stream) -> tuple[float, float]:
        mean = arms[arm, 0]
        return beta(stream, arms[arm, 1], arms[arm, 2]) if 0.0 < mean < 1.0 else mean, mean


class Gaussian(Stationary):
    """Normal rewards that are never clipped or scaled, so every setting is in their units.

    Learners and attackers that need a bounded reward refuse it.

    Args:
        sd: The standard deviation, the same for every arm.
    """

    bounded = False

    means: Annotated[tuple[Moderate, ...], AfterValidator(_check_arms)]
    sd: Annotated[Moderate, Field(ge=0)] = 1.0

    @property
    def noise(self) -> float:
        return self.sd

    def start(self, game: Game) -> Floats:
        return np.column_stack([self.means, np.full(self.arms, self.sd)])

    @staticmethod
    def pull(arms: Floats, run: int, t: int, arm: int, stream: Stream) -> tuple[float, float]:
        return arms[arm, 0] + arms[arm, 1] * gaussian(stream), arms[arm, 0]


class OneBest(Bernoulli):
    """Bernoulli arms that all have the mean `rest`, except the last, which has `best`.

    The ExpRb paper's test bed, in a form whose number of arms an experiment can sweep.
    """

    means: Means = field(init=False, repr=False, default=(0.0, 1.0))
    size: Annotated[int, Field(ge=2, le=MAX_ARMS)] = 10
    best: Probability = 0.9
    rest: Probability = 0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "means", (self.rest,) * (self.size - 1) + (self.best,))
