"""Arrays of shape (arms, 2) that hold each arm's pulls and the sum of their rewards."""

from unswayed._jit.linking import cold
from unswayed.core.arrays import Floats

PULLS, REWARD = 0, 1


def total(sums: Floats, column: int) -> float:
    found = 0.0
    for arm in range(len(sums)):
        found += sums[arm, column]
    return found


def most_pulled(sums: Floats) -> int:
    leader = 0
    for arm in range(len(sums)):
        if sums[arm, PULLS] > sums[leader, PULLS]:
            leader = arm
    return leader


@cold
def clear(sums: Floats) -> None:
    for arm in range(len(sums)):
        sums[arm, PULLS] = sums[arm, REWARD] = 0.0


@cold
def add(sums: Floats, other: Floats, sign: float) -> None:
    for arm in range(len(sums)):
        sums[arm, PULLS] += sign * other[arm, PULLS]
        sums[arm, REWARD] += sign * other[arm, REWARD]


def assign(sums: Floats, other: Floats) -> None:
    clear(sums)
    add(sums, other, 1.0)
