"""For each arm, hold back the `budget` units of observed loss with the largest weights 1/p.

That is the most that an attacker could have added to the arm's importance-weighted loss. What is
left equals the largest value, over a cap τ, of Σ loss · min(weight, τ) − budget · τ. Any τ errs on
the safe side, so we try only the rungs of a ladder, eight to each doubling. It is then enough to
share each loss between the two rungs around its weight, keeping both mass and mass × weight.
Memory is fixed, nothing is biased, and the cap only ever climbs.
"""

from typing import NamedTuple

import numpy as np

from unswayed.bandits.game import Game
from unswayed.bandits.learners.parts.per_arm import PerArm, get, per_arm, put
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.validation import check_memory

_PER_DOUBLING, _DOUBLINGS = 8, 32
_TOP = _PER_DOUBLING * _DOUBLINGS
_HEAVIEST = 2.0**_DOUBLINGS * (1 - 2.0**-53)
# Rungs are the floats with three bits of mantissa, so a weight's leading bits name the one below.
_SPARE_BITS, _BITS_OF_ONE = 49, 1023 * _PER_DOUBLING


class Reserve(NamedTuple):
    budget: float
    cap: PerArm  # τ: a rung, or 0 until the reserve is full
    held: PerArm  # the mass on rungs above the cap
    mass: Floats  # (runs, arms, rungs); entries at or below the cap are stale
    overfull: Ints  # (runs,) an arm that holds more than the budget, or −1


def empty_reserve(game: Game, budget: float) -> Reserve:
    runs, arms = game.runs, game.arms
    check_memory(8 * runs * arms * (_TOP + 1), f"trimming {arms:,} arms", "use ExpRb")
    return Reserve(
        budget=budget,
        cap=per_arm(runs, arms, 0.0 if budget else 2.0**_DOUBLINGS),
        held=per_arm(runs, arms, 0.0),
        mass=np.zeros((runs, arms, _TOP + 1)),
        overfull=full(runs, -1, int),
    )


def _rung_below(weight: float) -> int:
    return position(int(np.float64(weight).view(np.int64) >> _SPARE_BITS) - _BITS_OF_ONE)


def _height(rung: int) -> float:
    return float(np.int64((rung + _BITS_OF_ONE) << _SPARE_BITS).view(np.float64))


def deposit(reserve: Reserve, run: int, arm: int, loss: float, weight: float) -> float:
    """Take in an observed loss, and return the weighted loss that passes under the cap."""
    weight = min(max(weight, 1.0), _HEAVIEST)
    cap, rung = get(reserve.cap, run, arm), _rung_below(weight)
    low, high = _height(rung), _height(rung + 1)
    upper = loss * (weight - low) / (high - low)
    reserve.mass[run, arm, rung] += loss - upper
    reserve.mass[run, arm, rung + 1] += upper
    held = get(reserve.held, run, arm) + (loss if low > cap else upper if low == cap else 0.0)
    put(reserve.held, run, arm, held)
    reserve.overfull[run] = arm if held > reserve.budget else -1
    return loss * min(weight, cap)


def raise_cap(reserve: Reserve, run: int, arm: int) -> float:
    """Climb until the budget covers what is held, and return the weighted loss set free."""
    cap, held, freed = get(reserve.cap, run, arm), get(reserve.held, run, arm), 0.0
    rung = _rung_below(cap) + 1 if cap else 0
    while held > reserve.budget and rung <= _TOP:
        freed += (held - reserve.budget) * (_height(rung) - cap)
        cap = _height(rung)
        if reserve.mass[run, arm, rung]:
            held = 0.0  # summed afresh, or rounding errors would be multiplied by the top rungs
            for above in range(rung + 1, _TOP + 1):
                held += reserve.mass[run, arm, above]
        rung += 1
    put(reserve.cap, run, arm, cap)
    put(reserve.held, run, arm, held if rung <= _TOP else 0.0)
    reserve.overfull[run] = -1
    return freed
