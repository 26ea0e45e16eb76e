"""A lower confidence bound on the mean of non-negative shortfalls, some of them forged.

The bound is the maximum over x ≥ 0 of exp(mean ln(x + d) − ε) − x. Any x gives a valid bound, so
the search for the best one affects only how tight it is. Four searches run at once: each lane of
the arrays, which are (entries, LANES), holds one problem.
"""

import math

from unswayed._jit.elementary4 import exp, log
from unswayed._jit.vector4 import (
    Lanes,
    any_below,
    fma,
    if_below,
    load,
    maximum,
    minimum,
    spread,
    sqrt,
    store,
)
from unswayed.core.arrays import Floats, position

_TOLERANCE = 3e-4  # relative, in ε; the bound is then within about 1e-8 of its width from the best
_MOST_STEPS = 60
_NEARLY_ZERO = 1e-16  # the least x, as a share of the mean, which keeps every logarithm finite


def trim(shortfall: Floats, count: Floats, size: int, allowance: Lanes) -> None:
    """Move the `allowance` largest of `size` shortfalls to a new last entry, which is zero."""
    # Find the smallest shortfall with at most `allowance` above it, as quickselect would.
    too_low, cut, above_cut = spread(-1.0), spread(math.inf), spread(0.0)
    for candidate in range(size):
        pivot = load(shortfall, candidate)
        undecided = if_below(too_low, pivot, pivot, math.inf)
        if size <= 4 or any_below(undecided, cut):
            above = spread(0.0)
            for i in range(size):
                above += if_below(pivot, load(shortfall, i), load(count, i), 0.0)
            too_low = if_below(allowance, above, maximum(pivot, too_low), too_low)
            above_cut = if_below(allowance, above, above_cut, maximum(above, above_cut))
            cut = if_below(allowance, above, cut, minimum(pivot, cut))
    spare = allowance - above_cut
    for i in range(size):
        d, n = load(shortfall, i), load(count, i)
        at_cut = if_below(d, cut, 0.0, if_below(cut, d, 0.0, minimum(n, spare)))
        spare = spare - at_cut
        store(count, i, if_below(cut, d, 0.0, n - at_cut))
    store(shortfall, size, spread(0.0))
    store(count, size, allowance)


def lower_bound(shortfall: Floats, count: Floats, size: int, n: Lanes, epsilon: Lanes) -> Lanes:
    """The bound, for `size` shortfalls whose counts total `n`. It overwrites both arrays."""
    per_visit, mean = 1.0 / n, spread(0.0)
    for i in range(size):
        store(count, i, load(count, i) * per_visit)
        mean = fma(load(count, i), load(shortfall, i), mean)
    if not any_below(1e-300, mean):
        return spread(0.0)

    # From here on, the counts are frequencies and the shortfalls are in units of their mean.
    unit, least, most = 1.0 / mean, spread(math.inf), spread(0.0)
    for i in range(size):
        d = if_below(1e-300, minimum(mean, load(count, i)), load(shortfall, i) * unit, 1.0)
        store(shortfall, i, d)
        least, most = minimum(d, least), maximum(d, most)
    x, log_ratio = _search(shortfall, count, size, epsilon, least, most)
    return mean * maximum(fma(x + 1.0, exp(log_ratio - epsilon), 0.0 - x), 0.0)


def lone_bound(forged: Lanes, epsilon: Lanes, scratch: Floats) -> Lanes:
    """The bound for shortfalls that are all 1, once a share `forged` of them is set to zero."""
    if not any_below(0.0, forged):
        return exp(0.0 - epsilon)
    forged = minimum(forged, 1.0)
    store(scratch[0], 0, spread(1.0))
    store(scratch[0], 1, spread(0.0))
    store(scratch[1], 0, 1.0 - forged)
    store(scratch[1], 1, forged)
    # For a literal 2, Numba would compile the whole search a second time.
    return lower_bound(scratch[0], scratch[1], position(2), spread(1.0), epsilon)


def _search(
    shortfall: Floats, weight: Floats, size: int, epsilon: Lanes, least: Lanes, most: Lanes
) -> tuple[Lanes, Lanes]:
    """The best x, and mean ln((x + d)/(x + 1)) there.

    That x makes g(x) = mean ln(x + d) + ln mean 1/(x + d) equal ε, or is 0; g decreases.
    """
    x = _first_guess(shortfall, weight, size, epsilon, least)
    low, high, steps = spread(-1.0), most + most / sqrt(epsilon), 0
    while True:
        unit = 1.0 / (x + 1.0)
        log_ratio = inverse = inverse_square = spread(0.0)
        for i in range(size):
            ratio, share = (x + load(shortfall, i)) * unit, load(weight, i)
            reciprocal = 1.0 / ratio
            log_ratio = fma(share, log(ratio), log_ratio)
            inverse = fma(share, reciprocal, inverse)
            inverse_square = fma(share * reciprocal, reciprocal, inverse_square)
        g = log_ratio + log(inverse)
        miss = maximum(g - epsilon, if_below(_NEARLY_ZERO, x, epsilon - g, 0.0))
        steps += 1
        if not any_below(_TOLERANCE * epsilon, miss) or steps == _MOST_STEPS:
            return x, log_ratio

        low, high = if_below(epsilon, g, x, low), if_below(epsilon, g, high, x)
        # Newton's step for ln g against ln(x + least), which is nearly a straight line.
        run = g * inverse / ((inverse_square - inverse * inverse) * unit * (x + least))
        newton = maximum((x + least) * _power(g, epsilon, run) - least, _NEARLY_ZERO)
        middle = 0.5 * (maximum(low, 0.0) + high)
        step = if_below(low, newton, if_below(newton, high, newton, middle), middle)
        # A lane that is done stays put, so no result depends on the other lanes' problems.
        x = if_below(_TOLERANCE * epsilon, miss, maximum(step, _NEARLY_ZERO), x)


def _first_guess(
    shortfall: Floats, weight: Floats, size: int, epsilon: Lanes, least: Lanes
) -> Lanes:
    second = third = zeros = spread(0.0)
    for i in range(size):
        deviation = load(shortfall, i) - 1.0
        square = load(weight, i) * deviation * deviation
        second, third = second + square, fma(square, deviation, third)
        zeros += if_below(0.0, load(shortfall, i), 0.0, load(weight, i))
    # From g's expansion in 1/(x + 1), which holds once there are many records.
    x = sqrt(0.5 / epsilon * second) - 2.0 / 3.0 * third / second - 1.0
    if any_below(if_below(0.0, least, 1.0, x), 0.1):
        # For small x, g is about ln z + (1 − z)·ln(d/x), where a share z of the shortfalls is zero.
        small = exp((log(zeros) - epsilon) / (1.0 - zeros)) / (1.0 - zeros)
        x = if_below(if_below(0.0, least, 1.0, x), 0.1, small, x)
    return minimum(maximum(x, _NEARLY_ZERO), 1e12)


def _power(top: Lanes, bottom: Lanes, exponent: Lanes) -> Lanes:
    """About (top / bottom) ** exponent, within limits; no logarithm is needed near 1."""
    half_log = (top - bottom) / (top + bottom)
    half = exponent * half_log
    near, distance = (1.0 + half) / (1.0 - half), maximum(half * half, half_log * half_log)
    if not any_below(0.04, distance):
        return near
    far = exp(minimum(maximum(exponent * log(top / bottom), -8.0), 8.0))
    return if_below(0.04, distance, far, near)
