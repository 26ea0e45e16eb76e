"""The denial-of-service attack, on a network whose links are features."""

from unswayed.bandits.game import Game
from unswayed.bandits.routing.environment import Paths
from unswayed.bandits.routing.flood import Flood
from unswayed.contextual.attackers.base import Attacker
from unswayed.contextual.environments.base import Environment, Scene
from unswayed.core.arrays import Floats


class FloodLink(Flood, Attacker):
    """`bandits.FloodLink`, with the same settings (Routing only)."""

    @classmethod
    def applies_to(cls, environment: Environment) -> bool:
        return isinstance(environment, Paths)

    def start(self, game: Game, scene: Scene, environment: Environment) -> Floats:
        return self.added_delays(environment, game)
