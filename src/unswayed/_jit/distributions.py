"""Normal, gamma and beta draws for kernels."""

import math

import numpy as np

from unswayed._jit.linking import cold
from unswayed.core.arrays import Floats, position
from unswayed.core.streams import Stream, uniform

_LAYERS = 256
_TAIL = 3.6541528853610088  # where the lowest of 256 layers of equal area meets the curve


def _ziggurat() -> Floats:
    """The half-widths of the layers that cover exp(−x²/2), from the bottom up."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    widths = [area / height, _TAIL]
    while len(widths) < _LAYERS:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


_WIDTH = _ziggurat()
_HEIGHT = np.exp(-(_WIDTH**2) / 2)


@cold
def _beyond_the_core(stream: Stream, layer: int, x: float) -> float:
    """The draw that a point on a layer's overhang stands for, or NaN if it is rejected."""
    if layer:
        height = _HEIGHT[layer] + uniform(stream) * (_HEIGHT[layer + 1] - _HEIGHT[layer])
        return x if height < math.exp(-0.5 * x * x) else math.nan
    while True:
        excess = -math.log(1.0 - uniform(stream)) / _TAIL
        if -2.0 * math.log(1.0 - uniform(stream)) > excess * excess:
            return math.copysign(_TAIL + excess, x)


def _ziggurat_point(stream: Stream) -> float:
    """A standard normal draw, or rarely NaN."""
    scaled = uniform(stream) * _LAYERS
    layer = position(int(scaled))
    x: float = (2.0 * (scaled - layer) - 1.0) * _WIDTH[layer]
    return _beyond_the_core(stream, layer, x) if abs(x) >= _WIDTH[layer + 1] else x


def gaussian(stream: Stream) -> float:
    """A standard normal draw, by Marsaglia and Tsang's ziggurat."""
    while True:
        x = _ziggurat_point(stream)
        if not math.isnan(x):
            return x


def gamma_spread(shape: float) -> float:
    """What `gamma` needs of a shape, and is worth keeping for repeated draws."""
    return 1.0 / math.sqrt(9.0 * shape - 3.0)


def gamma(stream: Stream, shape: float, spread: float) -> float:
    """A Gamma(shape, 1) draw for shape ≥ 1, by Marsaglia and Tsang's method and their ziggurat."""
    d = shape - 1.0 / 3.0
    while True:
        x = _ziggurat_point(stream)
        root = 1.0 + spread * x
        if root > 0.0:  # false for NaN
            v, u = root * root * root, uniform(stream)
            # The first test bounds the second from below, by the series of ln(root).
            if (1.0 - u) * 108.0 * d * min(root, 1.0) > (x * x) * (x * x):
                return d * v
            if math.log(u) < 0.5 * x * x + d * (1.0 - v + math.log(v)):
                return d * v


@cold
def _log_gamma_draw(stream: Stream, shape: float) -> float:
    """In logarithms, because a draw with a small shape can underflow."""
    boost = math.log(1.0 - uniform(stream)) / shape if shape < 1.0 else 0.0
    shape += shape < 1.0
    return math.log(gamma(stream, shape, gamma_spread(shape))) + boost


def beta(stream: Stream, a: float, b: float) -> float:
    """A Beta(a, b) draw, for any positive `a` and `b`."""
    return 1.0 / (1.0 + math.exp(_log_gamma_draw(stream, b) - _log_gamma_draw(stream, a)))
