"""Exp3.P (Auer, Cesa-Bianchi, Freund and Schapire 2002, Figure 2).

Weights are derived from the summed estimates, so they cannot overflow. With no horizon, γ and α
are tuned for the next power of two and the sums are kept; that is ours and only measured.
"""

import math
from typing import NamedTuple

from unswayed._jit.across_runs import lanewise
from unswayed._jit.elementary import exp
from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee, Learner, Statistics
from unswayed.bandits.learners.parts.horizon import Delta, first_guess, is_guess
from unswayed.bandits.learners.parts.per_arm import PerArm, get, put
from unswayed.bandits.learners.parts.sweeps import extent, padded, read, write
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Count


class State(NamedTuple):
    delta: float
    doubles_at: Ints  # (runs,)
    gamma: Floats  # (runs,)
    bonus: Floats  # (runs,) α/√(KT)
    estimate: PerArm  # Σ (x̂ + bonus/p)
    p: PerArm


def tuned(arms: int, horizon: int, delta: float) -> tuple[float, float]:
    """γ and α/√(KT)."""
    gamma = min(0.6, 2.0 * math.sqrt(0.6 * arms * math.log(arms) / horizon))
    rounds_by_arms = float(arms) * horizon
    return gamma, 2.0 * math.sqrt(math.log(rounds_by_arms / delta) / rounds_by_arms)


def derive_probabilities(state: State, run: int) -> None:
    gamma, largest, total = state.gamma[run], 0.0, 0.0
    floor = gamma / state.p.arms
    for arm in range(extent(state.p)):
        largest = max(largest, read(state.estimate, run, arm))
    for arm in range(extent(state.p)):
        behind = read(state.estimate, run, arm) - largest
        write(state.p, run, arm, exp(max(floor / 3.0 * behind, -200.0)))
    for arm in range(extent(state.p)):
        total += read(state.p, run, arm)
    unit = (1.0 - gamma) / total
    for arm in range(extent(state.p)):
        write(state.p, run, arm, read(state.p, run, arm) * unit + floor)


def retune(state: State, run: int, t: int) -> None:
    while t >= state.doubles_at[run]:
        state.doubles_at[run] *= 2
    if is_guess(state.doubles_at[run]):
        state.gamma[run], state.bonus[run] = tuned(state.p.arms, state.doubles_at[run], state.delta)
    derive_probabilities(state, run)


class Exp3P(Learner):
    """Exp3 with a confidence bonus, for a bound that holds with probability 1 − δ (Auer et al.).

    Args:
        delta: δ.
        horizon: T. Without one, the constants are tuned again each time that the rounds double.
    """

    guarantee = Guarantee("oblivious", "arbitrary", "published")
    retires_arms = True

    delta: Delta = 0.05
    horizon: Count | None = None

    def start(self, game: Game) -> State:
        runs, arms = game.runs, game.arms
        horizon, doubles_at = first_guess(game, self.horizon)
        gamma, bonus = (full(runs, value) for value in tuned(arms, horizon, self.delta))
        estimate, p = padded(runs, arms, 0.0, -math.inf), padded(runs, arms, 1 / arms, 1.0)
        return State(self.delta, doubles_at, gamma, bonus, estimate, p)

    @staticmethod
    @lanewise
    def choose(
        state: State, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        share, running, arm = uniform(stream), 0.0, 0
        for passed in range(extent(state.p) - 1):
            running += read(state.p, run, passed)
            arm += running <= share
        arm = position(min(arm, state.p.arms - 1))
        return Ticket(arm, get(state.p, run, arm), 0)

    @staticmethod
    @lanewise
    def update(state: State, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        estimate, bonus = state.estimate, state.bonus[run]
        put(estimate, run, ticket.arm, get(estimate, run, ticket.arm) + reward / ticket.probability)
        for arm in range(extent(estimate)):
            raised = read(estimate, run, arm) + bonus / read(state.p, run, arm)
            write(estimate, run, arm, raised)
        derive_probabilities(state, run)

    @staticmethod
    def needs_upkeep(state: State, run: int, t: int) -> bool:
        return bool(t >= state.doubles_at[run])

    upkeep = rebuild = staticmethod(retune)

    @staticmethod
    def probabilities(state: State, run: int, t: int, offer: Offer, out: Floats) -> None:
        for arm in range(len(out)):
            out[arm] = get(state.p, run, arm)

    def statistics(self, state: State) -> Statistics:
        return Statistics({"estimate": state.estimate.values}, {})
