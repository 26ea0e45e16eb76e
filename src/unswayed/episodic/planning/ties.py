"""Among tied actions the least visited wins, and then the lowest. A table makes that one shift."""

import itertools

import numpy as np

from unswayed._jit.vector4 import LANES
from unswayed.core.arrays import Floats, Ints, position

_PAIRS = tuple(itertools.combinations(range(LANES), 2))


def _tabulate() -> Ints:
    """For each outcome of comparing `_PAIRS`, the winner of each set of lanes, in two bits."""
    table = np.zeros(2 ** len(_PAIRS), np.int64)
    for order in itertools.permutations(range(LANES)):
        swaps = sum((order.index(b) < order.index(a)) << bit for bit, (a, b) in enumerate(_PAIRS))
        for tied in range(1, 2**LANES):
            table[swaps] |= next(lane for lane in order if tied >> lane & 1) << 2 * tied
    return table


_WINNERS = _tabulate()


def preference(visits: Floats, group: int) -> int:
    """The group's order of preference, for `preferred`."""
    swaps, bit = 0, 0
    for a in range(LANES):
        for b in range(a + 1, LANES):
            swaps |= (visits[group, b] < visits[group, a]) << bit
            bit += 1
    return int(_WINNERS[position(swaps)])


def preferred(preference: int, tied: int) -> int:
    """The winner among the lanes whose bits are set in `tied`."""
    return preference >> 2 * tied & LANES - 1
