"""Thompson sampling that notices when the rewards have changed, and starts again.

An attack that ends is a change in the rewards. Probes keep every arm in view, `parts/changes.py`
finds the change, and `parts/eras.py` decides what to forget. The nearest published learner is
GLR-klUCB (Besson, Kaufmann, Maillard and Seznec 2022).
"""

import math
from typing import ClassVar, NamedTuple

from unswayed.bandits.game import Game, Offer, Ticket, is_offered
from unswayed.bandits.learners.base import Guarantee, Learner, Statistics
from unswayed.bandits.learners.parts import eras, sampler
from unswayed.bandits.learners.parts.optimism import Optimism, add_rewards, no_sums, set_posteriors
from unswayed.bandits.learners.parts.posterior import winning_chances
from unswayed.bandits.learners.parts.sums import PULLS, REWARD, total
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import NonNegative

_PROBING, _MOST_PROBING = 0.025, 0.2


class State(NamedTuple):
    optimism: Optimism  # its sums cover the present era
    history: eras.History
    probing: Floats  # (runs,) the chance of a uniform choice
    review_at: Ints  # (runs,) a round


def _probing(sums: Floats) -> float:
    """Each arm is probed in inverse proportion to what one failure says against it, and to √n.

    Thompson sampling's own exploration scales likewise, so the price is alike at any click rate.
    """
    best = 0.0
    for arm in range(len(sums)):
        best = max(best, (sums[arm, REWARD] + 1.0) / (sums[arm, PULLS] + 20.0))
    each = _PROBING / (-math.log1p(-best) * math.sqrt(1.0 + total(sums, PULLS)))
    return min(len(sums) * each, _MOST_PROBING)


class HealingThompson(Learner):
    """Thompson sampling that recovers from a burst of bots, an outage or a real change.

    It has nothing to tune, and is the default for clicks. While bots keep coming it follows them,
    as it would a real change: only a limit for each source, or trust, helps against those.

    Args:
        budget: Also allow for this much tampering in each era, as `RobustThompson` does.

    Examples:
        >>> from unswayed import bandits
        >>> arms = bandits.Bernoulli([0.04, 0.05, 0.10])
        >>> result = bandits.simulate(arms, bandits.HealingThompson(), rounds=50_000)
        >>> int(result.pulls[0].argmax())
        2
    """

    guarantee = Guarantee("nothing", "stationary", "measured")
    takes_subsets = True
    counts_offers = False
    reports_probabilities: ClassVar[bool] = True

    budget: NonNegative = 0.0

    def start(self, game: Game) -> State:
        return State(
            optimism=no_sums(game, self.budget / game.span),
            history=eras.no_history(game, self.budget / game.span),
            probing=full(game.runs, 0.0),
            review_at=full(game.runs, 0, int),
        )

    @staticmethod
    def choose(
        state: State, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        share = uniform(stream)
        if share < state.probing[run]:
            arms = state.optimism.sums.shape[1]
            arm = position(min(int(share / state.probing[run] * arms), arms - 1))
            if is_offered(offer, arm):
                return Ticket(arm, math.nan, 0)
        return Ticket(sampler.draw(state.optimism.posteriors, run, offer, stream), math.nan, 0)

    @staticmethod
    def commit(state: State, run: int, t: int, ticket: Ticket, memo: Floats) -> None:
        state.history.pending[run, ticket.arm] += 1

    @staticmethod
    def update(state: State, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        if eras.receive(state.history, run, ticket.arm, reward):
            add_rewards(state.optimism, run, ticket.arm, 1.0, reward)

    @staticmethod
    def absorb(
        state: State, run: int, arm: int, count: float, total: float, stream: Stream
    ) -> None:
        add_rewards(state.optimism, run, arm, count, total)

    @staticmethod
    def needs_upkeep(state: State, run: int, t: int) -> bool:
        return sampler.is_bar_due(state.optimism.posteriors, run) | bool(t >= state.review_at[run])

    @staticmethod
    def upkeep(state: State, run: int, t: int) -> None:
        # Reviews follow choices, not rewards, so the order within a batch of rewards is no change.
        if t >= state.review_at[run]:
            sums = state.optimism.sums[run]
            state.review_at[run] = t + state.history.interval
            if eras.review(state.history, run, t, sums):
                set_posteriors(state.optimism, run)
            state.probing[run] = _probing(sums)
        if sampler.is_bar_due(state.optimism.posteriors, run):
            sampler.move_bar(state.optimism.posteriors, run)

    @staticmethod
    def rebuild(state: State, run: int, t: int) -> None:
        state.review_at[run] = min(state.review_at[run], t + state.history.interval)
        set_posteriors(state.optimism, run)

    @staticmethod
    def probabilities(state: State, run: int, t: int, offer: Offer, out: Floats) -> None:
        posteriors = state.optimism.posteriors
        winning_chances(posteriors.a[run], posteriors.b[run], offer, out)
        probe, rest = state.probing[run] / len(out), 1.0
        for arm in range(len(out)):
            rest -= probe * is_offered(offer, arm)
        for arm in range(len(out)):
            out[arm] = min(rest * out[arm] + probe * is_offered(offer, arm), 1.0)

    def is_sound(self, saved: Statistics, tags: Ints) -> bool:
        return bool(((saved.per_arm["sums"] > -0.5) & (saved.per_arm["sums"] < 1e18)).all())

    def statistics(self, state: State) -> Statistics:
        per_arm, shared = eras.statistics(state.history)
        shared |= {"probing": state.probing, "review_at": state.review_at}
        shared |= sampler.bar_of(state.optimism.posteriors)
        return Statistics(per_arm | {"sums": state.optimism.sums[0]}, shared)

    def changes(self, state: State, run: int = 0) -> list[eras.Change]:
        """The changes that it has acted on, oldest first: the last four of each arm."""
        return eras.logged_changes(state.history, run)
