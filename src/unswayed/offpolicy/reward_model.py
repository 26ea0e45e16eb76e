"""A ridge regression for each arm, cross-fitted forwards in time.

Folds that mix past and future would not do for a learner's log, whose later choices depend on
earlier rewards. Here each block of rows is predicted from the blocks before it only.
"""

from itertools import pairwise

import numpy as np

from unswayed.core.arrays import Floats, Ints
from unswayed.core.validation import check_memory
from unswayed.logs.rows import Rows

_BLOCKS, _FIRST_BLOCK = 16, 20
_RIDGE = 10.0  # on standardised features, so worth about that many rows


class RewardModel:
    """Predictions for the rows of one log.

    Attributes:
        logged: (rows,) the prediction for each row's own arm.
    """

    def __init__(self, rows: Rows) -> None:
        raw = np.zeros((len(rows), 0)) if rows.features is None else rows.features
        arms, width = len(rows.arms), raw.shape[1] + 1
        needed = 8 * width * (2 * len(rows) + 3 * arms * width)
        check_memory(needed, f"a model of {arms:,} arms and {width - 1:,} features", "use fewer")
        scaled = (raw - raw.mean(axis=0)) / np.where(
            np.ptp(raw, axis=0) > 0, raw.std(axis=0), np.inf
        )
        self._x = np.column_stack([np.ones(len(rows)), scaled])
        order = np.arange(len(rows)) if rows.time is None else np.argsort(rows.time, kind="stable")
        ends = np.geomspace(min(_FIRST_BLOCK, len(rows)), len(rows), _BLOCKS).round().astype(int)
        self._blocks = [order[start:stop] for start, stop in pairwise(np.unique([0, *ends]))]

        ridge = _RIDGE * np.eye(width)
        gram, moments = np.zeros((arms, width, width)), np.zeros((arms, width, 1))
        self._weights = []  # for each block, (arms, width)
        for block in self._blocks:
            # Each arm's weights are drawn towards those of all arms together.
            shared = np.linalg.solve(gram.sum(axis=0) + ridge / 10, moments.sum(axis=0))
            self._weights.append(np.linalg.solve(gram + ridge, moments + _RIDGE * shared)[..., 0])
            by_arm = block[np.argsort(rows.arm[block], kind="stable")]
            for part in np.split(by_arm, np.flatnonzero(np.diff(rows.arm[by_arm])) + 1):
                x = self._x[part]
                gram[rows.arm[part[0]]] += x.T @ x
                moments[rows.arm[part[0]], :, 0] += x.T @ rows.reward[part]
        self.logged = self.for_choices(rows.arm.astype(np.int64))

    def for_choices(self, arms: Ints) -> Floats:
        """(rows,) the predictions for one arm in each row."""
        predicted = np.empty(len(self._x))
        for block, weights in zip(self._blocks, self._weights, strict=True):
            predicted[block] = np.vecdot(self._x[block], weights[arms[block]])
        return predicted

    def for_shares(self, shares: Floats) -> Floats:
        """(rows,) the predictions for a policy that always plays arms with the same chances."""
        predicted = np.empty(len(self._x))
        for block, weights in zip(self._blocks, self._weights, strict=True):
            predicted[block] = self._x[block] @ (shares @ weights)
        return predicted
