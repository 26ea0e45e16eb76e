"""UCB1 (Auer, Cesa-Bianchi and Fischer 2002), and the same index widened for corruption."""

import math
from typing import NamedTuple

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee
from unswayed.bandits.learners.parts.means import IndexLearner, Means, no_means, rank_again
from unswayed.bandits.learners.parts.ranking import chances, draw, set_allowance
from unswayed.core.arrays import Floats, full
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import NonNegative, Positive


class Rule(NamedTuple):
    exploration: float


class RobustRule(NamedTuple):
    exploration: float
    budget: float
    growth: float
    step_end: Floats  # (runs,) the allowance holds until this many choices have been made


def radius(state: Means, t: int) -> float:
    """The bonus of an arm with one pull."""
    return math.sqrt(state.rule.exploration * math.log(t))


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
        exploration: The 2 in the index, which is 8σ² for rewards scaled to [0, 1]. Unbounded
            rewards are not scaled, so give it in their units, squared. Jun et al. attack 9σ².
        shuffle: Break ties at random. If not, the first arm wins, so first pulls are in order.
    """

    guarantee = Guarantee("nothing", "stationary", "published")

    exploration: Positive = 2.0

    def start(self, game: Game) -> Means:
        return no_means(game, Rule(self.exploration), optimism=1.0, shuffle=self.shuffle)


def _grow_allowance(state: Means, run: int, t: int) -> None:
    """`t` is rounded up by at most a sixteenth, so that the arms are seldom all ranked again."""
    rule = state.rule
    if rule.growth > 0.0:
        choices = float(max(t, state.pulls.arms))  # until then, unplayed arms come first anyway
        width = 2.0 ** max(math.frexp(choices)[1] - 5, 0)
        rule.step_end[run] = (choices // width + 1.0) * width
        set_allowance(state.ranking, run, rule.budget + rule.growth * math.sqrt(rule.step_end[run]))


class RobustUCB(_UpperConfidenceBound):
    """UCB1 with budget / n added to the index: the most that an attacker can take from a mean.

    Args:
        budget: The total corruption to allow for, in reward units.
        exploration: The 2 in √(2 ln t / n), as for `UCB1`.
        growth: Allow for `growth` × √t more after t choices. A tamperer with any budget C is then
            outlasted, after about (C / `growth`)² rounds.
        shuffle: Break ties at random. If not, the first arm wins, so first pulls are in order.
    """

    guarantee = Guarantee("targeted", "stationary", "sketched")

    budget: NonNegative
    exploration: Positive = 2.0
    growth: NonNegative = 0.0

    def start(self, game: Game) -> Means:
        budget, growth = self.budget / game.span, self.growth / game.span
        step_end = full(game.runs, 0.0 if growth else math.inf)
        rule = RobustRule(self.exploration, budget, growth, step_end)
        return no_means(game, rule, optimism=1.0, shuffle=self.shuffle, allowance=budget)

    @staticmethod
    def needs_upkeep(state: Means, run: int, t: int) -> bool:
        return bool(t >= state.rule.step_end[run])

    upkeep = staticmethod(_grow_allowance)

    @staticmethod
    def rebuild(state: Means, run: int, t: int) -> None:
        rank_again(state, run, t)
        _grow_allowance(state, run, t)
