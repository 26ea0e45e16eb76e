"""A number for each run and arm, laid out for kernels that are vectorised across runs.

Looking up a different arm in each lane (a gather) is slow. With few arms it is several times
faster to sweep over all of them under a mask. The values are the same either way.
"""

from typing import NamedTuple

from unswayed._jit.across_runs import RUN_LANES, WIDEST_BATCH
from unswayed.core.arrays import Floats, full, position

FEW_ARMS = 16


class PerArm(NamedTuple):
    values: Floats
    arms: int
    # An entry for every two arms to sweep over, or none. Its length is part of the type, so the
    # compiler unrolls the sweep.
    swept: tuple[int, ...]


def per_arm(runs: int, arms: int, value: float) -> PerArm:
    if arms > FEW_ARMS or runs % RUN_LANES or runs > WIDEST_BATCH:
        return PerArm(full(runs * arms, value), arms, ())
    table = full((arms + arms % 2, WIDEST_BATCH), 0.0)
    table[:arms] = value
    return PerArm(table.ravel(), arms, tuple(range(0, arms, 2)))


def slot(table: PerArm, run: int, arm: int) -> int:
    """Where in `values` an entry is; a direct lookup suits an arm that is the same in all lanes."""
    return arm * WIDEST_BATCH + run if len(table.swept) else run * position(table.arms) + arm


def get(table: PerArm, run: int, arm: int) -> float:
    value: float = table.values[slot(table, run, 0 if len(table.swept) else arm)]
    for other in range(1, 2 * len(table.swept)):
        candidate = table.values[slot(table, run, other)]
        value = candidate if other == arm else value
    return value


def put(table: PerArm, run: int, arm: int, value: float) -> None:
    if len(table.swept) == 0:
        table.values[slot(table, run, arm)] = value
    for other in range(2 * len(table.swept)):
        old = table.values[slot(table, run, other)]
        table.values[slot(table, run, other)] = value if other == arm else old
