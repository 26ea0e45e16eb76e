"""Among tied actions the least visited wins, and then the lowest. A table makes that one shift.

A learner that forgives records has long ties at its cap, in which that would try every bad action
as often as the good one. It first prefers the action that is best if the records are true.
"""

import itertools

import numpy as np

from unswayed._jit.vector4 import LANES, Lanes, fma, load, maximum, minimum, spread, sqrt
from unswayed.core.arrays import Floats, Ints, position
from unswayed.episodic.planning.counts import UNROLLED, OutcomeCounts

_LOG_TERM = 2.0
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


def first_lane(tied: int) -> int:
    """The lowest of the lanes whose bits are set in `tied`."""
    return preferred(int(_WINNERS[0]), tied)


def untrimmed_bound(counts: OutcomeCounts, group: int, later: Floats, cap: float) -> Lanes:
    """A Bernstein bound on the group's Q-values that trusts every record.

    With the shortfalls' mean m and variance v, and ε = `_LOG_TERM`/n, it is
    cap − m/(1 + ε) + √(2vε). No guarantee rests on it, so it is narrow and in closed form.
    """
    records, total, squares = counts.records, spread(0.0), spread(0.0)
    block = position(counts.start[group])
    while block < counts.stop[group]:
        for slot in range(block, block + UNROLLED):
            onward = later[position(records.next_state[slot] + 1)]
            shortfall = cap - records.reward[slot] - onward
            weighted = load(records.times, slot) * shortfall
            total, squares = total + weighted, fma(weighted, shortfall, squares)
        block += UNROLLED
    visits = load(counts.visits, group)
    per_visit = 1.0 / maximum(visits, 1.0)
    spread_of_total = maximum(squares - total * total * per_visit, 0.0)
    deviation = sqrt(2.0 * _LOG_TERM * spread_of_total) * per_visit
    return minimum(cap - total / (visits + _LOG_TERM) + deviation, cap)
