"""Tsallis-INF with α = ½ (Zimmert and Seldin 2021), with either of the paper's estimators.

The t in η counts rewards received, which differs from the round only when rewards are late.
Where arms are added or not always available, each runs on its own clock (see `_own_clock`).
Both are ours and only measured.
"""

import math
from typing import Any, Literal, NamedTuple

from unswayed._jit.across_runs import lanewise
from unswayed._jit.linking import cold
from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Guarantee, Learner, Statistics
from unswayed.bandits.learners.parts.per_arm import PerArm, get, per_arm
from unswayed.bandits.learners.parts.sweeps import read, write
from unswayed.bandits.learners.parts.tsallis_weights import (
    Weights,
    add_loss,
    advance,
    draw,
    follow,
    inverse_of,
    is_unsolved,
    measure,
    near_arm,
    near_count,
    probability,
    settle,
    solve,
    uniform_weights,
)
from unswayed.core.arrays import Floats, Ints
from unswayed.core.streams import Stream, uniform

# A ticket's tag: which arms had a baseline at the choice.
_OTHERS_BASELINES, _ITS_BASELINE, _NO_BASELINES = range(3)


class State(NamedTuple):
    weights: Weights
    owed: PerArm  # baselines of past choices, which the next update adds to the losses
    reduced_variance: tuple[int, ...]  # empty if not; a tuple, so that the compiler knows


def _own_clock(weights: Weights, run: int, offers: Ints, arm: int) -> tuple[float, float]:
    """An available arm's mean loss and scale, for p = (scale / (mean − z))².

    Comparing sums would reward each absence with no loss, so an arm is judged as if the game had
    lasted only for its own offers. With every arm always available, this is the usual p.
    """
    mean = get(weights.loss, run, arm) / offers[arm]
    return mean, math.sqrt(weights.clock[run] / weights.round[run] / offers[arm])


@cold
def _solve_available(weights: Weights, run: int, offers: Ints) -> tuple[float, float]:
    """z, and Σp there."""
    z, total = math.inf, 1.0
    for arm in range(len(offers)):
        if offers[arm]:
            mean, scale = _own_clock(weights, run, offers, arm)
            z = min(z, mean - scale)
    for steps_left in range(40, -1, -1):
        total = slope = 0.0
        for arm in range(len(offers)):
            if offers[arm]:
                mean, scale = _own_clock(weights, run, offers, arm)
                total += (scale / (mean - z)) ** 2
                slope += scale * scale / (mean - z) ** 3
        step = (math.sqrt(total) - 1.0) * total / slope
        if total < 1.0 + 1e-13 or z - step == z or steps_left == 0:
            break
        z -= step
    return z, total


def draw_offered(weights: Weights, run: int, offer: Offer, stream: Stream) -> tuple[int, float]:
    """An arm and its probability."""
    if len(offer.restricted) == 0:
        arm = draw(weights, run, stream)
        return arm, probability(weights, run, arm)
    offers = offer.availability
    z, total = _solve_available(weights, run, offers)
    mass, chosen, p = uniform(stream), 0, 0.0
    for arm in range(len(offers)):
        if offers[arm] and mass >= 0.0:
            mean, scale = _own_clock(weights, run, offers, arm)
            chosen, p = arm, (scale / (mean - z)) ** 2 / total
            mass -= p
    return chosen, p


class TsallisLearner(Learner):
    """The kernels that TsallisINF and TrimmedTsallis share, on a state that has `weights`."""

    takes_subsets = True

    @staticmethod
    def probabilities(state: Any, run: int, t: int, offer: Offer, out: Floats) -> None:
        if len(offer.restricted) == 0:
            for arm in range(len(out)):
                out[arm] = probability(state.weights, run, arm)
            return
        z, total = _solve_available(state.weights, run, offer.availability)
        for arm in range(len(out)):
            out[arm] = 0.0
            if offer.availability[arm]:
                mean, scale = _own_clock(state.weights, run, offer.availability, arm)
                out[arm] = (scale / (mean - z)) ** 2 / total

    def statistics(self, state: Any) -> Statistics:
        weights = state.weights
        shared = {"clock": weights.clock, "round": weights.round}
        return Statistics({"loss": weights.loss.values}, shared)

    @staticmethod
    def rebuild(state: Any, run: int, t: int) -> None:
        solve(state.weights, run)


def _baseline(state: State, run: int, inverse: float) -> float:
    """B: ½ where p ≥ η². As p = clock · inverse², that is where clock · inverse ≥ 2."""
    return 0.5 if state.weights.clock[run] * inverse >= 2.0 else 0.0


class TsallisINF(TsallisLearner):
    """Near-optimal on both stationary and arbitrary rewards (Zimmert and Seldin 2021).

    Args:
        estimator: "importance-weighted" (η = 2/√t), or "reduced-variance" (η = 4/√t), which
            loses less, but in each round touches every arm with p ≥ η².
    """

    guarantee = Guarantee("oblivious", "arbitrary", "published")

    estimator: Literal["importance-weighted", "reduced-variance"] = "importance-weighted"

    def start(self, game: Game) -> State:
        reduced = self.estimator == "reduced-variance"
        weights = uniform_weights(game, 0.25 if reduced else 1.0, near_within=0.5 * reduced)
        return State(weights, per_arm(game.runs, game.arms, 0.0), (0,) * reduced)

    @staticmethod
    @lanewise
    def choose(
        state: State, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        arm, p = draw_offered(state.weights, run, offer, stream)
        tag = _NO_BASELINES if len(state.reduced_variance) else 0
        if len(state.reduced_variance) and len(offer.restricted) == 0:
            has_baseline = _baseline(state, run, inverse_of(state.weights, run, arm)) > 0.0
            tag = _ITS_BASELINE if has_baseline else _OTHERS_BASELINES
        return Ticket(arm, p, tag)

    @staticmethod
    @lanewise
    def commit(state: State, run: int, t: int, ticket: Ticket, memo: Floats) -> None:
        if len(state.reduced_variance):
            weights, owes = state.weights, 1.0 if ticket.tag != _NO_BASELINES else 0.0
            for place in range(near_count(weights, run)):
                arm = near_arm(weights, run, place)
                baseline = _baseline(state, run, read(weights.inverse, run, arm))
                write(state.owed, run, arm, read(state.owed, run, arm) + owes * baseline)

    @staticmethod
    @lanewise
    def update(state: State, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        weights, baseline = state.weights, 0.5 if ticket.tag == _ITS_BASELINE else 0.0
        add_loss(weights, run, ticket.arm, (1.0 - reward - baseline) / ticket.probability)
        advance(weights, run, 0.25 if len(state.reduced_variance) else 1.0)
        if len(state.reduced_variance):
            for place in range(near_count(weights, run)):
                arm = near_arm(weights, run, place)
                loss = read(weights.loss, run, arm) + read(state.owed, run, arm)
                write(weights.loss, run, arm, loss)
                write(state.owed, run, arm, 0.0)
            measure(weights, run)
        follow(weights, run)

    @staticmethod
    def imposed_tag(state: State, run: int) -> int:
        return _NO_BASELINES

    @staticmethod
    def needs_upkeep(state: State, run: int, t: int) -> bool:
        return is_unsolved(state.weights, run)

    @staticmethod
    def upkeep(state: State, run: int, t: int) -> None:
        settle(state.weights, run)

    def statistics(self, state: State) -> Statistics:
        learned = super().statistics(state)
        learned.per_arm["owed"] = state.owed.values
        return learned
