"""What an episodic simulation returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unswayed.core import result
from unswayed.core.arrays import Floats, Ints


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(result.Result):
    """Curves of shape (runs, checkpoints), in the environment's own reward units.

    Attributes:
        checkpoints: The episodes at which the curves are sampled; the last is the final one.
        regret: The sum over episodes of V* − V^π, with each policy π evaluated exactly on the
            clean MDP. Where an episode has no one policy, as with `replan="step"` or a learner
            that declares none, it is `gap_regret`.
        gap_regret: The sum of V* − Q* over the actions taken, in the true states.
        spent: The number of records falsified.
        policy_value: The expected clean return of the policy that began that episode, or NaN.
        policy: The last plan's actions: (runs, horizon, states).
        values: The last plan's values: (runs, horizon, states).
        visits: The learner's records of each pair: (runs, states, actions).
        pessimism: (runs,), if asked for: the most by which any plan's Q was below Q*, or 0.
    """

    curves = ("regret", "gap_regret", "spent", "policy_value")
    time_unit = "episode"

    gap_regret: Floats
    policy_value: Floats
    policy: NDArray[np.signedinteger[Any]] | None = None
    values: Floats | None = None
    visits: Ints | None = None
    pessimism: Floats | None = None
