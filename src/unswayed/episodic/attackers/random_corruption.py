"""Faults rather than malice: records that are garbled at random."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from unswayed.core.arrays import Floats
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Probability
from unswayed.episodic.attackers.base import Attacker, unchanged
from unswayed.episodic.game import Game, Report, Step


class State(NamedTuple):
    game: Game
    rate: float
    teleports: bool
    spoofs: bool


class RandomCorruption(Attacker):
    """Garbles steps at random: the reward becomes the lowest or highest, the next state any.

    Args:
        rate: The chance of garbling each step, while the budget lasts.
        next_state: Whether to `"spoof"` a random next state, `"teleport"` to it, or `"keep"` it.
    """

    rate: Probability = 0.1
    next_state: Literal["spoof", "teleport", "keep"] = "spoof"

    def start(self, game: Game, gaps: Callable[[], Floats]) -> State:
        return State(game, self.rate, self.next_state == "teleport", self.next_state == "spoof")

    @staticmethod
    def corrupt(state: State, step: Step, stream: Stream) -> Report:
        if uniform(stream) >= state.rate:
            return unchanged(step)
        reward = state.game.lowest if uniform(stream) < 0.5 else state.game.highest
        anywhere = int(uniform(stream) * state.game.states)
        next_state = anywhere if state.teleports else step.next_state
        return Report(reward, next_state, anywhere if state.spoofs else next_state)
