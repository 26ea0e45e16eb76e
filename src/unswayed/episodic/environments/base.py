"""What an episodic environment is: a recipe for a tabular model, which is solved exactly."""

import functools
from abc import abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from unswayed.core.arrays import Floats, Ints
from unswayed.core.components import Component
from unswayed.core.errors import InputError
from unswayed.episodic.game import Game
from unswayed.episodic.model import Model, action_values


class Environment(Component):
    """A finite-horizon MDP. Values and rewards are in its own units, and steps count from 0."""

    def __post_init__(self) -> None:
        vars(self)["_model"] = self.build()

    @classmethod
    def expect(cls, value: object) -> Self:
        """`value`, if it is an episodic environment."""
        if hasattr(value, "observation_space"):
            raise InputError(
                "the environment should be a known model: pass `episodic.from_gymnasium(env)`, "
                "or play live with `episodic.Agent`"
            )
        return super().expect(value)

    @abstractmethod
    def build(self) -> Model:
        """The model that the settings describe, such as `MDP(...).model`. Called once."""

    @property
    def model(self) -> Model:
        """The dynamics as sparse arrays."""
        model: Model = vars(self)["_model"]
        return model

    @property
    def game(self) -> Game:
        """What a learner is told: the sizes, the reward range and the return bound."""
        return self.model.game

    @functools.cached_property
    def optimal_q(self) -> Floats:
        """Q*: (horizon, states, actions)."""
        q = action_values(self.model)
        q.flags.writeable = False
        return q

    @property
    def optimal_values(self) -> Floats:
        """V*: (horizon, states)."""
        return np.asarray(self.optimal_q.max(axis=-1))

    @property
    def optimal_policy(self) -> Ints:
        """An optimal action for each step and state: (horizon, states)."""
        return np.asarray(self.optimal_q.argmax(axis=-1))

    @property
    def optimal_value(self) -> float:
        """The expected return of an optimal policy."""
        return float(self.model.initial @ self.optimal_q[0].max(axis=-1))

    def gaps(self) -> Floats:
        """V* − Q*, the cost of each action: (horizon, states, actions)."""
        return self._gaps

    @functools.cached_property
    def _gaps(self) -> Floats:
        gaps: Floats = self.optimal_values[..., None] - self.optimal_q
        gaps.flags.writeable = False
        return gaps

    def evaluate(self, policy: ArrayLike) -> float:
        """The exact expected return of `policy`.

        Args:
            policy: Actions, as integers of shape (horizon, states) or (states,); or probabilities,
                as floats of shape (horizon, states, actions) or (states, actions).
        """
        chances = _chances(np.asarray(policy), self.game)
        first_values = (action_values(self.model, chances)[0] * chances[0]).sum(axis=-1)
        return float(self.model.initial @ first_values)


def _chances(policy: Floats, game: Game) -> Floats:
    shape = game.horizon, game.states, game.actions
    if policy.dtype.kind in "iu" and policy.shape in (shape[:2], shape[1:2]):
        policy = policy[..., None] == np.arange(game.actions)
        complaint = f"the action should be from 0 to {game.actions - 1}"
    elif policy.dtype.kind == "f" and policy.shape in (shape, shape[1:]):
        complaint = "the probabilities should be non-negative and sum to 1"
    else:
        raise InputError(
            f"a policy is integers of shape {shape[:2]} or {shape[1:2]}, or floats of shape "
            f"{shape} or {shape[1:]}; this is {policy.dtype} of shape {policy.shape}"
        )
    policy = np.broadcast_to(policy, shape)
    valid = (abs(policy.sum(axis=-1) - 1) <= 1e-6) & (policy >= 0).all(axis=-1)
    if not valid.all():
        h, state = np.argwhere(~valid)[0]
        raise InputError(f"the policy at step {h}, state {state}: {complaint}")
    return policy
