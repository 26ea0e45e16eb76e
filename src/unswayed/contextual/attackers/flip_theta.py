"""The attack in the experiments of Bogunovic et al. (2021) and He et al. (2022)."""

import math
from typing import NamedTuple

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.game import Game, Pull
from unswayed.contextual.attackers.base import Attacker
from unswayed.contextual.environments.base import Environment, Scene
from unswayed.core.arrays import Floats
from unswayed.core.streams import Stream
from unswayed.core.validation import Index, Unlimited


class State(NamedTuple):
    means: Floats  # (runs, arms) of the round in play
    centre: float
    last_round: int


class FlipTheta(Attacker):
    """Negates each mean and keeps the noise. Bounded means are mirrored in the range's middle.

    Args:
        budget: Unlimited by default; `spent` still reports what the attack cost.
        rounds: Stop after this many rounds, counted from `after`.
    """

    budget: Unlimited = math.inf
    rounds: Index | None = None

    def start(self, game: Game, scene: Scene, environment: Environment) -> State:
        last_round = 2**62 if self.rounds is None else self.after + self.rounds
        return State(scene.means, 0.5 if game.bounded else 0.0, last_round)

    @staticmethod
    @lanewise
    def corrupt(state: State, run: int, pull: Pull, stream: Stream) -> float:
        shift: float = 2.0 * (state.centre - state.means[run, pull.arm])
        return pull.reward + shift if pull.t <= state.last_round else pull.reward
