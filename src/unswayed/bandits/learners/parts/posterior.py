"""Beta posteriors on the scale of log-odds, and the chance that each gives the largest draw."""

import math

import numpy as np
from numpy.polynomial import legendre

from unswayed._jit.linking import cold
from unswayed.bandits.game import Offer, is_offered
from unswayed.core.arrays import Floats

_SMALL = 24
_ORDER = 10
_NEGLIGIBLE = -32.0  # a log-density


def _panel_rule() -> tuple[Floats, Floats, Floats]:
    """Gauss's nodes and weights on [0, 1], and the weights that integrate up to each node."""
    nodes, weights = legendre.leggauss(_ORDER)
    through_each = np.linalg.inv(legendre.legvander(nodes, _ORDER - 1))
    partial = legendre.legvander(nodes, _ORDER) @ legendre.legint(through_each, lbnd=-1)
    return (nodes + 1) / 2, weights / 2, partial / 2


def _small_stirling_error(n: float) -> float:
    return math.lgamma(n) - (n - 0.5) * math.log(n) + n - math.log(2 * math.pi) / 2


_NODES, _WEIGHTS, _PARTIAL_WEIGHTS = _panel_rule()
_STIRLING_ERROR = np.array([0.0, *map(_small_stirling_error, range(1, _SMALL))])


def _stirling_error(n: float) -> float:
    """ln Γ(n) less Stirling's formula."""
    if n < _SMALL:
        if n == int(n):
            return float(_STIRLING_ERROR[int(n)])
        return _small_stirling_error(n)
    inverse = 1.0 / n
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680))))


@cold
def density(a: float, b: float, odds: float) -> float:
    """The density of the log-odds of Beta(a, b), without the cancellation of large ln Γ terms."""
    n = a + b
    ratio = n / (1.0 + odds)
    fall = a * math.log(ratio * odds / a) + b * math.log(ratio / b)
    error = _stirling_error(n) - _stirling_error(a) - _stirling_error(b)
    return math.sqrt(a * b / (2.0 * math.pi * n)) * math.exp(fall + error)


def _spread(a: float, b: float) -> float:
    return math.sqrt(1.0 / a + 1.0 / b)


def _upper_edge(a: float, b: float) -> float:
    """The log-odds above which there is next to no mass."""
    reach = 8.0 * _spread(a, b)
    while density(a, b, a / b * math.exp(reach)) > math.exp(_NEGLIGIBLE):
        reach *= 1.25
    return math.log(a / b) + reach


@cold
def winning_chances(a: Floats, b: Floats, offer: Offer, out: Floats) -> None:
    """Integrate fᵢ · Πⱼ Fⱼ over j ≠ i downwards, in panels as narrow as the posteriors in reach."""
    arms, x = len(out), -math.inf
    edge, above = np.empty(arms), np.zeros(arms)
    f, cdf, joint = np.zeros((arms, _ORDER)), np.ones((arms, _ORDER)), np.empty(_ORDER)
    odds = np.empty(_ORDER)
    for arm in range(arms):
        out[arm] = 0.0
        edge[arm] = _upper_edge(a[arm], b[arm]) if is_offered(offer, arm) else -math.inf
        x = max(x, edge[arm])
    left, found = 1.0, 0.0  # the chance that every draw is below x, and that one is above
    while left > 1e-13 and found < 1.0 - 1e-13:
        width = math.inf
        for arm in range(arms):
            width = min(width, max(x - edge[arm], _spread(a[arm], b[arm])))
        for node in range(_ORDER):
            odds[node], joint[node] = math.exp(x - width * _NODES[node]), 1.0
        x, left, added = x - width, 1.0, 0.0
        for arm in range(arms):
            if edge[arm] > x:
                for node in range(_ORDER):
                    f[arm, node] = width * density(a[arm], b[arm], odds[node])
                for node in range(_ORDER):
                    below = 1.0 - above[arm]
                    for other in range(_ORDER):
                        below -= _PARTIAL_WEIGHTS[node, other] * f[arm, other]
                    cdf[arm, node] = max(below, 1e-30)
                    joint[node] *= cdf[arm, node]
        for arm in range(arms):
            if edge[arm] > x:
                for node in range(_ORDER):
                    mass = _WEIGHTS[node] * f[arm, node]
                    above[arm] += mass
                    won = mass * joint[node] / cdf[arm, node]
                    out[arm] += won
                    added += won
                left *= max(1.0 - above[arm], 0.0)
        found += added
        # With huge counts, rounding can leave a sliver of mass that is never found.
        if found > 0.5 and added < 1e-14:
            break
    found = 0.0  # summed again, since a sum in another order can be less than one of its terms
    for arm in range(arms):
        found += out[arm]
    for arm in range(arms):
        out[arm] /= found
