"""Rewards that come late: a ring of pending decisions, with a run axis."""

from typing import NamedTuple

import numpy as np

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.bandits.engine.buffers import Tickets
from unswayed.core.arrays import Floats, Ints, full
from unswayed.core.validation import check_memory

_ENTERED, _DELIVERED = range(2)


class Decisions(NamedTuple):
    """The latest decision of each run, in the learner's own buffers."""

    tickets: Tickets
    memo: Floats  # (runs, memo size)
    observed: Floats  # (runs,)


class Queue(NamedTuple):
    """Decision n of every run lies in row n mod capacity."""

    delay: int
    batch: int
    counts: Ints  # (2,) decisions entered, and delivered
    arm: Ints  # (capacity, runs), as are the next three
    probability: Floats
    tag: Ints
    observed: Floats
    memo: Floats  # (capacity, runs, memo size)


def empty_queue(latest: Decisions, delay: int, batch: int, most_decisions: float) -> Queue:
    runs, memo_size = latest.memo.shape
    shape = int(min(delay + batch, most_decisions)), runs
    needed = 8 * shape[0] * runs * (4 + memo_size)
    check_memory(needed, f"keeping {shape[0]:,} rewards waiting", "use a shorter delay or batch")
    arm, tag = np.empty(shape, np.int64), np.empty(shape, np.int64)
    memo = np.empty((*shape, memo_size))
    return Queue(delay, batch, full(2, 0, int), arm, np.empty(shape), tag, np.empty(shape), memo)


def enqueue(t: int, queue: Queue, latest: Decisions) -> None:
    row = queue.counts[_ENTERED] % len(queue.arm)
    queue.counts[_ENTERED] += 1
    for run in range(len(latest.observed)):
        queue.arm[row, run] = latest.tickets.arm[run]
        queue.probability[row, run] = latest.tickets.probability[run]
        queue.tag[row, run] = latest.tickets.tag[run]
        queue.observed[row, run] = latest.observed[run]
    for run in range(len(latest.observed) if latest.memo.shape[1] else 0):
        for entry in range(latest.memo.shape[1]):
            queue.memo[row, run, entry] = latest.memo[run, entry]


def deliver(t: int, queue: Queue, latest: Decisions, update: Routine) -> None:
    """Hand over what is due. It comes just before a choice, when the buffers are free."""
    if queue.counts[_ENTERED] % queue.batch:
        return
    while queue.counts[_DELIVERED] < queue.counts[_ENTERED] - queue.delay:
        row = queue.counts[_DELIVERED] % len(queue.arm)
        queue.counts[_DELIVERED] += 1
        for run in range(len(latest.observed)):
            latest.tickets.arm[run] = queue.arm[row, run]
            latest.tickets.probability[run] = queue.probability[row, run]
            latest.tickets.tag[run] = queue.tag[row, run]
            latest.observed[run] = queue.observed[row, run]
        for run in range(len(latest.observed) if latest.memo.shape[1] else 0):
            for entry in range(latest.memo.shape[1]):
                latest.memo[run, entry] = queue.memo[row, run, entry]
        call(update, t)
