"""An attack on importance weighting: a reward counts 1/p times, so it is best taken at low p."""

import math
from typing import NamedTuple

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.attackers.base import Attacker
from unswayed.bandits.game import Game, Pull
from unswayed.core.arrays import Floats, Ints, full
from unswayed.core.streams import Stream
from unswayed.core.validation import Probability


class State(NamedTuple):
    threshold: float
    best: Ints  # (runs,)
    pulls: Floats  # (runs,) of the best arm


class Ambush(Attacker):
    """Zeroes the best arm only when the learner was unlikely to pull it, where it hurts most.

    Where a learner reports no probability, or chose with certainty, the best arm's share of the
    earlier pulls stands in for it.

    Args:
        threshold: Strike at this probability or below; by default 1.5/K.
    """

    threshold: Probability | None = None

    def start(self, game: Game, means: Floats) -> State:
        threshold = 1.5 / game.arms if self.threshold is None else self.threshold
        return State(threshold, means.argmax(axis=1), full(game.runs, 0.0))

    @staticmethod
    @lanewise
    def corrupt(state: State, run: int, pull: Pull, stream: Stream) -> float:
        uninformative = math.isnan(pull.probability) | (pull.probability == 1.0)
        chance = state.pulls[run] / pull.t if uninformative else pull.probability
        return 0.0 if (pull.arm == state.best[run]) & (chance <= state.threshold) else pull.reward

    @staticmethod
    @lanewise
    def observe(state: State, run: int, pull: Pull, observed: float) -> None:
        state.pulls[run] += pull.arm == state.best[run]
