"""Draw an arm in proportion to its weight, and raise a weight, in O(log K).

Each node has 16 children and stores, for each child, the weight of the children before it. One
vector comparison picks a child, so 4,096 arms take three steps. Up to 16 arms need no nodes: a
plain scan of known length lets the vector instructions run across the batch's runs instead.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from unswayed._jit.intrinsics import FAN_OUT, add_after, count_at_most
from unswayed.bandits.learners.parts.per_arm import PerArm, get, per_arm, put, slot
from unswayed.core.arrays import Floats, Ints, full, position

_BITS = FAN_OUT.bit_length() - 1


class SumTree(NamedTuple):
    weight: PerArm
    total: Floats  # (runs,)
    before: Floats  # (runs, nodes, FAN_OUT); the root is node 0
    first_node: tuple[int, ...]  # of each level; a tuple, so that the compiler knows the depth


def equal_weights(runs: int, arms: int) -> SumTree:
    """A tree in which every arm weighs 1."""
    levels: list[Ints] = []
    reach = 1  # arms under each child
    while not levels or reach < arms:
        starts = np.arange(0, arms, reach * FAN_OUT)[:, None]
        levels.insert(0, np.minimum(np.arange(FAN_OUT) * reach, arms - starts))
        reach *= FAN_OUT
    nodes = np.concatenate(levels)
    return SumTree(
        weight=per_arm(runs, arms, 1.0),
        total=full(runs, arms),
        before=full((runs, *nodes.shape), nodes),
        first_node=tuple(accumulate(map(len, levels[:-1]), initial=0)),
    )


def find(tree: SumTree, run: int, share: float) -> int:
    """The arm at which the running sum of weights passes `share` of the total."""
    mass, index, depth = share * tree.total[run], 0, len(tree.first_node)
    last_arm = tree.weight.arms - 1  # rounding can step past it
    if depth == 1:
        running = 0.0
        for arm in range(2 * len(tree.weight.swept) - 1 if len(tree.weight.swept) else last_arm):
            running += tree.weight.values[slot(tree.weight, run, arm)]
            index += running <= mass
        return position(min(index, last_arm))
    for level in range(depth):
        node = position(tree.first_node[level] + index) if level else 0
        child = position(count_at_most(tree.before, run, node, mass) - 1)
        mass -= tree.before[run, node, child]
        index = min(index * FAN_OUT + child, last_arm >> (_BITS * (depth - 1 - level)))
    return position(index)


def reweigh(tree: SumTree, run: int, arm: int, weight: float) -> None:
    """Raise one arm's weight. (Lowering it would let rounding errors outgrow the sums.)"""
    change = weight - get(tree.weight, run, arm)
    put(tree.weight, run, arm, weight)
    tree.total[run] += change
    if len(tree.first_node) > 1:
        for level in range(len(tree.first_node) - 1, -1, -1):
            node = tree.first_node[level] + (arm >> _BITS)
            add_after(tree.before, run, node, arm & (FAN_OUT - 1), change)
            arm >>= _BITS


def clear(tree: SumTree, run: int) -> None:
    """Set every weight to zero."""
    tree.total[run] = 0.0
    for arm in range(tree.weight.arms):
        put(tree.weight, run, arm, 0.0)
    for node in range(tree.before.shape[1]):
        for child in range(FAN_OUT):
            tree.before[run, node, child] = 0.0
