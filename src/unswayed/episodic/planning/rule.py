"""What the planner needs of a learner, and what it hands to the learner's kernels."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from unswayed.core.arrays import Floats, Ints

Schedule = Literal["step", "episode", "doubling", "eighth"]
Kernel = Callable[..., Any]


class Rule(NamedTuple):
    """A learner's kernels, as `OptimisticLearner` describes them."""

    refresh: Kernel
    cap: Kernel
    prepare: Kernel
    backup: Kernel


class InductionStep(NamedTuple):
    """One step of backward induction."""

    left: int  # steps left, this one included
    later: Floats  # (1 + states,): the next step's values; read them with `value_after`
    cap: float
    states: Ints  # (states,): this step backs up the first `size` of these
    size: int


def value_after(stage: InductionStep, next_state: int) -> float:
    """The next step's value of a state, or of `END`."""
    return float(stage.later[np.uint64(next_state + 1)])
