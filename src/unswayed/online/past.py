"""The rows of a warm start, once they have been checked."""

from typing import NamedTuple

import numpy as np

from unswayed.core.arrays import Floats, Ints
from unswayed.online.arms import Arm


class Past(NamedTuple):
    arms: list[Arm]
    arm: Ints  # (rows,) places in `arms`
    pulls: Floats  # (rows,)
    scaled: Floats  # (rows,) the sums of their scaled rewards
    features: Floats | None  # (rows, features) raw

    def totals(self) -> tuple[list[int], list[float]]:
        """Each arm's count and sum."""
        count, total = (np.bincount(self.arm, v, len(self.arms)) for v in (self.pulls, self.scaled))
        return count.astype(np.int64).tolist(), total.clip(0, count).astype(float).tolist()
