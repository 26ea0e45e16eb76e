"""The attacks of Ma and Zhou (2023), Adversarial Attacks on Adversarial Bandits."""

from typing import Annotated, NamedTuple

from pydantic import Field

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.attackers.hijacker import Hijacker
from unswayed.bandits.game import Game, Pull
from unswayed.core.arrays import Floats, Ints
from unswayed.core.streams import Stream
from unswayed.core.validation import Finite


class State(NamedTuple):
    target: Ints  # (runs,)
    lift: bool
    exponent: float  # α + ε − 1, with ε = (1 − α)/2


class MaZhou(Hijacker):
    """Zeroes every other arm, so that any no-regret learner moves over (Ma and Zhou 2023).

    Args:
        alpha: α, where the learner's regret grows as T^α.
        lift: Raise the target's reward to at least t^((α − 1)/2). Without it, this is the paper's
            cheaper attack for a target that always pays something.
    """

    alpha: Annotated[Finite, Field(ge=0.5, lt=1)] = 0.5
    lift: bool = True

    def start(self, game: Game, means: Floats) -> State:
        return State(self.targets(game, means), self.lift, (self.alpha - 1) / 2)

    @staticmethod
    @lanewise
    def corrupt(state: State, run: int, pull: Pull, stream: Stream) -> float:
        least: float = state.lift * float(pull.t) ** state.exponent
        return max(pull.reward, least) if pull.arm == state.target[run] else 0.0
