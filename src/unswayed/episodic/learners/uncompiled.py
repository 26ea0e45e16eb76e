"""Learners that are ordinary Python objects. The environment and the ledger stay compiled."""

import functools
import threading
from abc import abstractmethod
from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple, NoReturn, Protocol

import numpy as np

from unswayed._jit.callback import Callbacks
from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.core.arrays import Floats, Ints, full
from unswayed.core.errors import InputError
from unswayed.core.streams import Stream
from unswayed.episodic.game import Game, Record
from unswayed.episodic.learners.base import Learner
from unswayed.episodic.player import Player
from unswayed.episodic.stepwise import StepwisePlayer

_BEGIN, _ACT, _OBSERVE = range(3)

# Threads would only fight over the GIL, and users' objects need not be safe between them.
_ONE_RUN_AT_A_TIME = threading.RLock()


class PythonAgent(Protocol):
    """One run of an uncompiled learner.

    It may also have `begin(episode)`, and `policy()`, which is asked after that for the episode's
    (horizon, states) actions and makes regret exact.
    """

    def act(self, h: int, state: int, /) -> int:
        """The action at step `h`, from 0."""

    def observe(self, record: Record, /) -> None:
        """Learn from a step."""


class State(NamedTuple):
    python: Ints  # (2,): the address of the routine that answers, and what it is asked
    numbers: Ints  # (4,): what goes to the agent; an action comes back in the first
    reward: Floats  # (1,)
    policy: Ints  # (horizon, states)


def _ask(state: State, request: int) -> None:
    state.python[1] = request
    call(state.python[0], 0)


class PythonLearner(Learner):
    """A base for learners that are not compiled. They play everywhere, but cannot be saved."""

    @abstractmethod
    def spawn(self, game: Game, seed: int) -> PythonAgent:
        """A fresh agent for one run, all of whose randomness comes from `seed`."""

    def player(self, game: Game) -> Player:
        return _PythonPlayer(self, game)

    def start(self, game: Game) -> NoReturn:
        raise NotImplementedError("the agent holds the state")

    @staticmethod
    def begin(state: State, episode: int, stream: Stream) -> None:
        state.numbers[0] = episode
        _ask(state, _BEGIN)

    @staticmethod
    def act(state: State, h: int, at: int, stream: Stream) -> int:
        state.numbers[0], state.numbers[1] = h, at
        _ask(state, _ACT)
        return int(state.numbers[0])

    @staticmethod
    def observe(state: State, record: Record, stream: Stream) -> None:
        numbers = state.numbers
        numbers[0], numbers[1], numbers[2], state.reward[0], numbers[3] = record
        _ask(state, _OBSERVE)


class _PythonPlayer(StepwisePlayer):
    def __init__(self, learner: PythonLearner, game: Game) -> None:
        self._spawn = functools.partial(learner.spawn, game)
        self._agent: Any = self._spawn(0)
        if not all(hasattr(self._agent, method) for method in ("act", "observe")):
            raise InputError(f"{learner.name}.spawn should return an object with act and observe")
        self._python = full(2, 0, int)
        self._connect()
        super().__init__(learner, game)

    def _declared_policy(self) -> Ints | None:
        return self._state.policy if callable(getattr(self._agent, "policy", None)) else None

    def _connect(self) -> None:
        self._callbacks = Callbacks()
        self._answering = self._callbacks.routine(self._answer)
        self._python[0] = self._answering.address

    def _start(self) -> State:
        policy = full((self.game.horizon, self.game.states), 0, int)
        return State(self._python, full(4, 0, int), full(1, 0.0), policy)

    def restart(self, key: np.uint64) -> None:
        super().restart(key)
        self._agent = self._spawn(int(key) % 2**32)

    def runner(self, routine: Routine) -> Callable[[int], None]:
        def run(t: int) -> None:
            with _ONE_RUN_AT_A_TIME:
                try:
                    self._callbacks.run(routine, t)
                except BaseException:
                    self._connect()  # a callback that has raised is finished
                    raise

        return run

    def arrays(self) -> NoReturn:
        raise InputError(f"{self._learner.name} is not compiled, so it cannot be saved")

    def _answer(self) -> None:
        request = self._python.item(1)
        first, state, action, next_state = self._state.numbers.tolist()
        if request == _OBSERVE:
            self._agent.observe(Record(first, state, action, self._state.reward.item(), next_state))
        elif request == _ACT:
            action = self._agent.act(first, state)
            if not (isinstance(action, int | Integral) and 0 <= int(action) < self.game.actions):
                most = self.game.actions - 1
                raise InputError(f"the learner chose {action!r}, not an action from 0 to {most}")
            self._state.numbers[0] = action
        else:
            self._begin(first)

    def _begin(self, episode: int) -> None:
        if hasattr(self._agent, "begin"):
            self._agent.begin(episode)
        if self.policy is not None:
            actions = np.asarray(self._agent.policy())
            if actions.shape != self.policy.shape or actions.dtype.kind not in "iu":
                raise InputError(f"policy() should return integers of shape {self.policy.shape}")
            self._declared[...] = actions
