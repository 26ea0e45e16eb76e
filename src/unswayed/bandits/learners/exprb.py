"""ExpRb (Yang, Hajiesmaili, Talebi, Lui and Wong 2020, Algorithm 1), and Exp3 as its γ = 0.

Departures from the printed algorithm:

- Weights are derived from the summed estimates, w = exp(η/K · (Σx̂ − shift)), not multiplied up.
  They cannot overflow, and an arm whose weight has underflowed can still come back.
- With no horizon, η is tuned for the next power of two and lowered when that round passes,
  keeping Σx̂ and q. This is ours and only measured; `restart=True` is the paper's doubling trick.
- Where arms are added or not always available, each runs on its own clock (see `_own_clock`).
  This too is ours and only measured.
"""

import math
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from unswayed._jit.across_runs import lanewise
from unswayed._jit.elementary import exp
from unswayed.bandits.game import Game, Offer, Ticket
from unswayed.bandits.learners.base import Capabilities, Guarantee, Learner, Statistics
from unswayed.bandits.learners.parts.per_arm import PerArm, get, per_arm, put
from unswayed.bandits.learners.parts.sum_tree import SumTree, clear, equal_weights, find, reweigh
from unswayed.core.arrays import Floats, Ints, full, position
from unswayed.core.streams import Stream, uniform
from unswayed.core.validation import Count, NonNegative

_NEVER = 2**62
_HEAVIEST = 1e80


def _check_eta(eta: float) -> float:
    if not 0 < eta <= 1:
        raise ValueError("should be above 0 and at most 1")
    return eta


Eta = Annotated[float, AfterValidator(_check_eta)]


class State(NamedTuple):
    arms: int
    gamma: float
    restart: bool
    eta: Floats  # (runs,)
    floor: Floats  # (runs,) η/K: the least probability, and the learning rate
    epoch_end: Ints  # (runs,) the last round for which η is tuned
    shift: Floats  # (runs,)
    estimate: PerArm  # Σx̂
    q: PerArm
    tree: SumTree  # w


def tuned_eta(arms: int, horizon: int) -> float:
    return min(1.0, math.sqrt(arms * math.log(arms) / ((math.e - 1) * horizon)))


def probability(state: State, run: int, arm: int) -> float:
    """Line 3."""
    share = get(state.tree.weight, run, arm) / state.tree.total[run]
    return float((1.0 - state.eta[run]) * share + state.floor[run])


def weight(state: State, run: int, estimate: float) -> float:
    """Line 12. The clip lies far below the point where a weight stops showing in p."""
    return exp(max(state.floor[run] * (estimate - state.shift[run]), -200.0))


def next_epoch(state: State, run: int) -> None:
    """Double the guess at the horizon."""
    arms = state.arms
    length = state.epoch_end[run]
    state.epoch_end[run] += length
    state.eta[run] = tuned_eta(arms, length if state.restart else state.epoch_end[run])
    state.floor[run] = state.eta[run] / arms
    if state.restart:
        for arm in range(arms):
            put(state.estimate, run, arm, 0.0)
            put(state.q, run, arm, 1.0)


def derive_weights(state: State, run: int) -> None:
    """Derive every weight from its estimate again, with the largest at 1."""
    arms = state.arms
    state.shift[run] = 0.0
    for arm in range(arms):
        state.shift[run] = max(state.shift[run], get(state.estimate, run, arm))
    clear(state.tree, run)
    for arm in range(arms):
        reweigh(state.tree, run, arm, weight(state, run, get(state.estimate, run, arm)))


def _own_clock(
    state: State, run: int, t: int, offers: Ints, arm: int, among: int, best: float
) -> tuple[float, float]:
    """An available arm's floor and weight, as if the game had lasted only for its own offers.

    Comparing sums would count each absence as the worst reward, so an arm is weighed by how far
    its sum falls short of the best mean. With every arm always available, this is line 3.
    """
    floor = min(state.floor[run] * math.sqrt(t / offers[arm]), 1.0 / among)
    shortfall = best * (offers[arm] - 1) - get(state.estimate, run, arm)
    return floor, exp(max(-floor * shortfall, -200.0))


def _survey(state: State, run: int, t: int, offers: Ints) -> tuple[int, float, float]:
    """The number of available arms, their best mean, and the probability of a unit of weight."""
    among, best, floors, total = 0, 0.0, 0.0, 0.0
    for arm in range(state.arms):
        if offers[arm]:
            among += 1
            best = max(best, get(state.estimate, run, arm) / max(offers[arm] - 1, 1))
    for arm in range(state.arms):
        if offers[arm]:
            floor, share = _own_clock(state, run, t, offers, arm, among, best)
            floors += floor
            total += share
    return among, best, max(1.0 - floors, 0.0) / total


def _draw_available(state: State, run: int, t: int, offers: Ints, draw: float) -> Ticket:
    among, best, unit = _survey(state, run, t, offers)
    chosen, p = 0, 0.0
    for arm in range(state.arms):
        if offers[arm] and draw >= 0.0:
            floor, share = _own_clock(state, run, t, offers, arm, among, best)
            chosen, p = arm, floor + share * unit
            draw -= p
    return Ticket(chosen, p, state.epoch_end[run])


class _ExponentialWeights(Learner):
    """The kernels that Exp3 and ExpRb share."""

    takes_subsets = True

    @staticmethod
    @lanewise
    def choose(
        state: State, run: int, t: int, offer: Offer, memo: Floats, stream: Stream
    ) -> Ticket:
        eta, draw, arms = state.eta[run], uniform(stream), state.arms
        if len(offer.restricted):
            return _draw_available(state, run, t, offer.availability, draw)
        # Line 4: p mixes the uniform distribution with the weights, so first pick which.
        if draw < eta:
            arm = position(min(int(draw / eta * arms), arms - 1))
        else:
            arm = find(state.tree, run, (draw - eta) / (1.0 - eta))
        return Ticket(arm, probability(state, run, arm), state.epoch_end[run])

    @staticmethod
    @lanewise
    def update(state: State, run: int, ticket: Ticket, reward: float, stream: Stream) -> None:
        arm, p, gamma = ticket.arm, ticket.probability, state.gamma
        q, estimate = get(state.q, run, arm), get(state.estimate, run, arm)
        # After a restart, the choices of earlier epochs are forgotten.
        if (ticket.tag == state.epoch_end[run]) | (not state.restart):
            delta = 0.0  # line 6
            if (p < q) & (gamma > 0.0):
                delta = min(gamma * (1.0 - p / q), 1.0)  # line 8
                q = max(p, (1.0 - 1.0 / gamma) * q)  # line 9
            estimate += (reward + delta) / p  # line 11
        put(state.q, run, arm, q)
        put(state.estimate, run, arm, estimate)
        reweigh(state.tree, run, arm, weight(state, run, estimate))

    @staticmethod
    def imposed_tag(state: State, run: int) -> int:
        return int(state.epoch_end[run])

    @staticmethod
    def needs_upkeep(state: State, run: int, t: int) -> bool:
        return bool((t >= state.epoch_end[run]) | (state.tree.total[run] > _HEAVIEST))

    @staticmethod
    def upkeep(state: State, run: int, t: int) -> None:
        if t >= state.epoch_end[run]:
            next_epoch(state, run)
        derive_weights(state, run)

    @staticmethod
    def probabilities(state: State, run: int, t: int, offer: Offer, out: Floats) -> None:
        if len(offer.restricted) == 0:
            for arm in range(len(out)):
                out[arm] = probability(state, run, arm)
            return
        among, best, unit = _survey(state, run, t, offer.availability)
        for arm in range(state.arms):
            out[arm] = 0.0
            if offer.availability[arm]:
                floor, share = _own_clock(state, run, t, offer.availability, arm, among, best)
                out[arm] = floor + share * unit

    def statistics(self, state: State) -> Statistics:
        per_arm = {"estimate": state.estimate.values, "q": state.q.values}
        return Statistics(per_arm, {"epoch_end": state.epoch_end})

    @staticmethod
    def rebuild(state: State, run: int, t: int) -> None:
        end = state.epoch_end[run]
        if end != _NEVER:
            state.eta[run] = tuned_eta(state.arms, max(end // 2, 1) if state.restart else end)
            state.floor[run] = state.eta[run] / state.arms
        derive_weights(state, run)

    @property
    def capabilities(self) -> Capabilities:
        # A restart clears the sums but not the counts of offers that they are divided by.
        if self.settings()["restart"]:
            return super().capabilities._replace(subsets=False, retires_arms=False)
        return super().capabilities


def _check_schedule(eta: float | None, horizon: int | None, restart: bool) -> None:
    if restart and (eta or horizon):
        raise ValueError("restart=True sets eta for each epoch; leave out eta and horizon")


def _start(
    game: Game, gamma: float, eta: float | None, horizon: int | None, restart: bool
) -> State:
    runs, arms = game.runs, game.arms
    horizon = None if restart else horizon or game.horizon
    epoch_end = _NEVER if eta or horizon else 1
    eta = eta or tuned_eta(arms, horizon or epoch_end)
    return State(
        arms=arms,
        gamma=gamma,
        restart=restart,
        eta=full(runs, eta),
        floor=full(runs, eta / arms),
        epoch_end=full(runs, epoch_end, int),
        shift=full(runs, 0.0),
        estimate=per_arm(runs, arms, 0.0),
        q=per_arm(runs, arms, 1.0),
        tree=equal_weights(runs, arms),
    )


class Exp3(_ExponentialWeights):
    """Exponential weights with uniform exploration (Auer et al. 2002).

    Args:
        eta: The share of uniform exploration; by default min(1, √(K ln K / ((e − 1) T))).
        horizon: T. Without one, η falls each time that the number of rounds doubles.
        restart: Forget everything at each doubling, as the textbook doubling trick does.
    """

    guarantee = Guarantee("oblivious", "arbitrary", "published")

    eta: Eta | None = None
    horizon: Count | None = None
    restart: bool = False

    def __post_init__(self) -> None:
        _check_schedule(self.eta, self.horizon, self.restart)

    def start(self, game: Game) -> State:
        return _start(game, 0.0, self.eta, self.horizon, self.restart)


class ExpRb(_ExponentialWeights):
    """Exp3 that credits an arm with what an attacker could have taken (Yang et al. 2020).

    Args:
        budget: γ, the total corruption to allow for, in reward units.
        eta: The share of uniform exploration; by default min(1, √(K ln K / ((e − 1) T))).
        horizon: T. Without one, η falls each time that the number of rounds doubles.
        restart: Forget everything at each doubling, which pays for robustness again each time.
    """

    guarantee = Guarantee("targeted", "arbitrary", "published")

    budget: NonNegative
    eta: Eta | None = None
    horizon: Count | None = None
    restart: bool = False

    def __post_init__(self) -> None:
        _check_schedule(self.eta, self.horizon, self.restart)

    def start(self, game: Game) -> State:
        return _start(game, self.budget / game.span, self.eta, self.horizon, self.restart)
