"""Thompson sampling with an allowance for tampering. docs/fraud.md proves its bound."""

import math
from typing import ClassVar, NamedTuple

from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee, Learner, Statistics
from unswayed.bandits.learners.parts import sampler
from unswayed.bandits.learners.parts.optimism import Optimism, add_rewards, no_sums, set_posteriors
from unswayed.bandits.learners.parts.posterior import winning_chances
from unswayed.core.arrays import Floats, Ints, full
from unswayed.core.streams import Stream
from unswayed.core.validation import NonNegative


class State(NamedTuple):
    optimism: Optimism
    budget: float
    growth: float
    learned: Floats  # (runs,) rewards so far
    step: Floats  # (runs, 2) the allowance holds while `learned` is in this half-open range


def _learn(state: State, run: int, arm: int, count: float, total: float) -> None:
    state.learned[run] += count
    add_rewards(state.optimism, run, arm, count, total)


def _has_left_step(state: State, run: int) -> bool:
    return not state.step[run, 0] <= state.learned[run] < state.step[run, 1]


def _set_allowance(state: State, run: int, t: int) -> None:
    """The count is rounded up by at most a sixteenth, so that the posteriors seldom all change."""
    if state.growth > 0.0:
        width = 2.0 ** max(math.frexp(state.learned[run])[1] - 5, 0)
        state.step[run, 0] = state.learned[run] // width * width
        state.step[run, 1] = state.step[run, 0] + width
        state.optimism.allowance[run] = state.budget + state.growth * math.sqrt(state.step[run, 1])
    set_posteriors(state.optimism, run)


class RobustThompson(Learner):
    """Thompson sampling with `budget` added to every arm's successes.

    It withstands a tamperer who spends no more than that, for a price near (K − 1) × `budget`,
    which no such learner can avoid. It does not withstand bots: see `HealingThompson`.

    Args:
        budget: The total corruption to allow for, in reward units.
        growth: Allow for `growth` × √n more after n rewards. A tamperer with any budget C is then
            outlasted, after about (C / `growth`)² rounds.

    Examples:
        >>> from unswayed import bandits
        >>> arms, tamperer = bandits.Bernoulli([0.04, 0.05, 0.10]), bandits.ZeroBest(30)
        >>> result = bandits.simulate(arms, bandits.RobustThompson(30), tamperer, rounds=50_000)
        >>> int(result.pulls[0].argmax())
        2
    """

    guarantee = Guarantee("targeted", "stationary", "sketched")
    takes_subsets = True
    counts_offers = False
    reports_probabilities: ClassVar[bool] = True

    budget: NonNegative
    growth: NonNegative = 0.0

    def start(self, game: Game) -> State:
        return State(
            optimism=no_sums(game, self.budget / game.span),
            budget=self.budget / game.span,
            growth=self.growth / game.span,
            learned=full(game.runs, 0.0),
            step=full((game.runs, 2), (0.0, 1.0 if self.growth else math.inf)),
        )

    @staticmethod
    def choose(
        state: State, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        return Ticket(sampler.draw(state.optimism.posteriors, run, offer, stream), math.nan, 0)

    @staticmethod
    def update(state: State, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        _learn(state, run, ticket.arm, 1.0, reward)

    @staticmethod
    def forget(state: State, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        _learn(state, run, ticket.arm, -1.0, -reward)

    @staticmethod
    def absorb(
        state: State, run: int, arm: int, count: float, total: float, stream: Stream
    ) -> None:
        _learn(state, run, arm, count, total)

    @staticmethod
    def needs_upkeep(state: State, run: int, t: int) -> bool:
        return sampler.is_bar_due(state.optimism.posteriors, run) | _has_left_step(state, run)

    @staticmethod
    def upkeep(state: State, run: int, t: int) -> None:
        if _has_left_step(state, run):
            _set_allowance(state, run, t)
        if sampler.is_bar_due(state.optimism.posteriors, run):
            sampler.move_bar(state.optimism.posteriors, run)

    rebuild = staticmethod(_set_allowance)

    @staticmethod
    def probabilities(state: State, run: int, t: int, offer: Offer, out: Floats) -> None:
        posteriors = state.optimism.posteriors
        winning_chances(posteriors.a[run], posteriors.b[run], offer, out)

    def is_sound(self, saved: Statistics, tags: Ints) -> bool:
        return bool(((saved.per_arm["sums"] > -0.5) & (saved.per_arm["sums"] < 1e18)).all())

    def statistics(self, state: State) -> Statistics:
        shared = sampler.bar_of(state.optimism.posteriors) | {"learned": state.learned}
        return Statistics({"sums": state.optimism.sums[0]}, shared)
