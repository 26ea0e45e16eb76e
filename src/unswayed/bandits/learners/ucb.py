"""UCB1 (Auer, Cesa-Bianchi and Fischer 2002), and the same index widened for corruption."""

import math

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee
from unswayed.bandits.learners.parts.means import IndexLearner, Means, no_means
from unswayed.bandits.learners.parts.ranking import chances, draw
from unswayed.core.arrays import Floats
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import NonNegative, Positive


def radius(state: Means, t: int) -> float:
    """The bonus of an arm with one pull."""
    return math.sqrt(state.exploration * math.log(t))


class _UpperConfidenceBound(IndexLearner):
    @staticmethod
    @lanewise
    def choose(
        state: Means, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        arm, ties = draw(state.ranking, run, radius(state, t), uniform(stream), offer)
        return Ticket(arm, 1.0 / ties, 0)

    @staticmethod
    def probabilities(state: Means, run: int, t: int, offer: Offer, out: Floats) -> None:
        chances(state.ranking, run, radius(state, t), offer, out)


class UCB1(_UpperConfidenceBound):
    """Plays the arm with the largest mean + √(2 ln t / n) (Auer et al. 2002).

    Args:
        exploration: The 2 in the index. Jun et al. attack 9σ², which is 2.25 for σ = ½.
    """

    guarantee = Guarantee("nothing", "stationary", "published")

    exploration: Positive = 2.0

    def start(self, game: Game) -> Means:
        return no_means(game, self.exploration, optimism=1.0)


class RobustUCB(_UpperConfidenceBound):
    """UCB1 with budget / n added to the index: the most that an attacker can take from a mean.

    Args:
        budget: The total corruption to allow for, in reward units.
        exploration: The 2 in √(2 ln t / n).
    """

    guarantee = Guarantee("targeted", "stationary", "sketched")

    budget: NonNegative
    exploration: Positive = 2.0

    def start(self, game: Game) -> Means:
        return no_means(game, self.exploration, optimism=1.0, allowance=self.budget / game.span)
