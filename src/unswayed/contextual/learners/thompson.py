"""Linear Thompson sampling (Agrawal and Goyal 2013)."""

import math
from typing import NamedTuple

from unswayed._jit.distributions import gaussian
from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee
from unswayed.contextual.learners.base import LinearLearner, Penalty
from unswayed.contextual.learners.scores import Scores, best_offered, blank_scores, score_means
from unswayed.contextual.ridge import Ridge, assess, remember, sample_shared, untrained
from unswayed.core.arrays import Floats
from unswayed.core.streams import Stream
from unswayed.core.validation import Positive


class State(NamedTuple):
    model: Ridge
    scores: Scores
    scale: float


class LinearThompson(LinearLearner):
    """Plays the best arm under a draw from N(θ, ν²V⁻¹) (Agrawal and Goyal 2013).

    Its probabilities have no closed form, so its logs cannot be used for off-policy estimates.

    Args:
        ridge: λ.
        scale: ν. The paper's proof needs a far larger one than this default.
        intercept: Add a feature that is always 1, unless there is one.
    """

    guarantee = Guarantee("nothing", "stationary", "published")

    ridge: Penalty = 1.0
    scale: Positive = 0.25
    intercept: bool = False

    def start(self, game: Game) -> State:
        model = untrained(game, self.ridge, self.intercept)
        return State(model, blank_scores(game.arms), self.scale)

    @staticmethod
    def choose(
        state: State, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        model = state.model
        if len(model.shared):
            sample_shared(model, run, offer, state.scale, stream)
        else:  # the arms are independent, and only the draw along this context matters
            assess(model, run, offer)
            for arm in range(model.arms):
                model.mean[arm] += state.scale * math.sqrt(model.variance[arm]) * gaussian(stream)
        score_means(state.scores, model)
        best = best_offered(state.scores, offer, 0)
        remember(model, run, offer, best, memo)
        return Ticket(best, math.nan, 0)
