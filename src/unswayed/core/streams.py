"""Random streams: one SplitMix64 generator for each (seed, run, role).

A draw is a hash of a counter, so the whole state is one integer, and an environment can jump to
the draws of any round and arm. That is why every learner meets the same rewards.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from unswayed.core.arrays import Words

_STEP = np.uint64(0x9E3779B97F4A7C15)
_MIX_1, _MIX_2 = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_PER_ROUND, _PER_SLOT = np.uint64(0xD1342543DE82EF95), np.uint64(0xDA942042E4DD58B5)
_HASH_START, _HASH_FACTOR = 0x8B51F9DD, 0x58F38DED  # SeedSequence's INIT_B and MULT_B


class Role(IntEnum):
    ENVIRONMENT = 0
    ATTACKER = 1
    LEARNER = 2


class Stream(NamedTuple):
    """One run's generator, within a batch's counters."""

    counters: Words
    run: int


def stream_keys(seed: int, role: Role, runs: range) -> Words:
    """Each run's first counter. It does not depend on which other runs are asked for."""
    # This is `SeedSequence.generate_state`, which cannot itself skip the earlier runs' words.
    pool = np.random.SeedSequence(seed, spawn_key=(int(role),)).pool
    first, count = 2 * runs.start, 2 * len(runs)
    factors = np.full(count + 1, _HASH_FACTOR, np.uint32)
    factors[0] = _HASH_START * pow(_HASH_FACTOR, first, 2**32) % 2**32
    hashes = factors.cumprod(dtype=np.uint32)
    words = (np.resize(np.roll(pool, -first), count) ^ hashes[:-1]) * hashes[1:]
    words ^= words >> 16
    return np.asarray(words.astype("<u4").view("<u8"), np.uint64)


def seek(stream: Stream, key: np.uint64, t: int, slot: int) -> None:
    """Move to the draws that belong to round `t` and one slot, such as an arm."""
    stream.counters[stream.run] = key + np.uint64(t) * _PER_ROUND + np.uint64(slot) * _PER_SLOT


def uniform(stream: Stream) -> float:
    """A draw from [0, 1)."""
    bits = stream.counters[stream.run] + _STEP
    stream.counters[stream.run] = bits
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    bits ^= bits >> np.uint64(31)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


def normal(stream: Stream) -> float:
    """A standard normal draw (Marsaglia's polar method)."""
    while True:
        x, y = 2.0 * uniform(stream) - 1.0, 2.0 * uniform(stream) - 1.0
        square = x * x + y * y
        if 0.0 < square < 1.0:
            return x * math.sqrt(-2.0 * math.log(square) / square)
