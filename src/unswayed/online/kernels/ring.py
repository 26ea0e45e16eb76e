"""The recent decisions that are learned from, open or closed.

Decision number n lives in slot n mod capacity, so memory stays flat.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.routine import Routine
from unswayed.core.arrays import Floats, Ints, position

# What has become of a decision. These values are stored in files.
FORGOTTEN, WAITING, HELD, REWARDED, EXPIRED, REWARDED_LATE, DROPPED, RETRACTED = range(8)

_FIRST_CAPACITY, _LARGEST_LEAP = 2**14, 2**19


class Counters(NamedTuple):
    """Each is (1,), so that kernels can change it. The first seven are `Counts`."""

    decisions: Ints
    updates: Ints
    pending: Ints
    expired: Ints
    retired: Ints
    late: Ints
    repeats: Ints
    held: Ints  # of the pending, those that have their reward
    clipped: Ints
    unlearned: Ints
    no_room: Ints  # of the unlearned, those that came while `max_pending` were open
    retracted: Ints
    made: Ints  # the last decision's number
    oldest: Ints  # all before this number have closed
    first: Ints  # the first number in the ring
    steps: Ints  # taken by the learner


class Rows(NamedTuple):
    """Each is (capacity,), which is a power of 2."""

    writer: Ints
    sequence: Ints
    arm: NDArray[np.int32]  # its key
    probability: Floats
    tag: Ints
    time: Floats
    source: Ints
    offer: Ints  # its key in the history's offers; 0 for every arm
    reward: Floats  # scaled; NaN if none has come
    status: NDArray[np.int8]
    memo: Floats  # (capacity, the learner's `memo_size`)


class Ring(NamedTuple):
    rows: Rows
    # (2 · capacity,) the order in which the learner met the decisions: 2n commits number n, and
    # 2n + 1 learns its reward.
    steps: Ints
    # A chained hash index from ids to numbers. A chain ends where it leaves the ring.
    latest: Ints  # (capacity,) by hash
    earlier: Ints  # (capacity,) by slot
    counters: Counters


def blank_counters() -> Counters:
    counters = Counters._make(np.zeros((len(Counters._fields), 1), np.int64))
    counters.oldest[0] = counters.first[0] = 1
    return counters


def slot_of(column: NDArray[Any], number: int) -> int:
    return position(number & (len(column) - 1))


def is_open(status: Any) -> Any:
    return (status == WAITING) | (status == HELD)


def index(latest: Ints, earlier: Ints, number: int, hashed: int) -> None:
    bucket = slot_of(latest, hashed)
    earlier[slot_of(earlier, number)], latest[bucket] = latest[bucket], number


def find(ring: Ring, writer: int, sequence: int) -> int:
    """A decision's number, or 0 if it is not here."""
    number: int = ring.latest[slot_of(ring.latest, writer + sequence)]
    while number >= ring.counters.first[0]:
        slot = slot_of(ring.earlier, number)
        if ring.rows.sequence[slot] == sequence and ring.rows.writer[slot] == writer:
            return number
        number = ring.earlier[slot]
    return 0


def _indexing(first: int, latest: Ints, earlier: Ints, hashes: Ints) -> None:
    for place in range(len(hashes)):
        index(latest, earlier, first + place, hashes[place])


def between(column: NDArray[Any], start: int, stop: int) -> NDArray[Any]:
    """A copy of a ring's entries from `start` up to `stop`."""
    head = column[start % len(column) :][: stop - start]
    return np.concatenate([head, column[: stop - start - len(head)]])


def _place(column: NDArray[Any], start: int, values: NDArray[Any]) -> None:
    head = column[start % len(column) :][: len(values)]
    head[:], column[: len(values) - len(head)] = values[: len(head)], values[len(head) :]


def contents(ring: Ring, first_step: int) -> tuple[Rows, Ints]:
    """Copies of the rows, and of the steps from `first_step`, in order."""
    first, stop = ring.counters.first.item(), ring.counters.made.item() + 1
    rows = Rows._make(between(column, first, stop) for column in ring.rows)
    return rows, between(ring.steps, first_step, ring.counters.steps.item())


def _zeros(count: int, kind: Any, place: int) -> NDArray[Any]:
    """Columns that began at the same place in a page would all compete for one cache set."""
    skipped = 320 * place // np.dtype(kind).itemsize
    return np.zeros(count + skipped, kind)[skipped:]


def blank_rows(count: int, memo_size: int) -> Rows:
    kinds = [int, int, np.int32, float, int, float, int, int, float, np.int8]
    columns = (_zeros(count, kind, place) for place, kind in enumerate(kinds))
    return Rows._make([*columns, np.zeros((count, memo_size))])


def filled(rows: Rows, steps: Ints, counters: Counters, expected: int = 0) -> Ring:
    """A ring with room for more than these `contents`.

    Memory is not used until it is written, so one leap towards the rows `expected` spares copying.
    """
    wanted = max(len(rows.status), min(expected * 3 // 2, _LARGEST_LEAP - 1))
    capacity = max(1 << wanted.bit_length(), _FIRST_CAPACITY)
    blank = (_zeros(times * capacity, int, place) for place, times in enumerate((2, 1, 1), 10))
    ring = Ring._make([blank_rows(capacity, rows.memo.shape[1]), *blank, counters])
    columns: Iterable[tuple[Any, Any]] = zip(ring.rows, rows, strict=True)
    for column, values in columns:
        _place(column, counters.first.item(), values)
    _place(ring.steps, counters.steps.item() - len(steps), steps)
    if len(rows.status):
        hashes = rows.writer + rows.sequence
        Routine(_indexing, ring.latest, ring.earlier, hashes).run(counters.first.item())
    return ring
