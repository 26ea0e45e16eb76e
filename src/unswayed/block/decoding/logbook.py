"""What exploration has seen, level by level, under labels that change as the decoders improve."""

from typing import NamedTuple

import numpy as np

from unswayed.block.decoding.labels import ENDED, UNKNOWN, Observations
from unswayed.core.arrays import Floats, Ints

_WHOLE_BYTES = 2**27  # past this many bytes of observations, a batch is kept only near its level
_NEAR = 3


class Episodes(NamedTuple):
    """Episodes as the learner saw them, level first."""

    observations: Observations  # (horizon + 1, episodes, features)
    labels: Ints  # (horizon + 1, episodes)
    actions: Ints  # (horizon, episodes)
    rewards: Floats  # (horizon, episodes)


class Visits(NamedTuple):
    """Each episode's pass through one level, with the step before it and the step after."""

    previous_labels: Ints
    previous_actions: Ints
    labels: Ints
    actions: Ints
    rewards: Floats
    next_labels: Ints

    def of(self, rows: Ints) -> Visits:
        return Visits._make(column[rows] for column in self)

    def paid_well(self) -> Ints:
        """1 where the reward is above the mean for its action, and otherwise 0."""
        totals, tries = np.bincount(self.actions, self.rewards), np.bincount(self.actions)
        return (self.rewards > totals[self.actions] / tries[self.actions]).astype(np.int64)

    def steps(self) -> Visits:
        """The visits that took place and whose outcome is known."""
        return self.of(np.flatnonzero((self.labels != ENDED) & (self.next_labels != UNKNOWN)))


class Logbook:
    """Whole episodes while they are cheap, since their memory grows as the horizon cubed."""

    def __init__(self, horizon: int) -> None:
        self.episodes = self._bytes = 0
        self._visits: list[list[Visits]] = [[] for _ in range(horizon + 1)]
        self._observations: list[list[Observations]] = [[] for _ in range(horizon + 1)]

    @property
    def is_full(self) -> bool:
        return self._bytes > _WHOLE_BYTES

    def add(self, batch: Episodes, level: int) -> None:
        """Keep a batch that was ordered for the decoder of `level`."""
        levels, size = batch.labels.shape
        self.episodes += size
        self._bytes += batch.observations.nbytes
        near = _NEAR if self.is_full else levels
        kept = range(max(level - near, 0), min(level + near + 1, levels))
        # Neighbouring levels share their columns, so that `relabel` reaches both.
        labels = {h: batch.labels[h].copy() for h in kept}
        actions = {h: batch.actions[h].copy() for h in kept if h + 1 < levels}
        nothing, unknown = np.zeros(size, np.int64), np.full(size, UNKNOWN)
        labels[-1], labels[levels] = nothing, np.full(size, ENDED)
        for h in kept:
            before = labels.get(h - 1, unknown), actions.get(h - 1, nothing)
            rewards = batch.rewards[h].copy() if h in actions else np.zeros(size)
            after = actions.get(h, nothing), rewards, labels.get(h + 1, unknown)
            self._visits[h].append(Visits._make((*before, labels[h], *after)))
            self._observations[h].append(batch.observations[h].copy())

    def visits(self, level: int) -> Visits:
        if not self._visits[level]:
            return Visits._make(np.zeros(0, np.int64) for _ in Visits._fields)
        return Visits._make(map(np.concatenate, zip(*self._visits[level], strict=True)))

    def observations(self, level: int) -> Observations:
        """A row for each of `visits(level)`; meaningless where the episode had ended."""
        return np.concatenate(self._observations[level])

    def relabel(self, level: int, labels: Ints) -> None:
        """Give each of `visits(level)` a new label, unless its episode had ended."""
        start = 0
        for visits in self._visits[level]:
            old = visits.labels
            np.copyto(old, labels[start : start + len(old)], where=old != ENDED)
            start += len(old)
