"""LinUCB (Li, Chu, Langford and Schapire 2010), and CW-OFUL (He, Zhou, Zhang and Gu 2022).

CW-OFUL is LinUCB with each row weighted by min(1, α/u). With late rewards, u is the width at the
choice: it is the larger, so the weighted width still cannot exceed α.
"""

import math
from typing import NamedTuple

from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee
from unswayed.bandits.learners.parts.horizon import LONGEST, Delta
from unswayed.contextual.learners.base import LinearLearner, Penalty
from unswayed.contextual.learners.scores import Scores, best_offered, blank_scores, score_bounds
from unswayed.contextual.ridge import Ridge, assess, learn, remember, untrained, width_at_choice
from unswayed.core.arrays import Floats
from unswayed.core.errors import InputError
from unswayed.core.streams import Stream
from unswayed.core.validation import Count, NonNegative, Positive


class State(NamedTuple):
    model: Ridge
    scores: Scores
    beta: float
    inverse_alpha: float  # 0 for LinUCB


def _most_optimistic(state: State, run: int, offer: Offer) -> int:
    assess(state.model, run, offer)
    score_bounds(state.scores, state.model, state.beta)
    return best_offered(state.scores, offer, 0)


class _Optimist(LinearLearner):
    @staticmethod
    def choose(
        state: State, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        arm = _most_optimistic(state, run, offer)
        remember(state.model, run, offer, arm, memo)
        return Ticket(arm, 1.0, 0)

    @staticmethod
    def update(
        state: State, run: int, ticket: Ticket, memo: Floats, reward: float, stream: Stream
    ) -> None:
        inverse_weight = max(1.0, width_at_choice(state.model, run, memo) * state.inverse_alpha)
        learn(state.model, run, ticket.arm, memo, reward, inverse_weight)

    @staticmethod
    def probabilities(state: State, run: int, t: int, offer: Offer, out: Floats) -> None:
        best = _most_optimistic(state, run, offer)
        for arm in range(len(out)):
            out[arm] = arm == best


class LinUCB(_Optimist):
    """Plays the arm with the largest m + βu, and the first of tied ones (Li et al. 2010).

    Args:
        ridge: λ.
        beta: β; 0 is greedy.
        intercept: Add a feature that is always 1, unless there is one.
    """

    guarantee = Guarantee("nothing", "stationary", "published")

    ridge: Penalty = 1.0
    beta: NonNegative = 1.0
    intercept: bool = False

    def start(self, game: Game) -> State:
        model = untrained(game, self.ridge, self.intercept)
        return State(model, blank_scores(game.arms), self.beta, 0.0)


class CWOFUL(_Optimist):
    """LinUCB that gives less weight to rewards in directions that it knows little (He et al. 2022).

    `ridge`, `beta` and `alpha` are used exactly as given. Each that is left out takes the paper's
    value, which keeps its bound and explores for very long: λ = R²/S², α = (R√d + √λ S)/C and
    β = R√(d ln((1 + TL²/λ)/δ)) + √λ S + αC, with R the environment's noise.

    Args:
        budget: C, the total corruption to allow for, in reward units.
        ridge: λ.
        beta: β.
        alpha: α.
        theta_norm: S, a bound on ‖θ‖.
        feature_norm: L, a bound on ‖φ‖.
        delta: δ, the chance that the bound fails.
        horizon: T.
    """

    guarantee = Guarantee("targeted", "stationary", "published")

    budget: NonNegative = 0.0
    ridge: Penalty | None = None
    beta: NonNegative | None = None
    alpha: Positive | None = None
    theta_norm: Positive = 1.0
    feature_norm: Positive = math.sqrt(2)
    delta: Delta = 0.05
    horizon: Count | None = None

    def start(self, game: Game) -> State:
        noise, budget, size = game.noise, self.budget / game.span, game.features
        ridge = self.ridge or (noise / self.theta_norm) ** 2
        if ridge < 1e-12:
            raise InputError("CWOFUL: with no noise the paper's ridge is 0; give a ridge above 0")
        prior, horizon = math.sqrt(ridge) * self.theta_norm, self.horizon or game.horizon or LONGEST
        alpha = self.alpha or ((noise * math.sqrt(size) + prior) / budget if budget else math.inf)
        beta = self.beta
        if beta is None:
            volume = (1 + horizon * self.feature_norm**2 / ridge) / self.delta
            beta = noise * math.sqrt(size * math.log(volume)) + prior + (budget and alpha * budget)
        return State(untrained(game, ridge), blank_scores(game.arms), beta, 1.0 / alpha)
