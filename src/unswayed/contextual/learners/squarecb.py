"""SquareCB (Foster and Rakhlin 2020), with ridge regression as its oracle.

The paper fixes γ from the horizon and the oracle's regret. Here it grows as √(Kt).
"""

from typing import NamedTuple

from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee
from unswayed.contextual.learners.base import LinearLearner, Penalty
from unswayed.contextual.learners.scores import (
    Scores,
    best_offered,
    blank_scores,
    draw_by_chance,
    score_means,
    weigh_by_gaps,
)
from unswayed.contextual.ridge import Ridge, predict, remember, untrained
from unswayed.core.arrays import Floats
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Positive


class State(NamedTuple):
    model: Ridge
    scores: Scores
    gamma: float


def _weigh(state: State, run: int, t: int, offer: Offer) -> int:
    """Fill in the chances, and return the arm with the best prediction."""
    predict(state.model, run, offer)
    score_means(state.scores, state.model)
    best = best_offered(state.scores, offer, 0)
    weigh_by_gaps(state.scores, offer, best, state.gamma, t)
    return best


class SquareCB(LinearLearner):
    """Plays an arm with chance 1/(K + γ · its predicted gap) (Foster and Rakhlin 2020).

    Args:
        ridge: λ.
        gamma: γ is this times √(Kt); more explores less.
        intercept: Add a feature that is always 1, unless there is one.
    """

    guarantee = Guarantee("nothing", "stationary", "published")

    ridge: Penalty = 1.0
    gamma: Positive = 10.0
    intercept: bool = False

    def start(self, game: Game) -> State:
        model = untrained(game, self.ridge, self.intercept)
        return State(model, blank_scores(game.arms), self.gamma)

    @staticmethod
    def choose(
        state: State, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        ticket = draw_by_chance(state.scores, _weigh(state, run, t, offer), uniform(stream))
        remember(state.model, run, offer, ticket.arm, memo)
        return ticket

    @staticmethod
    def probabilities(state: State, run: int, t: int, offer: Offer, out: Floats) -> None:
        _weigh(state, run, t, offer)
        for arm in range(len(out)):
            out[arm] = state.scores.chance[arm]
