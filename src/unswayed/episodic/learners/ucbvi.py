"""UCBVI (Azar, Osband, Munos, 2017), which allows for no corruption.

With rewards scaled so that a step pays at most u and an episode at most 1, the cap is
min(1, u·steps left), and with w the empirical variance of reward plus next value, the bonus is

    Bernstein:   √(8Lw/n) + 14L/(3n) + √(8/n),  L = ln(5SAKH/δ)
    simplified:  u/√n + cap/n
"""

import math
from dataclasses import KW_ONLY
from typing import Literal, NamedTuple

from unswayed._jit.vector4 import LANES, Lanes, fma, load, sqrt, store
from unswayed.core.arrays import Floats, full
from unswayed.core.errors import InputError
from unswayed.core.validation import Count
from unswayed.episodic.game import Game
from unswayed.episodic.learners.base import OptimisticLearner, Risk
from unswayed.episodic.learners.bonus import Units, estimate, moments, units_of
from unswayed.episodic.planning.counts import OutcomeCounts, group_count
from unswayed.episodic.planning.rule import InductionStep


class State(NamedTuple):
    units: Units
    bernstein: bool
    log_term: float  # L
    settled: Floats  # whatever does not depend on the step; infinite for an unvisited pair
    per_visit: Floats  # 1/n


class UCBVI(OptimisticLearner):
    """Value iteration with upper confidence bonuses, which allows for no corruption.

    Args:
        bonus: `"bernstein"`, or the much smaller `"simplified"` one, which has no guarantee.
        delta: The chance that the Bernstein bounds may fail.
        episodes: The number of episodes that the Bernstein bonus is for. `simulate` fills it in.
    """

    bonus: Literal["bernstein", "simplified"] = "bernstein"
    _: KW_ONLY
    delta: Risk = 0.05
    episodes: Count | None = None

    def start(self, game: Game) -> State:
        bernstein, episodes = self.bonus == "bernstein", self.episodes or game.episodes
        if bernstein and not episodes:
            raise InputError("UCBVI's Bernstein bonus needs to know how long it runs: set episodes")
        events = 5 * game.states * game.actions * max(episodes, 1) * game.horizon
        terms = (full((group_count(game), LANES), 0.0) for _ in range(2))
        return State(units_of(game), bernstein, math.log(events / self.delta), *terms)

    @staticmethod
    def refresh(state: State, counts: OutcomeCounts, group: int) -> None:
        reward, per_visit = estimate(counts, group), 1.0 / load(counts.visits, group)
        if state.bernstein:
            bonus = 14.0 / 3.0 * state.log_term * per_visit + sqrt(8.0 * per_visit)
            store(state.settled, group, state.units.total * bonus)
        else:
            store(state.settled, group, reward + state.units.span * sqrt(per_visit))
        store(state.per_visit, group, per_visit)

    @staticmethod
    def cap(state: State, game: Game, left: int, later: Floats) -> float:
        shift, span, total = state.units
        return min(total, left * span) + left * shift

    @staticmethod
    def backup(state: State, counts: OutcomeCounts, group: int, stage: InductionStep) -> Lanes:
        settled, per_visit = load(state.settled, group), load(state.per_visit, group)
        if state.bernstein:
            mean, variance = moments(counts, group, stage, True)
            return settled + mean + sqrt(8.0 * state.log_term * per_visit * variance)
        mean, _ = moments(counts, group, stage, False)
        return fma(stage.cap - stage.left * state.units.shift, per_visit, settled) + mean
