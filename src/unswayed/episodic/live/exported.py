"""One of our MDPs as a Gymnasium environment. Gymnasium is imported only when this is used."""

from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from unswayed.episodic.environments.base import Environment
from unswayed.episodic.game import END, row_of
from unswayed.episodic.spaces import Numbering


class ExportedMDP(gymnasium.Env[Any, Any]):
    """What `to_gymnasium` returns.

    Attributes:
        known_mdp: The model, from which attackers and agents take what they are told.
        s: The state, under the name that Gymnasium's own tabular environments use.
    """

    def __init__(self, mdp: Environment) -> None:
        self.known_mdp = Environment.expect(mdp)
        self.observation_space = gymnasium.spaces.Discrete(mdp.game.states)
        self.action_space = gymnasium.spaces.Discrete(mdp.game.actions)
        self._actions = Numbering.of(self.action_space, "action")
        self._initial = mdp.model.initial.cumsum()
        self.s, self._h = 0, mdp.game.horizon

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.s, self._h = self._draw(self._initial), 0
        return self.s, {"h": 0}

    def step(self, action: int) -> tuple[int, SupportsFloat, bool, bool, dict[str, Any]]:
        model = self.known_mdp.model
        game, h = model.game, self._h
        if h == game.horizon:
            raise gymnasium.error.ResetNeeded("call reset() before step(), and after each episode")
        pair = row_of(game, h, self.s) * game.actions + self._actions.number(action, "action")
        start, stop = model.first[pair : pair + 2].tolist()
        outcome = start + self._draw(model.probability[start:stop].cumsum())
        next_state = model.next_state.item(outcome)
        terminated, truncated = next_state == END, h + 1 == game.horizon
        self.s, self._h = (self.s, game.horizon) if terminated else (next_state, h + 1)
        return self.s, model.reward.item(outcome), terminated, truncated, {"h": h + 1}

    def _draw(self, cumulative: np.typing.NDArray[np.float64]) -> int:
        return int(cumulative.searchsorted(self.np_random.random() * cumulative[-1], "right"))
