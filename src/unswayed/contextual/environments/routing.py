"""Paths through a network, described by their links, so that paths share what is learned."""

import math
from typing import NamedTuple

import numpy as np

from unswayed.bandits.game import Game
from unswayed.bandits.routing import environment as paths
from unswayed.contextual.environments.base import Environment, Scene
from unswayed.core.arrays import Floats
from unswayed.core.streams import Stream


class State(NamedTuple):
    delays: paths.State
    features: Floats  # (features, arms)


class Routing(paths.Paths, Environment):
    """`bandits.Routing`, with the same settings and delays, in which a path's links are features.

    There is a feature for each link that some path uses, and a last one that is always 1. The
    features say which links a path crosses, and nothing of their lengths. Regret is against each
    round's fastest path.
    """

    has_constant = True

    @property
    def dimension(self) -> int:
        return len(self._features)

    @property
    def shared(self) -> bool:
        return True

    @property
    def average_rewards(self) -> Floats:
        return self.delays().level

    @property
    def _features(self) -> Floats:
        network = self.network
        crossings = [network.crossings(link) for link in np.unique(np.concatenate(network.hops))]
        longest = max(map(len, network.hops))
        return np.vstack([np.array(crossings) / math.sqrt(longest), np.ones(self.arms)])

    def start(self, game: Game) -> State:
        return State(self.delays(), self._features)

    @staticmethod
    def present(state: State, run: int, t: int, scene: Scene, stream: Stream) -> None:
        if scene.offer.features[run, -1, 0] != 1.0:  # they never change, so once is enough
            for i in range(len(state.features)):
                for arm in range(scene.means.shape[1]):
                    scene.offer.features[run, i, arm] = state.features[i, arm]
        for arm in range(scene.means.shape[1]):
            scene.means[run, arm] = paths.mean_reward(state.delays, t, arm)

    @staticmethod
    def pull(state: State, run: int, t: int, arm: int, mean: float, stream: Stream) -> float:
        return paths.with_jitter(state.delays, arm, mean, stream)
