"""A player's kernels, as routines that Python calls one step at a time."""

import functools
from typing import Any

from unswayed.core.arrays import Floats, Ints, Words
from unswayed.core.streams import Stream
from unswayed.episodic.game import Record
from unswayed.episodic.player import Kernel, Kernels

# The entries of the array `step`. `NEW_EPISODE` is the number of one that is to begin, or 0.
STATE, ACTION, NEXT_STATE, ROOM, NEW_EPISODE = range(5)


@functools.cache
def stepping(kernels: Kernels) -> tuple[Kernel, Kernel]:
    """The routines that act and that observe."""
    begin, own_act, own_observe, room = kernels

    def act(h: int, player: Any, counters: Words, step: Ints) -> None:
        if step[NEW_EPISODE]:
            begin(player, step[NEW_EPISODE], Stream(counters, 0))
        step[ACTION] = own_act(player, h, step[STATE], Stream(counters, 0))

    def observe(h: int, player: Any, counters: Words, step: Ints, reward: Floats) -> None:
        record = Record(h, step[STATE], step[ACTION], reward[0], step[NEXT_STATE])
        own_observe(player, record, Stream(counters, 0))
        step[ROOM] = room(player)

    return act, observe
