"""TrimmedTsallis: Tsallis-INF on losses from which the worst possible attack has been trimmed.

It is this project's own learner; docs/algorithms/learners.md sketches its bound. Two parts differ
from Tsallis-INF. Each loss passes through a `Reserve`. And the t in η = 2/√t is replaced by a clock
that ticks by the round's own term in the regret bound, Σ√pᵢ(1 − pᵢ)/√K, not by its worst case, 1.
"""

import math
from typing import NamedTuple

from unswayed._jit.across_runs import lanewise
from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee, Statistics
from unswayed.bandits.learners.parts.reserve import Reserve, deposit, empty_reserve, raise_cap
from unswayed.bandits.learners.parts.tsallis_weights import (
    Weights,
    add_loss,
    advance,
    follow,
    is_unsolved,
    settle,
    uniform_weights,
)
from unswayed.bandits.learners.tsallis import TsallisLearner, draw_offered
from unswayed.core.arrays import Floats
from unswayed.core.streams import Stream
from unswayed.core.validation import NonNegative

FIRST_CLOCK = 4.0  # η starts at 1
LEAST_TICK = 1 / 16  # so η stays within a constant factor of Tsallis-INF's


class State(NamedTuple):
    weights: Weights
    reserve: Reserve
    least_tick: float


def tick(state: State, run: int) -> float:
    clock, sums = state.weights.clock[run], state.weights.sums
    unrest = math.sqrt(clock) * (sums.first[run] - clock * sums.third[run])  # Σ√p − Σp^1.5
    least = state.least_tick
    return float(least + (1.0 - least) / math.sqrt(state.weights.loss.arms) * unrest)


class TrimmedTsallis(TsallisLearner):
    """Tsallis-INF that holds back the losses that an attacker would most like to have caused.

    Args:
        budget: The total corruption to allow for, in reward units.
    """

    guarantee = Guarantee("targeted", "arbitrary", "sketched")

    budget: NonNegative

    def start(self, game: Game) -> State:
        reserve = empty_reserve(game, self.budget / game.span)
        return State(uniform_weights(game, FIRST_CLOCK), reserve, LEAST_TICK)

    @staticmethod
    @lanewise
    def choose(
        state: State, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        arm, p = draw_offered(state.weights, run, offer, stream)
        return Ticket(arm, p, 0)

    @staticmethod
    @lanewise
    def update(state: State, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        weights, arm = state.weights, ticket.arm
        advance(weights, run, tick(state, run))
        passed = deposit(state.reserve, run, arm, 1.0 - reward, 1.0 / ticket.probability)
        add_loss(weights, run, arm, passed)
        follow(weights, run)

    @staticmethod
    def needs_upkeep(state: State, run: int, t: int) -> bool:
        return is_unsolved(state.weights, run) | bool(state.reserve.overfull[run] >= 0)

    @staticmethod
    def upkeep(state: State, run: int, t: int) -> None:
        arm = state.reserve.overfull[run]
        if arm >= 0:
            add_loss(state.weights, run, arm, raise_cap(state.reserve, run, arm))
        settle(state.weights, run)

    def statistics(self, state: State) -> Statistics:
        learned, reserve = super().statistics(state), state.reserve
        learned.per_arm.update(cap=reserve.cap.values, held=reserve.held.values)
        learned.per_arm["mass"] = reserve.mass[0]
        return learned
