"""What the index learners keep: each arm's mean reward, ranked with a bonus for few pulls."""

import math
from dataclasses import field
from typing import Any, NamedTuple

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.game import Game, Ticket
from unswayed.bandits.learners.base import Learner, Statistics
from unswayed.bandits.learners.parts.per_arm import PerArm, get, per_arm, put
from unswayed.bandits.learners.parts.ranking import UNPLAYED, Ranking, all_first, revise
from unswayed.core.arrays import Floats
from unswayed.core.streams import Stream


class Means(NamedTuple):
    rule: Any  # the learner's own constants
    optimism: float  # a played arm's slope is this over √pulls
    coarse: float  # adding and subtracting this rounds a mean
    pulls: PerArm  # with those that still wait for their reward
    answers: PerArm
    total: PerArm
    ranking: Ranking  # an arm's mean is 1 until its first reward comes


def no_means(
    game: Game, rule: Any, optimism: float, shuffle: bool, allowance: float = 0.0
) -> Means:
    pulls, answers, total = (per_arm(game.runs, game.arms, 0.0) for _ in range(3))
    ranking = all_first(game.runs, game.arms, allowance, shuffle)
    return Means(rule, optimism, 512.0 * game.noise, pulls, answers, total, ranking)


def _set_pulls(state: Means, run: int, arm: int, pulls: float) -> None:
    put(state.pulls, run, arm, pulls)
    revise(state.ranking, state.ranking.slope, run, arm, state.optimism / math.sqrt(pulls))


def _set_mean(state: Means, run: int, arm: int, mean: float) -> None:
    """Rounded to 2⁻⁴³σ, or means a bit apart would tie at some bonuses and not at others."""
    revise(state.ranking, state.ranking.mean, run, arm, (mean + state.coarse) - state.coarse)


def _add_pulls(state: Means, run: int, arm: int, count: float) -> None:
    _set_pulls(state, run, arm, get(state.pulls, run, arm) + count)


def _add_rewards(state: Means, run: int, arm: int, count: float, rewards: float) -> None:
    answers, total = get(state.answers, run, arm) + count, get(state.total, run, arm) + rewards
    put(state.answers, run, arm, answers)
    put(state.total, run, arm, total)
    _set_mean(state, run, arm, total / answers)


def rank_again(state: Means, run: int, t: int) -> None:
    for arm in range(state.pulls.arms):
        pulls, answers = get(state.pulls, run, arm), get(state.answers, run, arm)
        if pulls > 0.0:
            _set_pulls(state, run, arm, pulls)
        if answers > 0.0:
            _set_mean(state, run, arm, get(state.total, run, arm) / answers)


class IndexLearner(Learner):
    """The kernels that UCB1, RobustUCB and EpsilonGreedy share."""

    takes_subsets = True
    counts_offers = False
    takes_unbounded = True

    shuffle: bool = field(default=True, kw_only=True)

    @staticmethod
    @lanewise
    def commit(state: Means, run: int, t: int, ticket: Ticket, memo: Floats) -> None:
        """Shrink the bonus at once, or one arm would be repeated until its reward came."""
        _add_pulls(state, run, ticket.arm, 1.0)

    @staticmethod
    @lanewise
    def update(state: Means, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        _add_rewards(state, run, ticket.arm, 1.0, reward)

    @staticmethod
    def withdraw(state: Means, run: int, ticket: Ticket, memo: Floats) -> None:
        _add_pulls(state, run, ticket.arm, -1.0)
        if get(state.pulls, run, ticket.arm) <= 0.0:
            put(state.pulls, run, ticket.arm, 0.0)
            revise(state.ranking, state.ranking.slope, run, ticket.arm, UNPLAYED)

    @staticmethod
    def forget(state: Means, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        _add_rewards(state, run, ticket.arm, -1.0, -reward)
        if get(state.answers, run, ticket.arm) <= 0.0:
            put(state.answers, run, ticket.arm, 0.0)
            put(state.total, run, ticket.arm, 0.0)
            _set_mean(state, run, ticket.arm, 1.0)

    @staticmethod
    def absorb(
        state: Means, run: int, arm: int, count: float, total: float, stream: Stream
    ) -> None:
        _add_pulls(state, run, arm, count)
        _add_rewards(state, run, arm, count, total)

    def statistics(self, state: Means) -> Statistics:
        tables = {"pulls": state.pulls, "answers": state.answers, "total": state.total}
        return Statistics({name: table.values for name, table in tables.items()}, {})

    rebuild = staticmethod(rank_again)
