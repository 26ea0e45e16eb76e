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


class Stale(NamedTuple):
    """A set of states."""

    member: NDArray[np.bool_]
    states: Ints  # the members come first
    size: Ints  # (1,)


def no_links(states: int, capacity: int) -> Links:
    return Links(full(states, -1, int), full(capacity, 0, int), full(capacity, 0, int))


def all_stale(states: int) -> Stale:
    return Stale(full(states, True, bool), full(states, range(states), int), full(1, states, int))


def add_link(links: Links, index: int, source: int, target: int) -> None:
    links.following[index], links.source[index] = links.first[target], source
    links.first[target] = index


def mark(stale: Stale, state: int) -> None:
    if not stale.member[position(state)]:
        stale.member[position(state)] = True
        stale.states[position(stale.size[0])] = state
        stale.size[0] += 1


@cold
def mark_all(stale: Stale) -> None:
    for state in range(len(stale.states)):
        stale.member[state], stale.states[state] = True, state
    stale.size[0] = len(stale.states)


def mark_ancestors(stale: Stale, links: Links) -> None:
    index = 0
    while index < stale.size[0] < len(stale.states):
        link = links.first[position(stale.states[position(index)])]
        while link >= 0:
            mark(stale, links.source[position(link)])
            link = links.following[position(link)]
        index += 1


def clear(stale: Stale) -> None:
    for index in range(stale.size[0]):
        stale.member[position(stale.states[index])] = False
    stale.size[0] = 0
