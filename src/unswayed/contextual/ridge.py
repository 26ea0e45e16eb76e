"""Weighted ridge regressions that learn one row at a time: one for each arm, or one shared.

With V = λI + Σ w φφᵀ, an arm's prediction is m = θᵀφ and its width is u = √(φᵀV⁻¹φ). V⁻¹ is kept
as U D Uᵀ, with U unit upper triangular, and revised by Bierman's (1977) update. That costs what
Sherman and Morrison's does, but a width is a sum of squares: it cannot turn negative, and it stays
accurate where features are large and nearly collinear. It also gives Thompson sampling its factor.

Four arms are scored at once, one in each lane of a vector.
"""

import math
from typing import NamedTuple

import numpy as np

from unswayed._jit import vector4
from unswayed._jit.distributions import gaussian
from unswayed._jit.intrinsics import fma
from unswayed._jit.vector4 import LANES, Lanes, load, load_from, spread, store
from unswayed.bandits.game import Game, Offer
from unswayed.bandits.learners.base import Statistics
from unswayed.core.arrays import Floats, full
from unswayed.core.errors import InputError
from unswayed.core.streams import Stream
from unswayed.core.validation import check_memory

MOST_FEATURES = 2_000
MOST_BYTES = 2**32  # for one run's regressions
_UNROLLED = 12  # up to this many features, the loops are compiled for their exact length


class Ridge(NamedTuple):
    """A group is four arms' regressions, interleaved; or the shared one. Arrays are flat.

    Only `factor` and `theta` last. The rest is scratch space, which all runs use in turn.
    """

    arms: int
    size: int  # d, with the intercept if there is one
    unrolled: tuple[int, ...]  # d entries or none; a tuple, so that the compiler knows
    shared: tuple[int, ...]  # empty if not
    factor: Floats  # (runs, groups, d(d + 1)/2, lanes) U by columns, with D on its diagonal
    theta: Floats  # (runs, groups, d, lanes)
    x: Floats  # (d,) the context; or (d, 4), four arms' features. An intercept stays 1
    gain: Floats  # (d,)
    mean: Floats  # (arms,) padded to whole vectors
    variance: Floats  # likewise; u²


def groups_of(arms: int) -> int:
    return (arms + LANES - 1) >> 2


def size_of(game: Game, intercept: bool) -> int:
    """d. Features that already hold a constant get no second one."""
    return game.features + (intercept and not game.has_constant)


def untrained(game: Game, ridge: float, intercept: bool = False) -> Ridge:
    if not 1 <= game.features <= MOST_FEATURES:
        raise InputError(
            f"a contextual learner takes 1 to {MOST_FEATURES:,} features, not {game.features:,}"
        )
    size, padded = size_of(game, intercept), LANES * groups_of(game.arms)
    groups, lanes = (1, 1) if game.shared else (groups_of(game.arms), LANES)
    entries = size * (size + 1) // 2
    needed = 8 * groups * lanes * (entries + size)
    what, remedy = f"a model of {game.arms:,} arms and {size:,} features", "use fewer of either"
    if needed > MOST_BYTES:
        raise InputError(f"{what} needs {needed / 2**30:,.0f} GiB, and the limit is 4; {remedy}")
    check_memory(game.runs * needed, what, remedy)
    factor = full((game.runs, groups, entries, lanes), 0.0)
    factor[:, :, np.arange(1, size + 1).cumsum() - 1] = 1.0 / ridge
    return Ridge(
        arms=game.arms,
        size=size,
        unrolled=(0,) * size * (size <= _UNROLLED),
        shared=(0,) * game.shared,
        factor=factor.ravel(),
        theta=full(game.runs * groups * size * lanes, 0.0),
        x=full(size * (LANES if game.shared else 1), 1.0),
        gain=full(size, 0.0),
        mean=full(padded, 0.0),
        variance=full(padded, 0.0),
    )


def _size(model: Ridge) -> int:
    return len(model.unrolled) if len(model.unrolled) else model.size


def _triangle(columns: int) -> int:
    return (columns * (columns + 1)) >> 1


def _regression(model: Ridge, run: int, group: int) -> int:
    return run if len(model.shared) else run * groups_of(model.arms) + group


def _parameter(model: Ridge, table: Floats, index: int) -> Lanes:
    return spread(table[np.uint64(index)]) if len(model.shared) else load(table, index)


def _feature(model: Ridge, i: int) -> Lanes:
    return load(model.x, i) if len(model.shared) else spread(model.x[np.uint64(i)])


def _take_features(model: Ridge, run: int, offer: Offer, group: int) -> None:
    """Put what the group's four arms are scored on into `x`."""
    if len(model.shared) == 0:
        for i in range(offer.context.shape[1] if group == 0 else 0):
            model.x[i] = offer.context[np.uint64(run), i]
        return
    given, first = offer.features.shape[1], LANES * group
    if first + LANES <= model.arms:
        for i in range(given):
            store(model.x, i, load_from(offer.features, (run * given + i) * model.arms + first))
        return
    for i in range(given):
        for lane in range(model.arms - first):
            model.x[LANES * i + lane] = offer.features[run, i, first + lane]


def _dot(model: Ridge, table: Floats, start: int, length: int, total: Lanes) -> Lanes:
    """`total` plus the product of the first `length` features with `table[start:]`."""
    other = spread(0.0)  # two sums, since each addition must wait for the last
    for pair in range(length >> 1):
        i = 2 * pair
        total = vector4.fma(_parameter(model, table, start + i), _feature(model, i), total)
        other = vector4.fma(_parameter(model, table, start + i + 1), _feature(model, i + 1), other)
    if length & 1:
        last = length - 1
        total = vector4.fma(_parameter(model, table, start + last), _feature(model, last), total)
    return total + other if length > 1 else total


def predict(model: Ridge, run: int, offer: Offer) -> None:
    """Fill in each arm's `mean`."""
    size = _size(model)
    for group in range(groups_of(model.arms)):
        _take_features(model, run, offer, group)
        start = _regression(model, run, group) * size
        store(model.mean, group, _dot(model, model.theta, start, size, spread(0.0)))


def assess(model: Ridge, run: int, offer: Offer) -> None:
    """Fill in each arm's `mean` and `variance`."""
    size = _size(model)
    for group in range(groups_of(model.arms)):
        _take_features(model, run, offer, group)
        regression, variance = _regression(model, run, group), spread(0.0)
        for j in range(size):
            column = regression * _triangle(size) + _triangle(j)
            f = _dot(model, model.factor, column, j, _feature(model, j))
            variance = vector4.fma(f * f, _parameter(model, model.factor, column + j), variance)
        mean = _dot(model, model.theta, regression * size, size, spread(0.0))
        store(model.mean, group, mean)
        store(model.variance, group, variance)


def sample_shared(model: Ridge, run: int, offer: Offer, scale: float, stream: Stream) -> None:
    """Fill in each arm's `mean` under one draw from N(θ, scale² V⁻¹), which is θ + scale U √D z."""
    size, drawn = _size(model), model.gain
    for j in range(size):
        column = run * _triangle(size) + _triangle(j)
        step = scale * math.sqrt(model.factor[np.uint64(column + j)]) * gaussian(stream)
        for i in range(j):
            drawn[i] += model.factor[np.uint64(column + i)] * step
        drawn[j] = model.theta[run * size + j] + step
    for group in range(groups_of(model.arms)):
        _take_features(model, run, offer, group)
        store(model.mean, group, _dot(model, drawn, 0, size, spread(0.0)))


def remember(model: Ridge, run: int, offer: Offer, arm: int, memo: Floats) -> None:
    """Keep the arm's φ in the memo, and after it the u² that `assess` found."""
    row, arm = np.uint64(run), np.uint64(arm)  # type: ignore[assignment]
    given = offer.features.shape[1] if len(model.shared) else offer.context.shape[1]
    memo[row, np.uint64(_size(model) - 1)] = 1.0  # the intercept, unless a feature overwrites it
    for i in range(given):
        memo[row, i] = offer.features[row, i, arm] if len(model.shared) else offer.context[row, i]
    memo[row, np.uint64(_size(model))] = model.variance[arm]


def width_at_choice(model: Ridge, run: int, memo: Floats) -> float:
    return math.sqrt(memo[np.uint64(run), np.uint64(_size(model))])


def learn(
    model: Ridge, run: int, arm: int, memo: Floats, y: float, inverse_weight: float
) -> tuple[float, float]:
    """Add the memo's row to the arm's regression; return its y − m and u² from before that."""
    size, factor, gain, row = _size(model), model.factor, model.gain, np.uint64(run)
    step, lane = (1, 0) if len(model.shared) else (LANES, arm & (LANES - 1))
    regression = _regression(model, run, arm >> 2)
    variance, total, inverse = 0.0, inverse_weight, 0.0
    for j in range(size):
        column = (regression * _triangle(size) + _triangle(j)) * step + lane
        f = memo[row, j]
        for i in range(j):
            f = fma(factor[np.uint64(column + i * step)], memo[row, i], f)
        diagonal = np.uint64(column + j * step)
        v, slope, before = factor[diagonal] * f, -f * inverse, total
        variance += v * f
        total = inverse_weight + variance
        inverse = 1.0 / total
        factor[diagonal] *= before * inverse
        for i in range(j):
            entry = np.uint64(column + i * step)
            factor[entry], gain[i] = (
                fma(slope, gain[i], factor[entry]),
                fma(factor[entry], v, gain[i]),
            )
        gain[j] = v
    first, error = regression * size * step + lane, y
    for i in range(size):
        error = fma(-model.theta[np.uint64(first + i * step)], memo[row, i], error)
    for i in range(size):
        entry = np.uint64(first + i * step)
        model.theta[entry] = fma(error * inverse, gain[i], model.theta[entry])
    return error, variance


def statistics_of(model: Ridge) -> Statistics:
    """Copies of one run's regressions: `theta` (d,) and `factor` (d(d + 1)/2,) for each."""
    tables = {"theta": model.theta, "factor": model.factor}
    if model.shared:
        return Statistics({}, {name: table.copy() for name, table in tables.items()})
    by_arm = {name: _by_arm(model, table) for name, table in tables.items()}
    return Statistics(
        {n: t.reshape(-1, t.shape[2])[: model.arms].copy() for n, t in by_arm.items()}, {}
    )


def restore_into(model: Ridge, saved: Statistics) -> None:
    groups, lanes = np.divmod(np.arange(model.arms), LANES)
    for name, table in ("theta", model.theta), ("factor", model.factor):
        if model.shared:
            table[:] = saved.shared[name].reshape(table.shape)
        else:
            view = _by_arm(model, table)
            view[groups, lanes] = saved.per_arm[name].reshape(model.arms, view.shape[2])


def _by_arm(model: Ridge, table: Floats) -> Floats:
    """A view: (groups, lanes, entries)."""
    return table.reshape(groups_of(model.arms), -1, LANES).transpose(0, 2, 1)
