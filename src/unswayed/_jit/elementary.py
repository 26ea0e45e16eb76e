"""An exponential that vectorises, and that gives the same bits in a lane, alone and on any CPU."""

import math

import numpy as np

from unswayed._jit.intrinsics import fma

_LN_2 = 0.6931471805599453
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13))


def exp(x: float) -> float:
    """e^x for |x| ≤ 700, in compiled code, with a relative error below 1e-15 · (1 + |x|)."""
    shifted = fma(x, 1 / _LN_2, _ROUNDER)
    power_of_two = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    r, c = fma(shifted - _ROUNDER, -_LN_2, x), _TAYLOR
    # Estrin's scheme: the terms do not wait for each other as in Horner's.
    r2 = r * r
    r4 = r2 * r2
    low = fma(fma(c[3], r, c[2]), r2, r + 1.0)
    middle = fma(fma(c[7], r, c[6]), r2, fma(c[5], r, c[4]))
    high = fma(fma(c[12], r2, fma(c[11], r, c[10])), r2, fma(c[9], r, c[8]))
    return float(fma(fma(high, r4, middle), r4, low) * power_of_two)
