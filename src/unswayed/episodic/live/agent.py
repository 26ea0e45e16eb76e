"""A learner that plays a live environment one step at a time, on the simulator's own kernels."""

import os
import secrets
from typing import Any, Self

import numpy as np

from unswayed._jit.routine import Routine
from unswayed.core.arrays import Floats, Ints, full
from unswayed.core.errors import InputError
from unswayed.core.streams import Role, stream_keys
from unswayed.core.validation import check_count, check_seed
from unswayed.episodic.environments.toy_text import has_steps_of_its_own, step_limit
from unswayed.episodic.game import END, Game
from unswayed.episodic.learners.base import Learner
from unswayed.episodic.live.describing import checked_reward, declared_game, table_of
from unswayed.episodic.live.saved import SAVED_AGENT, Header
from unswayed.episodic.live.stepping import ACTION, NEW_EPISODE, NEXT_STATE, ROOM, STATE, stepping
from unswayed.episodic.player import do_nothing
from unswayed.episodic.spaces import Numbering
from unswayed.storage.archive import Arrays


class Agent:
    """A learner for a live environment: call `act`, then `observe`, for each step.

    An episode ends when `observe` is told so, or after `horizon` steps. Bad input raises
    `InputError` and changes nothing. An agent is for one thread at a time.

    Args:
        learner: Such as `TrimmedVI(budget=100)`.
        states: How many there are, or a discrete Gymnasium space.
        actions: Likewise.
        horizon: The most steps in an episode.
        reward_range: The least and the most that one step can pay.
        return_bound: On the clean total from any step on. A tight one speeds learning; by default
            every step may pay the most.
        clip: Move a reward outside the range to its nearer end, where it would be refused.
        stationary: If not, each step of an episode is learnt separately.
        seed: For a learner that draws at random; by default a fresh one.
    """

    def __init__(
        self,
        learner: Learner,
        states: Any,
        actions: Any,
        *,
        horizon: int,
        reward_range: tuple[float, float],
        return_bound: float | None = None,
        clip: bool = False,
        stationary: bool = True,
        seed: int | None = None,
    ) -> None:
        self._learner, self._clip = Learner.expect(learner), bool(clip)
        self._states, self._actions = (
            _numbering(states, "observation"),
            _numbering(actions, "action"),
        )
        game = declared_game(
            "Agent",
            self._states.size,
            self._actions.size,
            horizon=horizon,
            reward_range=reward_range,
            return_bound=return_bound,
            stationary=stationary,
        )
        self._player = learner.player(game)
        entropy = secrets.randbits(63) if seed is None else check_seed(seed)
        self._player.restart(stream_keys(entropy, Role.LEARNER, range(1))[0])
        self._step, self._reward = full(5, 0, int), full(1, 0.0)
        self._h, self._episodes = 0, 0
        self._expected: int | None = None  # the state that the last step led to
        self._pending: tuple[int, int] | None = None  # the state and action awaiting `observe`
        self._bind()

    @classmethod
    def for_environment(
        cls,
        env: Any,
        learner: Learner,
        *,
        horizon: int | None = None,
        reward_range: tuple[float, float] | None = None,
        return_bound: float | None = None,
        clip: bool = False,
        seed: int | None = None,
    ) -> Self:
        """An agent for a Gymnasium environment's spaces and limit on steps.

        If the environment publishes a transition table, the reward range and the return bound
        are worked out from it. The agent learns nothing else from that table.
        """
        spaces = Numbering.of_environment(env)
        horizon = step_limit(env) if horizon is None else horizon
        if horizon is None:
            raise InputError("this environment has no limit on steps; give a horizon")
        if reward_range is None or not clip:  # clipped rewards are not the table's
            mdp, reward_range = table_of(env, horizon, reward_range)
            if return_bound is None and mdp is not None:
                return_bound = mdp.game.return_bound
        return cls(
            learner,
            *spaces,
            horizon=horizon,
            reward_range=reward_range,
            return_bound=return_bound,
            clip=clip,
            stationary=not has_steps_of_its_own(env),
            seed=seed,
        )

    def _bind(self) -> None:
        player = self._player
        player.make_room(1)
        act, observe = stepping(player.kernels)
        bound = player.bind(do_nothing()), player.counters, self._step
        self._act = player.runner(Routine(act, *bound))
        self._observe = player.runner(Routine(observe, *bound, self._reward))
        self._step[ROOM] = 1

    def act(self, state: Any) -> Any:
        """The action to take in `state`. Asking again before `observe` repeats the answer."""
        number = self._states.number(state, "state")
        if self._expected is not None and number != self._expected:
            raise InputError(
                f"the state is {state!r}, but the last step led to "
                f"{self._states.element(self._expected)!r}; call reset() to begin a new episode"
            )
        if self._pending is None or self._pending[0] != number:
            begins = self._h == 0 and self._pending is None
            self._step[STATE], self._step[NEW_EPISODE] = number, begins * (self._episodes + 1)
            self._act(self._h)
            self._pending = number, self._step.item(ACTION)
        return self._actions.element(self._pending[1])

    def observe(
        self, next_state: Any, reward: float, terminated: bool = False, truncated: bool = False
    ) -> None:
        """Learn from the last action's outcome; the arguments are in the order of `env.step`.

        `terminated` says that nothing more can be earned, and `next_state` is then ignored.
        `truncated` only ends the episode.
        """
        if self._pending is None:
            raise InputError("there is no action to learn from; call act() first")
        state, action = self._pending
        number = END if terminated else self._states.number(next_state, "next state")
        game, step = self._player.game, self._step
        if type(reward) is not float or not game.lowest <= reward <= game.highest:
            named = self._states.element(state), self._actions.element(action)
            reward = checked_reward(reward, game, self._clip, *named)
        if step.item(ROOM) == 0:
            self._bind()
        step[STATE], step[ACTION], step[NEXT_STATE] = state, action, number
        self._reward[0] = reward
        self._observe(self._h)
        self._h, self._expected, self._pending = self._h + 1, number, None
        if terminated or truncated or self._h == game.horizon:
            self.reset()

    def reset(self) -> None:
        """End the episode in progress, if there is one. Nothing that was learnt is lost."""
        self._episodes += self._h > 0
        self._h, self._expected, self._pending = 0, None, None

    def learn(self, env: Any, episodes: int, seed: int | None = None) -> Floats:
        """Play whole episodes of a Gymnasium environment, and return each one's observed total.

        Args:
            seed: For the first `env.reset`.
        """
        states, actions = Numbering.of_environment(env)
        if (states[:3], actions[:3]) != (self._states[:3], self._actions[:3]):
            raise InputError(
                f"the environment has states {states.span} and actions {actions.span}, but the "
                f"agent has states {self._states.span} and actions {self._actions.span}"
            )
        returns = np.zeros(check_count("episodes", episodes))
        seed = None if seed is None else check_seed(seed)
        self._states, self._actions = states, actions  # for their dtypes
        self.reset()
        for episode in range(len(returns)):
            state, total = env.reset(seed=None if episode else seed)[0], 0.0
            while True:
                state, reward, terminated, truncated, _ = env.step(self.act(state))
                self.observe(state, reward, terminated, truncated)
                total += reward
                if self._h == 0:
                    break
            returns[episode] = total
        return returns

    @property
    def learner(self) -> Learner:
        """The learner and its settings."""
        return self._learner

    @property
    def game(self) -> Game:
        """The sizes, the reward range and the return bound."""
        return self._player.game

    @property
    def episodes(self) -> int:
        """How many episodes have ended."""
        return self._episodes

    @property
    def policy(self) -> Ints:
        """The last plan's actions: (horizon, states). Both are numbered from 0."""
        return np.array(self._shown("policy", self._player.policy))

    @property
    def q(self) -> Floats:
        """The last plan's action values: (horizon, states, actions)."""
        return np.array(self._shown("q", self._player.q))

    @property
    def values(self) -> Floats:
        """The last plan's state values: (horizon, states)."""
        return np.asarray(self.q.max(axis=-1))

    @property
    def visits(self) -> Ints:
        """How often each pair has been observed: (states, actions)."""
        return np.asarray(self._player.visits.sum(axis=0))

    def _shown[Table](self, name: str, table: Table | None) -> Table:
        if table is None:
            raise InputError(f"{self._learner.name} declares no {name}")
        return table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything to one file, which a crash leaves either as it was or complete."""
        SAVED_AGENT.save(path, *self._contents())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The saved agent, which goes on exactly as the original would have."""
        return cls._restore(path)

    def _contents(self) -> tuple[dict[str, Any], Arrays]:
        game, arrays = self.game, self._player.arrays()
        header = Header(
            learner=self._learner.to_plain(),
            states=self._states,
            actions=self._actions,
            horizon=game.horizon,
            reward_range=(game.lowest, game.highest),
            return_bound=game.return_bound,
            clip=self._clip,
            stationary=game.stationary,
            episodes=self._episodes,
            step=self._h,
            expected=self._expected,
            pending=self._pending,
        )
        return header.model_dump(mode="json"), arrays

    @classmethod
    def _restore(cls, source: str | os.PathLike[str] | bytes) -> Self:
        with SAVED_AGENT.opened(source) as contents:
            header = Header.model_validate(contents.header)
            agent = cls(
                Learner.from_plain(header.learner),
                header.states,
                header.actions,
                horizon=header.horizon,
                reward_range=header.reward_range,
                return_bound=header.return_bound,
                clip=header.clip,
                stationary=header.stationary,
            )
            agent._player.restore(contents)
        agent._h, agent._episodes = header.step, header.episodes
        agent._expected, agent._pending = header.expected, header.pending
        agent._bind()
        return agent

    def __reduce__(self) -> Any:
        return self._restore, (SAVED_AGENT.pack(*self._contents()),)

    def __repr__(self) -> str:
        return f"<Agent of {self._learner!r} after {self._episodes:,} episodes>"


def _numbering(space: Any, what: str) -> Numbering:
    if isinstance(space, Numbering):
        return space
    if hasattr(space, "contains"):
        return Numbering.of(space, what)
    return Numbering("number", (0,), (check_count(f"the number of {what}s", space),))
