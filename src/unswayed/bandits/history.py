"""What a learner has seen before a game begins."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unswayed.bandits.engine.learner_stages import LearnerRoutines
from unswayed.core.arrays import Floats, Ints
from unswayed.core.errors import InputError

MOST_REPLAYED = 10**9  # pulls, for a learner that cannot take sums
_CHUNK = 2**14


class History(NamedTuple):
    """Earlier pulls, to start a learner from. Rewards are scaled to [0, 1], higher being better.

    A learner that cannot take sums meets the pulls one by one, each with its arm's share of all
    pulls as its probability. Given counts, it meets them evenly mixed, each with its row's mean.

    Attributes:
        arms: (rows,) counted from 0.
        rewards: (rows,); with `counts`, each row's sum.
        counts: (rows,) the pulls in each row; by default one.
    """

    arms: ArrayLike
    rewards: ArrayLike
    counts: ArrayLike | None = None


class Rows(NamedTuple):
    """A `History` that has been checked."""

    arms: Ints  # (rows,), as are the rest
    totals: Floats
    counts: Floats

    @property
    def pulls(self) -> int:
        return int(self.counts.sum())


def checked_rows(history: History, arms: int, bounded: bool) -> Rows:
    try:
        given = History(*history)
        numbers, totals = np.asarray(given.arms, float), np.asarray(given.rewards, float)
        counts = np.ones_like(totals) if given.counts is None else np.asarray(given.counts, float)
    except TypeError, ValueError:
        raise InputError("history should be History(arms, rewards), of numbers") from None
    if not numbers.shape == totals.shape == counts.shape == (totals.size,):
        raise InputError("history: arms, rewards and counts should be lists of one length")
    if not np.isin(numbers, np.arange(arms)).all():
        raise InputError(f"history: arms should be whole numbers from 0 to {arms - 1}")
    if not ((counts >= 0) & (counts == np.floor(counts))).all() or counts.sum() > 10**15:
        raise InputError("history: counts should be whole numbers, from 0 up to 10^15 in all")
    if not np.isfinite(totals).all() or (bounded and ((totals < 0) | (totals > counts)).any()):
        wanted = "in [0, 1]" if bounded else "finite"
        raise InputError(f"history: each pull's reward should be {wanted}")
    used = counts > 0
    return Rows(numbers[used].astype(np.int64), totals[used], counts[used])


def teach(routines: LearnerRoutines, rows: Rows, arms: int, made: int = 0) -> Iterator[None]:
    """Take a learner that `warm_starts` through `rows` after `made` choices, yielding often."""
    learner, runs = routines.learner, len(routines.observed)
    counts = np.bincount(rows.arms, rows.counts, arms)
    if learner.capabilities.absorbs:
        totals = np.bincount(rows.arms, rows.totals, arms)
        tables = (np.tile(sums.astype(float), (runs, 1)) for sums in (counts, totals))
        routines.absorb(*tables).run(made + rows.pulls)
        return
    if rows.pulls > MOST_REPLAYED:
        raise InputError(f"{learner.name} takes a history of at most {MOST_REPLAYED:,} pulls")
    for order in _in_turn(rows):
        chosen, rewards = rows.arms[order], rows.totals[order] / rows.counts[order]
        routines.impose(chosen, counts[chosen] / counts.sum(), rewards).run(made)
        made += len(order)
        yield


def _in_turn(rows: Rows) -> Iterator[Ints]:
    """The row of each pull, a chunk at a time."""
    if rows.pulls == len(rows.counts):
        for first in range(0, rows.pulls, _CHUNK):
            yield np.arange(first, min(first + _CHUNK, rows.pulls))
        return
    pieces = -(-rows.pulls // max(_CHUNK, len(rows.counts)))
    counts, shuffler = rows.counts.astype(np.int64), np.random.default_rng(0)
    for piece in range(pieces):
        repeats = counts * (piece + 1) // pieces - counts * piece // pieces
        yield shuffler.permutation(np.arange(len(counts)).repeat(repeats))
