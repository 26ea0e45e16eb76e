"""Noise in bulk. Drawing it is most of a Gaussian lock's work, and NumPy's normals are slow."""

import functools
import math
import threading

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.routine import Routine
from unswayed.core.arrays import full

Singles = NDArray[np.float32]

_BATCH = 8192  # pairs of draws
_F = np.float32
_ROOT_HALF = int(_F(math.sqrt(0.5)).view(np.int32))
_LN_2, _QUARTER_TURN = _F(math.log(2)), _F(math.pi / 2)
_ATANH = tuple(_F(2 / power) for power in (7, 5, 3, 1))
_SINE = tuple(_F((-1) ** (power // 2) / math.factorial(power)) for power in (11, 9, 7, 5, 3, 1))
_COSINE = tuple(_F((-1) ** (power // 2) / math.factorial(power)) for power in (10, 8, 6, 4, 2, 0))


def fair_bits(rng: np.random.Generator, rows: int, columns: int) -> Singles:
    """Zeros and ones, equally likely."""
    count = rows * columns
    bits = np.unpackbits(_words(rng, count // 64 + 1).view(np.uint8), count=count)
    return bits.astype(np.float32).reshape(rows, columns)


class _ThreadBuffer(threading.local):
    """A thread's buffer and the routine that is bound to it, since binding is slow."""

    @functools.cached_property
    def parts(self) -> tuple[NDArray[np.int32], Routine]:
        words = full((2, _BATCH), 0, np.int32)
        return words, Routine(_box_muller, words[0], words[1])


_THREAD_BUFFER = _ThreadBuffer()


def normals(rng: np.random.Generator, rows: int, columns: int, deviation: float) -> Singles:
    """N(0, deviation²) draws, out to 6.6 deviations."""
    count, (buffer, transform) = rows * columns, _THREAD_BUFFER.parts
    words = _words(rng, (count + 1) // 2).view(np.int32).reshape(2, -1)
    for start in range(0, words.shape[1], _BATCH):
        block = words[:, start : start + _BATCH]
        used = buffer[:, : block.shape[1]]
        used[...] = block
        transform.run(block.shape[1])
        np.multiply(used.view(_F), _F(deviation), out=block.view(_F))
    return words.view(_F).ravel()[:count].reshape(rows, columns)


def _words(rng: np.random.Generator, count: int) -> NDArray[np.uint64]:
    return rng.integers(2**64, size=count, dtype=np.uint64)


def _box_muller(pairs: int, first: NDArray[np.int32], second: NDArray[np.int32]) -> None:
    """Replace each two random words by two normal floats; series, so that the loop vectorises."""
    for i in range(pairs):
        uniform = (_F(np.int32(first[i] & 0x7FFFFFFF)) + _F(0.5)) * _F(2.0**-31)
        radius = np.sqrt(_F(-2) * _log(uniform))
        angle = _F(second[i]) * _F(2.0**-31) * _QUARTER_TURN
        cosine = _polynomial(_COSINE, angle * angle)
        first[i] = _F(radius * (-cosine if first[i] < 0 else cosine)).view(np.int32)
        second[i] = _F(radius * angle * _polynomial(_SINE, angle * angle)).view(np.int32)


def _log(x: np.float32) -> np.float32:
    """With x = 2ᵉ·m and m between √½ and √2, ln x = e ln 2 + 2 atanh((m − 1)/(m + 1))."""
    bits = _F(x).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio = (mantissa - _F(1)) / (mantissa + _F(1))
    return _F(_F(exponent) * _LN_2 + ratio * _polynomial(_ATANH, ratio * ratio))


def _polynomial(coefficients: tuple[np.float32, ...], x: np.float32) -> np.float32:
    total = _F(0)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total
