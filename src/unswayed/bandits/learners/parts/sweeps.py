"""Loops over all arms that vectorise across runs."""

import numpy as np

from unswayed._jit.across_runs import WIDEST_BATCH
from unswayed.bandits.learners.parts.per_arm import PerArm, per_arm, slot


def padded(runs: int, arms: int, value: float, spare: float) -> PerArm:
    """`per_arm`, with a harmless value for the spare arm that a sweep may meet."""
    table = per_arm(runs, arms, value)
    if table.swept:
        table.values[arms * WIDEST_BATCH :] = spare
    return table


def extent(table: PerArm) -> int:
    """The length of a sweep: known to the compiler where it can be, by way of a spare arm."""
    return 2 * len(table.swept) if len(table.swept) else table.arms


def read(table: PerArm, run: int, arm: int) -> float:
    """An entry met in a sweep. A signed index would be tested, which turns loads into gathers."""
    return float(table.values[np.uint64(slot(table, run, arm))])


def write(table: PerArm, run: int, arm: int, value: float) -> None:
    """Set an entry met in a sweep."""
    table.values[np.uint64(slot(table, run, arm))] = value
