"""The denial-of-service attack that motivates the ExpRb paper (its Section 1)."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.attackers.base import Attacker
from unswayed.bandits.environments.base import Environment
from unswayed.bandits.game import Game, Pull
from unswayed.bandits.routing.environment import Paths
from unswayed.core.arrays import Floats
from unswayed.core.components import Component
from unswayed.core.errors import InputError
from unswayed.core.streams import Stream
from unswayed.core.validation import Positive


@dataclass(frozen=True)
class Flood:
    """The settings and the rule of `FloodLink`, here and in the contextual package."""

    link: tuple[Hashable, Hashable] | None = None
    delay: Positive | None = None

    def flooded(self, routing: Paths) -> tuple[Hashable, Hashable]:
        """The two nodes of the link that it floods in this network."""
        if self.link is not None:
            return self.link
        network = routing.network

        def detour(link: int) -> int:
            # The paths are in the order of their mean delays, so this is the best that is left.
            return int(network.crossings(link).argmin())

        start, end = network.links[max(network.hops[0], key=detour)]
        return network.ids[start], network.ids[end]

    def added_delays(self, environment: Component, game: Game) -> Floats:
        """What a flood adds to each path, scaled."""
        if not isinstance(environment, Paths):
            raise InputError(f"FloodLink attacks a Routing environment, not {environment.name}")
        network = environment.network
        crosses = network.crossings(network.link(*self.flooded(environment)))
        if not crosses.any():
            raise InputError(f"FloodLink: none of the paths crosses the link {self.link}")
        return np.where(crosses, self.delay / game.span if self.delay else 1.0, 0.0)

    @staticmethod
    @lanewise
    def corrupt(added_delay: Floats, run: int, pull: Pull, stream: Stream) -> float:
        return float(pull.reward - added_delay[pull.arm])


class FloodLink(Flood, Attacker):
    """Sees the chosen path, and floods one link whenever the path crosses it (Routing only).

    Args:
        budget: The total delay that it may add over a run.
        link: The link's two nodes. By default, the link of the best path whose best detour is the
            slowest; a link that every path crosses offers none, so is passed over.
        delay: What one flood adds; by default, enough to reach the timeout.
    """

    @classmethod
    def applies_to(cls, environment: Environment) -> bool:
        return isinstance(environment, Paths)

    def start_against(self, environment: Environment, game: Game, means: Floats) -> Floats:
        return self.added_delays(environment, game)
