"""The attack of Xu, Kumar and Abernethy (2021), Observation-Free Attacks on Stochastic Bandits."""

import math
from typing import NamedTuple

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.attackers.hijacker import Hijacker
from unswayed.bandits.game import Game, Pull
from unswayed.core.arrays import Floats, Ints
from unswayed.core.streams import Stream
from unswayed.core.validation import Index

_NEVER = 2**62


class State(NamedTuple):
    target: Ints  # (runs,)
    last_blank: int  # the last round of the first phase
    last_boost: int  # and of the second


class ObservationFree(Hijacker):
    """Zeroes every arm, then pays only the target, then stops (Xu, Kumar and Abernethy 2021).

    It never looks at the learner. A round costs at most the width of the reward range, so the
    budget buys a number of rounds.

    Args:
        phases: C₁ and C₂, the rounds in each phase. By default the first takes a third of what the
            budget buys, and the second the rest.
    """

    oblivious = True

    phases: tuple[Index, Index] | None = None

    def start(self, game: Game, means: Floats) -> State:
        # An unlimited budget buys the whole game.
        rounds = min(self.budget / game.span, game.horizon or _NEVER)
        lengths = (self.phases[0], sum(self.phases)) if self.phases else (rounds / 3, rounds)
        ends = (self.schedule.nth_round(math.ceil(length)) for length in lengths)
        return State(self.targets(game, means), *(min(end, _NEVER) for end in ends))

    @staticmethod
    @lanewise
    def corrupt(state: State, run: int, pull: Pull, stream: Stream) -> float:
        if pull.t <= state.last_blank:
            return 0.0
        if pull.t <= state.last_boost:
            return 1.0 if pull.arm == state.target[run] else 0.0
        return pull.reward
