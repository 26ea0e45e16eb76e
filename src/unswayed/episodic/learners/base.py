"""What an episodic learner is, and the short form for one that is a rule for optimistic values."""

import dataclasses
from abc import abstractmethod
from typing import Annotated, Any, NoReturn

from pydantic import Field

from unswayed._jit.vector4 import Lanes
from unswayed.core.arrays import Floats, Ints
from unswayed.core.components import Component
from unswayed.core.streams import Stream
from unswayed.core.validation import Index
from unswayed.episodic.game import Game, Record
from unswayed.episodic.planning.counts import OutcomeCounts
from unswayed.episodic.planning.planner import Planner
from unswayed.episodic.planning.rule import InductionStep, Rule, Schedule
from unswayed.episodic.player import Player
from unswayed.episodic.stepwise import StepwisePlayer

Risk = Annotated[float, Field(gt=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class Learner(Component):
    """Parameters, a state for one run, and the kernels that play on that state.

    Kernels are static methods, compiled by Numba together with whatever they call. They keep all
    that changes in the state's arrays, and draw only from the `stream` that they are given. Rewards
    are in the environment's own units.

    A subclass that defines `backup`, and no `act`, is an `OptimisticLearner`.
    """

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "backup") and cls.act is Learner.act:
            cls.__bases__ = (*(b for b in cls.__bases__ if b is not Learner), OptimisticLearner)
        super().__init_subclass__()

    @abstractmethod
    def start(self, game: Game) -> Any:
        """The state before the first episode: numbers, arrays, or a named tuple of them."""

    @staticmethod
    def begin(state: Any, episode: int, stream: Stream) -> None:
        """Prepare for an episode; they count from 1."""

    @staticmethod
    @abstractmethod
    def act(state: Any, h: int, at: int, stream: Stream) -> int:
        """The action at step `h`, from 0, in the state `at`."""

    @staticmethod
    @abstractmethod
    def observe(state: Any, record: Record, stream: Stream) -> None:
        """Learn from a step. In a block MDP, the explorer's steps come before any `begin`."""

    def policy(self, state: Any) -> Ints | None:
        """The state's array of (horizon, states) actions, which each `begin` leaves up to date.

        `act` must then keep to it, and regret is exact. Without one, it is measured along the way.
        """
        return None

    def q(self, state: Any) -> Floats | None:
        """The state's array of (horizon, states, actions) values, to be shown in results."""
        return None

    def validate(self, state: Any, game: Game) -> None:
        """Raise `ValueError` if a state that was loaded from a file would mislead the kernels."""

    def player(self, game: Game) -> Player:
        """What plays this learner's runs."""
        return StepwisePlayer(self, game)


class OptimisticLearner(Learner):
    """A rule for optimistic Q-values, which the shared planner applies by backward induction.

    The results of its kernels depend on the counts alone, which lets the planner skip whatever has
    not changed.

    Args:
        replan: After every `"step"`, before every `"episode"`, or before the episode that follows
            a pair's count `"doubling"` or growing by an `"eighth"`.
        delay: Put each plan off by this many episodes. By default there is none, except that
            `"doubling"` and `"eighth"` wait one episode for every 256 distinct outcomes seen
            beyond the first 4,096, which keeps a large MDP's planning affordable.
    """

    replan: Schedule = dataclasses.field(default="eighth", kw_only=True)
    delay: Index | None = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.delay and self.replan == "step":
            raise ValueError('a delay cannot go with replan="step"')

    @staticmethod
    @abstractmethod
    def refresh(state: Any, counts: OutcomeCounts, group: int) -> None:
        """Work out what depends on a group's counts alone, now that they have changed."""

    @staticmethod
    @abstractmethod
    def cap(state: Any, game: Game, left: int, later: Floats) -> float:
        """The most that any pair can be worth with `left` steps to go."""

    @staticmethod
    def prepare(state: Any, counts: OutcomeCounts, stage: InductionStep) -> None:
        """Do, before a step's backups, whatever is faster for all of its states together."""

    @staticmethod
    @abstractmethod
    def backup(state: Any, counts: OutcomeCounts, group: int, stage: InductionStep) -> Lanes:
        """The group's optimistic Q-values. The planner caps them, and reads NaN as the cap."""

    def rule(self) -> Rule:
        """The kernels, and how the planner is to apply them."""
        return Rule(self.refresh, self.cap, self.prepare, self.backup, self.replan, self.delay)

    def player(self, game: Game) -> Planner:
        return Planner(game, self.start, self.rule())

    @staticmethod
    def act(state: Any, h: int, at: int, stream: Stream) -> NoReturn:
        raise NotImplementedError("the planner acts")

    @staticmethod
    def observe(state: Any, record: Record, stream: Stream) -> NoReturn:
        raise NotImplementedError("the planner counts")
