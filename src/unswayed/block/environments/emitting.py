"""Any tabular MDP as a block MDP."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from inspect import signature
from typing import Any

import numpy as np

from unswayed import episodic
from unswayed.block.decoding.labels import Observations
from unswayed.block.environments.base import Environment, as_observations, draw_hidden
from unswayed.block.noise import normals
from unswayed.core.arrays import Ints
from unswayed.core.validation import NonNegative


class BlockMDP(Environment):
    """Any tabular MDP, seen only through an emission function.

    Args:
        mdp: An episodic environment; in a spec, a name or a table with a name.
        emission: `emission(states, level, rng)` returns an observation of each of an array of
            states, a row for each. By default an observation is the one-hot state.
        noise: The standard deviation of normal noise that is added to every feature.
    """

    mdp: episodic.Environment
    emission: Callable[..., Any] | None = None
    _: KW_ONLY
    noise: NonNegative = 0.0

    def __post_init__(self) -> None:
        draw_hidden(self, np.random.default_rng(0))
        if self.emission is not None:
            try:
                signature(self.emission).bind("states", "level", "rng")
            except TypeError:
                raise ValueError(
                    "emission should take the arguments (states, level, rng)"
                ) from None

    def hidden(self, rng: np.random.Generator) -> episodic.Environment:
        return self.mdp

    def emit(self, states: Ints, level: int, rng: np.random.Generator) -> Observations:
        if self.emission is None:
            rows: Observations = np.zeros((len(states), self.mdp.game.states), np.float32)
            rows[np.arange(len(states)), states] = 1
        else:
            rows = as_observations(self.emission(states, level, rng), len(states))
        return rows + normals(rng, len(rows), rows.shape[1], self.noise) if self.noise else rows
