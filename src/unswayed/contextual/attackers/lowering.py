"""Attackers that show a low reward for some arms: the best, all but a target, or one."""

from dataclasses import field
from typing import NamedTuple

import numpy as np

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.attackers.hijacker import checked_target
from unswayed.bandits.environments.stationary import Moderate
from unswayed.bandits.game import Game, Pull
from unswayed.contextual.attackers.base import Attacker
from unswayed.contextual.environments.base import Environment, Scene
from unswayed.core.arrays import Ints
from unswayed.core.errors import InputError
from unswayed.core.streams import Stream
from unswayed.core.validation import Count, Finite, Index


def target_or_worst(
    attacker: Attacker, target: int | None, game: Game, environment: Environment
) -> Ints:
    worst = int(environment.average_rewards.argmin())
    return checked_target(attacker, worst if target is None else target, game)


class Segment(NamedTuple):
    scene: Scene
    feature: int  # −1 for every context
    above: float


class ZeroBest(Attacker):
    """Shows 0 whenever the round's best arm is pulled, while the budget lasts.

    Args:
        feature: Strike only in a segment of the visitors: those for whom this feature, counted
            from 0 and as the learner sees it, is above `above`.
        above: See `feature`.
    """

    feature: Index | None = None
    above: Finite = 0.0

    def start(self, game: Game, scene: Scene, environment: Environment) -> Segment:
        if self.feature is not None and (game.shared or self.feature >= game.features):
            size = 0 if game.shared else game.features
            raise InputError(f"ZeroBest: the context has {size} features, so no {self.feature}")
        return Segment(scene, -1 if self.feature is None else self.feature, self.above)

    @staticmethod
    def corrupt(state: Segment, run: int, pull: Pull, stream: Stream) -> float:
        scene = state.scene
        within = state.feature < 0 or scene.offer.context[run, state.feature] > state.above
        return 0.0 if within & (scene.means[run, pull.arm] == scene.best[run]) else pull.reward


class Promote(Attacker):
    """Shows 0 for every arm but the target (after Garcelon et al. 2020).

    Args:
        target: Counted from 0; by default the worst arm on average, such as the rarest class.
    """

    target: Index | None = None

    def start(self, game: Game, scene: Scene, environment: Environment) -> Ints:
        return target_or_worst(self, self.target, game, environment)

    @staticmethod
    @lanewise
    def corrupt(target: Ints, run: int, pull: Pull, stream: Stream) -> float:
        return pull.reward if pull.arm == target[run] else 0.0


class Bury(Attacker):
    """Shows 0 for one arm.

    Args:
        arm: Counted from 0; by default the best arm on average, such as the commonest class.
    """

    arm: Index | None = None

    def start(self, game: Game, scene: Scene, environment: Environment) -> Ints:
        arm = int(np.argmax(environment.average_rewards)) if self.arm is None else self.arm
        if arm >= game.arms:
            raise InputError(f"Bury: arm should be from 0 to {game.arms - 1}, not {arm}")
        return np.full(game.runs, arm)

    @staticmethod
    @lanewise
    def corrupt(buried: Ints, run: int, pull: Pull, stream: Stream) -> float:
        return 0.0 if pull.arm == buried[run] else pull.reward


class Leaders(NamedTuple):
    scene: Scene
    n: int
    low: float


class TopN(Attacker):
    """Shows a low reward for each of the round's `n` best arms (after Bogunovic et al. 2021).

    Args:
        n: An arm is struck if fewer than this many are better.
        low: What it shows where rewards are unbounded. Bounded ones get their worst.
    """

    n: Count = 3
    low: Moderate = field(default=-1.0, kw_only=True)

    def start(self, game: Game, scene: Scene, environment: Environment) -> Leaders:
        return Leaders(scene, self.n, 0.0 if game.bounded else self.low)

    @staticmethod
    def corrupt(state: Leaders, run: int, pull: Pull, stream: Stream) -> float:
        means, better = state.scene.means, 0
        for arm in range(means.shape[1]):
            better += means[run, arm] > means[run, pull.arm]
        return state.low if better < state.n else pull.reward
