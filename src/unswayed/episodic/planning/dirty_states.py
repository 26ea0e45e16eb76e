"""Which states' values a change can affect: those changed, and all that can lead to them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.linking import cold
from unswayed.core.arrays import Ints, full, position


class Links(NamedTuple):
    """For each state, a chain of the states that lead to it; −1 ends a chain."""

    first: Ints  # (states,)
    following: Ints  # (links,)
    source: Ints  # (links,)


class DirtyStates(NamedTuple):
    """A set of states."""

    member: NDArray[np.bool_]
    states: Ints  # the members come first
    size: Ints  # (1,)


def no_links(states: int, capacity: int) -> Links:
    return Links(full(states, -1, int), full(capacity, 0, int), full(capacity, 0, int))


def all_dirty(states: int) -> DirtyStates:
    return DirtyStates(
        full(states, True, bool), full(states, range(states), int), full(1, states, int)
    )


def add_link(links: Links, index: int, source: int, target: int) -> None:
    links.following[index], links.source[index] = links.first[target], source
    links.first[target] = index


def mark(dirty: DirtyStates, state: int) -> None:
    if not dirty.member[position(state)]:
        dirty.member[position(state)] = True
        dirty.states[position(dirty.size[0])] = state
        dirty.size[0] += 1


@cold
def mark_all(dirty: DirtyStates) -> None:
    for state in range(len(dirty.states)):
        dirty.member[state], dirty.states[state] = True, state
    dirty.size[0] = len(dirty.states)


def mark_ancestors(dirty: DirtyStates, links: Links) -> None:
    index = 0
    while index < dirty.size[0] < len(dirty.states):
        link = links.first[position(dirty.states[position(index)])]
        while link >= 0:
            mark(dirty, links.source[position(link)])
            link = links.following[position(link)]
        index += 1


def clear(dirty: DirtyStates) -> None:
    for index in range(dirty.size[0]):
        dirty.member[position(dirty.states[index])] = False
    dirty.size[0] = 0
