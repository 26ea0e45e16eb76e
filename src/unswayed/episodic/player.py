"""A learner at play: what the simulator, block MDPs and `Agent` need of every kind of learner."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unswayed._jit.routine import Routine
from unswayed.core.arrays import Floats, Ints, Words, full
from unswayed.core.streams import Stream
from unswayed.episodic.game import Game, Record
from unswayed.storage.archive import Arrays, Contents

Kernel = Callable[..., Any]

_REPLAYED_AT_ONCE = 4096  # room is made for the worst case, in which every record is new


class Kernels(NamedTuple):
    """What a compiled loop calls on a player's bound state. The first three are as in `Learner`."""

    begin: Kernel
    act: Kernel
    observe: Kernel
    room: Kernel  # (state): how many more records are sure to fit


class Player(ABC):
    """The arrays of one run at a time, and the kernels that work on them.

    A loop is compiled with the `kernels` and bound to `bind()`. It stops when `room` runs low, and
    is bound again after `make_room`.

    Attributes:
        policy: (horizon, states), if the learner has one: the actions in force.
        q_table: (horizon, states, at least actions), if it has one: its action values.
        keeps_to_policy: Whether a whole episode follows the `policy` that it began with.
        moved: (1,): 1 + the last step at which `policy` has changed; its reader zeroes it.
        counters: (1,): the learner's random stream.
    """

    kernels: Kernels
    policy: Ints | None
    q_table: Floats | None
    keeps_to_policy: bool

    def __init__(self, game: Game) -> None:
        self.game = game
        self.moved: Ints = full(1, game.horizon, int)
        self.counters: Words = full(1, 0, np.uint64)

    @abstractmethod
    def bind(self, judge: Routine) -> Any:
        """The kernels' state. They run `judge` at step h if the plan from h on may have changed."""

    @abstractmethod
    def restart(self, key: np.uint64) -> None:
        """Begin a run in the same arrays, so that routines stay bound. `key` starts its stream."""

    @property
    @abstractmethod
    def visits(self) -> Ints:
        """Records of each pair: (1, or horizon where steps are counted apart, states, actions)."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """All that it has learnt, to be saved."""

    @abstractmethod
    def restore(self, saved: Contents) -> None:
        """Go on from saved `arrays`, after checking whatever kernels trust."""

    def make_room(self, records: int) -> bool:
        """See that so many more records fit; say whether it must be bound again."""
        return False

    def runner(self, routine: Routine) -> Callable[[int], None]:
        """How to run a routine that calls the kernels."""
        return routine.run

    @property
    def q(self) -> Floats | None:
        """The action values: (horizon, states, actions)."""
        return None if self.q_table is None else self.q_table[..., : self.game.actions]

    def replay(
        self,
        h: ArrayLike,
        state: ArrayLike,
        action: ArrayLike,
        reward: ArrayLike,
        next_state: ArrayLike,
    ) -> None:
        """Learn from valid steps that were taken elsewhere. The arguments broadcast."""
        *columns, reward = np.broadcast_arrays(h, state, action, next_state, reward)
        places, rewards = np.stack(columns, axis=-1).reshape(-1, 4), reward.flatten().astype(float)
        places, replay = places.astype(np.int64), _replaying(self.kernels.observe)
        for start in range(0, len(places), _REPLAYED_AT_ONCE):
            size = min(_REPLAYED_AT_ONCE, len(places) - start)
            self.make_room(size + self.game.horizon)
            bound = self.bind(do_nothing()), self.counters, places[start:], rewards[start:]
            self.runner(Routine(replay, *bound))(size)


@functools.cache
def _replaying(observe: Kernel) -> Kernel:
    def replay(size: int, player: Any, counters: Words, places: Ints, rewards: Floats) -> None:
        for i in range(size):
            record = Record(places[i, 0], places[i, 1], places[i, 2], rewards[i], places[i, 3])
            observe(player, record, Stream(counters, 0))

    return replay


def do_nothing() -> Routine:
    """The routine that stands in where there is no judge, or no attacker."""
    return Routine(_pass)


def _pass(h: int) -> None:
    pass
