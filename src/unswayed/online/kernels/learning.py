"""The kernels through which a policy reaches its learner."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.bandits.engine.buffers import Tickets
from unswayed.core.arrays import Floats, Ints, Words
from unswayed.online.kernels.ring import RETRACTED, Ring, Rows, slot_of

RETIRED = -1  # in place of an arm's position
# Places in `routines`. After `DRAW` and `REPORT` come their forms for only some of the arms.
DRAW, REPORT, COMMIT, UPDATE, COUNT_OFFERS, RECORD_OFFER, IMPOSE = 0, 2, 4, 5, 6, 7, 8
ROUTINES = 9
DRAW_ALONE = 8  # without moving the stream that copies share


class Totals(NamedTuple):
    """Each is (arms,)."""

    closed: Ints
    silent: Ints  # of those, the unanswered
    earned: Floats  # the others' scaled rewards


class Availability(NamedTuple):
    """Which arms are on offer, and how often each has not been. Each is (arms,)."""

    offered: NDArray[np.bool_]  # read only when a kernel is told that the offer is a `subset`
    offers: Ints  # as the learner's `Offer` has them
    missed: Ints  # choices made while the arm was unavailable or not yet added
    missed_share: Floats  # the same, as a share of the pending choices


class LearnerInput(NamedTuple):
    """A learner's buffers, what is counted beside it, and the addresses of its routines."""

    tickets: Tickets
    memo: Floats  # (1, `memo_size` + the raw features)
    memo_size: int  # the learner's own part
    is_fresh: Ints  # (1,) the next decision to be committed was drawn here, just now
    observed: Floats  # (1,)
    chances: Floats  # (arms,)
    stream: Words  # (1,) the same in every copy that has applied the same events
    own_stream: Words  # (1,) this copy's alone
    lockstep: bool  # choices come from `stream`, so each copy and each replay draws them again
    reports: bool  # each decision's probability is worked out
    counts_offers: bool  # the learner needs `missed`
    keys: Ints  # (arms,) by position
    positions: Ints  # (arms there have been,) by key
    totals: Totals
    availability: Availability
    uneven: Ints  # (1,) whether any arm has missed a choice
    rounds: Ints  # (1,) choices committed
    taught: Ints  # (1,) of those, the closed
    inherited: Ints  # (1,) decisions up to this number were made by a learner that it replaced
    upkeeps: Ints  # (1,)
    # (1,) `taught` + `upkeeps` when `chances` were worked out, for a learner whose chances change
    # only with those; otherwise −1.
    reported_at: Ints
    keeps_chances: bool
    routines: Ints  # (ROUTINES,)


def counting_offers(subset: int, learner: LearnerInput) -> None:
    """Count, for each available arm, the closed decisions at which it was on offer.

    Supposing that pending decisions close in no particular order takes one share for each arm,
    and is exact once they have closed.
    """
    arms, made = learner.availability, learner.rounds[0]
    pending = made - learner.taught[0]
    for arm in range(len(arms.offers)):
        closed = made - arms.missed[arm] - pending * (1.0 - arms.missed_share[arm])
        arms.offers[arm] = int(max(closed, 0.0) + 1.5) * (arms.offered[arm] | (subset == 0))


def recording_offer(subset: int, learner: LearnerInput) -> None:
    arms, weight = learner.availability, 1.0 / (learner.rounds[0] - learner.taught[0] + 1)
    for arm in range(len(arms.offers)):
        absent = (subset != 0) & (not arms.offered[arm])
        arms.missed[arm] += absent
        share = arms.missed_share[arm] + weight * (absent - arms.missed_share[arm])
        arms.missed_share[arm] = share if share > 1e-30 else 0.0  # subnormal numbers are slow
    learner.uneven[0] = 1


def consulting(request: int, learner: LearnerInput) -> None:
    """`DRAW` the next choice into the tickets, or `REPORT` its chances. Add 1 for a subset."""
    subset, shared = request & 1 != 0, learner.stream[0]
    restricted = subset or learner.uneven[0] != 0
    if request & REPORT:
        stamp = learner.taught[0] + learner.upkeeps[0]
        if stamp == learner.reported_at[0] and not restricted:
            return
        learner.reported_at[0] = stamp if learner.keeps_chances and not restricted else -1
    if restricted:
        call(learner.routines[COUNT_OFFERS], request & 1)
    if request & DRAW_ALONE:
        learner.stream[0] = learner.own_stream[0]
    call(learner.routines[(request & REPORT) + restricted], learner.rounds[0] + 1)
    if request & DRAW_ALONE:
        learner.own_stream[0], learner.stream[0] = learner.stream[0], shared


def stepping(step: int, learner: LearnerInput, rows: Rows, default: Floats) -> None:
    """For step 2n, commit to decision n. For 2n + 1, learn its reward, or else the default."""
    slot = slot_of(rows.time, step >> 1)
    arm = learner.tickets.arm[0] = learner.positions[rows.arm[slot]]
    learner.tickets.probability[0], learner.tickets.tag[0] = rows.probability[slot], rows.tag[slot]
    for place in range(learner.memo.shape[1]):
        learner.memo[0, place] = rows.memo[slot, place]
    if step & 1:
        is_own = step >> 1 > learner.inherited[0]
        learner.taught[0] += is_own
        if arm != RETIRED:
            is_silent = math.isnan(rows.reward[slot])
            learner.observed[0] = default[0] if is_silent else rows.reward[slot]
            if is_own:
                call(learner.routines[UPDATE], learner.rounds[0])
            elif learner.routines[IMPOSE]:  # as in a warm start, for the ticket is another's
                share = (learner.totals.closed[arm] + 1) / (learner.rounds[0] + len(learner.keys))
                learner.tickets.probability[0] = min(share, 1.0)
                call(learner.routines[IMPOSE], learner.rounds[0])
                learner.rounds[0] += 1
                learner.taught[0] += 1
            learner.totals.closed[arm] += 1
            learner.totals.silent[arm] += is_silent
            learner.totals.earned[arm] += 0.0 if is_silent else rows.reward[slot]
        return
    if arm == RETIRED:
        raise ValueError("a recorded arm does not exist")
    if learner.counts_offers and (rows.offer[slot] or learner.uneven[0]):
        call(learner.routines[RECORD_OFFER], rows.offer[slot])
    learner.rounds[0] += 1
    call(learner.routines[COMMIT], learner.rounds[0])
    for place in range(learner.memo_size):  # with features, it may have been worked out again
        rows.memo[slot, place] = learner.memo[0, place]


def take_step(step: int, learner: LearnerInput, ring: Ring, default: Floats) -> None:
    """Take a new step, and keep it for replays."""
    stepping(step, learner, ring.rows, default)
    ring.steps[slot_of(ring.steps, ring.counters.steps[0])] = step
    ring.counters.steps[0] += 1


def replaying(
    stop: int, rows: Rows, steps: Ints, at: Ints, lockstep: bool, consult: Routine, take: Routine
) -> None:
    """Take the steps from `at[0]` up to `stop` again, leaving out retracted decisions.

    It returns early at a decision whose offer is not the one loaded, and puts that in `at[1]`.
    """
    while at[0] < stop:
        step = steps[slot_of(steps, at[0])]
        slot, commits = slot_of(rows.time, step >> 1), step & 1 == 0
        if rows.status[slot] != RETRACTED:
            if commits and rows.offer[slot] and rows.offer[slot] != at[1]:
                at[1] = rows.offer[slot]
                return
            if commits and lockstep:
                call(consult, DRAW + (rows.offer[slot] != 0))
            call(take, step)
        at[0] += 1


def rehearsing(t: int, learner: LearnerInput, counts: Ints, means: Floats) -> None:
    """Let the learner choose, and pay it each arm's mean, until an arm's count is used up."""
    while True:
        call(learner.routines[DRAW], learner.rounds[0] + 1)
        arm = learner.tickets.arm[0]
        if not counts[arm]:
            return
        counts[arm] -= 1
        learner.rounds[0] += 1
        learner.taught[0] += 1
        learner.observed[0] = means[arm]
        call(learner.routines[COMMIT], learner.rounds[0])
        call(learner.routines[UPDATE], learner.rounds[0])
