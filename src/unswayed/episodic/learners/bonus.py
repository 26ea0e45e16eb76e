"""What the learners that add a bonus to the empirical backup have in common.

Their papers want rewards that are non-negative and total at most 1 in an episode, which
(r − shift) / total achieves if `END` pays −shift / total for each step left. That is an affine map
of the values, so the kernels stay in the environment's units and scale the bonus and cap instead.
"""

from typing import NamedTuple

from unswayed._jit.vector4 import Lanes, fma, load, maximum, spread, store
from unswayed.core.arrays import position
from unswayed.episodic.game import Game
from unswayed.episodic.planning.counts import UNROLLED, OutcomeCounts, slots
from unswayed.episodic.planning.rule import InductionStep, value_after


class Units(NamedTuple):
    shift: float  # the lowest reward, or 0
    span: float  # of a shifted reward
    total: float  # G, a bound on an episode's shifted total


def units_of(game: Game) -> Units:
    shift = min(game.lowest, 0.0)
    span = max(game.highest, 0.0) - shift
    total = min(max(game.return_bound, 0.0) - game.horizon * shift, game.horizon * span)
    return Units(shift, span, total or 1.0)


def estimate(counts: OutcomeCounts, group: int) -> Lanes:
    """Set each record's weight to its frequency, and return the mean reward."""
    records, visits = counts.records, maximum(load(counts.visits, group), 1.0)
    mean = spread(0.0)
    for slot in slots(counts, group):
        frequency = load(records.times, slot) / visits
        store(records.weight, slot, frequency)
        mean += frequency * records.reward[slot]
    return mean


def moments(
    counts: OutcomeCounts, group: int, stage: InductionStep, with_reward: bool
) -> tuple[Lanes, Lanes]:
    """The empirical mean and variance of the next value, with or without the step's reward."""
    records, mean, square = counts.records, spread(0.0), spread(0.0)
    block = position(counts.start[group])
    while True:
        for offset in range(UNROLLED):
            value = spread(value_after(stage, records.next_state[block + offset]))
            if with_reward:
                value += records.reward[block + offset]
            weight = load(records.weight, block + offset)
            mean, square = fma(weight, value, mean), fma(weight * value, value, square)
        block += UNROLLED
        if block >= counts.stop[group]:
            return mean, maximum(square - mean * mean, 0.0)
