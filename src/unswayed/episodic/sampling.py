"""Draw a pair's outcome in constant time, by Walker's alias method."""

from typing import NamedTuple

import numpy as np

from unswayed._jit.routine import Routine
from unswayed.core.arrays import Floats, Ints, position
from unswayed.core.streams import Stream, uniform
from unswayed.episodic.model import Model

_BITS = 40  # of a draw; times the most outcomes that a pair can have, it fits in 63
_ONE = 1 << _BITS


class Sampler(NamedTuple):
    """A model's outcomes, with the first state as those of one more pair."""

    first: Ints
    next_state: Ints
    reward: Floats
    keep: Ints  # the chance, out of `_ONE`, that a draw stays on this outcome
    jump: Ints  # how far away the outcome is that it otherwise takes


def sampler_of(model: Model) -> Sampler:
    starts = np.flatnonzero(model.initial)
    size = len(model.reward) + len(starts)
    sampler = Sampler(
        np.append(model.first, size),
        np.append(model.next_state, starts),
        np.append(model.reward, np.zeros(len(starts))),
        np.full(size, _ONE),
        np.zeros(size, np.int64),
    )
    Routine(_pair_up, sampler, np.append(model.probability, model.initial[starts])).run()
    return sampler


def _pair_up(_: int, sampler: Sampler, probability: Floats) -> None:
    """Fill up each unlikely outcome's slot from a likely one, in a single sweep."""
    for pair in range(len(sampler.first) - 1):
        start, stop = sampler.first[pair], sampler.first[pair + 1]
        even, donor = 1.0 / (stop - start), start
        for scanned in range(start, stop):
            # A donor that has given too much needs filling in its turn, if the scan has passed it.
            short = scanned
            while short <= scanned and probability[short] < even:
                while donor < stop and probability[donor] < even:
                    donor += 1
                if donor == stop:
                    break
                sampler.keep[short] = int(probability[short] / even * _ONE)
                sampler.jump[short] = donor - short
                probability[donor] -= even - probability[short]
                short = donor


def draw(sampler: Sampler, pair: int, stream: Stream) -> int:
    """The index of one of the pair's outcomes."""
    start = sampler.first[position(pair)]
    scaled = int(uniform(stream) * _ONE) * (sampler.first[position(pair) + 1] - start)
    slot = position(start + (scaled >> _BITS))
    leaves = (sampler.keep[slot] - 1 - (scaled & (_ONE - 1))) >> 63  # all ones or all zeros
    return position(slot + (sampler.jump[slot] & leaves))


def draw_start(sampler: Sampler, stream: Stream) -> int:
    return int(sampler.next_state[draw(sampler, len(sampler.first) - 2, stream)])
