"""What a contextual environment is."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from unswayed.bandits.game import Game, Offer
from unswayed.core.arrays import Floats
from unswayed.core.components import Component
from unswayed.core.streams import Stream


class Scene(NamedTuple):
    """The round in play. The learner sees only the offer; an attacker may read all of it."""

    offer: Offer
    means: Floats  # (runs, arms)
    best: Floats  # (runs,) the highest of them


class Environment(Component):
    """Draws each round's features and means, whatever the learner does.

    Rewards are scaled to [0, 1], higher being better, unless it is not `bounded`.
    """

    bounded: ClassVar[bool] = True
    fresh_arms: ClassVar[bool] = False  # if `shared`, the arms' features are new in every round
    has_constant: ClassVar[bool] = False  # its last feature is always 1

    @property
    @abstractmethod
    def arms(self) -> int:
        """The number of arms."""

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The length of the context, or of each arm's features."""

    @property
    def shared(self) -> bool:
        """Whether each arm has its own features, for one model that they share."""
        return False

    @property
    def span(self) -> float:
        """The width of the reward range in the user's units."""
        return 1.0

    @property
    def sigma(self) -> float:
        """A σ with which the noise is sub-Gaussian; ½ holds for any rewards within [0, 1]."""
        return 0.5

    @property
    def average_rewards(self) -> Floats:
        """Each arm's mean over all contexts, by which attackers pick their default arm."""
        return np.zeros(self.arms)

    @abstractmethod
    def start(self, game: Game) -> Any:
        """The state that the kernels read."""

    @staticmethod
    @abstractmethod
    def present(state: Any, run: int, t: int, scene: Scene, stream: Stream) -> None:
        """Write `scene.means[run]`, and `scene.offer.context[run]` or `.features[run]`."""

    @staticmethod
    @abstractmethod
    def pull(state: Any, run: int, t: int, arm: int, mean: float, stream: Stream) -> float:
        """The reward of an arm with this mean. The stream stands at this round and arm."""
