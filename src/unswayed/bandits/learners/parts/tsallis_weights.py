"""Tsallis-INF's distribution, pᵢ = clock / (Lᵢ − z)², kept solved for z as the losses change.

The papers' rate is η = 2/√clock. The solver works on (Σp)^−½, which is nearly linear in z, so two
third-order steps from the last round's z reach full precision. That is checked, and `settle`
finishes the rare round in which they do not.

With many arms, only the few likely ("near") ones are summed one by one. The far ones enter through
a power series in z around an anchor, and are drawn from a sum tree by rejection, so a round takes
O(log K). The anchor moves before the series loses precision.
"""

import math
from typing import NamedTuple

import numpy as np

from unswayed._jit.intrinsics import fma
from unswayed._jit.linking import cold
from unswayed.bandits.game import Game
from unswayed.bandits.learners.parts.per_arm import FEW_ARMS, PerArm, get, per_arm, put
from unswayed.bandits.learners.parts.sum_tree import SumTree, clear, equal_weights, find, reweigh
from unswayed.bandits.learners.parts.sweeps import extent, padded, read, write
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.streams import Stream, uniform

_TOLERANCE = 2e-13  # on Σp
_ROUNDING = 2.0**-52
_TERMS = 14
_REACH = 1 / 16  # how far z may stray from the anchor, as a share of the nearest far arm's distance


class Sums(NamedTuple):
    """Σ 1/(Lᵢ − z)^k for k = 1 to 4; each is (runs,)."""

    first: Floats
    second: Floats
    third: Floats
    fourth: Floats


class Far(NamedTuple):
    """The arms that were unlikely at the anchor."""

    beyond: float  # a far arm's Lᵢ − z stays above this share of the clock
    tree: SumTree  # 1/(Lᵢ − anchor)², and 0 for near arms
    series: Floats  # (runs, _TERMS) Σ 1/(Lᵢ − anchor)^k for k from 1
    nearest: Floats  # (runs,) at most the least Lᵢ − anchor
    near: Ints  # (runs, arms) a list of the other arms, of length `near_count`
    near_count: Ints  # (runs,)


class Weights(NamedTuple):
    loss: PerArm
    round: Floats  # (runs,) 1 + the rewards received
    clock: Floats  # (runs,)
    anchor: Floats  # (runs,)
    offset: Floats  # (runs,) z − anchor, kept apart so that it stays precise beside large losses
    inverse: PerArm  # 1/(Lᵢ − z), for near arms
    sums: Sums
    error: Floats  # (runs,) |Σp − 1|, or infinity where z is out of bounds
    far: Far


def uniform_weights(game: Game, clock: float, near_within: float = 0.0) -> Weights:
    """No losses yet. Arms with Lᵢ − z ≤ `near_within` · clock will always be near."""
    runs, arms = game.runs, game.arms
    inverse, tree = 1.0 / math.sqrt(clock * arms), equal_weights(runs, arms)
    tree.weight.values[:] = 0.0
    near = full((runs, arms), np.arange(arms), int), full(runs, arms, int)
    return Weights(
        loss=padded(runs, arms, 0.0, math.inf),
        round=full(runs, 1.0),
        clock=full(runs, clock),
        anchor=full(runs, -1.0 / inverse),
        offset=full(runs, 0.0),
        inverse=per_arm(runs, arms, inverse),
        sums=Sums(*(full(runs, arms * inverse**power) for power in (1, 2, 3, 4))),
        error=full(runs, 0.0),
        # With `nearest` at 0, the first update sorts the arms into near and far.
        far=Far(near_within, tree, full((runs, _TERMS), 0.0), full(runs, 0.0), *near),
    )


def _has_many(weights: Weights) -> bool:
    return len(weights.far.tree.first_node) > 1


def _inverse(weights: Weights, run: int, loss: float) -> float:
    return float(1.0 / ((loss - weights.anchor[run]) - weights.offset[run]))


def near_count(weights: Weights, run: int) -> int:
    return int(weights.far.near_count[run]) if _has_many(weights) else extent(weights.loss)


def near_arm(weights: Weights, run: int, place: int) -> int:
    return position(weights.far.near[run, place] if _has_many(weights) else place)


def measure(weights: Weights, run: int) -> None:
    """Work out the sums and the error at the present z."""
    first = second = third = fourth = least = 0.0
    offset, in_reach = weights.offset[run], True
    if _has_many(weights):
        nearest, least_distance = weights.far.nearest[run], weights.far.beyond * weights.clock[run]
        in_reach = (abs(offset) <= _REACH * nearest) & (nearest - offset > least_distance)
        for term in range(_TERMS - 1, -1, -1):  # Horner's rule, with three derivatives
            fourth, third = fma(fourth, offset, third), fma(third, offset, second)
            second = fma(second, offset, first)
            first = fma(first, offset, weights.far.series[run, term])
    for place in range(near_count(weights, run)):
        arm = near_arm(weights, run, place)
        inverse = _inverse(weights, run, read(weights.loss, run, arm))
        write(weights.inverse, run, arm, inverse)
        square, least = inverse * inverse, min(least, inverse)
        first, second = first + inverse, second + square
        third, fourth = fma(square, inverse, third), fma(square, square, fourth)
    sums = weights.sums
    sums.first[run], sums.second[run] = first, second
    sums.third[run], sums.fourth[run] = third, fourth
    error = abs(weights.clock[run] * second - 1.0)
    weights.error[run] = error if in_reach & (least == 0.0) else math.inf


def _newton(weights: Weights, run: int) -> tuple[float, float]:
    """Newton's step for (Σp)^−½ = 1, and the curvature that corrects it."""
    second, third = weights.sums.second[run], weights.sums.third[run]
    scale = 1.0 / (second * third)
    step = (1.0 - math.sqrt(weights.clock[run] * second)) * (second * second * scale)
    return step, 1.5 * (weights.sums.fourth[run] * second - third * third) * scale


def improve(weights: Weights, run: int) -> None:
    """One step of Chebyshev's method."""
    step, curvature = _newton(weights, run)
    weights.offset[run] += step - curvature * step * step
    measure(weights, run)


def _swap_in_series(far: Far, run: int, arm: int, old: float, new: float) -> None:
    """Replace one far arm's 1/(L − anchor)."""
    old_power, new_power = old, new
    for term in range(_TERMS):
        far.series[run, term] += new_power - old_power
        old_power, new_power = old_power * old, new_power * new
    reweigh(far.tree, run, arm, new * new)


def add_loss(weights: Weights, run: int, arm: int, amount: float) -> None:
    """Add to one arm's loss, and bring the sums up to date for the next step from the same z."""
    old = get(weights.loss, run, arm)
    put(weights.loss, run, arm, old + amount)
    if _has_many(weights) and amount != 0.0 and get(weights.far.tree.weight, run, arm) > 0.0:
        anchor = weights.anchor[run]
        if amount < 0.0:  # only a late reward does this, and the arm may no longer be far
            weights.far.nearest[run] = 0.0
        _swap_in_series(weights.far, run, arm, 1.0 / (old - anchor), 1.0 / (old + amount - anchor))
    before, after = _inverse(weights, run, old), _inverse(weights, run, old + amount)
    sums, before_squared, after_squared = weights.sums, before * before, after * after
    sums.second[run] += after_squared - before_squared
    sums.third[run] += after_squared * after - before_squared * before
    sums.fourth[run] += after_squared * after_squared - before_squared * before_squared


def advance(weights: Weights, run: int, tick: float) -> None:
    weights.round[run] += 1.0
    weights.clock[run] += tick


def follow(weights: Weights, run: int) -> None:
    """Move z after a change of the losses and the clock."""
    improve(weights, run)
    if not _has_many(weights) or is_unsolved(weights, run):
        improve(weights, run)


def is_unsolved(weights: Weights, run: int) -> bool:
    return not weights.error[run] < _TOLERANCE


@cold
def _measure_apart(weights: Weights, run: int) -> None:
    measure(weights, run)


def _descend(weights: Weights, run: int, steps: int) -> None:
    """Take Newton's steps until z is solved or out of bounds."""
    # A sum of thousands of like terms has a rounding error above the usual tolerance.
    tolerance = max(_TOLERANCE, near_count(weights, run) * _ROUNDING)
    for _ in range(steps):
        _measure_apart(weights, run)
        if not tolerance <= weights.error[run] < math.inf:
            return
        weights.offset[run] += _newton(weights, run)[0]


def _set_far_arms_apart(weights: Weights, run: int) -> None:
    far, anchor = weights.far, weights.anchor[run] + weights.offset[run]
    weights.offset[run] -= anchor - weights.anchor[run]
    weights.anchor[run], far.near_count[run] = anchor, 0
    clear(far.tree, run)
    clock = weights.clock[run]
    boundary = max(math.sqrt(FEW_ARMS * clock), 1.25 * far.beyond * clock)  # with room to move
    for arm in range(weights.loss.arms):
        distance = get(weights.loss, run, arm) - anchor
        if distance > boundary:
            _swap_in_series(far, run, arm, 0.0, 1.0 / distance)
            far.nearest[run] = min(far.nearest[run], distance)
        else:
            far.near[run, far.near_count[run]] = arm
            far.near_count[run] += 1
    if far.near_count[run] == weights.loss.arms:
        far.nearest[run] = 2.0 * boundary  # so that they are sorted again some time


@cold
def solve(weights: Weights, run: int) -> None:
    """Find z afresh. From min L − √clock, Newton's steps fall to the root without passing it."""
    arms, far, lowest = weights.loss.arms, weights.far, math.inf
    for arm in range(arms):
        lowest = min(lowest, read(weights.loss, run, arm))
        far.near[run, arm] = arm
    for term in range(_TERMS):
        far.series[run, term] = 0.0
    far.near_count[run], far.nearest[run] = arms, math.inf
    weights.anchor[run], weights.offset[run] = lowest, -math.sqrt(weights.clock[run])
    _descend(weights, run, 40)
    if _has_many(weights):
        _set_far_arms_apart(weights, run)
    _measure_apart(weights, run)
    weights.error[run] = 0.0  # whatever is left is rounding, and p is divided by its sum


def settle(weights: Weights, run: int) -> None:
    """Finish what `follow` left unsolved."""
    _descend(weights, run, 4)
    if is_unsolved(weights, run):
        solve(weights, run)


def inverse_of(weights: Weights, run: int, arm: int) -> float:
    """1/(Lᵢ − z), for any arm."""
    return _inverse(weights, run, get(weights.loss, run, arm))


def probability(weights: Weights, run: int, arm: int) -> float:
    inverse = inverse_of(weights, run, arm)
    return float(inverse * inverse / weights.sums.second[run])


def _draw_far(weights: Weights, run: int, stream: Stream) -> int:
    while True:
        arm = find(weights.far.tree, run, uniform(stream))
        distance = get(weights.loss, run, arm) - weights.anchor[run]
        kept = (1.0 - _REACH) * distance / (distance - weights.offset[run])
        if uniform(stream) < kept * kept:
            return arm


def draw(weights: Weights, run: int, stream: Stream) -> int:
    mass, running, place = uniform(stream) * weights.sums.second[run], 0.0, 0
    count = near_count(weights, run)
    for passed in range(count):
        inverse = read(weights.inverse, run, near_arm(weights, run, passed))
        running += inverse * inverse
        place += running <= mass
    if _has_many(weights) and place == count < weights.loss.arms:
        return _draw_far(weights, run, stream)
    return near_arm(weights, run, min(place, weights.loss.arms - 1))
