"""TrimmedVI: optimistic value iteration that forgives each pair its worst records.

1. The cap is B = min(return bound, highest reward + max(0, max V)), with V the next step's values.
2. A record falls short of it by d = max(0, B − r − V(s′)).
3. The C largest shortfalls may be forged, so they count as zero.
4. Q is B less a lower confidence bound on the mean shortfall, at ε = ln(2SAH√(n + 1)/δ)/n.
"""

import math
from dataclasses import KW_ONLY
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.elementary4 import log
from unswayed._jit.linking import cold
from unswayed._jit.vector4 import (
    LANES,
    Lanes,
    any_below,
    fma,
    if_below,
    load,
    maximum,
    replaced,
    spread,
    store,
)
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.validation import NonNegative, Positive
from unswayed.episodic.game import Game, row_of
from unswayed.episodic.learners.base import OptimisticLearner, Risk, Share
from unswayed.episodic.learners.shortfall import lone_bound, lower_bound, trim
from unswayed.episodic.planning.counts import UNROLLED, OutcomeCounts, group_count, slots
from unswayed.episodic.planning.reward_grid import most_raised
from unswayed.episodic.planning.rule import InductionStep, Rule, value_after


class State(NamedTuple):
    budget: float
    share: float
    growth: float
    scale: float
    log_term: float  # ln(2SAH/δ)
    epsilon: Floats  # (groups, LANES)
    sure: Floats  # (groups, LANES): this step's bound on the mean shortfall, for a varied pair
    varied: Ints  # (groups,): a bit for each pair that has had several outcomes
    any_varied: NDArray[np.bool_]  # (1,)
    waiting: Ints  # (LANES,): the pairs whose bounds are about to be found


class TrimmedVI(OptimisticLearner):
    """Optimistic value iteration that discards each pair's worst records; the default learner.

    With at most `budget` falsified records, every plan has Q ≥ Q* with probability 1 − `delta`,
    and regret is Õ(√(SAK) + S²A + CSA) but for powers of H. Both proofs are ours and unrefereed.

    Args:
        budget: The number of falsified records to allow for, C.
        delta: The chance that the confidence bounds may fail.
        scale: Multiplies ε. Below 1 there is no guarantee.
        share: Also allow for this share of each pair's own records: C = budget + share·n.
        growth: For an unknown budget: also allow for growth·√k records by episode k. An attack
            of C records can then mislead it for (C/growth)² episodes.

    Examples:
        >>> from unswayed import episodic
        >>> game = episodic.Lock(), episodic.TrimmedVI(100), episodic.Teach(100)
        >>> episodic.simulate(*game, episodes=5000).policy_value[0, -1].item()
        1.0
    """

    budget: NonNegative
    _: KW_ONLY
    delta: Risk = 0.05
    scale: Positive = 1.0
    share: Share = 0.0
    growth: NonNegative = 0.0

    def rule(self) -> Rule:
        forgives = self.budget + self.share + self.growth > 0
        return super().rule()._replace(ties_by_untrimmed=forgives, follows_episodes=self.growth > 0)

    def start(self, game: Game) -> State:
        groups, bounds = group_count(game), game.states * game.actions * game.horizon
        return State(
            self.budget,
            self.share,
            self.growth,
            self.scale,
            log_term=math.log(2 * bounds / self.delta),
            epsilon=full((groups, LANES), 0.0),
            sure=full((groups, LANES), 0.0),
            varied=full(groups, 0, int),
            any_varied=full(1, False, bool),
            waiting=full(LANES, 0, int),
        )

    @staticmethod
    def refresh(state: State, counts: OutcomeCounts, group: int) -> None:
        records, n = counts.records, load(counts.visits, group)
        trusted = if_below(_allowance(state, counts, n), n, 1.0, 0.0)
        if not (any_below(0.0, trusted) or state.growth):  # growth can take trust away again
            return
        epsilon = state.scale * (state.log_term + 0.5 * log(n + 1.0)) / maximum(n, 1.0)
        store(state.epsilon, group, epsilon)

        # The bound is proportional to a lone shortfall, so one search serves every step. Each
        # record's weight is that factor if its pair has had no other, and otherwise zero.
        varied, lone = 0, trusted
        for lane in range(LANES):
            visits, outcomes = counts.visits[group, lane], 0
            for slot in slots(counts, group):
                outcomes += records.times[slot, lane] > 0.0
            varied |= (outcomes > 1 and visits > _allowance(state, counts, visits)) << lane
            lone = replaced(lone, lane, 0.0) if outcomes > 1 else lone
        state.varied[group] = varied
        state.any_varied[0] |= varied != 0
        store(state.sure, group, spread(0.0))
        factor = lone * lone_bound(
            _allowance(state, counts, n) / maximum(n, 1.0), epsilon, counts.scratch
        )
        for slot in slots(counts, group):
            store(records.weight, slot, if_below(0.0, load(records.times, slot), factor, 0.0))

    @staticmethod
    def cap(state: State, game: Game, left: int, later: Floats) -> float:
        best = 0.0
        for value in later:
            best = max(best, value)
            if game.highest + best >= game.return_bound:
                return game.return_bound
        return game.highest + best

    @staticmethod
    def prepare(state: State, counts: OutcomeCounts, stage: InductionStep) -> None:
        """Steps 2 to 4 for the pairs that have had several outcomes, four pairs at a time."""
        if not state.any_varied[0]:
            return
        game, waiting = counts.game, 0
        layer = row_of(game, game.horizon - stage.left, 0)
        for index in range(stage.size):
            first = position((layer + stage.states[index]) * counts.groups)
            for group in range(first, first + counts.groups):
                for lane in range(LANES if state.varied[group] else 0):
                    state.waiting[waiting] = group * LANES + lane
                    waiting += state.varied[group] >> lane & 1
                    if waiting == LANES:
                        _bound_waiting_pairs(state, counts, stage)
                        waiting = 0
        if waiting:
            for lane in range(waiting, LANES):
                state.waiting[lane] = state.waiting[0]
            _bound_waiting_pairs(state, counts, stage)

    @staticmethod
    def backup(state: State, counts: OutcomeCounts, group: int, stage: InductionStep) -> Lanes:
        sure, block = load(state.sure, group), position(counts.start[group])
        while block < counts.stop[group]:
            for offset in range(UNROLLED):
                weight = load(counts.records.weight, block + offset)
                sure = fma(weight, _shortfall(counts, block + offset, stage, stage.cap), sure)
            block += UNROLLED
        return stage.cap - sure


def _allowance(state: State, counts: OutcomeCounts, visits: Lanes) -> Lanes:
    return state.budget + state.growth * math.sqrt(counts.episode_bound[0]) + state.share * visits


def _shortfall(counts: OutcomeCounts, slot: int, stage: InductionStep, cap: float) -> float:
    reward, next_state = counts.records.reward[slot], counts.records.next_state[slot]
    return max(cap - float(reward) - value_after(stage, next_state), 0.0)


def _headroom(counts: OutcomeCounts, group: int, action: int, stage: InductionStep) -> float:
    """How far above the cap the upper part of a split reward may lie.

    Clipping that part at the cap would lower the mean, so the pair's bound starts this much higher.
    """
    headroom = 0.0
    for slot in slots(counts, group):
        if counts.records.times[slot, action] > 0.0:
            reward = counts.records.reward[slot]
            excess = reward + value_after(stage, counts.records.next_state[slot]) - stage.cap
            headroom = max(headroom, min(excess, most_raised(counts.game, reward)))
    return headroom


@cold
def _bound_waiting_pairs(state: State, counts: OutcomeCounts, stage: InductionStep) -> None:
    """Bound the mean shortfall of each waiting pair, in a lane of its own."""
    shortfall, count = counts.scratch[0], counts.scratch[1]
    n, epsilon, headroom, size = spread(0.0), spread(0.0), spread(0.0), position(0)
    for lane in range(LANES):
        group, action = divmod(position(state.waiting[lane]), LANES)
        n = replaced(n, lane, counts.visits[group, action])
        epsilon = replaced(epsilon, lane, state.epsilon[group, action])
        extra = _headroom(counts, group, action, stage) if counts.gridded[group] else 0.0
        headroom, entries = replaced(headroom, lane, extra), 0
        for slot in slots(counts, group):
            if entries == size:
                store(shortfall, size, spread(0.0))
                store(count, size, spread(0.0))
            shortfall[entries, lane] = _shortfall(counts, slot, stage, stage.cap + extra)
            count[entries, lane] = counts.records.times[slot, action]
            entries += counts.records.times[slot, action] > 0.0
            size = max(size, entries)
    if state.budget + state.share + state.growth > 0.0:
        trim(shortfall, count, size, _allowance(state, counts, n))
        size += 1
    store(shortfall, 0, lower_bound(shortfall, count, size, n, epsilon) - headroom)
    for lane in range(LANES):
        group, action = divmod(position(state.waiting[lane]), LANES)
        state.sure[group, action] = shortfall[0, lane]
