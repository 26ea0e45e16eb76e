"""What an episodic attacker is."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import field
from typing import Annotated, Any

from pydantic import AfterValidator

from unswayed.core.arrays import Floats
from unswayed.core.components import Component
from unswayed.core.streams import Stream
from unswayed.core.validation import Count, Index, Unlimited
from unswayed.episodic.environments.base import Environment
from unswayed.episodic.game import Game, Report, Step


def _not_a_share(budget: float) -> float:
    if 0 < budget < 1:  # it could never act, and the result would pass for robustness
        raise ValueError("should be a number of records rather than a share")
    return budget


class Attacker(Component):
    """Sees each action and its clean outcome, and says what it wants the step to become.

    The loop's ledger decides what it gets. It is neither asked nor told once its budget is spent.

    Args:
        budget: The number of records (state, action, reward, next state) that it may falsify.
        after: Only watch for this many episodes first.
        burst: Strike for this many episodes at a time.
        pause: Only watch for this many episodes between bursts.
    """

    budget: Annotated[Unlimited, AfterValidator(_not_a_share)]
    after: Index = field(default=0, kw_only=True)
    burst: Count = field(default=1, kw_only=True)
    pause: Index = field(default=0, kw_only=True)

    def start_against(self, game: Game, known: Callable[[], Environment]) -> Any:
        """`start`, for an attacker that needs more of the MDP: `known()` gives it, or raises."""
        return self.start(game, lambda: known().gaps())

    def start(self, game: Game, gaps: Callable[[], Floats]) -> Any:
        """The state before the first episode: numbers, arrays, or a named tuple of them.

        `gaps()` gives V* − Q* as (horizon, states, actions), or raises if the model is unknown.
        """
        return ()

    @staticmethod
    @abstractmethod
    def corrupt(state: Any, step: Step, stream: Stream) -> Report:
        """The reward to show, the true next state, and the next state to show."""

    @staticmethod
    def observe(state: Any, step: Step, report: Report) -> None:
        """Learn what became of a step, once the ledger had its say; in pauses too."""


def unchanged(step: Step) -> Report:
    """The report of a step that is left alone."""
    return Report(step.reward, step.next_state, step.next_state)
