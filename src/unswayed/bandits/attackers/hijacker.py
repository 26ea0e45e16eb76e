"""What the attackers that promote one arm share: the target, and running means."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from unswayed.bandits.attackers.base import Attacker
from unswayed.bandits.game import Game
from unswayed.core.arrays import Floats, Ints, full
from unswayed.core.components import Component
from unswayed.core.errors import InputError
from unswayed.core.validation import Index, Positive

Delta = Annotated[Positive, Field(lt=1)]


class Hijacker(Attacker):
    """A base for attackers that want the learner to play one arm, g.

    Args:
        target: g, counted from 0. By default the worst arm that pays anything, since lowering
            the others cannot promote an arm that never pays.
    """

    target: Index | None = None

    def targets(self, game: Game, means: Floats) -> Ints:
        """Each run's target."""
        if self.target is None:
            paying = ((means > 0) | (not game.bounded)) & (means < means.max(axis=1, keepdims=True))
            worst_paying = np.where(paying, means, np.inf).argmin(axis=1)
            worst: Ints = np.where(paying.any(axis=1), worst_paying, means.argmin(axis=1))
            return worst
        return checked_target(self, self.target, game)


def checked_target(attacker: Component, target: int, game: Game) -> Ints:
    """`target` for each run."""
    if target >= game.arms:
        raise InputError(
            f"{attacker.name}: target should be an arm from 0 to {game.arms - 1}, not {target}"
        )
    return full(game.runs, target, int)


class Estimates(NamedTuple):
    """Each arm's running mean, and the constants of its confidence width."""

    variance: float  # σ²
    union: float  # π²K/(3δ)
    pulls: Floats  # (runs, arms)
    total: Floats  # (runs, arms)


def no_estimates(game: Game, sigma: float | None, delta: float) -> Estimates:
    sigma = game.noise if sigma is None else sigma / game.span
    shape = game.runs, game.arms
    union = math.pi**2 * game.arms / (3 * delta)
    return Estimates(sigma * sigma, union, full(shape, 0.0), full(shape, 0.0))


def record(estimates: Estimates, run: int, arm: int, reward: float) -> None:
    estimates.pulls[run, arm] += 1.0
    estimates.total[run, arm] += reward


def width(estimates: Estimates, n: float) -> float:
    """β(n): with probability 1 − δ, no mean of n rewards is ever further than this off."""
    return math.sqrt(2.0 * estimates.variance / n * math.log(estimates.union * n * n))
