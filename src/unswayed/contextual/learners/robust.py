"""RobustLinUCB: this project's own learner. It is measured, not proved. Told a budget C:

1. Play the largest m + 2σu + C/(1 + nₐ), where nₐ counts the arm's pulls. Ties take turns.
2. Weigh the reward by min(1, 2√d/(Cu)), as CW-OFUL does, with u the width at the choice.
3. After n rewards, σ² = (¼ + Σ (y − m)²/(1 + u²))/(1 + n), with m and u from before each.

The weight blunts early lies, and the count revives an arm that was buried.

In a shared model the last term is Cu², which is the same thing for arms that share no feature.
Where the arms are new in every round it is left out, since their variety revives every direction.
The bonus there also has √λ u, the ridge's bias for ‖θ‖ ≤ 1: with lasting arms and little noise it
would otherwise stop exploring too soon.
"""

import math
from typing import NamedTuple

from unswayed._jit.vector4 import LANES, load, store
from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee, Statistics
from unswayed.contextual import ridge
from unswayed.contextual.learners.base import LinearLearner, Penalty
from unswayed.contextual.learners.scores import (
    Scores,
    best_offered,
    blank_scores,
    draw_by_chance,
    score_bounds,
    weigh_by_gaps,
)
from unswayed.core.arrays import Floats, full
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import NonNegative

_GAMMA = 30.0  # SquareCB's rate, for the randomised form


class State(NamedTuple):
    model: ridge.Ridge
    scores: Scores
    randomised: bool
    centre: float  # the prediction before anything is learned
    allowance: float  # C, in the term that revives arms
    bias: float  # √λ in a shared model
    inverse_alpha: float  # C/(2√d)
    pulls: Floats  # (runs, arms padded to whole vectors), with those that wait for their reward
    squares: Floats  # (runs,) the numerator of σ²
    rewards: Floats  # (runs,) n


def _score(state: State, run: int, t: int, offer: Offer) -> int:
    """Step 1, which returns the best arm; and the chances, if it is randomised."""
    scores, groups = state.scores, ridge.groups_of(state.scores.arms)
    ridge.assess(state.model, run, offer)
    sigma = math.sqrt(state.squares[run] / (1.0 + state.rewards[run]))
    score_bounds(scores, state.model, 2.0 * sigma + state.bias)
    for group in range(groups if state.allowance else 0):
        if len(state.model.shared):
            revival = state.allowance * load(state.model.variance, group)
        else:
            revival = state.allowance / (1.0 + load(state.pulls, run * groups + group))
        store(scores.score, group, load(scores.score, group) + revival)
    best = best_offered(scores, offer, (t - 1) % scores.arms)
    if state.randomised:
        weigh_by_gaps(scores, offer, best, _GAMMA, t)
    return best


class RobustLinUCB(LinearLearner):
    """LinUCB that estimates its noise and allows for a tamperer's budget; the one to start with.

    It always has an intercept, and needs no horizon.

    Args:
        budget: The total corruption to allow for, in reward units.
        randomised: Draw around the best score by SquareCB's rule, so that every arm has an exact
            probability above 0 and the log can be used to evaluate other policies.
        ridge: λ.
        fresh_arms: In a shared model, say that the arms' features are new and varied in every
            round, which makes the budget far cheaper. If they are not, an attack within the budget
            can bury an arm for good. By default it is so only in an environment that says it is.

    Examples:
        >>> from unswayed import contextual as cx
        >>> world = cx.Classification(dataset="iris")
        >>> result = cx.simulate(world, cx.RobustLinUCB(20), cx.ZeroBest(20), rounds=3000)
        >>> bool(result.wrong_rate[0, -1] < 0.2)
        True
    """

    guarantee = Guarantee("targeted", "stationary", "measured")
    takes_standardised = True

    budget: NonNegative = 0.0
    randomised: bool = False
    ridge: Penalty = 0.3
    fresh_arms: bool | None = None

    def start(self, game: Game) -> State:
        model, budget = ridge.untrained(game, self.ridge, intercept=True), self.budget / game.span
        fresh_arms = game.fresh_arms if self.fresh_arms is None else self.fresh_arms
        return State(
            model=model,
            scores=blank_scores(game.arms),
            randomised=self.randomised,
            centre=0.5 if game.bounded else 0.0,
            allowance=0.0 if game.shared and fresh_arms else budget,
            bias=math.sqrt(self.ridge) if game.shared else 0.0,
            inverse_alpha=budget / (2.0 * math.sqrt(model.size)),
            pulls=full((game.runs, LANES * ridge.groups_of(game.arms)), 0.0),
            squares=full(game.runs, 0.25),
            rewards=full(game.runs, 0.0),
        )

    @staticmethod
    def choose(
        state: State, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        ticket = Ticket(_score(state, run, t, offer), 1.0, 0)
        if state.randomised:
            ticket = draw_by_chance(state.scores, ticket.arm, uniform(stream))
        ridge.remember(state.model, run, offer, ticket.arm, memo)
        return ticket

    @staticmethod
    def commit(state: State, run: int, t: int, ticket: Ticket, memo: Floats) -> None:
        state.pulls[run, ticket.arm] += 1.0

    @staticmethod
    def update(
        state: State, run: int, ticket: Ticket, memo: Floats, reward: float, stream: Stream
    ) -> None:
        model, y = state.model, reward - state.centre
        inverse_weight = max(1.0, ridge.width_at_choice(model, run, memo) * state.inverse_alpha)
        error, variance = ridge.learn(model, run, ticket.arm, memo, y, inverse_weight)
        state.squares[run] += error * error / (1.0 + variance)
        state.rewards[run] += 1.0

    @staticmethod
    def probabilities(state: State, run: int, t: int, offer: Offer, out: Floats) -> None:
        best = _score(state, run, t, offer)
        for arm in range(len(out)):
            out[arm] = state.scores.chance[arm] if state.randomised else 1.0 * (arm == best)

    def statistics(self, state: State) -> Statistics:
        learned = super().statistics(state)
        learned.per_arm["pulls"] = state.pulls[0, : state.model.arms]
        learned.shared.update(squares=state.squares, rewards=state.rewards)
        return learned
