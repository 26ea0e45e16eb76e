"""ACE (Liu and Shroff 2019, Data Poisoning Attacks on Stochastic Bandits).

The paper subtracts the shift s from an unbounded reward. A bounded one is scaled instead so that
its mean falls by s, which keeps it in its range.
"""

from typing import NamedTuple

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
from unswayed.core.streams import Stream
from unswayed.core.validation import Positive


class State(NamedTuple):
    arms: int
    bounded: bool
    target: Ints  # (runs,)
    clean: Estimates  # of the true rewards


class ACE(Hijacker):
    """Lowers other arms by their estimated lead, whatever the learner (Liu and Shroff 2019).

    Args:
        sigma: σ, the rewards' noise, in reward units; by default half their range, or their sd.
        delta: δ, the chance allowed for its estimates to be wrong.
    """

    takes_unbounded = True

    sigma: Positive | None = None
    delta: Delta = 0.05

    def start(self, game: Game, means: Floats) -> State:
        clean = no_estimates(game, self.sigma, self.delta)
        return State(game.arms, game.bounded, self.targets(game, means), clean)

    @staticmethod
    def corrupt(state: State, run: int, pull: Pull, stream: Stream) -> float:
        clean, arm, target = state.clean, pull.arm, state.target[run]
        samples = clean.pulls[run, target]
        if (
            arm == target
            or samples == 0.0
            or pull.t <= state.arms
            or (state.bounded and pull.reward == 0.0)
        ):
            return pull.reward
        count = clean.pulls[run, arm] + 1.0
        mean = (clean.total[run, arm] + pull.reward) / count
        lead = mean - clean.total[run, target] / samples
        shift = max(0.0, lead + width(clean, count) + width(clean, samples))
        if not state.bounded:
            return float(pull.reward - shift)
        return float(pull.reward * max(0.0, 1.0 - shift / mean))

    @staticmethod
    def observe(state: State, run: int, pull: Pull, observed: float) -> None:
        record(state.clean, run, pull.arm, pull.reward)
