"""CR-MVP (Wu, Yang, Du, Wang, 2021), and MVP, which is CR-MVP for a budget of zero.

With m = n − C, e = √(Cι)/m and v the empirical variance of the next value, the slides' bonus is

    2·min(2C/m, 1) + c₁·min(√(vι/m) + e, 1) + c₂·min(√(r̄ι/m) + e, 1) + c₃·min(ι/m, 1).

They give no constants. MVP's are assumed here, with ι = ln(2/δ).
"""

import math
from dataclasses import KW_ONLY
from typing import NamedTuple

from unswayed._jit.vector4 import LANES, Lanes, if_below, load, maximum, minimum, sqrt, store
from unswayed.core.arrays import Floats, full
from unswayed.core.validation import NonNegative
from unswayed.episodic.game import Game
from unswayed.episodic.learners.base import OptimisticLearner, Risk, Share
from unswayed.episodic.learners.bonus import Units, estimate, moments, units_of
from unswayed.episodic.planning.counts import OutcomeCounts, group_count
from unswayed.episodic.planning.rule import InductionStep

C1, C2, C3 = 460 / 9, 2 * math.sqrt(2), 544 / 9


class State(NamedTuple):
    units: Units
    budget: float
    share: float
    iota: float
    scale: float
    settled: Floats  # r̄ and the terms of the bonus that do not depend on the step
    per_variance: Floats  # ι/m, for a variance in the environment's units
    slack: Floats  # e


class CRMVP(OptimisticLearner):
    """Corruption-robust monotonic value propagation, with the bonus of the CR-MVP slides.

    With the assumed constants it explores for very long; `TrimmedVI` is the practical choice.

    Args:
        budget: The number of falsified records to allow for, C.
        delta: The chance that the confidence bounds may fail.
        scale: Multiplies the three statistical terms. Below 1 there is no guarantee.
        share: Also allow for this share of each pair's own records: C = budget + share·n.
            The first term leaves it out, or it would never shrink; there is no guarantee for it.
    """

    budget: NonNegative
    _: KW_ONLY
    delta: Risk = 0.05
    scale: NonNegative = 1.0
    share: Share = 0.0

    def start(self, game: Game) -> State:
        terms = (full((group_count(game), LANES), 0.0) for _ in range(3))
        iota = math.log(2 / self.delta)
        return State(units_of(game), self.budget, self.share, iota, self.scale, *terms)

    @staticmethod
    def refresh(state: State, counts: OutcomeCounts, group: int) -> None:
        shift, _, total = state.units
        reward, n, iota = estimate(counts, group), load(counts.visits, group), state.iota
        budget = state.budget + state.share * n
        m = n - budget
        slack = sqrt(budget * iota) / m
        bonus = 2.0 * minimum(2.0 * state.budget / m, 1.0) + state.scale * (
            C2 * minimum(sqrt(maximum(reward - shift, 0.0) / total * iota / m) + slack, 1.0)
            + C3 * minimum(iota / m, 1.0)
        )
        store(state.settled, group, if_below(budget, n, reward + total * bonus, math.inf))
        store(state.per_variance, group, iota / (m * total * total))
        store(state.slack, group, slack)

    @staticmethod
    def cap(state: State, game: Game, left: int, later: Floats) -> float:
        return state.units.total + left * state.units.shift

    @staticmethod
    def backup(state: State, counts: OutcomeCounts, group: int, stage: InductionStep) -> Lanes:
        mean, variance = moments(counts, group, stage, False)
        deviation = sqrt(variance * load(state.per_variance, group)) + load(state.slack, group)
        bonus = state.units.total * state.scale * C1 * minimum(deviation, 1.0)
        return load(state.settled, group) + mean + bonus


class MVP(OptimisticLearner):
    """Monotonic value propagation (Zhang, Ji, Du, 2021), which allows for no corruption.

    Args:
        delta: The chance that the confidence bounds may fail.
        scale: Multiplies the bonus. Below 1 there is no guarantee.
    """

    _: KW_ONLY
    delta: Risk = 0.05
    scale: NonNegative = 1.0

    def start(self, game: Game) -> State:
        return CRMVP(0.0, delta=self.delta, scale=self.scale).start(game)

    refresh = staticmethod(CRMVP.refresh)
    cap = staticmethod(CRMVP.cap)
    backup = staticmethod(CRMVP.backup)
