"""Closing decisions, which is when the learner gets their rewards."""

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.core.arrays import Floats, Ints
from unswayed.online.kernels import silence
from unswayed.online.kernels.learning import RETIRED, LearnerInput, take_step
from unswayed.online.kernels.ring import (
    DROPPED,
    EXPIRED,
    HELD,
    REWARDED,
    Ring,
    is_open,
    slot_of,
)

RELEASE, REVIEW = range(2)

_CLOCK_SLACK = 1.0  # seconds that the clock may step back unheeded


def count_reward(ring: Ring, slot: int, positions: Ints) -> None:
    is_retired = positions[ring.rows.arm[slot]] == RETIRED
    ring.rows.status[slot] = DROPPED if is_retired else REWARDED
    ring.counters.retired[0] += is_retired
    ring.counters.updates[0] += not is_retired


def closing(number: int, ring: Ring, learner: LearnerInput, default: Floats) -> None:
    slot, counters = slot_of(ring.latest, number), ring.counters
    take_step(2 * number + 1, learner, ring, default)
    counters.pending[0] -= 1
    if ring.rows.status[slot] == HELD:
        counters.held[0] -= 1
        count_reward(ring, slot, learner.positions)
    else:
        ring.rows.status[slot] = EXPIRED
        counters.expired[0] += 1


def closing_due(
    max_age: int, ring: Ring, now: Floats, clock: Floats, window: float, close: Routine
) -> None:
    """Close the decisions whose window has passed, and those with `max_age` more after them."""
    oldest, made, times = ring.counters.oldest, ring.counters.made[0], ring.rows.time
    if now[0] < clock[0] - _CLOCK_SLACK:  # stamps from the future would hold up all after them
        for number in range(oldest[0], made + 1):
            slot = slot_of(times, number)
            times[slot] = min(times[slot], now[0])
    clock[0] = now[0]
    while oldest[0] <= made:
        slot = slot_of(times, oldest[0])
        if is_open(ring.rows.status[slot]):
            if made - oldest[0] < max_age and now[0] < times[slot] + window:
                break
            call(close, oldest[0])
        oldest[0] += 1


def presuming(request: int, quiet: silence.Silence, ring: Ring, close: Routine) -> None:
    """`REVIEW` whether silence is an answer. If it no longer is, `RELEASE` the held rewards."""
    if request == REVIEW and silence.review(quiet, ring.counters, ring.rows.status):
        quiet.presuming[0] = 1
    elif request == RELEASE or quiet.presuming[0]:
        quiet.presuming[0] = 0
        for number in range(ring.counters.oldest[0], ring.counters.made[0] + 1):
            if ring.rows.status[slot_of(ring.latest, number)] == HELD:
                call(close, number)
