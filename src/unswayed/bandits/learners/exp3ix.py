"""Exp3-IX (Neu 2015), with the constants of Lattimore and Szepesvári's Theorem 12.1.

Weights are derived from the summed losses, so an arm whose weight has underflowed can come back.
With no horizon, η is tuned for the next power of two and the sums are kept; that is ours and only
measured.
"""

import math
from typing import NamedTuple

from unswayed._jit.across_runs import lanewise
from unswayed._jit.elementary import exp
from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee, Learner, Statistics
from unswayed.bandits.learners.parts.horizon import first_guess, is_guess
from unswayed.bandits.learners.parts.per_arm import PerArm, get, per_arm, put
from unswayed.bandits.learners.parts.sum_tree import SumTree, clear, equal_weights, find, reweigh
from unswayed.core.arrays import Floats, Ints, full
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Count

# Weights only fall, so the tree is summed afresh before its rounding errors can show.
_SHRINKS_TO = 1 / 16


class State(NamedTuple):
    doubles_at: Ints  # (runs,)
    eta: Floats  # (runs,)
    shift: Floats  # (runs,)
    lightest: Floats  # (runs,) the total weight at which to start again
    loss: PerArm
    tree: SumTree  # exp(−η (loss − shift))


def tuned_eta(arms: int, horizon: int) -> float:
    return math.sqrt(2.0 * math.log(arms + 1) / (float(arms) * horizon))


def weight(state: State, run: int, loss: float) -> float:
    return exp(max(state.eta[run] * (state.shift[run] - loss), -200.0))


def probability(state: State, run: int, arm: int) -> float:
    return float(get(state.tree.weight, run, arm) / state.tree.total[run])


def derive_weights(state: State, run: int, t: int) -> None:
    arms = state.loss.arms
    while t >= state.doubles_at[run]:
        state.doubles_at[run] *= 2
    if is_guess(state.doubles_at[run]):
        state.eta[run] = tuned_eta(arms, state.doubles_at[run])
    state.shift[run] = math.inf
    for arm in range(arms):
        state.shift[run] = min(state.shift[run], get(state.loss, run, arm))
    clear(state.tree, run)
    for arm in range(arms):
        reweigh(state.tree, run, arm, weight(state, run, get(state.loss, run, arm)))
    state.lightest[run] = _SHRINKS_TO * state.tree.total[run]


class Exp3IX(Learner):
    """Exponential weights that explore implicitly, by dividing losses by p + η/2 (Neu 2015).

    Args:
        horizon: T, for η = √(2 ln(K + 1) / (KT)). Without one, η falls as the rounds double.
    """

    guarantee = Guarantee("oblivious", "arbitrary", "published")
    retires_arms = True

    horizon: Count | None = None

    def start(self, game: Game) -> State:
        runs, arms = game.runs, game.arms
        horizon, doubles_at = first_guess(game, self.horizon)
        return State(
            doubles_at=doubles_at,
            eta=full(runs, tuned_eta(arms, horizon)),
            shift=full(runs, 0.0),
            lightest=full(runs, _SHRINKS_TO * arms),
            loss=per_arm(runs, arms, 0.0),
            tree=equal_weights(runs, arms),
        )

    @staticmethod
    @lanewise
    def choose(
        state: State, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        arm = find(state.tree, run, uniform(stream))
        return Ticket(arm, probability(state, run, arm), 0)

    @staticmethod
    @lanewise
    def update(state: State, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        arm, gamma = ticket.arm, 0.5 * state.eta[run]
        loss = get(state.loss, run, arm) + (1.0 - reward) / (ticket.probability + gamma)
        put(state.loss, run, arm, loss)
        reweigh(state.tree, run, arm, weight(state, run, loss))

    @staticmethod
    def needs_upkeep(state: State, run: int, t: int) -> bool:
        return bool((t >= state.doubles_at[run]) | (state.tree.total[run] < state.lightest[run]))

    upkeep = rebuild = staticmethod(derive_weights)

    @staticmethod
    def probabilities(state: State, run: int, t: int, offer: Offer, out: Floats) -> None:
        for arm in range(len(out)):
            out[arm] = probability(state, run, arm)

    def statistics(self, state: State) -> Statistics:
        return Statistics({"loss": state.loss.values}, {})
