"""Rewards that are linear in fresh features, with Gaussian noise."""

from dataclasses import field
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from unswayed._jit import vector4
from unswayed._jit.distributions import gaussian
from unswayed._jit.vector4 import LANES, load_from, spread, store_from
from unswayed.bandits.environments.stationary import Moderate
from unswayed.bandits.game import MAX_ARMS, Game
from unswayed.contextual.environments.base import Environment, Scene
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
    shared: tuple[int, ...]  # empty if not; a tuple, so that the compiler knows
    theta: Floats  # (features, arms), or (features, 1) if shared
    middle: Floats  # of each entry of a run's features, flattened
    step: Floats  # likewise: a 2³²-th of its range
    noise: float


def _scrambled(number: int, first_key: int, second_key: int) -> np.int32:
    """A keyed 32-bit hash, on Wellons's lowbias32. Unlike `uniform`, a loop of it vectorises."""
    x = np.uint32(np.uint32(number) * np.uint32(0x9E3779B9) + np.uint32(first_key))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(16))) * np.uint32(0x7FEB352D))
    x = np.uint32(x ^ np.uint32(second_key))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(15))) * np.uint32(0x846CA68B))
    return np.int32(x ^ (x >> np.uint32(16)))


def _draw(state: State, out: Floats, first: int, stream: Stream) -> None:
    keys = int(uniform(stream) * 2.0**53)
    for entry in range(len(state.step)):
        steps = np.float64(_scrambled(entry, keys, keys >> 21))
        out[np.uint64(first + entry)] = state.middle[entry] + state.step[entry] * steps


def _set_means(state: State, run: int, scene: Scene) -> None:
    size, arms, offer = len(state.theta), scene.means.shape[1], scene.offer
    if arms < LANES:
        for arm in range(arms):
            scene.means[run, arm] = 0.0
            for i in range(size):
                if len(state.shared):
                    scene.means[run, arm] += state.theta[i, 0] * offer.features[run, i, arm]
                else:
                    scene.means[run, arm] += state.theta[i, arm] * offer.context[run, i]
        return
    for group in range((arms + LANES - 1) >> 2):
        first, means = min(LANES * group, arms - LANES), spread(0.0)  # the last one overlaps
        for i in range(size):
            if len(state.shared):
                features = load_from(offer.features, (run * size + i) * arms + first)
                means = vector4.fma(state.theta[i, 0], features, means)
            else:
                theta = load_from(state.theta, i * arms + first)
                means = vector4.fma(theta, offer.context[np.uint64(run), i], means)
        store_from(scene.means, run * arms + first, means)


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
        copies = self.arms if self.shared else 1
        low, high = (end.repeat(copies) for end in self.features.bounds(self.dimension))
        theta = np.atleast_2d(self.theta).T.copy()
        return State((0,) * self.shared, theta, (low + high) / 2, (high - low) / 2**32, self.noise)

    @staticmethod
    def present(state: State, run: int, t: int, scene: Scene, stream: Stream) -> None:
        offer = scene.offer
        out = offer.features.ravel() if len(state.shared) else offer.context.ravel()
        _draw(state, out, run * len(state.step), stream)
        _set_means(state, run, scene)

    @staticmethod
    def pull(state: State, run: int, t: int, arm: int, mean: float, stream: Stream) -> float:
        return mean + state.noise * gaussian(stream)
