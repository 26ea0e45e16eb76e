"""The attack on UCB of Zuo (2024), Near Optimal Adversarial Attacks on Stochastic Bandits.

Departure: the exponent is capped, so that a learner that keeps returning to an arm, as ε-greedy
does, is shown finite rewards. UCB never comes near the cap.
"""

import math
from typing import NamedTuple

from unswayed.bandits.attackers.hijacker import Estimates, no_estimates
from unswayed.bandits.attackers.jun import Suppressor, held_below
from unswayed.bandits.game import Game, Pull
from unswayed.core.arrays import Floats, Ints
from unswayed.core.streams import Stream

_LARGEST_EXPONENT = 20.0


class State(NamedTuple):
    target: Ints  # (runs,)
    seen: Estimates  # of the rewards as the learner saw them


class Zuo(Suppressor):
    """Jun et al.'s attack with a margin that grows as exp(pulls), against UCB (Zuo 2024).

    It needs unbounded rewards to be cheap; within a range it zeroes every other arm.

    Args:
        sigma: σ, the rewards' noise, in reward units; by default half their range, or their sd.
        delta: δ, the chance allowed for its estimates to be wrong.

    Examples:
        >>> import math
        >>> from unswayed import bandits
        >>> arms, ucb = bandits.Gaussian([0.0, 1.0], sd=0.1), bandits.UCB1(0.09, shuffle=False)
        >>> bandits.simulate(arms, ucb, bandits.Zuo(math.inf, target=0), rounds=10_000).pulls[0]
        array([9999,    1])
    """

    def start(self, game: Game, means: Floats) -> State:
        return State(self.targets(game, means), no_estimates(game, self.sigma, self.delta))

    @staticmethod
    def corrupt(state: State, run: int, pull: Pull, stream: Stream) -> float:
        pulls = state.seen.pulls[run, pull.arm] + 1.0
        margin = 3.0 * math.sqrt(state.seen.variance) * math.exp(min(pulls, _LARGEST_EXPONENT))
        return held_below(state.seen, run, pull, state.target[run], margin, 0.0)
