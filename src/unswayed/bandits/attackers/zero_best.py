"""The attack of the ExpRb paper's experiments (Appendix D), and its oblivious twin."""

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.attackers.base import Attacker
from unswayed.bandits.game import Game, Pull
from unswayed.core.arrays import Floats, Ints
from unswayed.core.streams import Stream


class ZeroBest(Attacker):
    """Gives the worst reward whenever the best fixed arm is pulled, while the budget lasts."""

    def start(self, game: Game, means: Floats) -> Ints:
        best: Ints = means.argmax(axis=1)
        return best

    @staticmethod
    @lanewise
    def corrupt(best: Ints, run: int, pull: Pull, stream: Stream) -> float:
        return 0.0 if pull.arm == best[run] else pull.reward


class ObliviousZeroBest(ZeroBest):
    """Zeroes the best arm before the draw, so it pays whether or not that arm is pulled."""

    oblivious = True
