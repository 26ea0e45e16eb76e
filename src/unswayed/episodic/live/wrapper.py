"""The wrapper behind `under_attack`. It uses the simulator's adversary and ledger."""

from collections.abc import Callable
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from unswayed.core.errors import InputError
from unswayed.core.streams import Role, stream_keys
from unswayed.episodic.adversary import Adversary, collect, memory, open_adversary, submit
from unswayed.episodic.attackers.base import Attacker
from unswayed.episodic.environments.base import Environment
from unswayed.episodic.environments.toy_text import step_limit, why_no_table
from unswayed.episodic.game import END, MAX_HORIZON, Step
from unswayed.episodic.live.describing import checked_reward, declared_game, table_of
from unswayed.episodic.reuse import overwrite
from unswayed.episodic.spaces import Numbering


class UnderAttack(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    falsifies_records = True

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        attacker: Attacker,
        horizon: int | None = None,
        reward_range: tuple[float, float] | None = None,
        move: Callable[[Any, Any], None] | None = None,
    ) -> None:
        self._states, self._actions = Numbering.of_environment(env)
        attacker = Attacker.expect(attacker)
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, attacker=attacker, horizon=horizon, reward_range=reward_range, move=move
        )
        super().__init__(env)
        horizon = step_limit(env) if horizon is None else horizon
        mdp, self.reward_range = table_of(env, horizon or 1, reward_range)
        self._game = declared_game(
            "under_attack",
            self._states.size,
            self._actions.size,
            horizon=MAX_HORIZON if horizon is None else horizon,
            reward_range=self.reward_range,
            return_bound=mdp.game.return_bound if mdp and horizon else None,
            stationary=True,
        )
        self._attacker, self._mdp, self._horizon = attacker, mdp, horizon
        self._adversary = self._open()
        self._move = move or (_set_state if mdp else None)
        self._episode, self._h, self._state, self._shown = 0, 0, END, END

    def _open(self) -> Adversary:
        key = np.random.SeedSequence().generate_state(1, np.uint64)[0]
        return open_adversary(self._attacker, self._game, self._known, key)

    def _known(self) -> Environment:
        if self._mdp is None or self._horizon is None:
            name = self._attacker.name
            cause = "no horizon is given" if self._mdp else why_no_table(self.env)
            raise InputError(f"{name} needs to know the optimal actions, but {cause}")
        return self._mdp

    # A routine cannot be copied, so a copy of the wrapper binds one of its own.
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_adversary": memory(self._adversary)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._adversary = self._open()
        overwrite(memory(self._adversary), state["_adversary"])

    @property
    def spent(self) -> int:
        """The number of records falsified so far."""
        return int(self._adversary.ledger.spent[0])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self._adversary.counters[:] = stream_keys(seed, Role.ATTACKER, range(1))
        self._episode += self._h > 0 or self._episode == 0  # a reset with no step begins no other
        self._h = 0
        self._state = self._shown = self._states.number(observation, "observation")
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._state == END:
            raise gymnasium.error.ResetNeeded("call reset() before step(), and after termination")
        number = self._actions.number(action, "action")
        observation, clean_reward, terminated, truncated, info = self.env.step(action)
        state = self._states.element(self._state)
        reward = checked_reward(clean_reward, self._game, False, state, action)
        reached = END if terminated else self._states.number(observation, "observation")

        h, spent = min(self._h, self._game.horizon - 1), self.spent
        clean = Step(h, self._state, self._shown, number, reward, reached, self._episode)
        submit(self._adversary.exchange, clean)
        self._adversary.routine.run(h)
        report = collect(self._adversary.exchange)

        true_state = observation
        if report.next_state not in (reached, END):
            if self._move is None:
                raise InputError("a teleport to a state needs `move`, to put the environment there")
            true_state = self._states.element(report.next_state)
            self._move(self.env.unwrapped, true_state)
        if report.shown_state not in (reached, END):
            observation = self._states.element(report.shown_state)
        self._h, self._state, self._shown = self._h + 1, report.next_state, report.shown_state
        truth = {"clean_reward": reward, "true_state": true_state, "falsified": self.spent > spent}
        return observation, report.reward, report.next_state == END, truncated, info | truth


def _set_state(env: Any, state: int) -> None:
    """Gymnasium's environments with a table all keep their state here."""
    env.s = state
