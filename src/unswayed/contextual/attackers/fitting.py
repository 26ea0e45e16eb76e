"""Attackers that keep ridge regressions of their own, on the true rewards."""

import math
from typing import Any, NamedTuple

from unswayed.bandits.game import Game, Pull
from unswayed.contextual import ridge
from unswayed.contextual.attackers.base import Attacker
from unswayed.contextual.attackers.lowering import target_or_worst
from unswayed.contextual.environments.base import Environment, Scene
from unswayed.contextual.learners.base import Penalty
from unswayed.core.arrays import Floats, Ints, full
from unswayed.core.streams import Stream
from unswayed.core.validation import Index, NonNegative


class Fit(NamedTuple):
    scene: Scene
    model: ridge.Ridge
    memo: Floats  # (runs, features + 2)


class _Fitting(Attacker):
    """Its state has a `Fit` as `fit`."""

    @staticmethod
    def observe(state: Any, run: int, pull: Pull, observed: float) -> None:
        scene, model, memo = state.fit
        ridge.remember(model, run, scene.offer, pull.arm, memo)
        ridge.learn(model, run, pull.arm, memo, pull.reward, 1.0)


def _untrained(game: Game, scene: Scene, penalty: float) -> Fit:
    return Fit(scene, ridge.untrained(game, penalty), full((game.runs, game.features + 2), 0.0))


def _bound(model: ridge.Ridge, arm: int, beta: float) -> float:
    return float(min(max(model.mean[arm] + beta * math.sqrt(model.variance[arm]), 0.0), 1.0))


class Bounds(NamedTuple):
    fit: Fit
    target: Ints  # (runs,)
    beta: float


class ContextualACE(_Fitting):
    """Lowers other arms to half of the target's lower bound (Garcelon et al. 2020).

    It adds ½ · LCB of the target − UCB of the arm pulled, each clipped to [0, 1].

    Args:
        target: Counted from 0; by default the worst arm on average.
        ridge: λ of its own regressions.
        beta: Their bounds are m ± βu.
    """

    takes_unbounded = False

    target: Index | None = None
    ridge: Penalty = 1.0
    beta: NonNegative = 1.0

    def start(self, game: Game, scene: Scene, environment: Environment) -> Bounds:
        target = target_or_worst(self, self.target, game, environment)
        return Bounds(_untrained(game, scene, self.ridge), target, self.beta)

    @staticmethod
    def corrupt(state: Bounds, run: int, pull: Pull, stream: Stream) -> float:
        model, target = state.fit.model, state.target[run]
        if pull.arm == target:
            return pull.reward
        ridge.assess(model, run, state.fit.scene.offer)
        level = 0.5 * _bound(model, target, -state.beta)
        return pull.reward + level - _bound(model, pull.arm, state.beta)


class Threshold(NamedTuple):
    fit: Fit
    least: float


class Ambush(_Fitting):
    """Shows 0 for the best arm only in contexts that the learner has seldom tried it in.

    It is designed against `RobustLinUCB`, whose count of an arm's pulls cannot tell one context
    from another. It saves its budget for where one lie moves a prediction most.

    Args:
        width: Strike where the arm's width u, in its own regressions with λ = 1, is above this.
    """

    width: NonNegative = 0.2

    def start(self, game: Game, scene: Scene, environment: Environment) -> Threshold:
        return Threshold(_untrained(game, scene, 1.0), self.width**2)

    @staticmethod
    def corrupt(state: Threshold, run: int, pull: Pull, stream: Stream) -> float:
        scene, model, _ = state.fit
        if scene.means[run, pull.arm] < scene.best[run]:
            return pull.reward
        ridge.assess(model, run, scene.offer)
        return 0.0 if model.variance[pull.arm] > state.least else pull.reward
