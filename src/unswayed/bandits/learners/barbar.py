"""BARBAR (Gupta, Koren and Talwar 2019, Algorithm 1).

An epoch ends when its ⌈N⌉ rewards are in, which differs from ⌈N⌉ rounds only when rewards are
late. Those that arrive after their epoch has ended are dropped.
"""

import math
from typing import Annotated, NamedTuple

from pydantic import Field

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee, Learner, Statistics
from unswayed.bandits.learners.parts.horizon import LONGEST, Delta
from unswayed.bandits.learners.parts.per_arm import PerArm, get, per_arm, put
from unswayed.bandits.learners.parts.sum_tree import SumTree, clear, equal_weights, find, reweigh
from unswayed.core.arrays import Floats, Ints, full
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Count, Finite


class State(NamedTuple):
    scale: float  # λ
    epoch: Ints  # (runs,) from 1
    answers: Floats  # (runs,) in this epoch
    gap: PerArm  # as estimated in the last epoch
    total: PerArm  # of this epoch's rewards
    tree: SumTree  # 1/gap², so that an arm's planned pulls are λ times its weight


def probability(state: State, run: int, arm: int) -> float:
    return float(get(state.tree.weight, run, arm) / state.tree.total[run])


def mean(state: State, run: int, arm: int) -> float:
    """Over the planned pulls, not the actual ones."""
    return get(state.total, run, arm) / (state.scale * get(state.tree.weight, run, arm))


def plan(state: State, run: int, t: int) -> None:
    clear(state.tree, run)
    for arm in range(state.gap.arms):
        reweigh(state.tree, run, arm, 1.0 / get(state.gap, run, arm) ** 2)


class BARBAR(Learner):
    """Pulls each arm by its last estimated gap, so that corruption fades (Gupta et al. 2019).

    Args:
        delta: δ, the chance that the bound fails.
        horizon: T.
        scale: λ, each arm's pulls in the first epoch. By default it is the paper's
            1024 ln(8K log₂T / δ), about 10,000. Less learns sooner and voids the proof.
    """

    guarantee = Guarantee("oblivious", "stationary", "published")
    takes_history = False  # it divides by the pulls that it planned

    delta: Delta = 0.05
    horizon: Count | None = None
    scale: Annotated[Finite, Field(ge=1)] | None = None

    def start(self, game: Game) -> State:
        runs, arms = game.runs, game.arms
        epochs = max(math.log2(self.horizon or game.horizon or LONGEST), 1.0)
        return State(
            scale=self.scale or 1024 * math.log(8 * arms / self.delta * epochs),
            epoch=full(runs, 1, int),
            answers=full(runs, 0.0),
            gap=per_arm(runs, arms, 1.0),
            total=per_arm(runs, arms, 0.0),
            tree=equal_weights(runs, arms),
        )

    @staticmethod
    @lanewise
    def choose(
        state: State, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        arm = find(state.tree, run, uniform(stream))
        return Ticket(arm, probability(state, run, arm), state.epoch[run])

    @staticmethod
    @lanewise
    def update(state: State, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        counts = 1.0 if ticket.tag == state.epoch[run] else 0.0
        put(state.total, run, ticket.arm, get(state.total, run, ticket.arm) + counts * reward)
        state.answers[run] += counts

    @staticmethod
    def needs_upkeep(state: State, run: int, t: int) -> bool:
        return bool(state.answers[run] >= state.scale * state.tree.total[run])

    @staticmethod
    def upkeep(state: State, run: int, t: int) -> None:
        """End the epoch."""
        best = -math.inf
        for arm in range(state.gap.arms):
            best = max(best, mean(state, run, arm) - get(state.gap, run, arm) / 16.0)
        for arm in range(state.gap.arms):
            put(state.gap, run, arm, max(0.5 ** state.epoch[run], best - mean(state, run, arm)))
            put(state.total, run, arm, 0.0)
        state.epoch[run] += 1
        state.answers[run] = 0.0
        plan(state, run, t)

    rebuild = staticmethod(plan)

    @staticmethod
    def probabilities(state: State, run: int, t: int, offer: Offer, out: Floats) -> None:
        for arm in range(len(out)):
            out[arm] = probability(state, run, arm)

    def statistics(self, state: State) -> Statistics:
        per_arm = {"gap": state.gap.values, "total": state.total.values}
        return Statistics(per_arm, {"epoch": state.epoch, "answers": state.answers})
