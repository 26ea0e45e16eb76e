"""Click fraud: the one attack here that only ever raises rewards."""

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.attackers.hijacker import Hijacker
from unswayed.bandits.game import Game, Pull
from unswayed.core.arrays import Floats, Ints
from unswayed.core.streams import Stream


class ClickFraud(Hijacker):
    """Gives the best reward whenever the target is pulled, and leaves the other arms alone."""

    def start(self, game: Game, means: Floats) -> Ints:
        return self.targets(game, means)

    @staticmethod
    @lanewise
    def corrupt(target: Ints, run: int, pull: Pull, stream: Stream) -> float:
        return 1.0 if pull.arm == target[run] else pull.reward
