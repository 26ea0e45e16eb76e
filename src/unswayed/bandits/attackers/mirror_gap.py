"""The attacker in the proof of the ExpRb paper's Theorem 1 (Appendix B)."""

import math
from typing import NamedTuple

import numpy as np

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.attackers.base import Attacker
from unswayed.bandits.game import Game, Pull
from unswayed.core.arrays import Floats, Ints
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Unlimited


class State(NamedTuple):
    best: Ints  # (runs,)
    chance: Floats  # (runs,) of zeroing the best arm's reward


class MirrorGap(Attacker):
    """Makes the best arm look as far below the runner-up as it is above (ExpRb's Theorem 1).

    With means μ and μ + Δ, each reward of the best arm is zeroed with probability 2Δ/(μ + Δ).

    Args:
        budget: Unlimited by default, as in the theorem, which bounds what ends up being spent.
    """

    budget: Unlimited = math.inf

    def start(self, game: Game, means: Floats) -> State:
        runner_up, top = np.sort(means, axis=1)[:, -2:].T
        chance = np.divide(2 * (top - runner_up), top, out=np.zeros(game.runs), where=top > 0)
        return State(means.argmax(axis=1), chance)

    @staticmethod
    @lanewise
    def corrupt(state: State, run: int, pull: Pull, stream: Stream) -> float:
        struck = uniform(stream) < state.chance[run]
        return 0.0 if struck & (pull.arm == state.best[run]) else pull.reward
