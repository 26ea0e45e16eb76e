"""What the planner needs of a learner, and what it hands to the learner's kernels."""

from typing import Literal, NamedTuple

import numpy as np

from unswayed.core.arrays import Floats, Ints
from unswayed.episodic.player import Kernel

Schedule = Literal["step", "episode", "doubling", "eighth"]


class Rule(NamedTuple):
    """A learner's kernels and schedule, as `OptimisticLearner` describes them."""

    refresh: Kernel
    cap: Kernel
    prepare: Kernel
    backup: Kernel
    replan: Schedule
    delay: int | None
    ties_by_untrimmed: bool = False  # break ties by `untrimmed_bound` first
    follows_episodes: bool = False  # the kernels read `counts.episode_bound`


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
