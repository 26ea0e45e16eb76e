"""Weighted ridge regressions that learn one row at a time: one for each arm, or one shared.

With V = λI + Σ w φφᵀ, an arm's prediction is m = θᵀφ and its width is u = √(φᵀV⁻¹φ). V⁻¹ is kept
as U D Uᵀ, with U unit upper triangular, and revised by Bierman's (1977) update. That costs what
Sherman and Morrison's does, but a width is a sum of squares: it cannot turn negative, and it stays
accurate where features are large and nearly collinear. It also gives Thompson sampling its factor.
"""

import math
from typing import NamedTuple

import numpy as np

from unswayed._jit.distributions import gaussian
from unswayed._jit.rows4 import load_from, sums
from unswayed._jit.vector4 import LANES, Lanes, fma, if_below, load, spread, store
from unswayed.bandits.game import Game, Offer
from unswayed.bandits.learners.base import Statistics
from unswayed.core.arrays import Floats, full
from unswayed.core.errors import InputError
from unswayed.core.streams import Stream
from unswayed.core.validation import check_memory

MOST_FEATURES = 2_000
MOST_BYTES = 2**32  # for one run's regressions
_UNROLLED = 12  # up to this many features, the loops are compiled for their exact length
_LANE = np.arange(float(LANES))


class Ridge(NamedTuple):
    """Features and arms are padded to whole groups of four, which is one vector.

    U is stored as the 4 × 4 tiles on and above its diagonal, a column of tiles after another, and
    each tile by columns. Only the first three arrays last; all runs use the others in turn.
    """

    arms: int
    size: int  # d, with the intercept if there is one
    unrolled: tuple[int, ...]  # d entries or none; a tuple, so that the compiler knows
    shared: tuple[int, ...]  # empty if not
    factor: Floats  # (regressions × tiles × 16,) U; a run has one regression, or one for each arm
    diagonal: Floats  # (regressions × d,) D
    theta: Floats  # (regressions × d,)
    mean: Floats  # (arms,)
    variance: Floats  # (arms,) u²
    row: Floats  # (d,) one φ
    rows: Floats  # (d × 4,) four arms' φ; or (arms × 2 × 4,) sums still to be finished
    f: Floats  # (d,) Uᵀφ, and then the steps of an update
    v: Floats  # (d,) D f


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
    size, regressions = size_of(game, intercept), 1 if game.shared else game.arms
    groups, arms = groups_of(size), LANES * groups_of(game.arms)
    needed = 8 * regressions * LANES * (LANES * _triangle(groups) + 2 * groups)
    what, remedy = f"a model of {game.arms:,} arms and {size:,} features", "use fewer of either"
    if needed > MOST_BYTES:
        raise InputError(f"{what} needs {needed / 2**30:,.0f} GiB, and the limit is 4; {remedy}")
    check_memory(game.runs * needed, what, remedy)
    regressions *= game.runs
    factor = full((regressions, _triangle(groups), LANES, LANES), 0.0)
    factor[:, np.arange(1, groups + 1).cumsum() - 1] = np.eye(LANES)
    return Ridge(
        arms=game.arms,
        size=size,
        unrolled=unrolling(size),
        shared=(0,) * game.shared,
        factor=factor.ravel(),
        diagonal=full(regressions * LANES * groups, 1.0 / ridge),
        theta=full(regressions * LANES * groups, 0.0),
        mean=full(arms, 0.0),
        variance=full(arms, 0.0),
        row=full(LANES * groups, 0.0),
        rows=full(LANES * max(size, 2 * arms), 0.0),
        f=full(LANES * groups, 0.0),
        v=full(LANES * groups, 0.0),
    )


def unrolling(size: int) -> tuple[int, ...]:
    """A tuple whose length tells the compiler a small size, or else is 0."""
    return (0,) * size * (size <= _UNROLLED)


def _size(model: Ridge) -> int:
    return len(model.unrolled) if len(model.unrolled) else model.size


def _triangle(columns: int) -> int:
    return (columns * (columns + 1)) >> 1


def _at(table: Floats, index: int) -> float:
    """Unsigned, which spares a test for counting from the end."""
    return float(table[np.uint64(index)])


def _regression(model: Ridge, run: int, arm: int) -> int:
    return run if len(model.shared) else run * model.arms + arm


def _column(model: Ridge, regression: int, j: int, group: int) -> int:
    """Which vector of `factor` holds this group of rows of U's column `j`."""
    tile = regression * _triangle(groups_of(_size(model))) + _triangle(j >> 2) + group
    return LANES * tile + (j & 3)


def _entry(model: Ridge, regression: int, i: int, j: int) -> float:
    return _at(model.factor, LANES * _column(model, regression, j, i >> 2) + (i & 3))


def _column_product(model: Ridge, regression: int, j: int) -> Lanes:
    """U's column `j` times `row`, still to be summed over the lanes."""
    if j >= _size(model):
        return spread(0.0)
    first = _column(model, regression, j, 0)
    total = load(model.factor, first) * load(model.row, 0)
    for group in range(1, (j >> 2) + 1):
        total = fma(load(model.factor, first + LANES * group), load(model.row, group), total)
    return total


def _projected(model: Ridge, regression: int, group: int) -> Lanes:
    """A group of the entries of Uᵀ · `row`."""
    if len(model.unrolled):  # which spares the padding's columns
        j = LANES * group
        a, b = _column_product(model, regression, j), _column_product(model, regression, j + 1)
        c, d = _column_product(model, regression, j + 2), _column_product(model, regression, j + 3)
        return sums(a, b, c, d)
    first, factor = _column(model, regression, LANES * group, 0), model.factor
    a = b = c = d = spread(0.0)
    for rows in range(group + 1):
        tile, x = first + LANES * rows, load(model.row, rows)
        a, b = fma(load(factor, tile), x, a), fma(load(factor, tile + 1), x, b)
        c, d = fma(load(factor, tile + 2), x, c), fma(load(factor, tile + 3), x, d)
    return sums(a, b, c, d)


def _finished(parts: Floats, first: int) -> Lanes:
    return sums(
        load(parts, first), load(parts, first + 2), load(parts, first + 4), load(parts, first + 6)
    )


def _take_row(model: Ridge, run: int, offer: Offer, arm: int) -> None:
    size, given = _size(model), offer.context.shape[1]
    if len(model.shared):
        model.row[size - 1] = 1.0  # the intercept, unless a feature overwrites it
        for i in range(offer.features.shape[1]):
            model.row[i] = offer.features[np.uint64(run), i, arm]
    elif arm == 0:
        for group in range(groups_of(size)):
            first = LANES * group
            features = load_from(offer.context, run * given + first, given - first, 1.0)
            store(model.row, group, if_below(load(_LANE, 0) + first, size, features, 0.0))


def _assess_by_arm(
    model: Ridge, run: int, offer: Offer, theta: Floats, at: int, widths: bool
) -> None:
    """One arm at a time, with four features in a vector. The run's θ is `theta`'s row `at`."""
    groups = groups_of(_size(model))
    for arm in range(model.arms):
        _take_row(model, run, offer, arm)
        regression, mean, variance = _regression(model, run, arm), spread(0.0), spread(0.0)
        first = _regression(model, at, arm) * groups
        for group in range(groups):
            mean = fma(load(theta, first + group), load(model.row, group), mean)
            if widths:
                f = _projected(model, regression, group)
                variance = fma(f * f, load(model.diagonal, regression * groups + group), variance)
        store(model.rows, 2 * arm, mean)
        store(model.rows, 2 * arm + 1, variance)
    for group in range(groups_of(model.arms)):
        store(model.mean, group, _finished(model.rows, 2 * LANES * group))
        store(model.variance, group, _finished(model.rows, 2 * LANES * group + 1))


def _assess_in_lanes(
    model: Ridge, run: int, offer: Offer, theta: Floats, at: int, widths: bool
) -> None:
    """The same with four arms in a vector, which is faster for a small shared model."""
    size, given, arms, rows = _size(model), offer.features.shape[1], model.arms, model.rows
    for group in range(groups_of(arms)):
        mean, variance, start = spread(0.0), spread(0.0), run * given * arms + LANES * group
        for j in range(size):
            count = arms - LANES * group if j < given else 0  # an intercept is all fill
            x = load_from(offer.features, start + j * arms, count, 1.0)
            mean = fma(_at(theta, at * LANES * groups_of(size) + j), x, mean)
            if widths:
                store(rows, j, x)
                for i in range(j):
                    x = fma(_entry(model, run, i, j), load(rows, i), x)
                scale = _at(model.diagonal, run * LANES * groups_of(size) + j)
                variance = fma(x * x, scale, variance)
        store(model.mean, group, mean)
        store(model.variance, group, variance)


def _assess(model: Ridge, run: int, offer: Offer, theta: Floats, at: int, widths: bool) -> None:
    if len(model.shared) and len(model.unrolled):
        _assess_in_lanes(model, run, offer, theta, at, widths)
    else:
        _assess_by_arm(model, run, offer, theta, at, widths)


def predict(model: Ridge, run: int, offer: Offer) -> None:
    """Fill in each arm's `mean`."""
    _assess(model, run, offer, model.theta, run, False)


def assess(model: Ridge, run: int, offer: Offer) -> None:
    """Fill in each arm's `mean` and `variance`."""
    _assess(model, run, offer, model.theta, run, True)


def sample_shared(model: Ridge, run: int, offer: Offer, scale: float, stream: Stream) -> None:
    """Fill in each arm's `mean` under one draw from N(θ, scale² V⁻¹), which is θ + scale U √D z."""
    groups, drawn = groups_of(_size(model)), model.v
    for group in range(groups):
        store(drawn, group, load(model.theta, run * groups + group))
    for j in range(_size(model)):
        step = scale * math.sqrt(_at(model.diagonal, run * LANES * groups + j)) * gaussian(stream)
        for group in range((j >> 2) + 1):
            column = load(model.factor, _column(model, run, j, group))
            store(drawn, group, fma(column, step, load(drawn, group)))
    _assess(model, run, offer, drawn, 0, False)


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
    size, groups, f, v = _size(model), groups_of(_size(model)), model.f, model.v
    regression, error = _regression(model, run, arm), y
    first = regression * groups
    for group in range(groups):
        start, count = run * memo.shape[1] + LANES * group, size - LANES * group
        store(model.row, group, load_from(memo, start, count, 0.0))
        store(f, group, _projected(model, regression, group))

    variance, total, inverse = 0.0, inverse_weight, 0.0
    for j in range(size):
        entry, before = np.uint64(LANES * first + j), total
        error -= model.theta[entry] * model.row[j]
        v[j] = model.diagonal[entry] * f[j]
        variance += v[j] * f[j]
        f[j] *= -inverse
        total = inverse_weight + variance
        inverse = 1.0 / total
        model.diagonal[entry] *= before * inverse

    for group in range(groups):
        gain = spread(0.0)  # it ends as these rows of V⁻¹φ
        for j in range(LANES * group, size):
            place = _column(model, regression, j, group)
            column = load(model.factor, place)
            store(model.factor, place, fma(_at(f, j), gain, column))
            gain = fma(column, _at(v, j), gain)
        store(
            model.theta, first + group, fma(error * inverse, gain, load(model.theta, first + group))
        )
    return error, variance


def statistics_of(model: Ridge) -> Statistics:
    """Views of one run's regressions."""
    tables = {"factor": model.factor, "diagonal": model.diagonal, "theta": model.theta}
    if model.shared:
        return Statistics({}, tables)
    return Statistics({name: table.reshape(model.arms, -1) for name, table in tables.items()}, {})
