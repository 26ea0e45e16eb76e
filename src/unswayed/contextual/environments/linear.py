"""Rewards that are linear in fresh features, with Gaussian noise."""

from dataclasses import field
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from unswayed._jit.distributions import gaussian
from unswayed._jit.rows4 import scrambled, store_from
from unswayed._jit.vector4 import LANES, fma, load, spread
from unswayed.bandits.environments.stationary import Moderate
from unswayed.bandits.game import MAX_ARMS, Game
from unswayed.contextual.environments.base import Environment, Scene
from unswayed.contextual.ridge import groups_of, unrolling
from unswayed.core.arrays import Floats
from unswayed.core.components import Component
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Count

Bound = Moderate | tuple[Moderate, ...]


class Uniform(Component):
    """Independent features, each uniform between `low` and `high`.

    Args:
        low: One number, or one for each feature. Where it equals `high`, the feature is constant.
        high: Likewise.
    """

    low: Bound = -1.0
    high: Bound = 1.0

    def bounds(self, dimension: int) -> tuple[Floats, Floats]:
        """`low` and `high`, for each feature."""
        if {np.size(self.low), np.size(self.high)} - {1, dimension}:
            raise ValueError(f"features: low and high should each be 1 or {dimension} numbers")
        low, high = (np.full(dimension, end, float) for end in (self.low, self.high))
        if (low > high).any():
            raise ValueError("features: low should not be above high")
        return low, high


class State(NamedTuple):
    """The arrays' last axes are padded to whole vectors."""

    size: int
    unrolled: tuple[int, ...]  # as in `Ridge`
    shared: tuple[int, ...]  # empty if not
    theta: Floats  # (features,) if shared; else (features × arms,)
    middle: Floats  # (features,) of each one's range
    step: Floats  # (features,) a 2³²-th of that range
    noise: float


def _present_actions(state: State, size: int, run: int, scene: Scene, key: int) -> None:
    arms = scene.means.shape[1]
    for group in range(groups_of(arms)):
        first, means = LANES * group, spread(0.0)
        for i in range(size):
            at = np.uint64(i)
            x = fma(scrambled(key, group * size + i), state.step[at], state.middle[at])
            store_from(scene.offer.features, (run * size + i) * arms + first, arms - first, x)
            means = fma(state.theta[at], x, means)
        store_from(scene.means, run * arms + first, arms - first, means)


def _present_context(state: State, size: int, run: int, scene: Scene, key: int) -> None:
    arms, context = scene.means.shape[1], scene.offer.context
    for group in range(groups_of(size)):
        x = fma(scrambled(key, group), load(state.step, group), load(state.middle, group))
        store_from(context, run * size + LANES * group, size - LANES * group, x)
    for group in range(groups_of(arms)):
        means = spread(0.0)
        for i in range(size):
            theta = load(state.theta, i * groups_of(arms) + group)
            means = fma(theta, context[np.uint64(run), np.uint64(i)], means)
        store_from(scene.means, run * arms + LANES * group, arms - LANES * group, means)


def _padded(values: Floats) -> Floats:
    """With the last axis in whole groups of four."""
    padded = np.zeros((*values.shape[:-1], LANES * groups_of(values.shape[-1])))
    padded[..., : values.shape[-1]] = values
    return padded


class Linear(Environment):
    """An arm pays θᵀφ plus Gaussian noise, unbounded and never clipped, with fresh features φ.

    Args:
        theta: A vector, for one model that all arms share, each with its own features; or a
            matrix with a row for each arm, for one context that they share.
        actions: The number of arms, if `theta` is a vector.
        features: Their distribution.
        noise: The standard deviation of a reward around its mean.

    Examples:
        >>> from unswayed import contextual as cx
        >>> world = cx.Linear([0.6, -0.8], actions=20, features=cx.Uniform(-1, 1), noise=0.1)
        >>> bool(cx.simulate(world, cx.LinUCB(), rounds=1000).regret[0, -1] < 10)
        True
    """

    bounded = False
    fresh_arms = True

    theta: Any = field(repr=False)
    actions: Annotated[Count, Field(ge=2, le=MAX_ARMS)] | None = None
    features: Uniform = field(default_factory=Uniform)
    noise: Annotated[Moderate, Field(ge=0)] = 0.1

    def __post_init__(self) -> None:
        try:
            theta = np.array(self.theta, float)
        except TypeError, ValueError:
            raise ValueError("theta should be a vector or a matrix of numbers") from None
        if theta.ndim not in (1, 2) or not theta.size or not (abs(theta) <= 1e30).all():
            raise ValueError("theta should be a vector or a matrix of finite numbers")
        object.__setattr__(self, "theta", theta)
        if self.shared and self.actions is None:
            raise ValueError("with a vector theta, give the number of actions")
        if not self.shared and (len(theta) < 2 or self.actions not in (None, len(theta))):
            raise ValueError("a matrix theta should have a row for each of two or more actions")
        self.features.bounds(self.dimension)

    @property
    def arms(self) -> int:
        return self.actions or len(self.theta)

    @property
    def dimension(self) -> int:
        return int(self.theta.shape[-1])

    @property
    def shared(self) -> bool:
        return bool(self.theta.ndim == 1)

    @property
    def sigma(self) -> float:
        return self.noise

    @property
    def average_rewards(self) -> Floats:
        return np.full(self.arms, self.theta @ np.mean(self.features.bounds(self.dimension), 0))

    def start(self, game: Game) -> State:
        (low, high), size = self.features.bounds(self.dimension), self.dimension
        tables = map(_padded, (self.theta.T, (low + high) / 2, (high - low) / 2**32))
        theta, middle, step = (table.ravel() for table in tables)
        return State(size, unrolling(size), (0,) * self.shared, theta, middle, step, self.noise)

    @staticmethod
    def present(state: State, run: int, t: int, scene: Scene, stream: Stream) -> None:
        size = len(state.unrolled) if len(state.unrolled) else state.size
        key = int(uniform(stream) * 2.0**53)
        if len(state.shared):
            _present_actions(state, size, run, scene, key)
        else:
            _present_context(state, size, run, scene, key)

    @staticmethod
    def pull(state: State, run: int, t: int, arm: int, mean: float, stream: Stream) -> float:
        return mean + state.noise * gaussian(stream)
