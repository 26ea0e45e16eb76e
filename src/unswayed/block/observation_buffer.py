"""Observations, drawn and decoded in batches ahead of the compiled loop.

Given its level and state, an observation is independent of everything else. So each (level,
state) has a queue of fresh ones, of which the loop takes the next, and Python replaces those taken.
Every step gets an observation of its own, while emissions and decoders stay ordinary NumPy code.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed.block.decoding.labels import Decoder, Observations, decode
from unswayed.block.environments.base import Emitter
from unswayed.core.arrays import Ints, full, position
from unswayed.core.validation import check_memory

_BUFFERED_FEATURES = 2**24


class Queues(NamedTuple):
    labels: NDArray[np.uint8]  # (levels, states × depth)
    taken: Ints  # (levels, states)
    depth: int
    empty: NDArray[np.bool_]  # (1,): whether some queue is empty


def take(queues: Queues, level: int, state: int) -> tuple[int, int]:
    """The place and label of `state`'s next observation. An episode takes one from each level."""
    taken = queues.taken[position(level), position(state)]
    queues.taken[position(level), position(state)] = taken + 1
    if taken + 1 == queues.depth:
        queues.empty[0] = True
    place = position(state * queues.depth + taken)
    return place, position(queues.labels[position(level), place])


class ObservationBuffer:
    """Queues at most `deepest` deep. With `keep`, observations are stored beside their labels."""

    def __init__(
        self, emit: Emitter, states: int, decoders: Sequence[Decoder], *, deepest: int, keep: bool
    ) -> None:
        self._emit, self._keep, self._decoders = emit, keep, list(decoders)
        layer = len(decoders) * states * emit.features
        depth = min(max(_BUFFERED_FEATURES // layer, 8), deepest)
        check_memory(8 * keep * layer * depth, "buffering observations", "use fewer features")
        self._observations: dict[int, Observations] = {}  # by level; laid out as the labels are
        self.queues = Queues(
            labels=full((len(decoders), states * depth), 0, np.uint8),
            taken=full((len(decoders), states), depth, int),
            depth=depth,
            empty=full(1, True, bool),
        )

    def refill(self) -> None:
        """Once a queue is empty, replace every observation that was taken."""
        labels, taken, depth, empty = self.queues
        if not empty[0]:
            return
        states = np.arange(taken.shape[1])
        shifts = states * depth - (taken.cumsum(axis=1) - taken)
        for level in np.flatnonzero(taken.any(axis=1)).tolist():
            fresh = self._emit(states.repeat(taken[level]), level)
            places = np.arange(len(fresh)) + shifts[level].repeat(taken[level])
            labels[level][places] = decode(self._decoders[level], fresh)
            if self._keep and level in self._observations:
                self._observations[level][places] = fresh
            elif self._keep:
                self._observations[level] = fresh.copy()
        taken[:], empty[0] = 0, False

    def use(self, decoders: Sequence[Decoder]) -> None:
        """Label the stored observations again where a decoder has changed."""
        for level, observations in self._observations.items():
            if decoders[level] is not self._decoders[level]:
                self.queues.labels[level] = decode(decoders[level], observations)
        self._decoders = list(decoders)

    def fetch(self, places: Ints) -> Observations:
        """The stored observations at (levels, episodes) `places`; zeros where those are −1."""
        fetched = np.stack([self._observations[h][row] for h, row in enumerate(places)])
        fetched[places < 0] = 0
        return fetched
