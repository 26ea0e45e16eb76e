"""The player of a learner that has its own `begin`, `act` and `observe`."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.errors import InputError
from unswayed.core.streams import Stream
from unswayed.episodic.game import Game, Record, check_size
from unswayed.episodic.player import Kernel, Kernels, Player
from unswayed.episodic.reuse import overwrite
from unswayed.storage.archive import Arrays, Contents


class Stepwise(Protocol):
    """What is used here of a `Learner`."""

    @property
    def name(self) -> str: ...
    def start(self, game: Game) -> Any: ...
    def begin(self, state: Any, episode: int, stream: Stream) -> None: ...
    def act(self, state: Any, h: int, at: int, stream: Stream) -> int: ...
    def observe(self, state: Any, record: Record, stream: Stream) -> None: ...
    def policy(self, state: Any) -> Ints | None: ...
    def q(self, state: Any) -> Floats | None: ...
    def validate(self, state: Any, game: Game) -> None: ...


class _Bound(NamedTuple):
    learner: Any
    visits: Ints  # (states, actions)
    judge: Routine
    declared: Ints  # (horizon, states): the learner's own policy; empty if it has none
    promised: Ints  # that policy as the episode began
    moved: Ints  # (1,)


def _take_promise(bound: _Bound) -> None:
    for h in range(len(bound.promised)):
        changed = 0
        for state in range(bound.promised.shape[1]):
            changed |= int(np.int64(bound.declared[h, state])) ^ bound.promised[h, state]
        if changed:
            bound.moved[0] = max(bound.moved[0], h + 1)
            for state in range(bound.promised.shape[1]):
                if not 0 <= bound.declared[h, state] < bound.visits.shape[1]:
                    raise ValueError("the learner's policy has an action that does not exist")
                bound.promised[h, state] = bound.declared[h, state]


@functools.cache
def _guarded(own_begin: Kernel, own_act: Kernel, own_observe: Kernel) -> Kernels:
    def begin(bound: _Bound, episode: int, stream: Stream) -> None:
        own_begin(bound.learner, episode, stream)
        _take_promise(bound)
        call(bound.judge, 0)

    def act(bound: _Bound, h: int, state: int, stream: Stream) -> int:
        action = own_act(bound.learner, h, state, stream)
        if not (0 <= action < bound.visits.shape[1] and action == int(action)):
            raise ValueError("the learner chose an action that does not exist")
        if len(bound.promised) and action != bound.promised[position(h), position(state)]:
            raise ValueError("the learner's action is not the one that its policy promised")
        return position(int(action))

    def observe(bound: _Bound, record: Record, stream: Stream) -> None:
        own_observe(bound.learner, record, stream)
        bound.visits[position(record.state), position(record.action)] += 1

    return Kernels(begin, act, observe, _unlimited)


def _unlimited(bound: _Bound) -> int:
    return 2**62


class StepwisePlayer(Player):
    """It counts the visits, and sees that each action exists and is the one promised."""

    def __init__(self, learner: Stepwise, game: Game) -> None:
        check_size(game.states, game.actions, game.horizon)
        super().__init__(game)
        self._learner, self._visits = learner, full((game.states, game.actions), 0, int)
        self._state = self._start()
        self.kernels = _guarded(learner.begin, learner.act, learner.observe)
        declared, self.q_table = self._declared_policy(), learner.q(self._state)
        self._check_table("policy", declared, "iu", ())
        self._check_table("q", self.q_table, "f", (game.actions,))
        self.keeps_to_policy = declared is not None
        self._declared = np.zeros((0, 0), np.int64) if declared is None else declared
        self._promised = full(self._declared.shape, 0, int)
        self.policy = self._promised if self.keeps_to_policy else None

    def _declared_policy(self) -> Ints | None:
        return self._learner.policy(self._state)

    def _start(self) -> Any:
        state = self._learner.start(self.game)
        return () if state is None else state

    def _check_table(self, method: str, table: Any, kinds: str, more: tuple[int, ...]) -> None:
        if table is None:
            return
        shape = self.game.horizon, self.game.states, *more
        if not (
            isinstance(table, np.ndarray)
            and table.dtype.kind in kinds
            and table.shape[:2] == shape[:2]
            and table.ndim == len(shape)
            and table.shape[2:] >= more
            and table.flags.c_contiguous
            and any(np.may_share_memory(table, part) for _, part in arrays_in(self._state))
        ):
            raise InputError(
                f"{self._learner.name}.{method} should return an array that is part of the state, "
                f"of {'floats' if more else 'integers'} with the shape {shape}"
            )

    def bind(self, judge: Routine) -> Any:
        return _Bound(self._state, self._visits, judge, self._declared, self._promised, self.moved)

    def restart(self, key: np.uint64) -> None:
        overwrite(self._state, self._start())
        self._visits.fill(0)
        self.counters[0] = key

    @property
    def visits(self) -> Ints:
        return self._visits[None]

    def arrays(self) -> Arrays:
        own = {"policy": self._promised, "visits": self._visits, "stream": self.counters}
        return own | dict(arrays_in(self._state))

    def restore(self, saved: Contents) -> None:
        self._visits[...] = saved.checked("visits", "i", self._visits.shape, 0)
        most = self.game.actions - 1
        self._promised[...] = saved.checked("policy", "i", self._promised.shape, 0, most)
        self.counters[...] = saved.checked("stream", "u", (1,))
        for name, array in arrays_in(self._state):
            if (saved.arrays[name].dtype, saved.arrays[name].shape) != (array.dtype, array.shape):
                raise ValueError(f"{name} has the wrong type or shape")
            array[...] = saved.arrays[name]
        self._learner.validate(self._state, self.game)


def arrays_in(state: Any, name: str = "learner") -> Iterator[tuple[str, NDArray[Any]]]:
    """The arrays that kernels can change in a state, each with its path."""
    if isinstance(state, tuple):
        for field, part in zip(getattr(state, "_fields", range(len(state))), state, strict=True):
            yield from arrays_in(part, f"{name}/{field}")
    elif isinstance(state, np.ndarray) and state.flags.writeable:
        yield name, state
