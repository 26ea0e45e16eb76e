"""What a contextual attacker is."""

from typing import Any

from unswayed.bandits.attackers.base import Tamperer
from unswayed.bandits.game import Game
from unswayed.contextual.environments.base import Environment, Scene
from unswayed.core.components import Component


class Attacker(Tamperer, Component):
    """A bandit attacker that can also read each round's features and means.

    It has the settings and the kernels of `bandits.Attacker`, and the same ledger holds it.
    """

    takes_unbounded = True

    @classmethod
    def applies_to(cls, environment: Environment) -> bool:
        """Whether it can attack this environment."""
        return environment.bounded or cls.takes_unbounded

    def start(self, game: Game, scene: Scene, environment: Environment) -> Any:
        """The state before the first round. The scene's arrays are filled in anew each round."""
        return scene
