"""The logarithm and the exponential of `Lanes`, to about 1e-15 and the same on every processor."""

import math

from unswayed._jit.vector4 import Lanes, binary_exponent, fma, maximum, minimum, power_of_two

_LN_2 = math.log(2)
_SQRT_2 = math.sqrt(2)
_ROUNDER = 1.5 * 2**52  # adding it and taking it away rounds to a whole number
_ATANH = tuple(2 / (2 * power + 1) for power in range(12))
_TAYLOR = tuple(1 / math.factorial(power) for power in range(1, 13))


def log(x: Lanes) -> Lanes:
    """For positive normal numbers; 0 gives about −709."""
    exponent = binary_exponent(x * _SQRT_2)
    base = power_of_two(maximum(exponent, -1022.0))
    ratio = (x - base) / (x + base)
    return fma(exponent, _LN_2, ratio * _series(ratio * ratio, _ATANH))


def exp(x: Lanes) -> Lanes:
    """With `x` clipped to ±700."""
    x = minimum(maximum(x, -700.0), 700.0)
    exponent = fma(x, 1 / _LN_2, _ROUNDER) - _ROUNDER
    rest = fma(exponent, -_LN_2, x)
    return fma(rest, _series(rest, _TAYLOR), 1.0) * power_of_two(exponent)


def _series(x: Lanes, c: tuple[float, ...]) -> Lanes:
    """Σ c[i]·xⁱ for twelve coefficients, by Estrin's scheme."""
    x2 = x * x
    x4 = x2 * x2
    low = fma(fma(x, c[3], c[2]), x2, fma(x, c[1], c[0]))
    middle = fma(fma(x, c[7], c[6]), x2, fma(x, c[5], c[4]))
    high = fma(fma(x, c[11], c[10]), x2, fma(x, c[9], c[8]))
    return fma(fma(high, x4, middle), x4, low)
