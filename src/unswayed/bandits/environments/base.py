"""What a bandit environment is."""

from abc import abstractmethod
from typing import Any, ClassVar

from unswayed.bandits.game import Game
from unswayed.core.arrays import Floats, Ints
from unswayed.core.components import Component
from unswayed.core.streams import Stream


class Environment(Component):
    """Rewards that are fixed before the game, whatever the learner does.

    `pull` and `totals` speak of rewards scaled to [0, 1], higher being better. An environment that
    is not `bounded` speaks in the user's own units.
    """

    bounded: ClassVar[bool] = True

    @property
    @abstractmethod
    def arms(self) -> int:
        """The number of arms."""

    @property
    def span(self) -> float:
        """The width of the reward range in the user's units."""
        return 1.0

    @property
    def noise(self) -> float:
        """A σ with which the rewards are sub-Gaussian; ½ holds for any within [0, 1]."""
        return 0.5

    @abstractmethod
    def start(self, game: Game) -> Any:
        """The state that `pull` reads."""

    @staticmethod
    @abstractmethod
    def pull(state: Any, run: int, t: int, arm: int, stream: Stream) -> tuple[float, float]:
        """The arm's reward in round `t` (from 1) and its mean; the reward twice if it has none.

        The stream stands at the draws of this round and arm, so asking again repeats the answer.
        """

    @abstractmethod
    def totals(self, game: Game, rounds: Ints) -> Floats:
        """Each arm's means summed up to each of `rounds`: (rounds, arms).

        Where the means differ between runs: (runs, rounds, arms).
        """
