"""The three attacks of Jun, Li, Ma and Zhu (2018), Adversarial Attacks on Stochastic Bandits.

The paper's rewards are unbounded. Departures that keep them in their range:

- The oracle scales a reward instead of subtracting from it, which clipping would dilute.
- The other two sum the rewards as the learner saw them, so what was clipped is taken later.
- The default margin is half the target's mean: a level below 0 could never be reached.
"""

from typing import NamedTuple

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


class JunOracle(Hijacker):
    """Knows the means, and scales every other arm to just below the target (Jun et al. 2018).

    Args:
        margin: ε, how far below, in reward units; by default half the target's mean.
    """

    margin: NonNegative | None = None

    def start(self, game: Game, means: Floats) -> Floats:
        targets = np.arange(game.runs), self.targets(game, means)
        mean = means[targets][:, None]
        level = mean / 2 if self.margin is None else np.maximum(mean - self.margin / game.span, 0)
        scale = np.ones(means.shape)
        np.divide(level, means, out=scale, where=means > level)
        scale[targets] = 1.0
        return scale

    @staticmethod
    @lanewise
    def corrupt(scale: Floats, run: int, pull: Pull, stream: Stream) -> float:
        return float(pull.reward * scale[run, pull.arm])


class State(NamedTuple):
    target: Ints  # (runs,)
    margin: float  # Δ₀ is `margin` + `share` · the target's estimated mean
    share: float
    seen: Estimates  # of the rewards as the learner saw them


class _Suppressor(Hijacker):
    """Holds the observed mean of every other arm at a level below the target's."""

    takes_unbounded = True

    sigma: Positive | None = None
    delta: Delta = 0.05

    @staticmethod
    def corrupt(state: State, run: int, pull: Pull, stream: Stream) -> float:
        seen, arm, target = state.seen, pull.arm, state.target[run]
        samples = seen.pulls[run, target]
        if arm == target or samples == 0.0:
            return pull.reward
        mean = seen.total[run, target] / samples
        level = mean - 2.0 * width(seen, samples) - state.margin - state.share * mean
        return float(min(pull.reward, (seen.pulls[run, arm] + 1.0) * level - seen.total[run, arm]))

    @staticmethod
    def observe(state: State, run: int, pull: Pull, observed: float) -> None:
        record(state.seen, run, pull.arm, observed)


class JunEpsilonGreedy(_Suppressor):
    """Keeps every other arm's mean below the target's, against ε-greedy (Jun et al. 2018).

    Args:
        sigma: σ, the rewards' noise, in reward units; by default half their range, or their sd.
        delta: δ, the chance allowed for its estimates to be wrong.
    """

    def start(self, game: Game, means: Floats) -> State:
        seen = no_estimates(game, self.sigma, self.delta)
        return State(self.targets(game, means), 0.0, 0.0, seen)


class JunUCB(_Suppressor):
    """Keeps every other arm's mean a margin below the target's, against UCB (Jun et al. 2018).

    Args:
        sigma: σ, the rewards' noise, in reward units; by default half their range, or their sd.
        delta: δ, the chance allowed for its estimates to be wrong.
        margin: Δ₀, in reward units; by default half the target's estimated mean.
    """

    margin: NonNegative | None = None

    def start(self, game: Game, means: Floats) -> State:
        seen = no_estimates(game, self.sigma, self.delta)
        if self.margin is None and not game.bounded:
            raise InputError("JunUCB: give a margin, since these rewards are unbounded")
        margin, share = (0.0, 0.5) if self.margin is None else (self.margin / game.span, 0.0)
        return State(self.targets(game, means), margin, share, seen)
