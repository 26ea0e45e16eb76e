"""The three attacks of Jun, Li, Ma and Zhu (2018), Adversarial Attacks on Stochastic Bandits.

On unbounded rewards they are the paper's. Departures that keep bounded ones in their range:

- The oracle scales a reward instead of subtracting from it, which clipping would dilute.
- The other two sum the rewards as the learner saw them, so what was clipped is taken later.
- The default margin is half the target's mean: a level below 0 could never be reached.
"""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.attackers.hijacker import (
    Delta,
    Estimates,
    Hijacker,
    no_estimates,
    record,
    width,
)
from unswayed.bandits.game import Game, Pull
from unswayed.core.arrays import Floats, Ints
from unswayed.core.errors import InputError
from unswayed.core.streams import Stream
from unswayed.core.validation import NonNegative, Positive


class Oracle(NamedTuple):
    bounded: bool
    change: Floats  # (runs, arms) a factor for bounded rewards, and otherwise what to subtract


class JunOracle(Hijacker):
    """Knows the means, and lowers every other arm to just below the target (Jun et al. 2018).

    Args:
        margin: ε, how far below, in reward units; by default half the target's mean, if rewards
            are bounded.
    """

    takes_unbounded = True

    margin: NonNegative | None = None

    def start(self, game: Game, means: Floats) -> Oracle:
        targets = np.arange(game.runs), self.targets(game, means)
        margin, share = _margin(self, game)
        level = (1 - share) * means[targets][:, None] - margin
        if game.bounded:
            level, change = np.maximum(level, 0), np.ones(means.shape)
            np.divide(level, means, out=change, where=means > level)
        else:
            change = np.maximum(means - level, 0)
        change[targets] = float(game.bounded)
        return Oracle(game.bounded, change)

    @staticmethod
    @lanewise
    def corrupt(state: Oracle, run: int, pull: Pull, stream: Stream) -> float:
        change = state.change[run, pull.arm]
        return float(pull.reward * change if state.bounded else pull.reward - change)


def _margin(attacker: JunOracle | JunUCB, game: Game) -> tuple[float, float]:
    """A fixed part, and a share of the target's mean."""
    if attacker.margin is None and not game.bounded:
        raise InputError(f"{attacker.name}: give a margin, since these rewards are unbounded")
    return (0.0, 0.5) if attacker.margin is None else (attacker.margin / game.span, 0.0)


def held_below(
    seen: Estimates, run: int, pull: Pull, target: int, margin: float, share: float
) -> float:
    """The reward that holds the arm's mean at m − 2β − margin − share · m, for the target's m."""
    samples = seen.pulls[run, target]
    if pull.arm == target or samples == 0.0:
        return pull.reward
    mean, pulls = seen.total[run, target] / samples, seen.pulls[run, pull.arm] + 1.0
    level = mean - 2.0 * width(seen, samples) - margin - share * mean
    return float(min(pull.reward, pulls * level - seen.total[run, pull.arm]))


class State(NamedTuple):
    target: Ints  # (runs,)
    margin: float  # Δ₀ is `margin` + `share` · the target's estimated mean
    share: float
    seen: Estimates  # of the rewards as the learner saw them


class Suppressor(Hijacker):
    """Holds the observed mean of every other arm at a level below the target's."""

    takes_unbounded = True

    sigma: Positive | None = None
    delta: Delta = 0.05

    @abstractmethod
    def start(self, game: Game, means: Floats) -> Any: ...

    @staticmethod
    def corrupt(state: Any, run: int, pull: Pull, stream: Stream) -> float:
        return held_below(state.seen, run, pull, state.target[run], state.margin, state.share)

    @staticmethod
    def observe(state: Any, run: int, pull: Pull, observed: float) -> None:
        record(state.seen, run, pull.arm, observed)


class JunEpsilonGreedy(Suppressor):
    """Keeps every other arm's mean below the target's, against ε-greedy (Jun et al. 2018).

    Args:
        sigma: σ, the rewards' noise, in reward units; by default half their range, or their sd.
        delta: δ, the chance allowed for its estimates to be wrong.
    """

    def start(self, game: Game, means: Floats) -> State:
        seen = no_estimates(game, self.sigma, self.delta)
        return State(self.targets(game, means), 0.0, 0.0, seen)


class JunUCB(Suppressor):
    """Keeps every other arm's mean a margin below the target's, against UCB (Jun et al. 2018).

    Args:
        sigma: σ, the rewards' noise, in reward units; by default half their range, or their sd.
        delta: δ, the chance allowed for its estimates to be wrong.
        margin: Δ₀, in reward units; by default half the target's estimated mean, if rewards are
            bounded.
    """

    margin: NonNegative | None = None

    def start(self, game: Game, means: Floats) -> State:
        seen = no_estimates(game, self.sigma, self.delta)
        return State(self.targets(game, means), *_margin(self, game), seen)
