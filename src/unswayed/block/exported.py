"""A block MDP as a Gymnasium environment. Gymnasium is imported only when this is used."""

from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from unswayed.block.environments.base import Emitter, Environment


class Emitting(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Shows an observation of each state that the hidden environment shows."""

    def __init__(self, hidden: gymnasium.Env[Any, Any], environment: Environment) -> None:
        super().__init__(hidden)
        self._environment = environment
        self._emit = Emitter(environment, np.random.default_rng())
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (self._emit.features,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        state, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self._emit = Emitter(self._environment, self.np_random.spawn(1)[0])
        return self._observation(state, info), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        state, reward, terminated, truncated, info = self.env.step(action)
        return self._observation(state, info), reward, terminated, truncated, info

    def _observation(self, state: int, info: dict[str, Any]) -> Any:
        return self._emit(np.array([state]), info["h"])[0].astype(np.float32)
