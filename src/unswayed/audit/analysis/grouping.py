"""Simulate a group of visits in one round of the engine.

At a click rate of 1%, a hundred visits in a row earn one click, so they may as well
share one choice. A round's reward is then the group's mean, the learner takes the group in one
step, and the engine's unit is the group's greatest reward, which keeps budgets and regret right.
The components' names begin with an underscore, which keeps them out of the registry.
"""

from typing import Any, NamedTuple

import numpy as np

from unswayed._jit.across_runs import is_lanewise, lanewise
from unswayed.audit.analysis.environment import State, _Modelled, period_of
from unswayed.bandits import Attacker, Bots, Game, Learner
from unswayed.bandits.game import Offer, Ticket, Visit
from unswayed.bandits.learners.base import Capabilities
from unswayed.bandits.learners.short_form import in_full
from unswayed.core.arrays import Floats
from unswayed.core.streams import Stream, uniform

_FEWEST_ROUNDS, _USUAL_ROUNDS = 2_000, 100_000
_USUAL_CLICKS, _MOST_CLICKS = 1.0, 3.0  # that a group earns on the best arm


def group_size(learner: Learner, arms: int, best_rate: float, rounds: int, delay: int) -> int:
    """How many visits can share a choice, for rewards of 0 or 1."""
    # `absorb` knows nothing of pending rewards, and a vectorised learner is fast as it is.
    minds_delay = delay > 0 and learner.implements("commit")
    if not learner.capabilities.absorbs or minds_delay or is_lanewise(learner.update):
        return 1
    wanted = max(_USUAL_CLICKS / best_rate, rounds / _USUAL_ROUNDS, delay / (8 * arms))
    # HealingThompson looks for a change once in 16K + 32 visits.
    return max(
        int(min(wanted, _MOST_CLICKS / best_rate, rounds / _FEWEST_ROUNDS, 16 * arms + 32)), 1
    )


class Groups(NamedTuple):
    single: State
    size: int
    no_click: Floats  # (runs, periods, arms) the chance that a group earns nothing
    odds: Floats  # (runs, periods, arms)


class _GroupedArms(_Modelled):
    size: int

    @property
    def span(self) -> float:
        return float(self.size * self.model.log.scale.span)

    def start(self, game: Game) -> Groups:
        single = super().start(game)
        misses = np.maximum(1 - single.means, 1e-9)
        return Groups(single, self.size, misses**self.size, single.means / misses)

    @staticmethod
    def pull(state: Any, run: int, t: int, arm: int, stream: Stream) -> tuple[float, float]:
        period = period_of(state.single, t)
        clicks, chance, share = 0, state.no_click[run, period, arm], uniform(stream)
        while share >= chance and clicks < state.size:  # a binomial draw, by inversion
            share -= chance
            chance *= state.odds[run, period, arm] * (state.size - clicks) / (clicks + 1)
            clicks += 1
        return clicks / state.size, state.single.means[run, period, arm]


class _GroupedBots(Bots):
    @staticmethod
    @lanewise
    def reward(state: Any, run: int, visit: Visit, stream: Stream) -> float:
        clicks = (visit.arm == state.target[run]) & (visit.number > state.quiet_visits)
        return float(state.click) if clicks else 0.0


def grouped_attacker(attacker: Attacker | None, size: int) -> Attacker | None:
    """Bots come a group at a time. A tamperer's budget is in reward units, and stays as it is."""
    if not isinstance(attacker, Bots):
        return attacker
    settings: dict[str, Any] = attacker.settings() | {"visits": attacker.visits / size}
    return _GroupedBots(**settings)


class Wrapped(NamedTuple):
    inner: Any
    size: int
    earlier: int  # visits in the history, which are not grouped


def _visit(state: Wrapped, t: int) -> int:
    return state.earlier + (t - state.earlier) * state.size


class _GroupedLearner(Learner):
    """Its kernels are closures over those of `inner`, which they tell the count of visits."""

    inner: Learner
    size: int
    earlier: int

    @property
    def capabilities(self) -> Capabilities:
        return self.inner.capabilities

    def start(self, game: Game) -> Wrapped:
        single = game._replace(span=game.span / self.size)
        return Wrapped(self.inner.start(single), self.size, self.earlier)

    @property
    def choose(self) -> Any:
        choose = in_full(self.inner, "choose")

        def kernel(state: Any, run: int, t: int, offer: Offer, memo: Floats, stream: Stream) -> Any:
            return choose(state.inner, run, _visit(state, t), offer, memo, stream)

        return kernel

    @property
    def update(self) -> Any:
        absorb = self.inner.absorb

        def kernel(state: Any, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
            size = float(state.size)
            absorb(state.inner, run, ticket.arm, size, size * reward, stream)

        return kernel

    @property
    def absorb(self) -> Any:
        absorb = self.inner.absorb

        def kernel(state: Any, run: int, arm: int, count: float, total: float, stream: Any) -> None:
            absorb(state.inner, run, arm, count, total, stream)

        return kernel

    @property
    def needs_upkeep(self) -> Any:
        needs_upkeep = self.inner.needs_upkeep

        def kernel(state: Any, run: int, t: int) -> bool:
            return needs_upkeep(state.inner, run, _visit(state, t))

        return kernel

    @property
    def upkeep(self) -> Any:
        upkeep = self.inner.upkeep

        def kernel(state: Any, run: int, t: int) -> None:
            upkeep(state.inner, run, _visit(state, t))

        return kernel
