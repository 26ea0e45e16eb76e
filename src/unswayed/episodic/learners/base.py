"""What an episodic learner is: a rule for optimistic Q-values, which one planner applies."""

import dataclasses
from abc import abstractmethod
from typing import Annotated, Any

from pydantic import Field

from unswayed._jit.vector4 import Lanes
from unswayed.core.arrays import Floats
from unswayed.core.components import Component
from unswayed.core.validation import Index
from unswayed.episodic.game import Game
from unswayed.episodic.planning.counts import OutcomeCounts
from unswayed.episodic.planning.planner import Planner
from unswayed.episodic.planning.rule import InductionStep, Rule, Schedule

Risk = Annotated[float, Field(gt=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class Learner(Component):
    """Parameters, a state for one run, and the kernels that the planner calls on that state.

    Kernels are plain functions, compiled by Numba together with whatever they call. Their results
    depend on the counts alone, which lets the planner skip whatever has not changed. Rewards and
    values are in the environment's own units.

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

    def player(self, game: Game) -> Planner:
        """What plays this learner's runs."""
        rule = Rule(self.refresh, self.cap, self.prepare, self.backup)
        return Planner(game, self.start, rule, self.replan, self.delay)

    @abstractmethod
    def start(self, game: Game) -> Any:
        """The state before the first episode: a named tuple of numbers and arrays."""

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
